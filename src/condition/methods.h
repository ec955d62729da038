/*
 * methods.h
 *	  The methods of strings, objects and arrays.
 */
#ifndef SCHEDPG_CONDITION_METHODS_H
#define SCHEDPG_CONDITION_METHODS_H

#include "condition/value.h"

typedef struct Method Method;

typedef struct MethodCall
{
	Span name;
	const Method *method; /* NULL if no type has one of that name */
	const Value *arguments;
	int argument_count;
} MethodCall;

extern const Method *MethodNamed(Span name);
extern bool MethodBelongsToArray(const Method *method);
extern bool MethodApply(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result);

#endif
