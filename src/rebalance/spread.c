#include "postgres.h"

#include "rebalance/goals.h"

List *
PlanSpread(Draft *draft)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("goal \"spread\" is not supported"));
}
