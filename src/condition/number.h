/*
 * number.h
 *	  jsonb's numbers as integers and floats.
 */
#ifndef SCHEDPG_CONDITION_NUMBER_H
#define SCHEDPG_CONDITION_NUMBER_H

#include "condition/value.h"

extern bool ValueFromNumeric(Evaluation *evaluation, Numeric numeric, Value *result);

#endif
