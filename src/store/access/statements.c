/*
 * statements.c
 *	  The SQL statements that are writing to tracked tables, and the work that their row triggers leave to
 *	  their end.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "base/names.h"
#include "miscadmin.h"
#include "store/ledger.h"
#include "store/access/statements.h"
#include "store/totals.h"
#include "utils/memutils.h"

typedef struct Postponed
{
	RowWork work;
	SubTransactionId subtransaction;
} Postponed;

/* The subtransaction of each, outermost first. */
static List *open_statements;
static CommandId first_open_command;

static MemoryContext postponed_context;
static List *postponed;

void
StatementBegins(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (open_statements == NIL)
		first_open_command = ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : FirstCommandId;
	open_statements = lappend_oid(open_statements, GetCurrentSubTransactionId());
	MemoryContextSwitchTo(caller);
}

void
StatementEnds(void)
{
	StatementsFinishWork();
	open_statements = list_delete_last(open_statements);
}

bool
StatementIsUnreported(Snapshot snapshot)
{
	return open_statements != NIL && snapshot->curcid > first_open_command;
}

void
StatementPostpone(RowWork work)
{
	/* A subscriber fires no statement triggers. */
	if (open_statements == NIL)
	{
		LedgerTakeTurnToRestore();
		work.run(&work);
		return;
	}
	if (!postponed_context)
		postponed_context =
		    AllocSetContextCreate(TopTransactionContext, "schedpg postponed", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(postponed_context);
	Postponed *entry = palloc(sizeof(Postponed));

	entry->work =
	    (RowWork){work.run, work.host ? pstrdup(work.host) : NULL,
	              work.new_name ? pstrdup(work.new_name) : NULL, heap_copytuple(work.tuple), work.replayed};
	entry->subtransaction = GetCurrentSubTransactionId();
	postponed = lappend(postponed, entry);
	MemoryContextSwitchTo(caller);
}

/* Where the work of a subtransaction and its children begins. */
static int
FirstOf(SubTransactionId subtransaction)
{
	int first = list_length(postponed);

	while (first > 0 && ((Postponed *) list_nth(postponed, first - 1))->subtransaction >= subtransaction)
		first--;
	return first;
}

static void
ForgetFrom(int first)
{
	postponed = list_truncate(postponed, first);
	if (postponed == NIL && postponed_context)
		MemoryContextReset(postponed_context);
}

static List *
HostsFrom(int first)
{
	List *hosts = NIL;
	ListCell *cell;

	for_each_from(cell, postponed, first) if (((Postponed *) lfirst(cell))->work.host) hosts =
	    lappend(hosts, unconstify(char *, ((Postponed *) lfirst(cell))->work.host));
	return NamesSort(hosts);
}

void
StatementsFinishWork(void)
{
	/* The work of an outer subtransaction must not be rolled back with this one. */
	int first = FirstOf(GetCurrentSubTransactionId());
	ListCell *cell;

	if (first == list_length(postponed))
		return;

	List *hosts = HostsFrom(first);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	LedgerTakeTurnToRestore();
	if (list_length(hosts) > 1)
		foreach (cell, hosts)
		{
			CHECK_FOR_INTERRUPTS();
			TotalsLockIfAny(lfirst(cell));
			MemoryContextReset(scratch);
		}
	for_each_from(cell, postponed, first)
	{
		const RowWork *work = &((Postponed *) lfirst(cell))->work;

		CHECK_FOR_INTERRUPTS();
		work->run(work);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	list_free(hosts);
	ForgetFrom(first);
}

static void
AtTransactionEvent(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		return;
	open_statements = postponed = NIL;
	postponed_context = NULL;
}

static void
AtSubtransactionEvent(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (open_statements != NIL && llast_oid(open_statements) >= subtransaction)
		open_statements = list_delete_last(open_statements);
	ForgetFrom(FirstOf(subtransaction));
}

void
StatementsInit(void)
{
	RegisterXactCallback(AtTransactionEvent, NULL);
	RegisterSubXactCallback(AtSubtransactionEvent, NULL);
}
