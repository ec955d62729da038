/*
 * row_request.c
 *	  What a row of an attached table asks for.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/json.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "attach/attached.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* PostgreSQL computes generated columns only after the last BEFORE trigger. */
static HeapTuple
WithGeneratedColumns(Relation relation, HeapTuple tuple)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	EState *executor = CreateExecutorState();
	ExprContext *context = GetPerTupleExprContext(executor);

	context->ecxt_scantuple =
	    ExecStoreHeapTuple(tuple, MakeSingleTupleTableSlot(descriptor, &TTSOpsHeapTuple), false);
	context->ecxt_scantuple->tts_tableOid = RelationGetRelid(relation);
	for (int column = 1; column <= descriptor->natts; column++)
		if (TupleDescAttr(descriptor, column - 1)->attgenerated &&
		    !TupleDescAttr(descriptor, column - 1)->attisdropped)
		{
			ExprState *expression =
			    ExecPrepareExpr((Expr *) build_column_default(relation, column), executor);
			bool is_null;
			Datum value = ExecEvalExprSwitchContext(expression, context, &is_null);

			tuple = heap_modify_tuple_by_cols(tuple, descriptor, 1, &column, &value, &is_null);
		}
	ExecDropSingleTupleTableSlot(context->ecxt_scantuple);
	FreeExecutorState(executor);
	return tuple;
}

HeapTuple
RowCompleted(const AttachedTable *table, HeapTuple tuple, bool is_stored)
{
	TupleDesc descriptor = RelationGetDescr(table->relation);

	for (int i = 0; descriptor->constr && i < descriptor->natts; i++)
	{
		char generated = TupleDescAttr(descriptor, i)->attgenerated;

		if (generated && (!is_stored || generated != ATTRIBUTE_GENERATED_STORED))
			return WithGeneratedColumns(table->relation, tuple);
	}
	return tuple;
}

/* The column may also be text or jsonb, since both cast to amounts. */
static bool
ReadColumn(AttachedTable *table, HeapTuple tuple, NullableDatum *arguments)
{
	TupleDesc descriptor = RelationGetDescr(table->relation);
	NullableDatum *resources = &arguments[ARG_RESOURCES];

	resources->value = heap_getattr(tuple, table->resources_column, descriptor, &resources->isnull);
	if (resources->isnull)
		return false;
	if (TupleDescAttr(descriptor, table->resources_column - 1)->atttypid == ResourcesType())
		resources->value = PointerGetDatum(PG_DETOAST_DATUM_COPY(resources->value));
	else
		resources->value =
		    PointerGetDatum(ResourcesParse(SPI_getvalue(tuple, descriptor, table->resources_column)));
	return true;
}

/*
 * Calls the table's request function on the row, and fills in the arguments. False if the row asks for
 * nothing.
 */
static bool
CallFunction(AttachedTable *table, HeapTuple tuple, NullableDatum *arguments)
{
	if (!table->request)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);
		UserSignature signature = RequestSignature(table->relation);

		table->request =
		    UserFunctionFind(table->attachment->request, table->attachment->request_search_path, &signature);
		MemoryContextSwitchTo(caller);

		/* The table's owner decides what the row is made of, and can have code run by what handles it. */
		if (has_privs_of_role(table->request->owner, table->relation->rd_rel->relowner))
			table->request->owner = table->relation->rd_rel->relowner;
	}

	Sandbox sandbox = SandboxEnterFor(table->request);
	NullableDatum result = UserFunctionCall(
	    table->request, heap_copy_tuple_as_datum(tuple, RelationGetDescr(table->relation)), 0);

	SandboxLeave(sandbox);
	if (result.isnull)
		return false;

	Jsonb *object = DatumGetJsonbPCopy(result.value);

	if (JsonOf(object).type == jbvNull)
		return false;
	JsonCheckObject(object, "request");
	ArgumentsFromJson(object, arguments);
	if (!arguments[ARG_COUNT].isnull && DatumGetInt32(arguments[ARG_COUNT].value) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a row is one instance, so its \"count\" must be 1"));
	return true;
}

NullableDatum *
RowRequest(AttachedTable *table, HeapTuple tuple)
{
	NullableDatum *arguments = ArgumentsCreate(RowJobName(table->attachment, AttachedKey(table, tuple)));

	arguments[ARG_MODE] = (NullableDatum){CStringGetTextDatum(mode_names[table->attachment->mode])};
	return (table->attachment->request ? CallFunction : ReadColumn)(table, tuple, arguments) ? arguments
	                                                                                         : NULL;
}

bool
RowRequestsEqual(const NullableDatum *a, const NullableDatum *b)
{
	return a && b ? RowJobIsAsWanted(JobFromArguments(a), JobFromArguments(b)) : a == b;
}
