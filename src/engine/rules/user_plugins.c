/*
 * user_plugins.c
 *	  Users' SQL functions as predicates and priorities.
 *
 * A predicate is called for a host when its verdict there is needed, which in a ranking is when the host
 * wins. A priority's scores are relative, so it is called for every admitted host. Either is called again
 * for a host that has gained an instance.
 */
#include "postgres.h"

#include <math.h>

#include "base/json.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "engine/rules/registry.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

const UserSignature fits_signature = {"fits", 2, {JSONBOID, JSONBOID}, {BOOLOID, JSONBOID}};
const UserSignature map_signature = {"map", 2, {JSONBOID, JSONBOID}, {FLOAT8OID}};
const UserSignature pre_signature = {"pre", 2, {JSONBOID, TEXTARRAYOID}, {JSONBOID}};
const UserSignature reduce_signature = {"reduce", 1, {FLOAT8ARRAYOID}, {FLOAT8ARRAYOID}};

typedef struct Answer
{
	bool known;
	uint64 use;           /* TallyHash of the host when it was asked */
	int64 most_instances; /* on the host, by the first answer */
	const char *reason;
	int64 fits; /* 0: refused */
	double mapped;
	double score;
} Answer;

typedef struct PluginRun
{
	const UserPlugin *plugin;
	PluginKind kind;
	UserFunction *function;
	UserFunction *reduce;
	Jsonb *server;
	Answer **answers; /* by block, each made when it is needed */
	MemoryContext scratch;
	const char *host; /* being asked about */
	ErrorContextCallback error_context;
} PluginRun;

static void
AddErrorContext(void *arg)
{
	const PluginRun *run = arg;

	if (run->host)
		errcontext("%s \"%s\" on host \"%s\"", plugin_kind_names[run->kind], run->plugin->name, run->host);
	else
		errcontext("%s \"%s\"", plugin_kind_names[run->kind], run->plugin->name);
}

static Sandbox
Enter(PluginRun *run, const UserFunction *function)
{
	run->error_context = (ErrorContextCallback){error_context_stack, AddErrorContext, run};
	error_context_stack = &run->error_context;
	return SandboxEnterFor(function);
}

static void
Leave(PluginRun *run, Sandbox sandbox)
{
	SandboxLeave(sandbox);
	error_context_stack = run->error_context.previous;
}

static void
ReadVerdictObject(Jsonb *result, Answer *answer, MemoryContext keep)
{
	JsonbValue value;

	if (!JsonGet(result, "ok", &value) || value.type != jbvBool)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("result of a fits function must have a boolean \"ok\""),
		        errhint("Return an object such as {\"ok\": false, \"reason\": \"in maintenance\"}."));
	answer->fits = value.val.boolean ? UNBOUNDED : 0;
	if (JsonGet(result, "reason", &value))
		answer->reason = MemoryContextStrdup(keep, JsonToText(&value));
	if (answer->fits > 0 && JsonGet(result, "fits", &value))
	{
		if (value.type != jbvNumeric)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("\"fits\" in the result of a fits function must be a number"));

		Datum whole = DirectFunctionCall1(numeric_floor, NumericGetDatum(value.val.numeric));
		int64 fits = DatumGetInt64(DirectFunctionCall1(numeric_int8, whole));

		answer->fits = Max(fits, 0);
	}
}

/* Inside the sandbox. */
static Answer
CallFunction(PluginRun *run, const Fleet *fleet, int slot)
{
	Answer answer = {.known = true, .use = TallyHash(fleet->usage->tallies[slot])};
	MemoryContext caller = MemoryContextSwitchTo(run->scratch);

	CHECK_FOR_INTERRUPTS();
	run->host = fleet->hosts[slot].name;

	NullableDatum result = UserFunctionCall(run->function, JsonbPGetDatum(HostDocument(fleet, slot)),
	                                        JsonbPGetDatum(run->server));

	if (run->kind == PLUGIN_PRIORITY)
	{
		if (result.isnull || !isfinite(DatumGetFloat8(result.value)))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("function %s returned %s", run->function->name,
			               result.isnull ? "null" : "a number that is not finite"));
		answer.mapped = DatumGetFloat8(result.value);
	}
	else if (result.isnull)
		answer.fits = 0;
	else if (run->function->result_type == BOOLOID)
		answer.fits = DatumGetBool(result.value) ? UNBOUNDED : 0;
	else
		ReadVerdictObject(DatumGetJsonbP(result.value), &answer, GetMemoryChunkContext(run));

	run->host = NULL;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(run->scratch);
	return answer;
}

static Answer *
AnswerOf(PluginRun *run, int slot)
{
	Answer **block = &run->answers[BlockOf(slot)];

	if (!*block)
		*block = MemoryContextAllocZero(GetMemoryChunkContext(run), sizeof(Answer) * BLOCK_HOSTS);
	return &(*block)[slot % BLOCK_HOSTS];
}

static bool
IsCurrent(PluginRun *run, const Fleet *fleet, int slot)
{
	return AnswerOf(run, slot)->known && AnswerOf(run, slot)->use == TallyHash(fleet->usage->tallies[slot]);
}

/*
 * A bound that a function reads from the user's tables has not heard of the instances on trial. So the first
 * bound is kept, and those instances count against it.
 */
static void
Remember(Answer *kept, Answer answer, int32 instances)
{
	if (kept->known)
		answer.most_instances = kept->most_instances;
	else if (answer.fits == 0 || pg_add_s64_overflow(answer.fits, instances, &answer.most_instances))
		answer.most_instances = UNBOUNDED;
	if (answer.most_instances != UNBOUNDED)
		answer.fits = Min(answer.fits, Max(answer.most_instances - instances, 0));
	*kept = answer;
}

static void
AskAbout(PluginRun *run, const Fleet *fleet, const List *slots)
{
	Sandbox sandbox = Enter(run, run->function);
	ListCell *cell;

	foreach (cell, slots)
		if (!IsCurrent(run, fleet, lfirst_int(cell)))
			Remember(AnswerOf(run, lfirst_int(cell)), CallFunction(run, fleet, lfirst_int(cell)),
			         HostInstances(fleet, lfirst_int(cell)));
	Leave(run, sandbox);
}

static List *
SlotsByName(const Fleet *fleet, const uint64 *hosts)
{
	int count = (int) pg_popcount((const char *) hosts, (int) sizeof(uint64) * FleetBlocks(fleet));
	List *slots = NIL;

	for (int rank = 0; list_length(slots) < count; rank++)
		if (BitIsSet(hosts, fleet->by_name[rank]))
			slots = lappend_int(slots, fleet->by_name[rank]);
	return slots;
}

/* The hosts that the predicates prepared so far admit, in name order. */
static List *
Survivors(Decision *decision)
{
	uint64 *hosts = DecisionAdmittedHosts(decision);
	List *slots = SlotsByName(decision->fleet, hosts);

	pfree(hosts);
	return slots;
}

/* Returns false if the plugin opts out. */
static bool
RunPre(PluginRun *run, const Fleet *fleet, const List *slots)
{
	UserFunction *pre = UserFunctionFind(run->plugin->pre, run->plugin->search_paths[1], &pre_signature);
	JsonbValue server = JsonOf(run->server);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, slots)
		names = lappend(names, unconstify(char *, fleet->hosts[lfirst_int(cell)].name));

	Sandbox sandbox = Enter(run, pre);
	NullableDatum state = UserFunctionCall(pre, JsonbPGetDatum(run->server), NamesToArray(names));

	Leave(run, sandbox);
	if (state.isnull)
		return false;
	run->server =
	    JsonBuildObject(JsonAppend(JsonMembers(&server), "state", JsonOf(DatumGetJsonbP(state.value))));
	return true;
}

void *
UserPluginPrepare(Decision *decision, PluginKind kind, const UserPlugin *plugin)
{
	PluginRun *run = palloc0(sizeof(PluginRun));

	run->plugin = plugin;
	run->kind = kind;
	run->function = UserFunctionFind(plugin->function, plugin->search_paths[0],
	                                 kind == PLUGIN_PREDICATE ? &fits_signature : &map_signature);
	if (plugin->reduce)
		run->reduce = UserFunctionFind(plugin->reduce, plugin->search_paths[2], &reduce_signature);
	run->server = ServerDocument(decision->request);
	if (plugin->pre && !RunPre(run, decision->fleet, Survivors(decision)))
		return NULL;

	run->answers = (Answer **) palloc0(sizeof(Answer *) * FleetBlocks(decision->fleet));
	run->scratch = AllocSetContextCreate(CurrentMemoryContext, "schedpg plugin", ALLOCSET_DEFAULT_SIZES);
	decision->affects_others |= kind == PLUGIN_PRIORITY;
	return run;
}

static bool
AdmitsByFunction(Decision *decision, void *state, int slot, Verdict *verdict)
{
	PluginRun *run = state;
	const Answer *answer = AnswerOf(run, slot);

	if (!IsCurrent(run, decision->fleet, slot))
		AskAbout(run, decision->fleet, list_make1_int(slot));
	verdict->fits = Min(verdict->fits, answer->fits);
	if (answer->fits > 0)
		return true;
	return answer->reason ? Reject(verdict, "%s", answer->reason)
	                      : Reject(verdict, "is refused by %s", run->function->name);
}

/* Enters the sandbox once for all the hosts. */
static bool
KeepAdmittedByFunction(Decision *decision, void *state, uint64 *hosts, const char **resource)
{
	List *slots = SlotsByName(decision->fleet, hosts);
	ListCell *cell;

	AskAbout(state, decision->fleet, slots);
	foreach (cell, slots)
		BitAssign(hosts, lfirst_int(cell), AnswerOf(state, lfirst_int(cell))->fits > 0);
	list_free(slots);
	return true;
}

bool
UserPredicateAdmitsWhenEmpty(Decision *decision, void *state, int slot)
{
	PluginRun *run = state;

	if (HostInstances(decision->fleet, slot) == 0)
		return false;

	Fleet *emptied = DecisionWhenEmpty(decision)->fleet;
	Sandbox sandbox = Enter(run, run->function);
	Answer answer = CallFunction(run, emptied, slot);

	Leave(run, sandbox);
	return answer.fits > 0;
}

static void
ScaleOntoScores(PluginRun *run, const List *slots)
{
	double low = HUGE_VAL;
	double high = -HUGE_VAL;
	ListCell *cell;

	foreach (cell, slots)
	{
		low = Min(low, AnswerOf(run, lfirst_int(cell))->mapped);
		high = Max(high, AnswerOf(run, lfirst_int(cell))->mapped);
	}
	foreach (cell, slots)
	{
		Answer *answer = AnswerOf(run, lfirst_int(cell));

		/* Halved, since the difference of two finite numbers can overflow. */
		double range = high / 2 - low / 2;

		answer->score = range > 0 ? TOP_SCORE * ((answer->mapped / 2 - low / 2) / range) : TOP_SCORE;
	}
}

/* Passes the hosts' mapped values to the plugin's reduce function, and checks and keeps its scores. */
static void
ReduceByFunction(PluginRun *run, const List *slots)
{
	MemoryContext caller = MemoryContextSwitchTo(run->scratch);
	Datum *values = palloc(sizeof(Datum) * list_length(slots));
	bool *nulls = NULL;
	int count = 0;
	ListCell *cell;

	foreach (cell, slots)
		values[foreach_current_index(cell)] = Float8GetDatum(AnswerOf(run, lfirst_int(cell))->mapped);

	ArrayType *mapped = construct_array(values, list_length(slots), FLOAT8OID, sizeof(float8),
	                                    FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
	Sandbox sandbox = Enter(run, run->reduce);
	NullableDatum result = UserFunctionCall(run->reduce, PointerGetDatum(mapped), 0);

	if (!result.isnull)
		deconstruct_array(DatumGetArrayTypeP(result.value), FLOAT8OID, sizeof(float8), FLOAT8PASSBYVAL,
		                  TYPALIGN_DOUBLE, &values, &nulls, &count);
	if (count != list_length(slots))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("function %s returned %d scores for %d hosts", run->reduce->name, count,
		               list_length(slots)));
	for (int i = 0; i < count; i++)
	{
		double score = nulls[i] ? NAN : DatumGetFloat8(values[i]);

		if (!(score >= 0 && score <= TOP_SCORE))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("function %s returned the score %s", run->reduce->name,
			               nulls[i] ? "null" : psprintf("%g", score)),
			        errdetail("A score lies between 0 and 100."));
		AnswerOf(run, list_nth_int(slots, i))->score = score;
	}
	Leave(run, sandbox);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(run->scratch);
}

static void
SurveyByFunction(Decision *decision, void *state)
{
	PluginRun *run = state;
	List *slots = Survivors(decision);

	AskAbout(run, decision->fleet, slots);
	if (run->reduce && slots)
		ReduceByFunction(run, slots);
	else
		ScaleOntoScores(run, slots);
	list_free(slots);
}

static double
ScoreByFunction(Decision *decision, void *state, int slot)
{
	return AnswerOf(state, slot)->score;
}

const Predicate user_predicate = {
    .depends = ON_HOST | ON_USE, .admits = AdmitsByFunction, .keep_admitted = KeepAdmittedByFunction};
const Priority user_priority = {.survey = SurveyByFunction, .score = ScoreByFunction};
