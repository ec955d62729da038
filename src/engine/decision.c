/*
 * decision.c
 *	  Preparing a request's predicates and priorities, and asking them about one host.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/rules/groups.h"
#include "engine/rules/registry.h"
#include "utils/fmgrprotos.h"

#define MOST_BUILTINS 16

void
DecisionFollow(Decision *decision, Derived *column)
{
	if (column->follows_usage)
		decision->columns = lappend(decision->columns, column);
}

void
DecisionSync(Decision *decision)
{
	ListCell *cell;

	foreach (cell, decision->columns)
		DerivedSync(decision->fleet, lfirst(cell));
}

static void
AddDemand(Decision *decision, TagHolders *holders, const Resources *resources)
{
	Demand *demand = &decision->demands[decision->demand_count++];
	ListCell *cell;

	*demand = (Demand){holders, resources, 0, palloc(sizeof(Need) * resources->count)};
	foreach (cell, holders ? holders->bitmaps : NIL)
		DecisionFollow(decision, lfirst(cell));
	for (int i = 0; i < resources->count; i++)
		if (ResourceAmount(resources, i) > 0)
		{
			ResourceColumn *column = ResourceColumnGet(decision->fleet, ResourceName(resources, i));

			DecisionFollow(decision, &column->derived);
			demand->needs[demand->count++] = (Need){(int64) ResourceAmount(resources, i), column};
		}
}

const Demand *
DecisionDemand(const Decision *decision, int slot)
{
	const Demand *demand = decision->demands;

	while (demand->holders && !TagIsHeld(demand->holders, slot))
		demand++;
	return demand;
}

static Decision *
PrepareBuiltinPredicates(Fleet *fleet, const Request *request, List *groups)
{
	Decision *decision = palloc0(sizeof(Decision));
	ListCell *cell;

	decision->fleet = fleet;
	decision->request = request;
	decision->groups = groups;
	decision->provider =
	    ProviderRequire(fleet->config, request->provider ? request->provider : DEFAULT_PROVIDER);
	decision->selection = SelectionGet(fleet, request);
	if (decision->selection)
		DecisionFollow(decision, &decision->selection->admitted.derived);

	decision->demands = palloc(sizeof(Demand) * (list_length(request->overrides) + 1));
	foreach (cell, request->overrides)
	{
		const Override *override = lfirst(cell);

		AddDemand(decision, TagHoldersGet(fleet, request, TagResolve(fleet->config, override->tag)),
		          ResourcesOverride(request->resources, override->replacements));
	}
	AddDemand(decision, NULL, request->resources);

	const List *names = decision->provider->plugins[PLUGIN_PREDICATE];

	decision->predicates = palloc(sizeof(ActivePredicate) * (MOST_BUILTINS + list_length(names)));
	for (const Predicate *predicate = builtin_predicates; predicate->name; predicate++)
	{
		void *state =
		    predicate->always || NamesContain(names, predicate->name) ? predicate->prepare(decision) : NULL;

		if (state)
			decision->predicates[decision->predicate_count++] =
			    (ActivePredicate){predicate, predicate->name, state};
	}
	decision->builtin_predicate_count = decision->predicate_count;
	return decision;
}

static void
PrepareUserPredicates(Decision *decision)
{
	ListCell *cell;

	foreach (cell, decision->provider->plugins[PLUGIN_PREDICATE])
	{
		const char *name = lfirst(cell);

		if (IsBuiltinPlugin(PLUGIN_PREDICATE, name))
			continue;

		void *state = UserPluginPrepare(decision, PLUGIN_PREDICATE,
		                                UserPluginRequire(decision->fleet->config, PLUGIN_PREDICATE, name));

		if (state)
			decision->predicates[decision->predicate_count++] =
			    (ActivePredicate){&user_predicate, name, state};
	}
}

static double
WeightOf(const Provider *provider, const char *name, int otherwise)
{
	JsonbValue weight;

	if (!JsonGet(provider->weights, name, &weight) || weight.type != jbvNumeric)
		return otherwise;
	return DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(weight.val.numeric)));
}

static void
AddPriority(Decision *decision, const Priority *priority, const char *name, void *state, int weight)
{
	if (state)
		decision->priorities[decision->priority_count++] =
		    (ActivePriority){priority, name, state, WeightOf(decision->provider, name, weight)};
}

static void
PreparePriorities(Decision *decision)
{
	const List *names = decision->provider->plugins[PLUGIN_PRIORITY];
	ListCell *cell;

	decision->priorities = palloc(sizeof(ActivePriority) * (MOST_BUILTINS + list_length(names)));
	for (const Priority *priority = builtin_priorities; priority->name; priority++)
		if (priority->always || NamesContain(names, priority->name))
			AddPriority(decision, priority, priority->name, priority->prepare(decision),
			            PriorityWeight(priority));
	foreach (cell, names)
		if (!IsBuiltinPlugin(PLUGIN_PRIORITY, lfirst(cell)))
		{
			const UserPlugin *plugin =
			    UserPluginRequire(decision->fleet->config, PLUGIN_PRIORITY, lfirst(cell));

			AddPriority(decision, &user_priority, plugin->name,
			            UserPluginPrepare(decision, PLUGIN_PRIORITY, plugin), plugin->weight);
		}
}

static List *
FindGroups(const Fleet *fleet, const Request *request)
{
	List *groups = NIL;
	ListCell *cell;

	if (list_length(request->group_names) > GROUPS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("request names too many placement groups"),
		        errdetail("It names %d, and the limit is %d.", list_length(request->group_names),
		                  GROUPS_MAX_COUNT));
	foreach (cell, request->group_names)
	{
		PlacementGroup *group = fleet->read_group(lfirst(cell));

		if (!group)
			GroupRaiseUnknown(lfirst(cell));
		groups = lappend(groups, group);
	}
	return groups;
}

Decision *
DecisionCreate(Fleet *fleet, const Request *request)
{
	Decision *decision = PrepareBuiltinPredicates(fleet, request, FindGroups(fleet, request));

	PrepareUserPredicates(decision);
	PreparePriorities(decision);
	return decision;
}

void
DecisionCheck(Fleet *fleet, const Request *request)
{
	PrepareBuiltinPredicates(fleet, request, FindGroups(fleet, request));
}

Decision *
DecisionWhenEmpty(Decision *decision)
{
	if (!decision->when_empty)
		decision->when_empty =
		    PrepareBuiltinPredicates(FleetEmptied(decision->fleet), decision->request, decision->groups);
	return decision->when_empty;
}

const ActivePredicate *
DecisionRefuser(Decision *decision, int slot, Verdict *verdict)
{
	verdict->fits = UNBOUNDED;
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];

		if (!active->predicate->admits(decision, active->state, slot, verdict))
			return active;
	}
	return NULL;
}

bool
DecisionAdmits(Decision *decision, int slot)
{
	Verdict verdict = {0};

	return DecisionRefuser(decision, slot, &verdict) == NULL;
}

/* Whether freeing capacity cannot help: the same question, put to the same host with nothing on it. */
bool
DecisionRefusesForGood(Decision *decision, int slot, const ActivePredicate *refuser)
{
	Decision *when_empty = DecisionWhenEmpty(decision);

	if (!DecisionAdmits(when_empty, slot))
		return true;
	return refuser->predicate == &user_predicate &&
	       !UserPredicateAdmitsWhenEmpty(decision, refuser->state, slot);
}

void
DecisionSurvey(Decision *decision)
{
	for (int i = 0; i < decision->priority_count; i++)
		if (decision->priorities[i].priority->survey)
			decision->priorities[i].priority->survey(decision, decision->priorities[i].state);
}

double
DecisionScore(Decision *decision, int slot)
{
	double total = 0;

	for (int i = 0; i < decision->priority_count; i++)
	{
		const ActivePriority *active = &decision->priorities[i];

		total += active->weight * active->priority->score(decision, active->state, slot);
	}
	return total;
}
