/*
 * decision.c
 *	  Preparing a request's predicates and priorities, and asking them about one host.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/rules/assignment.h"
#include "engine/rules/groups.h"
#include "engine/rules/registry.h"
#include "engine/rules/supply.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#define MOST_BUILTINS 20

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

/* Appends the needs that some pool supplies, or else the others. Returns how many. */
static int
AddNeeds(Decision *decision, const Resources *resources, bool pooled, Need *needs)
{
	Fleet *fleet = decision->fleet;
	int count = 0;

	for (int i = 0; i < resources->count; i++)
	{
		int64 amount = (int64) ResourceAmount(resources, i);
		const ResourcePools *pools =
		    fleet->config->pools ? PoolsOfResource(fleet, ResourceName(resources, i)) : NULL;

		if (amount == 0 || (pools != NULL) != pooled)
			continue;
		needs[count] = (Need){amount, ResourceColumnGet(fleet, ResourceName(resources, i)), amount, pools};
		DecisionFollow(decision, &needs[count++].column->derived);
	}
	return count;
}

static void
AddDemand(Decision *decision, TagHolders *holders, const Resources *own)
{
	Demand *demand = &decision->demands[decision->demand_count++];
	const Resources *resources = RequestWithParts(decision->request, own);
	ListCell *cell;

	if (resources != own)
		ResourcesCheckHostRange(resources, "a request");
	*demand = (Demand){.holders = holders,
	                   .resources = resources,
	                   .own = own,
	                   .needs = palloc(sizeof(Need) * resources->count)};
	if (holders)
		foreach (cell, holders->bitmaps)
			DecisionFollow(decision, lfirst(cell));
	demand->count = AddNeeds(decision, resources, false, demand->needs);
	if (demand->count < resources->count)
		demand->pooled_count = AddNeeds(decision, resources, true, demand->needs + demand->count);
}

const Demand *
DecisionDemand(const Decision *decision, int slot)
{
	const Demand *demand = decision->demands;

	while (demand->holders && !TagIsHeld(demand->holders, slot))
		demand++;
	return demand;
}

static void
AddPredicate(Decision *decision, const Predicate *predicate, const char *name, void *state)
{
	if (!state)
		return;

	int depends =
	    predicate->depends | (predicate->reads_use && predicate->reads_use(decision, state) ? ON_USE : 0);

	/* A pool's use is that of other hosts too. */
	if ((depends & ON_POOL) && (depends & ON_USE))
		depends |= ON_PEERS;
	decision->predicates[decision->predicate_count++] = (ActivePredicate){predicate, name, state, depends};
	decision->depends |= depends;
}

static bool
IsInForce(const Decision *decision, const Predicate *predicate)
{
	return predicate->always || NamesContain(decision->provider->plugins[PLUGIN_PREDICATE], predicate->name);
}

/* Begins a decision: its provider, tags and demands, and the built-in predicates that are in force. */
Decision *
DecisionCreateBuiltin(Fleet *fleet, const Request *request)
{
	Decision *decision = palloc0(sizeof(Decision));
	ListCell *cell;

	decision->fleet = fleet;
	decision->request = request;
	Assert(list_length(request->groups) == list_length(request->group_names));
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
	PiecesPrepare(decision);
	SuppliesPrepare(decision);

	const List *names = decision->provider->plugins[PLUGIN_PREDICATE];

	decision->predicates = palloc(sizeof(ActivePredicate) * (MOST_BUILTINS + list_length(names)));
	for (const Predicate *predicate = builtin_predicates; predicate->name; predicate++)
		if (IsInForce(decision, predicate))
			AddPredicate(decision, predicate, predicate->name, predicate->prepare(decision));
	decision->builtin_count = decision->predicate_count;
	return decision;
}

static void
PrepareUserPredicates(Decision *decision)
{
	foreach_ptr (char, name, decision->provider->plugins[PLUGIN_PREDICATE])
		if (!IsBuiltinPlugin(PLUGIN_PREDICATE, name))
			AddPredicate(
			    decision, &user_predicate, name,
			    UserPluginPrepare(decision, PLUGIN_PREDICATE,
			                      UserPluginRequire(decision->fleet->config, PLUGIN_PREDICATE, name)));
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

Decision *
DecisionCreateUnranked(Fleet *fleet, const Request *request)
{
	Decision *decision = DecisionCreateBuiltin(fleet, request);

	PrepareUserPredicates(decision);
	return decision;
}

Decision *
DecisionCreate(Fleet *fleet, const Request *request)
{
	Decision *decision = DecisionCreateUnranked(fleet, request);

	PreparePriorities(decision);
	return decision;
}

bool
RequestFitsNoHost(Fleet *fleet, const Request *request)
{
	Decision *decision = DecisionCreateBuiltin(fleet, request);
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	uint64 *hosts = memcpy(palloc(size), fleet->present, size);

	DecisionNarrow(decision, ON_MONOTONE, hosts);
	for (int block = 0; block < FleetBlocks(fleet); block++)
		if (DecisionNarrowBlock(decision, ON_MONOTONE, block, hosts[block]))
			return false;
	return true;
}

Decision *
DecisionWhenEmpty(Decision *decision)
{
	if (!decision->when_empty)
		decision->when_empty = DecisionCreateBuiltin(FleetEmptied(decision->fleet, false), decision->request);
	return decision->when_empty;
}

const ActivePredicate *
DecisionRefuserWithin(Decision *decision, int depends, int slot, Verdict *verdict)
{
	verdict->fits = UNBOUNDED;
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];

		if ((active->depends & ~depends) == 0 &&
		    !active->predicate->admits(decision, active->state, slot, verdict))
			return active;
	}
	return NULL;
}

const ActivePredicate *
DecisionRefuser(Decision *decision, int slot, Verdict *verdict)
{
	return DecisionRefuserWithin(decision, ON_ANYTHING, slot, verdict);
}

void
DecisionNarrow(Decision *decision, int depends, uint64 *hosts)
{
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];

		if ((active->depends & ~depends) == 0 && active->predicate->narrow_fleet)
			active->predicate->narrow_fleet(decision, active->state, hosts);
	}
}

uint64
DecisionNarrowBlock(Decision *decision, int depends, int block, uint64 hosts)
{
	for (int i = 0; hosts && i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];

		if ((active->depends & ~depends) == 0 && active->predicate->narrow_block)
			hosts = active->predicate->narrow_block(decision, active->state, block, hosts);
	}
	return hosts;
}

static BlockStep
SiftStepOf(const Predicate *predicate)
{
	return predicate->sift_block ? predicate->sift_block : predicate->narrow_block;
}

uint64
DecisionSiftBlock(Decision *decision, int block, uint64 hosts)
{
	for (int i = 0; hosts && i < decision->predicate_count; i++)
	{
		BlockStep step = SiftStepOf(decision->predicates[i].predicate);

		if (step)
			hosts = step(decision, decision->predicates[i].state, block, hosts);
	}
	return hosts;
}

static void
StepThroughBlocks(Decision *decision, BlockStep step, void *state, uint64 *hosts)
{
	int blocks = FleetBlocks(decision->fleet);

	for (int block = 0; step && block < blocks; block++)
		if (hosts[block])
			hosts[block] = step(decision, state, block, hosts[block]);
}

/* A few hosts in each block lie too far apart for the processor to foresee. */
static pg_attribute_always_inline void
PrefetchAmounts(const Decision *decision, const uint64 *hosts)
{
	const Demand *demand = &decision->demands[decision->demand_count - 1];

	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		foreach_bit (bit, IsSparse(hosts[block]) ? hosts[block] : 0)
			for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
			{
				__builtin_prefetch(&need->column->free[block * BLOCK_HOSTS + bit]);
				__builtin_prefetch(&need->column->allocatable[block * BLOCK_HOSTS + bit]);
			}
}

void
DecisionSift(Decision *decision, uint64 *hosts)
{
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];

		StepThroughBlocks(decision, SiftStepOf(active->predicate), active->state, hosts);
		if (active->predicate->sift_block)
			PrefetchAmounts(decision, hosts);
	}
}

static void
NarrowBy(Decision *decision, const Predicate *predicate, void *state, uint64 *hosts)
{
	if (predicate->narrow_fleet)
		predicate->narrow_fleet(decision, state, hosts);
	StepThroughBlocks(decision, predicate->narrow_block ? predicate->narrow_block : predicate->sift_block,
	                  state, hosts);
}

void
DecisionNarrowRepeatably(Decision *decision, int depends, uint64 *hosts)
{
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];
		const Predicate *predicate = active->predicate;

		/* A condition on use would have to be evaluated anew on every host. */
		bool is_costly = predicate->narrow_block && (active->depends & ON_USE);

		if ((active->depends & ~depends) == 0 &&
		    (predicate->narrows_exactly ? !is_costly : predicate->narrow_fleet == GroupsNarrowFleet))
			NarrowBy(decision, predicate, active->state, hosts);
	}
}

/* Returns whether the predicate's shortcuts have left only hosts that it admits. */
static bool
KeepByShortcuts(Decision *decision, const ActivePredicate *active, uint64 *hosts, const char **resource)
{
	if (active->predicate->keep_admitted)
		return active->predicate->keep_admitted(decision, active->state, hosts, resource);
	NarrowBy(decision, active->predicate, active->state, hosts);
	return active->predicate->narrows_exactly;
}

void
DecisionKeepAdmitted(Decision *decision, const ActivePredicate *active, uint64 *hosts, const char **resource)
{
	if (!decision->fleet->plain && KeepByShortcuts(decision, active, hosts, resource))
		return;
	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		foreach_bit (bit, hosts[block])
		{
			Verdict verdict = {.fits = UNBOUNDED};

			CHECK_FOR_INTERRUPTS();
			if (active->predicate->admits(decision, active->state, block * BLOCK_HOSTS + bit, &verdict))
				continue;
			hosts[block] &= ~BitOf(bit);
			NoteShortResource(resource, verdict.resource);
		}
}

uint64 *
DecisionAdmittedHosts(Decision *decision)
{
	Size size = sizeof(uint64) * FleetBlocks(decision->fleet);
	uint64 *hosts = memcpy(palloc(size), decision->fleet->present, size);

	DecisionSync(decision);
	for (int i = 0; i < decision->predicate_count; i++)
		DecisionKeepAdmitted(decision, &decision->predicates[i], hosts, &(const char *){NULL});
	return hosts;
}

uint64 *
DecisionEligibleHosts(const Decision *decision, bool only_named)
{
	Size size = sizeof(uint64) * FleetBlocks(decision->fleet);
	uint64 *hosts = memcpy(palloc(size), decision->fleet->present, size);
	Request whole = *decision->request;
	Decision fixed = {.fleet = decision->fleet, .request = &whole, .selection = decision->selection};

	/* Naming the host of one placement must not make the other domains count for nothing. */
	whole.target = NULL;
	whole.avoided = NIL;
	whole.within = NULL;
	whole.only_named_hosts &= only_named;
	for (const Predicate *predicate = builtin_predicates; predicate->name; predicate++)
	{
		if ((predicate->depends & ~(ON_HOST | ON_SERVICE)) || !IsInForce(decision, predicate))
			continue;

		void *state = predicate->prepare(&fixed);

		if (state && !(predicate->reads_use && predicate->reads_use(&fixed, state)))
			NarrowBy(&fixed, predicate, state, hosts);
	}
	return hosts;
}

bool
DecisionAdmits(Decision *decision, int slot)
{
	Verdict verdict = {0};

	return DecisionRefuser(decision, slot, &verdict) == NULL;
}

int64
DecisionFits(Decision *decision, int slot)
{
	Verdict verdict = {.wants_fits = true};

	return DecisionRefuser(decision, slot, &verdict) ? 0 : verdict.fits;
}

bool
DecisionBuiltinsAdmit(Decision *decision, int slot)
{
	Verdict verdict = {.fits = UNBOUNDED};

	for (int i = 0; i < decision->builtin_count; i++)
		if (!decision->predicates[i].predicate->admits(decision, decision->predicates[i].state, slot,
		                                               &verdict))
			return false;
	return true;
}

/* A search for an assignment that has given up proves nothing. */
static bool
RefusesWhenEmpty(Decision *decision, int slot)
{
	Decision *empty = DecisionWhenEmpty(decision);
	uint64 give_ups = empty->fleet->usage->give_ups;

	return DecisionRefuserWithin(empty, ON_ANYTHING & ~ON_SERVICE, slot, &(Verdict){0}) &&
	       empty->fleet->usage->give_ups == give_ups;
}

/*
 * What could make the refusing predicate admit the host. Nothing can if the host would also refuse when
 * empty. A host that is down may return by itself, which one that is disabled cannot.
 */
Cure
DecisionCure(Decision *decision, int slot, const ActivePredicate *refuser)
{
	if (!BitIsSet(decision->fleet->enabled, slot) || RefusesWhenEmpty(decision, slot) ||
	    (refuser->predicate == &user_predicate &&
	     !UserPredicateAdmitsWhenEmpty(decision, refuser->state, slot)))
		return CURE_NONE;
	return refuser->depends & ON_PEERS                 ? CURE_MOVE_PEERS
	       : refuser->depends & (ON_TIME | ON_SERVICE) ? CURE_WAIT
	                                                   : CURE_FREE_ROOM;
}

void
DecisionSurvey(Decision *decision)
{
	for (int i = 0; i < decision->priority_count; i++)
		if (decision->priorities[i].priority->survey)
			decision->priorities[i].priority->survey(decision, decision->priorities[i].state);
}

int32
DecisionPreference(Decision *decision, int slot)
{
	const Selection *selection = decision->selection;

	return (selection && selection->preferences ? selection->preferences[slot] : 0) +
	       (decision->parts_prefer ? AssignmentPreference(decision, slot) : 0);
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
