/*
 * executor.c
 *	  Writing one row through PostgreSQL's executor, for a table to which users have added something.
 *
 * The write acts as a statement of one row by the table's owner, with three differences. The extension's own
 * triggers do not fire, since the caller does their work. Users' triggers may not skip the write or change
 * our columns, since the caller goes on as if it had been made. And their constraint triggers are not
 * deferred, since at commit they would run under the caller's search_path.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "store/access/executor.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

typedef struct Execution
{
	const RowWrite *write;
	Relation relation;
	EState *state;
	ResultRelInfo *target;
	TupleTableSlot *old_row;
	TupleTableSlot *new_row;
} Execution;

/* The table whose write is running users' code in the middle of our work, or NULL. */
static const Table *being_written;

void
PreventInsideRowWrite(const char *verb, const char *object)
{
	if (being_written)
		ereport(
		    ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		    errmsg("cannot %s %s while extension \"schedpg\" is writing to \"%s\"", verb, object,
		           being_written->name),
		    errdetail("A trigger or foreign key on that table led here, in the middle of another change."));
}

bool
IsOwnColumn(const Table *table, int column)
{
	for (int i = 0; i < TABLE_MAX_ADDED && table->added[i].name; i++)
		if (table->added[i].column == column)
			return true;
	return column < (int) strlen(table->columns);
}

/* Raises the error for a trigger that has made the write into something else. */
static void
RefuseInterference(const Execution *execution, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
	        errmsg("a trigger on \"%s\" interfered with a write by extension \"schedpg\"",
	               execution->write->table->name),
	        errdetail_internal("%s", detail),
	        errhint("A BEFORE trigger may set columns that you have added, or raise an error."));
}

/* Whether the slot has another value in one of our columns than the caller gave. */
static bool
Differs(const Row *row, TupleTableSlot *slot, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(slot->tts_tupleDescriptor, column);
	bool is_null;
	Datum value = slot_getattr(slot, column + 1, &is_null);

	if (is_null || row->nulls[column])
		return is_null != row->nulls[column];
	return !datum_image_eq(value, row->values[column], attribute->attbyval, attribute->attlen);
}

/*
 * Locks and reads the old version. With it locked, the executor never has to recheck a plan, and we have
 * none.
 */
static void
LockOldRow(const Execution *execution)
{
	const RowWrite *write = execution->write;
	TM_FailureData failure;

	if (table_tuple_lock(execution->relation, write->tid, execution->state->es_snapshot, execution->old_row,
	                     GetCurrentCommandId(true), write->row ? LockTupleNoKeyExclusive : LockTupleExclusive,
	                     write->nowait ? LockWaitError : LockWaitBlock, 0, &failure) != TM_Ok)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("a row of \"%s\" was changed concurrently", write->table->name),
		        errhint("The transaction might succeed if retried."));
}

/* The columns that an update changes, for UPDATE OF triggers and generated columns. */
static Bitmapset *
UpdatedColumns(const Execution *execution)
{
	Bitmapset *columns = NULL;

	for (int i = 0;
	     execution->write->command == CMD_UPDATE && i < RelationGetNumberOfAttributes(execution->relation);
	     i++)
		if (IsOwnColumn(execution->write->table, i) && Differs(execution->write->row, execution->old_row, i))
			columns = bms_add_member(columns, i + 1 - FirstLowInvalidHeapAttributeNumber);
	return columns;
}

/* The value that an INSERT gives to a column that it does not name. Generated columns are computed later. */
static Datum
DefaultValue(const Execution *execution, int column, bool *is_null)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(execution->relation), column);

	*is_null = true;
	if (attribute->attisdropped || attribute->attgenerated)
		return (Datum) 0;

	Expr *expression = (Expr *) build_column_default(execution->relation, column + 1);

	if (expression)
		return ExecEvalExpr(ExecPrepareExpr(expression, execution->state),
		                    GetPerTupleExprContext(execution->state), is_null);
	if (get_typtype(attribute->atttypid) == TYPTYPE_DOMAIN)
		domain_check((Datum) 0, true, attribute->atttypid, NULL, NULL);
	return (Datum) 0;
}

/* Our columns come from the caller, and users' from the old version or their defaults. */
static void
FillNewRow(const Execution *execution)
{
	TupleTableSlot *slot = execution->new_row;

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
		if (IsOwnColumn(execution->write->table, i))
		{
			slot->tts_values[i] = execution->write->row->values[i];
			slot->tts_isnull[i] = execution->write->row->nulls[i];
		}
		else if (execution->write->command == CMD_INSERT)
			slot->tts_values[i] = DefaultValue(execution, i, &slot->tts_isnull[i]);
		else
			slot->tts_values[i] = slot_getattr(execution->old_row, i + 1, &slot->tts_isnull[i]);
	ExecMaterializeSlot(ExecStoreVirtualTuple(slot));
}

/*
 * A copy of the table's triggers with ours turned off. ExecSimpleRelationInsert and its kin fill no
 * transition tables, so row triggers that have them are queued in a second pass; "transitions" says which
 * pass it is for.
 */
static TriggerDesc *
TriggersToFire(const Execution *execution, bool transitions)
{
	TriggerDesc *triggers = CopyTriggerDesc(execution->relation->trigdesc);

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (list_member_oid(execution->write->table->own_triggers, trigger->tgoid) ||
		    (TRIGGER_FOR_ROW(trigger->tgtype) && (trigger->tgoldtable || trigger->tgnewtable) != transitions))
			trigger->tgenabled = TRIGGER_DISABLED;
		if (!trigger->tgisinternal || execution->write->tentative)
			trigger->tgdeferrable = trigger->tginitdeferred = false;
	}
	return triggers;
}

/* Whether the version is still the latest, counting our own commands. */
static bool
IsLatest(const Execution *execution, ItemPointer tid)
{
	TupleTableSlot *slot = table_slot_create(execution->relation, &execution->state->es_tupleTable);

	return table_tuple_fetch_row_version(execution->relation, tid, SnapshotSelf, slot);
}

/* Raises an error unless the BEFORE triggers have let the write through as it was meant. */
static void
CheckWritten(const Execution *execution)
{
	const RowWrite *write = execution->write;

	if (write->row ? !ItemPointerIsValid(&execution->new_row->tts_tid) : IsLatest(execution, write->tid))
		RefuseInterference(execution, "It skipped the row.");
	for (int i = 0; write->row && i < RelationGetNumberOfAttributes(execution->relation); i++)
		if (IsOwnColumn(write->table, i) && Differs(write->row, execution->new_row, i))
			RefuseInterference(
			    execution,
			    psprintf("It changed column \"%s\".",
			             NameStr(TupleDescAttr(RelationGetDescr(execution->relation), i)->attname)));
}

/*
 * Fires the BEFORE triggers, checks the constraints, writes the row and its index entries, and queues the
 * rest.
 */
static void
Modify(const Execution *execution)
{
	EState *state = execution->state;
	ResultRelInfo *target = execution->target;
	CmdType command = execution->write->command;
	ItemPointer tid = execution->write->tid;
	TriggerDesc *second_pass = TriggersToFire(execution, true);
	TransitionCaptureState *capture =
	    MakeTransitionCaptureState(second_pass, RelationGetRelid(execution->relation), command);
	EPQState no_recheck = {0};

	target->ri_TrigDesc = TriggersToFire(execution, false);
	if (command == CMD_INSERT)
	{
		ExecBSInsertTriggers(state, target);
		ExecSimpleRelationInsert(target, state, execution->new_row);
	}
	else if (command == CMD_UPDATE)
	{
		ExecBSUpdateTriggers(state, target);
		ExecSimpleRelationUpdate(target, state, &no_recheck, execution->old_row, execution->new_row);
	}
	else
	{
		ExecBSDeleteTriggers(state, target);
		ExecSimpleRelationDelete(target, state, &no_recheck, execution->old_row);
	}
	CheckWritten(execution);

	target->ri_TrigDesc = second_pass;
	if (command == CMD_INSERT)
	{
		ExecARInsertTriggers(state, target, execution->new_row, NIL, capture);
		ExecASInsertTriggers(state, target, capture);
	}
	else if (command == CMD_UPDATE)
	{
		ExecARUpdateTriggers(state, target, NULL, NULL, tid, NULL, execution->new_row, NIL, capture, false);
		ExecASUpdateTriggers(state, target, capture);
	}
	else
	{
		ExecARDeleteTriggers(state, target, tid, NULL, capture, false);
		ExecASDeleteTriggers(state, target, capture);
	}
}

/*
 * Fires the AFTER triggers. A security-restricted operation may defer nothing, so for a table with a
 * deferrable key they run as in a SECURITY DEFINER function: still as the owner, and under the fixed
 * search_path.
 */
static void
FireAfterTriggers(const Execution *execution, Sandbox sandbox)
{
	const TriggerDesc *triggers = execution->target->ri_TrigDesc;
	bool deferrable = false;

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
		deferrable |= triggers->triggers[i].tgdeferrable;
	if (deferrable)
		SetUserIdAndSecContext(GetUserId(), sandbox.security_context | SECURITY_LOCAL_USERID_CHANGE);
	AfterTriggerEndQuery(execution->state);
}

/* The whole statement, from setting up the executor to shutting it down. */
static void
Execute(const RowWrite *write, Relation relation)
{
	EState *state = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(state->es_query_cxt);
	Sandbox sandbox = ExtensionSandboxEnter(relation->rd_rel->relowner);
	Execution execution = {.write = write,
	                       .relation = relation,
	                       .state = state,
	                       .target = makeNode(ResultRelInfo),
	                       .old_row = table_slot_create(relation, &state->es_tupleTable),
	                       .new_row =
	                           ExecInitExtraTupleSlot(state, RelationGetDescr(relation), &TTSOpsVirtual)};

	state->es_snapshot = SnapshotPushFresh();
	state->es_output_cid = GetCurrentCommandId(true);
	if (write->command != CMD_INSERT)
		LockOldRow(&execution);
	ExecInitRangeTableCompat(state, relation, UpdatedColumns(&execution));
	ExecInitResultRelation(state, execution.target, 1);
	ExecOpenIndices(execution.target, false);
	AfterTriggerBeginQuery();
	if (write->row)
		FillNewRow(&execution);
	Modify(&execution);
	FireAfterTriggers(&execution, sandbox);
	if (write->row)
	{
		*write->tid = execution.new_row->tts_tid;
		if (!IsLatest(&execution, write->tid))
			RefuseInterference(&execution, "It updated or deleted the row afterwards.");
	}

	ExecResetTupleTable(state->es_tupleTable, false);
	ExecCloseResultRelations(state);
	ExecCloseRangeTableRelations(state);
	PopActiveSnapshot();
	SandboxLeave(sandbox);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(state);
}

void
ExecuteRowWrite(const RowWrite *write, Relation relation)
{
	const Table *outer = being_written;

	if (!write->tentative)
		being_written = write->table;
	PG_TRY();
	{
		Execute(write, relation);
	}
	PG_FINALLY();
	{
		being_written = outer;
	}
	PG_END_TRY();
}
