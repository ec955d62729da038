/*
 * eval.c
 *	  sched_eval: a condition against a document.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "condition/condition.h"

/* The condition last used at one call site. */
typedef struct EvalCache
{
	MemoryContext context;
	char *source;
	Size source_length;
	Condition *condition; /* NULL unless the source compiled */
} EvalCache;

/* Compiles the condition, or reuses the one from this call site's last call if the text is the same. */
static const Condition *
CompileCached(FmgrInfo *flinfo, const text *source)
{
	EvalCache *cache = flinfo->fn_extra;
	Size length = VARSIZE_ANY_EXHDR(source);

	if (cache == NULL)
	{
		cache = MemoryContextAllocZero(flinfo->fn_mcxt, sizeof(EvalCache));
		cache->context = AllocSetContextCreate(flinfo->fn_mcxt, "schedpg condition", ALLOCSET_SMALL_SIZES);
		flinfo->fn_extra = cache;
	}
	if (cache->condition != NULL && cache->source_length == length &&
	    memcmp(cache->source, VARDATA_ANY(source), length) == 0)
		return cache->condition;

	cache->condition = NULL;
	MemoryContextReset(cache->context);

	MemoryContext caller_context = MemoryContextSwitchTo(cache->context);

	cache->source = text_to_cstring(source);
	cache->source_length = length;
	cache->condition = ConditionCompile(cache->source);
	MemoryContextSwitchTo(caller_context);
	return cache->condition;
}

PG_FUNCTION_INFO_V1(sched_eval);

Datum
sched_eval(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_BOOL(true);

	const Condition *condition = CompileCached(fcinfo->flinfo, PG_GETARG_TEXT_PP(0));
	Jsonb *input =
	    PG_ARGISNULL(1) ? JsonbValueToJsonb(&(JsonbValue){.type = jbvObject}) : PG_GETARG_JSONB_P(1);

	PG_RETURN_BOOL(ConditionHolds(condition, input));
}
