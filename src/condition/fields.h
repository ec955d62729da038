/*
 * fields.h
 *	  Reading names, keys and indexes.
 */
#ifndef SCHEDPG_CONDITION_FIELDS_H
#define SCHEDPG_CONDITION_FIELDS_H

#include "condition/value.h"

extern bool FieldRootNamed(Span name, ConditionRoot *root);
extern bool FieldOfInput(Evaluation *evaluation, Span name, Value *result);
extern bool FieldOfRoot(Evaluation *evaluation, ConditionRoot root, Span key, bool subscripted,
                        Value *result);
extern bool FieldByName(Evaluation *evaluation, Value value, Span name, Value *result);
extern bool FieldBySubscript(Evaluation *evaluation, Value value, Value subscript, Value *result);

#endif
