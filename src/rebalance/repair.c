#include "postgres.h"

#include "rebalance/goals.h"

List *
PlanRepair(Draft *draft)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("goal \"repair\" is not supported"));
}
