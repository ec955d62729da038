/*
 * options.c
 *	  The goal and the options of sched_rebalance.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/fleet/documents.h"
#include "rebalance/rebalance.h"

typedef enum Option
{
	OPTION_MOVABLE,
	OPTION_DESTINATION,
	OPTION_MAX_PER_HOST,
	OPTION_MAX_PER_GROUP
} Option;

static const char *const goal_names[] = {"pack", "spread", "fit", "repair", NULL};
static const char *const option_names[] = {"movable", "destination", "max_per_host", "max_per_group", NULL};

static void
NameOption(void *name)
{
	errcontext("option \"%s\"", (const char *) name);
}

static const Rule *
ParseCondition(const JsonMember *option)
{
	ErrorContextCallback context = {
	    .previous = error_context_stack, .callback = NameOption, .arg = option->key};
	const char *source = TrimBlanks(JsonToText(&option->value));

	if (*source == '\0')
		return NULL;
	error_context_stack = &context;

	const Rule *rule = RuleCompile(source);

	error_context_stack = context.previous;
	return rule;
}

bool
OptionReads(const Rule *rule, ConditionRoot root)
{
	const ConditionReads *reads = ConditionReadsOf(rule->compiled, root);

	return reads->whole || reads->keys;
}

static int32
ParseLimit(const JsonMember *option)
{
	int32 limit;

	if (!JsonToInteger(&option->value, &limit) || limit < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"%s\" must be a whole number above zero", option->key));
	return limit;
}

static void
ParseOption(Rebalancing *asked, const JsonMember *option)
{
	Option which = KeywordParse(option->key, option_names, "option");

	if (option->value.type == jbvNull)
		return;
	switch (which)
	{
		case OPTION_MOVABLE:
			asked->movable = ParseCondition(option);
			break;
		case OPTION_DESTINATION:
			asked->destination = ParseCondition(option);
			break;
		case OPTION_MAX_PER_HOST:
			asked->max_per_host = ParseLimit(option);
			break;
		case OPTION_MAX_PER_GROUP:
			asked->max_per_group = ParseLimit(option);
			break;
	}
}

void
RebalancingParse(Rebalancing *asked, const char *goal, const Jsonb *options)
{
	asked->goal = KeywordParse(goal, goal_names, "goal");
	asked->max_per_host = NO_LIMIT;
	asked->max_per_group = 1;
	if (options)
	{
		JsonbValue object = JsonOf(options);

		JsonCheckObject(options, "options");
		foreach_ptr (JsonMember, option, JsonMembers(&object))
			ParseOption(asked, option);
	}

	/* Such a condition would never hold, and the plan would be empty without a word. */
	if (asked->movable &&
	    (OptionReads(asked->movable, CONDITION_HOST) || OptionReads(asked->movable, CONDITION_SOURCE)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"movable\" can read only \"server\""),
		        errhint("The option \"destination\" also sees \"source\" and \"host\"."));
	if (asked->goal == GOAL_FIT && !asked->job)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("goal \"fit\" needs a pending job"),
		        errhint("Name it in the argument \"job\"."));
	if (asked->goal != GOAL_FIT && asked->job)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("goal \"%s\" takes no job", goal_names[asked->goal]),
		        errhint("The option \"movable\" limits which work may move."));
}
