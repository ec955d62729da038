/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "api/worker.h"
#include "attach/attached.h"
#include "store/copy/changes.h"
#include "store/copy/copy.h"
#include "store/access/own_rows.h"
#include "store/access/statements.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	DefineCustomBoolVariable(
	    "schedpg.fleet_copy", "Keeps a copy of the fleet in each backend.",
	    "When off, every call reads the tables and scores every host. The answers are the same.",
	    &fleet_copy_enabled, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("schedpg.change_log_keep",
	                        "Sets how many transactions the change log reaches back.",
	                        "A backend that has fallen further behind reads the whole fleet again.",
	                        &change_log_keep, 10000, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
	TablesInit();
	ChangesInit();
	StatementsInit();
	CopyInit();
	OwnRowsInit();
	AttachedInit();
	WorkerInit();
	MarkGUCPrefixReserved("schedpg");
}
