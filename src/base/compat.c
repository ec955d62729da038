/*
 * compat.c
 *	  The differences between versions that take more than a macro.
 */
#include "postgres.h"

#include "base/compat.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "utils/rel.h"

void
ExecInitRangeTableCompat(EState *state, Relation relation, Bitmapset *updated)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_RELATION;
	entry->relid = RelationGetRelid(relation);
	entry->relkind = relation->rd_rel->relkind;
	entry->rellockmode = RowExclusiveLock;
#if PG_VERSION_NUM >= 160000
	List *permissions = NIL;

	addRTEPermissionInfo(&permissions, entry)->updatedCols = updated;
#else
	entry->updatedCols = updated;
#endif

#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(state, list_make1(entry), permissions, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
	ExecInitRangeTable(state, list_make1(entry), permissions);
#else
	ExecInitRangeTable(state, list_make1(entry));
#endif
}

#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"

/* As opposed to a cancel or a lack of memory. */
static bool
BlamesInput(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_DATA_EXCEPTION ||
	       sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

/* A parser holds nothing but memory, so its error can be caught without a subtransaction. */
static ErrorData *
CatchBadInput(PGFunction parse, FunctionCallInfo fcinfo, Datum *result)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		*result = parse(fcinfo);
	}
	PG_CATCH();
	{
		if (!BlamesInput(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

Datum
CallInputParser(PGFunction parse, FunctionCallInfo fcinfo)
{
	if (!fcinfo->context || !IsA(fcinfo->context, ErrorSaveContext))
		return parse(fcinfo);

	Datum result = (Datum) 0;
	ErrorData *error = CatchBadInput(parse, fcinfo, &result);

	if (error)
		errsave(fcinfo->context, errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
		        error->detail ? errdetail_internal("%s", error->detail) : 0,
		        error->hint ? errhint("%s", error->hint) : 0);
	return result;
}
#else
Datum
CallInputParser(PGFunction parse, FunctionCallInfo fcinfo)
{
	return parse(fcinfo);
}
#endif
