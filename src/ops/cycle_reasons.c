/*
 * cycle_reasons.c
 *	  Whether a job's next step fits, and why not. A long queue has few kinds of job, so each is asked about
 * once.
 */
#include "postgres.h"

#include "engine/rules/registry.h"
#include "engine/rules/reserved.h"
#include "ops/cycle_pass.h"
#include "utils/memutils.h"

static void
AddBytes(StringInfo key, const void *bytes, int length)
{
	appendBinaryStringInfo(key, (const char *) &length, sizeof(length));
	if (length > 0)
		appendBinaryStringInfo(key, bytes, length);
}

static void
AddText(StringInfo key, const char *text)
{
	AddBytes(key, text, text ? (int) strlen(text) : 0);
}

static void
AddRule(StringInfo key, Likeness *likeness, const Rule *rule, const Request *request)
{
	RuleKeyAddRequest(key, rule, request);
	likeness->fickle |= rule->reads_usage;
}

static bool
RunsPlugins(const Provider *provider)
{
	ListCell *cell;

	for (PluginKind kind = PLUGIN_PREDICATE; kind <= PLUGIN_PRIORITY; kind++)
		foreach (cell, provider->plugins[kind])
			if (!IsBuiltinPlugin(kind, lfirst(cell)))
				return true;
	return false;
}

/* Spells out all that a predicate can read of the job. */
static Likeness
Describe(Fleet *fleet, const Waiting *waiting, StringInfo key)
{
	const Request *request = waiting->request;
	const Job *job = waiting->job;
	Likeness likeness = {.runs_plugins = request->provider && !BuiltinProviderFind(request->provider) &&
	                                     RunsPlugins(ProviderRequire(fleet->config, request->provider))};
	bool flags[] = {request->held, request->skips_default_tags, job->forced};
	ListCell *cell;

	likeness.fickle = likeness.runs_plugins || request->group_names != NIL;
	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
	{
		const void *value = job->arguments[i].isnull ? NULL : DatumGetPointer(job->arguments[i].value);

		AddBytes(key, value, value && i != ARG_ATTRIBUTES ? (int) VARSIZE_ANY(value) : 0);
	}
	for (int i = 0; builtin_attributes[i]; i++)
		AddText(key, RequestAttribute(request, builtin_attributes[i]));
	AddBytes(key, flags, sizeof(flags));
	AddText(key, request->provider);
	AddText(key, job->first_host);
	AddText(key, likeness.runs_plugins || WaitingIsDisplaced(waiting) ? job->name : NULL);
	appendStringInfoChar(key,
	                     fleet->reservation && ReservationLetsIn(fleet->reservation, request) ? 'y' : 'n');
	if (request->condition)
		AddRule(key, &likeness, RuleGet(fleet, request->condition), request);
	foreach (cell, fleet->config->dynamic_tags)
		AddRule(key, &likeness, ((DynamicTag *) lfirst(cell))->rule, request);
	foreach (cell, fleet->config->policies)
		AddRule(key, &likeness, ((TagPolicy *) lfirst(cell))->rule, request);
	return likeness;
}

Likeness *
LikenessOf(Pass *pass, Waiting *waiting)
{
	if (!waiting->likeness)
	{
		StringInfoData key;

		initStringInfo(&key);

		Likeness found = Describe(pass->fleet, waiting, &key);
		ByteMapEntry *entry = ByteMapEnter(pass->likenesses, key.data, key.len);

		if (!entry->value)
			entry->value =
			    memcpy(MemoryContextAlloc(pass->context, sizeof(Likeness)), &found, sizeof(Likeness));
		waiting->likeness = entry->value;
		pfree(key.data);
	}
	if (waiting->likeness->sweep != pass->sweep)
	{
		waiting->likeness->sweep = pass->sweep;
		waiting->likeness->too_many = 0;
		waiting->likeness->decision = NULL;
	}
	return waiting->likeness;
}

/* Within a sweep the hosts only fill, so what has failed would fail again. */
bool
StepMayFit(Pass *pass, Waiting *waiting, const Gang *step)
{
	const Likeness *likeness = LikenessOf(pass, waiting);

	if (waiting->party)
		return waiting->party->failed_in_sweep != pass->sweep;
	return likeness->too_many == 0 || step->members[0].count < likeness->too_many;
}

bool
StepSurelyFails(Pass *pass, Waiting *waiting, const Gang *step)
{
	const Request *request = waiting->request;
	bool may_raise = request->condition || (request->provider && !BuiltinProviderFind(request->provider));

	if (!waiting->likeness && may_raise)
		return false;
	MemoryContextReset(pass->scratch);

	MemoryContext caller = MemoryContextSwitchTo(pass->scratch);
	bool fails = !StepMayFit(pass, waiting, step);

	MemoryContextSwitchTo(caller);
	return fails;
}

void
StepFailed(Pass *pass, Waiting *waiting, const Gang *step)
{
	if (waiting->party)
		waiting->party->failed_in_sweep = pass->sweep;
	else
		LikenessOf(pass, waiting)->too_many = step->members[0].count;
}

static bool
PlanToSee(Pass *pass, Waiting *waiting, Gang *step, void *arg)
{
	if (!StepMayFit(pass, waiting, step) || QuotaRoom(pass, waiting, step) == 0)
		return false;
	if (GangPlan(pass->fleet, step, (Steering){pass->available}))
		return true;
	StepFailed(pass, waiting, step);
	return false;
}

bool
StepFits(Pass *pass, Waiting *waiting)
{
	Gang step = NextStep(waiting);
	Party *party = waiting->party;

	if (!WaitingIsOpen(waiting))
		return false;

	/* One plan answers for every member of a gang. */
	if (party && party->fitted_beside == pass->placed)
		return true;
	if (!TryPlanner(pass, waiting, &step, PlanToSee, NULL))
		return false;
	if (party)
		party->fitted_beside = pass->placed;
	return true;
}

static Hindrance
HindranceOf(Pass *pass, Gang *step)
{
	return GangFits(PassEmptiedFor(pass, step), step, NULL) ? HELD_BY_ROOM : HELD_BY_FLEET;
}

static void
ExplainAlone(Pass *pass, Waiting *waiting, Gang *step)
{
	Likeness *likeness = LikenessOf(pass, waiting);
	int32 wanted = step->members[0].count;

	if (likeness->explained != wanted)
	{
		Decision *decision = DecisionCreate(pass->fleet, waiting->request);
		int32 fitted = list_length(PlanInstances(decision, wanted, NULL));
		Hindrance hindrance = fitted < wanted ? HindranceOf(pass, step) : HELD_BY_NOTHING;

		if (hindrance != HELD_BY_NOTHING)
		{
			DecisionSync(decision);

			Refusal found = RefusalOfDecision(decision, fitted, wanted, hindrance == HELD_BY_FLEET);

			likeness->detail = MemoryContextStrdup(pass->context, found.detail);
		}
		likeness->explained = wanted;
		likeness->fitted = fitted;
		likeness->hindrance = hindrance;
	}
	if (likeness->hindrance == HELD_BY_NOTHING)
		return;

	Refusal refusal = {.message = RefusalMessage(waiting->job->name, likeness->fitted, wanted,
	                                             likeness->hindrance == HELD_BY_FLEET),
	                   .detail = likeness->detail};

	Hinder(waiting, likeness->hindrance, RefusalToReason(&refusal));
}

/* The figures are those of the member that does not fit beside the larger ones. */
static void
ExplainGang(Pass *pass, Waiting *waiting, Gang *step)
{
	if (GangPlan(pass->fleet, step, (Steering){0}))
		return;

	Gang larger = {step->stopped_at, step->members};
	const GangMember *member = &step->members[step->stopped_at];
	Hindrance hindrance = HindranceOf(pass, step);

	GangPlan(pass->fleet, &larger, (Steering){0});

	Decision *decision = DecisionCreate(pass->fleet, member->request);
	int fitted = list_length(PlanInstances(decision, member->count, NULL));

	DecisionSync(decision);

	Refusal refusal = RefusalOfDecision(decision, fitted, member->count, false);

	Hinder(
	    waiting, hindrance,
	    psprintf("gang \"%s\" %s: %s", waiting->job->gang,
	             hindrance == HELD_BY_FLEET ? "fits nowhere, even when the hosts are empty" : "cannot start",
	             RefusalToReason(&refusal)));
}

static bool
PlanToExplain(Pass *pass, Waiting *waiting, Gang *step, void *arg)
{
	/*
	 * A quota that only some hosts' overrides break is found by a plan, and stands unless room is short too.
	 */
	if (QuotaRoom(pass, waiting, step) > 0)
		(step->size > 1 ? ExplainGang : ExplainAlone)(pass, waiting, step);
	return true;
}

void
Explain(Pass *pass, Waiting *waiting)
{
	Gang step = NextStep(waiting);

	if (!WaitingIsOpen(waiting) || (waiting->party && waiting->party->explained))
		return;
	if (waiting->party)
		waiting->party->explained = true;
	TryPlanner(pass, waiting, &step, PlanToExplain, NULL);
	if (waiting->hindrance == HELD_BY_NOTHING)
		Hinder(waiting, HELD_BY_NOTHING, NEXT_CYCLE_REASON);
}
