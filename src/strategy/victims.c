/*
 * victims.c
 *	  Choosing the running work that must go, so that a problem has a solution.
 *
 * For one instance, hosts are heard in the order of their bounds until none could do better. Victims on
 * other hosts, the helpers, come in where a quota, a pool, a placement group or the asker's guarantee is
 * what stands in the way. Several instances are given room one by one, and the planner then has the last
 * word on the whole.
 */
#include "postgres.h"

#include "engine/rules/reserved.h"
#include "engine/kept.h"
#include "miscadmin.h"
#include "strategy/hearing.h"
#include "strategy/sites.h"
#include "strategy/victims.h"

/*
 * The effort after which no further host is heard for one instance: once there is a plan and some host has
 * had too many units to try them all, once there is a plan, and at all if there are helpers.
 */
#define EFFORT_IF_INEXACT 1000
#define EFFORT_IF_FOUND 200000
#define EFFORT_WITH_HELPERS 400000

/* How many of the weakest units are taken as helpers, in turn, before all are. */
#define FIRST_HELPERS 128
#define MORE_HELPERS 4096

/* The search for room for one instance of an ask. */
typedef struct Quest
{
	Hearing *hearing;
	Ask ask;
	Problem anywhere;
	Decision *decision;
	Sites *sites; /* for the victims of one host alone; it lasts from one instance to the next */
	int32 slot;   /* that is being heard */
	bool is_inexact;
	List *scarce; /* if only pools call for helpers: the names of the resources that one is short of */
} Quest;

/* The hearing's problem is the instance on that one host. */
static void
Focus(Quest *quest, int slot)
{
	quest->slot = slot;
	quest->hearing->problem = quest->anywhere;
	quest->hearing->problem.order = (HostOrder){.slots = &quest->slot, .length = 1};
}

/* The host's units and the first so many helpers, without those that rank above the best plan's. */
static List *
Suspects(const Quest *quest, const List *locals, const List *helpers, int count)
{
	const Hearing *hearing = quest->hearing;
	List *first = NIL;
	List *suspects = NIL;

	for (int i = 0; i < Min(count, list_length(helpers)); i++)
		first = lappend(first, list_nth(helpers, i));
	foreach_ptr (Unit, unit, UnitsToChooseFrom(hearing->evicted, list_concat_copy(locals, first)))
		if (!hearing->best || RankCompare(unit->rank, hearing->best_harm.top) <= 0)
			suspects = lappend(suspects, unit);
	return suspects;
}

static bool
Enumerate(Quest *quest, const List *units, bool is_hasty)
{
	DecisionSync(quest->decision);

	Shortage shortage = SitesShortage(quest->sites, quest->slot);
	Target *targets = TargetsOf(units, &shortage, quest->anywhere.fleet->hosts[quest->slot].name);
	bool is_complete = HearingEnumerate(quest->hearing, targets, list_length(units), &shortage, is_hasty);

	pfree(targets);
	return is_complete;
}

/* Whether the host would refuse the instance without any of its units, whatever went on elsewhere. */
static bool
IsBeyondHelp(Quest *quest, const List *locals)
{
	int mark = FleetMark(quest->anywhere.fleet);

	HearingSuppose(quest->hearing, locals, -1);
	DecisionSync(quest->decision);

	/* Helpers may free a pool, and then what is reserved of it need not be in the way either. */
	int depends = quest->decision->depends & ON_POOL ? ON_MONOTONE & ~(ON_POOL | ON_TIME) : ON_MONOTONE;
	bool refuses = DecisionRefuserWithin(quest->decision, depends, quest->slot, &(Verdict){0}) != NULL;

	HearingSuppose(quest->hearing, locals, 1);
	FleetUndo(quest->anywhere.fleet, mark);
	return refuses;
}

static void
HearHost(Quest *quest, const Harm *bound, const List *helpers)
{
	Hearing *hearing = quest->hearing;
	List *locals = UnitsOnHost(hearing->asker, quest->slot);
	List *units = Suspects(quest, locals, helpers, EXHAUSTIVE_UNITS);
	bool is_few = list_length(units) <= EXHAUSTIVE_UNITS;
	bool is_possible = false;

	/* Where amounts are all that is short, every set that meets them is allowed, and this settles it. */
	if (Enumerate(quest, units, true) && list_length(helpers) <= EXHAUSTIVE_UNITS)
		return;
	quest->is_inexact |= !is_few || list_length(helpers) > EXHAUSTIVE_UNITS;
	if ((!is_few && hearing->best && HarmCompare(&hearing->best_harm, bound) <= 0) ||
	    IsBeyondHelp(quest, locals))
		return;
	for (int count = EXHAUSTIVE_UNITS; !is_possible; count *= 2)
	{
		List *lawful = HearingLawful(hearing, Suspects(quest, locals, helpers, count));

		is_possible = lawful && HearingAllows(hearing, lawful);
		if (is_possible)
			HearingConsider(hearing, HearingReprieve(hearing, lawful));
		if (count >= list_length(helpers))
			break;
	}
	units = Suspects(quest, locals, helpers, EXHAUSTIVE_UNITS);

	/* Where not all the spare instances can go, the youngest of them say nothing of the others. */
	if (is_few && list_length(UnitsJoin(hearing->evicted, units)) < list_length(units))
		Enumerate(quest, units, false);
	else if (is_possible || !IsMonotone(quest->decision->depends))
		Enumerate(quest, HearingLawful(hearing, units), false);
}

static bool
IsExhausted(const Quest *quest, const List *helpers)
{
	int64 effort = quest->hearing->effort;

	if (quest->hearing->best)
		return effort > (quest->is_inexact ? EFFORT_IF_INEXACT : EFFORT_IF_FOUND);
	return helpers && effort > EFFORT_WITH_HELPERS;
}

static void
HearHosts(Quest *quest, Sites *sites, const List *helpers)
{
	Hearing *hearing = quest->hearing;
	List *heard = NIL; /* the Demands for which a host with room has been heard */
	Harm bound;
	int slot;

	hearing->effort = 0;
	SitesRewind(sites);
	while (!IsExhausted(quest, helpers) &&
	       (slot = SitesNext(sites, hearing->best ? &hearing->best_harm : NULL, &bound)) != NO_SLOT)
	{
		const Demand *demand = DecisionDemand(quest->decision, slot);

		/* No other set suffers just what a single unit does. */
		if (list_length(hearing->best) == 1 && HarmCompare(&bound, &hearing->best_harm) == 0)
			break;
		if (!ProblemAllowsHost(&quest->anywhere, slot))
			continue;

		/* Only a quota keeps the instance from such a host, and one needs the same victims as another. */
		if (helpers && IsMonotone(quest->decision->depends) && DecisionAdmits(quest->decision, slot))
		{
			if (list_member_ptr(heard, demand))
				continue;
			heard = lappend(heard, unconstify(Demand *, demand));
		}
		Focus(quest, slot);
		HearHost(quest, &bound, helpers);
	}
}

/* The widest queue whose budgets cannot afford the instance on some host, or NULL. */
static const char *
QueueOverQuota(const Quest *quest)
{
	const Ask *ask = &quest->ask;
	const List *choices = ask->budgets ? KeptChoices(quest->decision->fleet, ask->request) : NIL;

	foreach_ptr (Budget, budget, ask->budgets)
		foreach_ptr (Kept, kept, choices)
			for (int i = 0; i < quest->decision->demand_count; i++)
				if (!BudgetsAfford(list_make1(budget),
				                   ChargeLessKept(kept ? list_make1(kept) : NIL,
				                                  quest->decision->demands[i].resources, 1, ask->starts_job)))
					return budget->allowance->path;
	return NULL;
}

/* What the budgets lack of the amounts, whichever host is chosen. */
static Shortage
QuotaShortage(const Ask *ask)
{
	const Resources *need = RequestLeastNeed(ask->request);
	Charge charge = ChargeLessKept(ask->request->kept, need, 1, false);
	Shortage shortage = {0};

	for (int i = 0; i < need->count; i++)
		ShortageAdd(&shortage, ResourceName(need, i), (double) ChargeAmount(&charge, ResourceName(need, i)),
		            (double) BudgetsHeadroom(ask->budgets, ResourceName(need, i)));
	return shortage;
}

/* The resources of which some pool has too little for the instance, or may have beside a reservation. */
static List *
ScarceInPools(const Quest *quest)
{
	Decision *decision = quest->decision;
	List *scarce = NIL;

	for (const Demand *demand = decision->demands; demand < decision->demands + decision->demand_count;
	     demand++)
		for (const Need *need = demand->needs + demand->count;
		     need < demand->needs + demand->count + demand->pooled_count; need++)
			foreach_ptr (Pool, pool, need->pools->all)
				if (pool->enabled && pool->capacity - ReservedPoolUsed(decision, pool, true) < need->amount)
				{
					scarce = lappend(scarce, unconstify(char *, pool->resource->name));
					break;
				}
	return scarce;
}

/* Those of the units that hold any of the resources. */
static List *
UnitsHolding(const List *units, const List *resources)
{
	List *holders = NIL;

	foreach_ptr (Unit, unit, units)
	{
		bool holds = false;

		foreach_ptr (Instance, instance, unit->instances)
			foreach_ptr (char, resource, resources)
				holds |= ResourcesGet(instance->resources, resource) > 0;
		holders = holds ? lappend(holders, unit) : holders;
	}
	return holders;
}

/* Hears the hosts with helpers from that queue or, for NULL, from any. Returns false if no quota can be met.
 */
static bool
HearWithHelpers(Quest *quest, const char *queue)
{
	Hearing *hearing = quest->hearing;
	Shortage shortage = QuotaShortage(&quest->ask);
	bool is_possible = false;
	bool are_all = false;

	/* The weakest nearly always do, and listing all the others would cost far more than the rest of the plan.
	 */
	for (int enough = FIRST_HELPERS; !are_all && !(is_possible && hearing->best);
	     enough = enough == FIRST_HELPERS ? MORE_HELPERS : PG_INT32_MAX)
	{
		List *weakest = UnitsBelow(hearing->asker, queue, enough, &are_all);
		List *helpers = UnitsToChooseFrom(hearing->evicted,
		                                  quest->scarce ? UnitsHolding(weakest, quest->scarce) : weakest);
		Target *targets = TargetsOf(helpers, &shortage, NULL);
		Harm floor;

		is_possible = HarmBound(targets, list_length(helpers), &shortage, &floor);
		pfree(targets);
		if (is_possible)
			HearHosts(quest, SitesBegin(hearing->asker, quest->decision, quest->anywhere.allowed, &floor),
			          helpers);
		list_free(helpers);
	}
	return is_possible;
}

/* The victims for one instance that does not fit, or NIL. */
static List *
ChooseForInstance(Quest *quest)
{
	Hearing *hearing = quest->hearing;
	const char *queue = QueueOverQuota(quest);
	List *scarce = ScarceInPools(quest);

	hearing->best = NIL;
	hearing->met_rule = quest->is_inexact = false;
	if (queue)
		HearWithHelpers(quest, queue);
	else
		HearHosts(quest, quest->sites, NIL);
	if (scarce && !queue && !hearing->met_rule && !(quest->decision->depends & ON_PEERS))
	{
		quest->scarce = scarce;
		HearWithHelpers(quest, NULL);
		quest->scarce = NIL;
	}
	if (hearing->met_rule || (quest->decision->depends & ON_PEERS) ||
	    (queue && (scarce || quest->decision->demand_count > 1)))
	{
		if (!queue)
			HearWithHelpers(quest, NULL);
		else if (!HearWithHelpers(quest, NULL))
			return NIL;
	}
	return hearing->best;
}

static void
QuestBegin(Quest *quest, Hearing *hearing, const Problem *whole, const Ask *ask)
{
	*quest = (Quest){.hearing = hearing, .ask = *ask};
	quest->ask.least = quest->ask.most = 1;
	quest->anywhere = (Problem){.fleet = whole->fleet,
	                            .asks = &quest->ask,
	                            .count = 1,
	                            .allowed = whole->allowed,
	                            .filter = whole->filter,
	                            .in_hand = whole->in_hand};
	quest->decision = ProblemDecide(&quest->anywhere, &quest->ask, false);
	quest->sites = SitesBegin(hearing->asker, quest->decision, whole->allowed, NULL);
}

static void
Evict(Quest *quest, const List *victims)
{
	Hearing *hearing = quest->hearing;

	HearingSuppose(hearing, victims, -1);
	hearing->evicted = list_concat(hearing->evicted, victims);
	foreach_ptr (Instance, instance, UnitsInstances(victims))
		SitesTouch(quest->sites, InstancePlacement(hearing->asker, instance)->slot);
}

/*
 * Puts the ask's instances on trial one by one, and evicts for each that does not fit. Adds the problem of
 * each to *kept.
 */
static bool
MakeRoomForAsk(Hearing *hearing, const Problem *whole, const Ask *ask, List **kept)
{
	Quest quest;

	QuestBegin(&quest, hearing, whole, ask);
	for (int32 placed = 0; placed < ask->least; placed++)
	{
		Problem *one = palloc(sizeof(Problem));

		CHECK_FOR_INTERRUPTS();
		*one = ProblemCopy(&quest.anywhere);
		if (!ProblemSolve(one))
		{
			List *victims = ChooseForInstance(&quest);

			if (victims == NIL)
				return false;
			Evict(&quest, victims);
			if (!ProblemSolve(one))
				return false;
		}
		ProblemKeep(one);
		*kept = lappend(*kept, one);
		quest.ask.starts_job = false;
	}
	return true;
}

/* The victims with which the instances fit when they come one by one, or NIL. */
static List *
ChooseInTurn(Hearing *hearing, const Problem *whole)
{
	int mark = FleetMark(whole->fleet);
	List *kept = NIL;
	bool fits = true;

	for (int i = 0; fits && i < whole->count; i++)
		fits = MakeRoomForAsk(hearing, whole, &whole->asks[i], &kept);

	List *victims = hearing->evicted;

	HearingSuppose(hearing, victims, 1);
	foreach_ptr (Problem, one, kept)
		ProblemTakeBack(one, mark);
	FleetUndo(whole->fleet, mark);
	hearing->evicted = NIL;
	return fits ? UnitsJoin(NIL, victims) : NIL;
}

/* Those of the units that have an instance on a host of the solution that they allow. */
static List *
UnitsInTheWay(Hearing *hearing, const List *units)
{
	Problem problem = ProblemCopy(&hearing->problem);
	uint64 *hosts = palloc0(sizeof(uint64) * FleetBlocks(problem.fleet));
	int mark = FleetMark(problem.fleet);
	List *in_the_way = NIL;

	HearingSuppose(hearing, units, -1);
	ProblemSolve(&problem);
	HearingSuppose(hearing, units, 1);
	FleetUndo(problem.fleet, mark);
	for (int i = 0; i < problem.count; i++)
		foreach_ptr (Placement, placement, problem.asks[i].placements)
			BitAssign(hosts, placement->slot, true);
	foreach_ptr (Unit, unit, units)
	{
		bool is_there = false;

		foreach_ptr (Instance, instance, unit->instances)
			is_there |= BitIsSet(hosts, InstancePlacement(hearing->asker, instance)->slot);
		in_the_way = is_there ? lappend(in_the_way, unit) : in_the_way;
	}
	return in_the_way;
}

/* Units with which the whole problem has a solution, found among ever more of the lowest; or NIL. */
static List *
ChooseAtOnce(Hearing *hearing)
{
	for (int count = EXHAUSTIVE_UNITS;; count *= 4)
	{
		bool are_all;
		List *weakest = UnitsBelow(hearing->asker, NULL, Max(count, FIRST_HELPERS), &are_all);
		List *units = HearingLawful(hearing, list_truncate(list_copy(weakest), count));

		if (units && HearingAllows(hearing, units))
		{
			List *fewer = count > EXHAUSTIVE_UNITS ? UnitsInTheWay(hearing, units) : NIL;

			return fewer && HearingAllows(hearing, fewer) ? fewer : units;
		}
		if (are_all && count >= list_length(weakest))
			return NIL;
	}
}

/* Whether like instances find room independently, so that they fit one by one if they fit at all. */
static bool
TurnsAreEnough(const Hearing *hearing)
{
	const Problem *problem = &hearing->problem;

	return problem->count == 1 && IsMonotone(problem->depends) && !problem->has_uneven_devices &&
	       !(problem->depends & ON_POOL) && !problem->met_quota && !hearing->met_rule;
}

/* Whether amounts alone show that some ask cannot have its least. Asks that are alike count together. */
static bool
IsHopeless(Hearing *hearing, const Problem *problem)
{
	int32 instances = 0;

	for (const Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		Quest quest;

		instances = (int32) Min((int64) instances + ask->least, PG_INT32_MAX);
		if (ask + 1 < problem->asks + problem->count && RequestsCompare(ask->request, ask[1].request) == 0)
			continue;
		QuestBegin(&quest, hearing, problem, ask);
		if (SitesFallShort(quest.sites, instances))
			return true;
		instances = 0;
	}
	return false;
}

static List *
Choose(Asker *asker, Absences *absences, const Problem *problem)
{
	Hearing hearing = {.asker = asker, .absences = absences};
	bool is_single = problem->count == 1 && problem->asks->least == 1;
	Quest quest;

	if (is_single)
		QuestBegin(&quest, &hearing, problem, problem->asks);
	else if (IsHopeless(&hearing, problem))
		return NIL;

	List *victims = is_single ? ChooseForInstance(&quest) : ChooseInTurn(&hearing, problem);

	hearing.problem = *problem;
	if (!is_single && (victims ? !HearingAllows(&hearing, victims) : !TurnsAreEnough(&hearing)))
		victims = ChooseAtOnce(&hearing);

	/* Some may be needless on another host, or beside the victims of a later instance. */
	if (list_length(victims) > 1)
		victims = HearingReprieve(&hearing, UnitsJoin(NIL, victims));
	return HearingShrink(&hearing, victims);
}

List *
VictimsChoose(Asker *asker, Absences *absences, const Problem *problem)
{
	List *victims = Choose(asker, absences, problem);

	return victims == NIL && AskerWiden(asker) ? Choose(asker, absences, problem) : victims;
}
