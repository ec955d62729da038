#include "postgres.h"

#include "rebalance/goals.h"

List *
PlanFit(Draft *draft)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("goal \"fit\" is not supported"));
}
