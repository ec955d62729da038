/*
 * explain.c
 *	  Saying why: the verdict on each host in words and figures.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/explain.h"
#include "engine/rules/pieces.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

static bool
TagIsDefined(Fleet *fleet, const char *tag)
{
	if (NameMapGet(fleet->config->tags, tag))
		return true;

	const Bitmap *holders = StaticTagBitmap(fleet, tag);

	for (int block = 0; block < FleetBlocks(fleet); block++)
		if (holders->words[block])
			return true;
	return false;
}

/* Evaluates the rule, and adds a warning if it errs. */
static bool
HoldsOrWarns(const Decision *decision, const Rule *rule, int slot, const char *what, const char *name,
             List **warnings)
{
	char *message;
	ConditionOutcome outcome = RuleEvaluate(rule, decision->fleet, slot, decision->request, &message);

	if (outcome != CONDITION_TRUE && outcome != CONDITION_FALSE)
		*warnings = lappend(*warnings, name ? psprintf("%s \"%s\": %s", what, name, message)
		                                    : psprintf("%s: %s", what, message));
	return outcome == CONDITION_TRUE;
}

/* The warnings that are the same on every host. */
static List *
RequestWarnings(Decision *decision)
{
	const Request *request = decision->request;
	const Config *config = decision->fleet->config;
	List *named = NIL;
	List *warnings = NIL;
	ListCell *cell;

	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		named = list_concat(named, request->tags[strategy]);
	foreach (cell, request->overrides)
		named = lappend(named, unconstify(char *, ((Override *) lfirst(cell))->tag));
	named = NamesSort(named);
	foreach (cell, named)
		if (!TagIsDefined(decision->fleet, TagResolve(config, lfirst(cell))))
			warnings = lappend(warnings, psprintf("nothing defines the tag \"%s\"", (char *) lfirst(cell)));

	foreach (cell, config->policies)
	{
		const TagPolicy *policy = lfirst(cell);

		HoldsOrWarns(decision, policy->rule, NO_SLOT, "tag policy", policy->name, &warnings);
	}
	return warnings;
}

static Jsonb *
ScoreParts(Decision *decision, int slot)
{
	List *parts = NIL;

	for (int i = 0; i < decision->priority_count; i++)
	{
		const ActivePriority *active = &decision->priorities[i];
		double part = active->weight * active->priority->score(decision, active->state, slot);

		/* Through text, which keeps the digits that the cast to numeric would round away. */
		Datum number = DirectFunctionCall3(numeric_in, CStringGetDatum(float8out_internal(part)),
		                                   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

		parts = JsonAppend(parts, active->name, JsonNumber(DatumGetNumeric(number)));
	}
	return JsonBuildObject(parts);
}

/* The verdict on one host: the predicate that refuses it or else its scores, with its tags and warnings. */
static Explanation
ExplainHost(Decision *decision, int slot, const List *warnings)
{
	Fleet *fleet = decision->fleet;
	Explanation result = {.slot = slot, .host = fleet->hosts[slot].name, .warnings = list_copy(warnings)};
	Verdict verdict = {.wants_reason = true};
	const ActivePredicate *refuser = DecisionRefuser(decision, slot, &verdict);
	ListCell *cell;

	if (refuser)
	{
		result.predicate = refuser->name;
		result.reason = verdict.reason;
		result.permanent = DecisionCure(decision, slot, refuser) == CURE_NONE;
	}
	else
	{
		result.preference = DecisionPreference(decision, slot);
		result.score = DecisionScore(decision, slot);
		result.scores = ScoreParts(decision, slot);
	}

	result.tags = NamesFromArray(PointerGetDatum(fleet->hosts[slot].tags), "tag");
	foreach (cell, fleet->config->dynamic_tags)
	{
		const DynamicTag *dynamic = lfirst(cell);

		if (HoldsOrWarns(decision, dynamic->rule, slot, "dynamic tag", dynamic->name, &result.warnings))
			result.tags = lappend(result.tags, unconstify(char *, dynamic->tag));
	}
	result.tags = NamesSort(result.tags);
	if (decision->request->condition)
		HoldsOrWarns(decision, RuleOfRequest(fleet, decision->request), slot, "condition", NULL,
		             &result.warnings);
	result.warnings = list_concat(result.warnings, PiecesWarnings(decision, slot));
	return result;
}

void
ExplainHosts(Decision *decision, void (*emit)(const Explanation *explanation, void *arg), void *arg)
{
	List *warnings = RequestWarnings(decision);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg explain", ALLOCSET_DEFAULT_SIZES);

	/* Both outlast the scratch context. */
	DecisionSurvey(decision);
	DecisionWhenEmpty(decision);

	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int rank = 0; rank < decision->fleet->count; rank++)
	{
		Explanation explanation = ExplainHost(decision, decision->fleet->by_name[rank], warnings);

		emit(&explanation, arg);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
