/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "api/worker.h"
#include "attach/attached.h"
#include "cycle/cycle.h"
#include "lifecycle/lifecycle.h"
#include "queue/properties.h"
#include "store/copy/changes.h"
#include "store/copy/copy.h"
#include "store/access/own_rows.h"
#include "store/access/statements.h"
#include "store/history.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static void
DefineLifeSettings(void)
{
	DefineCustomIntVariable("schedpg.stop_grace", "Sets how long an instance that is stopped keeps its room.",
	                        "The queue property stop.grace comes first.", &stop_grace, stop_grace, 0, INT_MAX,
	                        PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("schedpg.evacuate_after",
	                        "Sets how long a host is down before its work counts as lost.", "0 means never.",
	                        &evacuate_after, evacuate_after, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, NULL,
	                        NULL);
	DefineCustomRealVariable("schedpg.evacuate_max_share",
	                         "Sets the share of the watched hosts that may be down while any is evacuated.",
	                         "One host may always be.", &evacuate_max_share, evacuate_max_share, 0, 1,
	                         PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("schedpg.history_keep", "Sets how long sched_history keeps what has ended.",
	                        "0 means for ever, and -1 keeps nothing.", &history_keep, history_keep,
	                        HISTORY_NONE, INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
}

static void
DefinePreemptionSettings(void)
{
	DefineCustomBoolVariable("schedpg.preemption", "Lets a waiting job evict work of lower rank.", NULL,
	                         &preemption_enabled, preemption_enabled, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("schedpg.preemption_delay", "Sets how long a job waits before it may preempt.",
	                        "The queue property preemption.delay comes first.", &preemption_delay,
	                        preemption_delay, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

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
	DefineLifeSettings();
	DefinePreemptionSettings();
	ClockInit();
	TablesInit();
	ChangesInit();
	StatementsInit();
	CopyInit();
	OwnRowsInit();
	AttachedInit();
	WorkerInit();
	MarkGUCPrefixReserved("schedpg");
}
