/*
 * asker.c
 *	  What the rules and shields say of one waiting job and one running instance.
 *
 * docs/internals.md has the argument that preemption under these rules ends.
 */
#include "postgres.h"

#include "base/names.h"
#include "miscadmin.h"
#include "queue/properties.h"
#include "queue/quota.h"
#include "strategy/asker.h"

/* A reclaim that is lawful only with more victims than this near the asker is a last resort. */
#define FEW_PIECES 12

/* The asker's jobs in one queue, taken at their weakest. */
typedef struct Member
{
	const Queue *queue; /* NULL where there are no queues */
	const Resources *size;
	int32 priority;
	Rank rank;
	int fence; /* the depth of the nearest queue that it may not reach out of, or 0 */
} Member;

/* Adds a pile for each want, with one piece that is younger than all others. */
static List *
WithWants(const List *piles, const List *wants)
{
	List *all = list_copy(piles);

	foreach_ptr (Want, want, wants)
	{
		Pile *pile = palloc(sizeof(Pile));

		*pile = (Pile){.number = list_length(all),
		               .queue = want->job->queue,
		               .size = ResourcesTimes(JobTotal(want->job), want->count),
		               .count = 1,
		               .pieces = palloc(sizeof(Piece))};
		pile->pieces[0] = (Piece){want->job->priority, NEVER, pile->number};
		all = lappend(all, pile);
	}
	return all;
}

static Rank
LowerRank(Rank a, Rank b)
{
	return RankCompare(a, b) < 0 ? a : b;
}

static void
AddMember(Asker *asker, const Pile *pile)
{
	const Queue *queue = CoverQueue(asker->cover_after, pile);
	Rank rank = CoverRank(asker->cover_after, pile, pile->pieces);

	asker->rank = asker->members ? LowerRank(asker->rank, rank) : rank;
	foreach_ptr (Member, member, asker->members)
		if (member->queue == queue)
		{
			member->size = ResourcesMax(member->size, pile->size);
			member->priority = Min(member->priority, rank.priority);
			member->rank = LowerRank(member->rank, rank);
			return;
		}

	Member *member = palloc(sizeof(Member));

	*member = (Member){queue, pile->size, rank.priority, rank};
	for (; queue && member->fence == 0; queue = queue->parent)
		member->fence = queue->fences_preemption ? queue->depth : 0;
	asker->members = lappend(asker->members, member);
}

static Bar
MemberBar(const Asker *asker, const Member *member, const Queue *queue, Rank rank)
{
	if (queue == member->queue)
		return rank.priority >= member->priority || asker->is_growing        ? BAR_CLAIM
		       : asker->is_returning && RankCompare(rank, member->rank) >= 0 ? BAR_RETURNING
		                                                                     : BAR_NONE;

	const Queue *fork = QueueFork(member->queue, queue);

	/* A rank's depth does not count the root, so from the fork's own on it means a cover below the fork. */
	if (member->rank.depth < fork->depth || rank.depth >= fork->depth)
		return BAR_CLAIM;
	if (member->fence > fork->depth)
		return BAR_FENCE;
	if (PriorityAtFork(queue, fork, rank.priority) > PriorityAtFork(member->queue, fork, member->priority))
		return BAR_PRIORITY;
	return BAR_NONE;
}

/* What the rules of the queues say of a piece. */
static Bar
PieceBar(const Asker *asker, const Pile *pile, const Piece *piece)
{
	const Queue *queue = CoverQueue(asker->cover, pile);
	Rank rank = CoverRank(asker->cover, pile, piece);
	Bar bar = queue && queue->preemption_disabled ? BAR_DISABLED : BAR_NONE;

	foreach_ptr (Member, member, asker->members)
	{
		Bar own = MemberBar(asker, member, queue, rank);

		if (own == BAR_CLAIM)
			return own;
		bar = bar == BAR_NONE ? own : bar;
	}
	return bar;
}

/* The first piece of the pile that is a rival or, with "as_prey", prey. NULL if there is none. */
static const Piece *
FirstPiece(const Asker *asker, const Pile *pile, bool as_prey)
{
	int from = 0;
	int to = pile->count;

	/* The last piece is tried first, since it settles most piles. */
	for (int at = to - 1; from < to; at = from + (to - from) / 2)
	{
		Bar bar = PieceBar(asker, pile, &pile->pieces[at]);

		if (as_prey ? bar == BAR_NONE : bar != BAR_CLAIM)
			to = at;
		else
			from = at + 1;
	}
	return from < pile->count ? &pile->pieces[from] : NULL;
}

/* Whether some queue of the member's below the fork holds all its work, once those instances have gone. */
static bool
EndsWithin(Asker *asker, const Member *member, const Queue *fork, const List *instances)
{
	for (const Queue *queue = member->queue; queue != fork; queue = queue->parent)
	{
		const Resources *freed = ResourcesEmpty();

		foreach_ptr (Instance, instance, instances)
			if (QueueFork(queue, CoverQueue(asker->cover, instance->job->minimum_pile)) == queue)
				freed = ResourcesAdd(freed, ResourcesLimitedBy(instance->job->each, member->size));
		if (CoverHoldsAll(asker->cover_after, queue, member->size, freed))
			return true;
	}
	return false;
}

/* The depth of the member's deepest queue that would hold all its work with so much less of it, or 0. */
static int
HoldingDepth(Asker *asker, const Member *member, const Resources *freed)
{
	for (const Queue *queue = member->queue; queue; queue = queue->parent)
		if (CoverHoldsAll(asker->cover_after, queue, member->size, freed))
			return queue->depth;
	return 0;
}

/*
 * Finds the prey that the member can reclaim only along with nearer prey. It is dropped if there is none, and
 * is a last resort if that would take many.
 */
static void
HoldToGuarantee(Asker *asker, const Member *member)
{
	const Resources *largest = ResourcesEmpty();
	int nearest = 0;

	foreach_ptr (Pile, pile, asker->residents->piles)
	{
		if (!asker->prospects[pile->number].first_prey && !asker->prospects[pile->number].last_resort)
			continue;

		int fork = QueueFork(member->queue, CoverQueue(asker->cover, pile))->depth;

		nearest = Max(nearest, fork);
		if (fork > 1)
			largest = ResourcesMax(largest, ResourcesLimitedBy(pile->size, member->size));
	}

	int holding = HoldingDepth(asker, member, ResourcesEmpty());
	int soon_holding = HoldingDepth(asker, member, ResourcesTimes(largest, FEW_PIECES));

	foreach_ptr (Pile, pile, asker->residents->piles)
	{
		Prospect *prospect = &asker->prospects[pile->number];
		const Queue *queue = CoverQueue(asker->cover, pile);

		if ((!prospect->first_prey && !prospect->last_resort) || queue == member->queue)
			continue;

		int fork = QueueFork(member->queue, queue)->depth;

		prospect->exceeds_guarantee |= holding <= fork;
		if (holding <= fork && nearest <= fork)
			prospect->first_prey = prospect->last_resort = NULL;
		else if (soon_holding <= fork && prospect->first_prey)
		{
			prospect->last_resort = prospect->first_prey;
			prospect->first_prey = NULL;
		}
	}
}

Asker *
AskerCreate(Fleet *fleet, QueueTree *tree, Residents *residents, const List *wants, const List *promised)
{
	Asker *asker = palloc(sizeof(Asker));
	List *before = WithWants(residents->piles, promised);
	List *after = WithWants(before, wants);

	*asker = (Asker){.context = CurrentMemoryContext,
	                 .fleet = fleet,
	                 .residents = residents,
	                 .wants = wants,
	                 .cover = CoverCreate(tree, before),
	                 .cover_after = CoverCreate(tree, after),
	                 .prospects = palloc0(sizeof(Prospect) * list_length(residents->piles)),
	                 .units = ByteMapCreate(CurrentMemoryContext),
	                 .placements = ByteMapCreate(CurrentMemoryContext),
	                 .needs_host = ByteMapCreate(CurrentMemoryContext)};
	foreach_ptr (Want, want, wants)
	{
		asker->is_growing |= want->count > JobShortfall(want->job);
		asker->is_returning |= want->job->returning != NIL || want->job->kept != NIL;
	}
	for (int i = list_length(before); i < list_length(after); i++)
		AddMember(asker, list_nth(after, i));
	foreach_ptr (Pile, pile, residents->piles)
	{
		Prospect *prospect = &asker->prospects[pile->number];

		CHECK_FOR_INTERRUPTS();
		prospect->first_rival = FirstPiece(asker, pile, false);
		prospect->first_prey = prospect->first_rival ? FirstPiece(asker, pile, true) : NULL;
	}
	foreach_ptr (Member, member, tree ? asker->members : NIL)
		HoldToGuarantee(asker, member);
	for (int i = 0; i < list_length(residents->piles); i++)
	{
		asker->has_rivals |= asker->prospects[i].first_rival != NULL;
		asker->has_prey |= asker->prospects[i].first_prey || asker->prospects[i].last_resort;
	}
	return asker;
}

bool
AskerWiden(Asker *asker)
{
	bool widens = false;

	for (int i = 0; i < list_length(asker->residents->piles); i++)
		if (asker->prospects[i].last_resort)
		{
			asker->prospects[i].first_prey = asker->prospects[i].last_resort;
			asker->prospects[i].last_resort = NULL;
			widens = true;
		}
	if (widens)
		asker->units = ByteMapCreate(asker->context);
	return widens;
}

Rank
AskerRank(const Asker *asker)
{
	return asker->rank;
}

bool
AskerHasPrey(Asker *asker)
{
	return asker->has_prey;
}

bool
AskerMetMinRuntime(const Asker *asker)
{
	return asker->met_min_runtime;
}

int
AskerForkDepth(const Asker *asker, const Pile *pile)
{
	const Queue *queue = CoverQueue(asker->cover, pile);
	int depth = 0;

	foreach_ptr (Member, member, asker->members)
		if (queue != member->queue)
			depth = Max(depth, QueueFork(member->queue, queue)->depth);
	return depth;
}

bool
AskerEndsWithinGuarantee(Asker *asker, const List *instances)
{
	const Queue *tested = NULL;

	foreach_ptr (Instance, instance, instances)
	{
		const Pile *pile;

		InstancePiece(instance, &pile);

		const Queue *queue = CoverQueue(asker->cover, pile);

		if (!asker->prospects[pile->number].exceeds_guarantee || queue == tested)
			continue;
		foreach_ptr (Member, member, asker->members)
			if (queue != member->queue &&
			    !EndsWithin(asker, member, QueueFork(member->queue, queue), instances))
				return false;
		tested = queue;
	}
	return true;
}

bool
InstanceIsPrey(const Asker *asker, const Instance *instance)
{
	Lodger lodger;

	lodger.piece = InstancePiece(instance, &lodger.pile);
	return LodgerIsPrey(asker, &lodger);
}

static bool
NeedsHost(Asker *asker, const char *attachment)
{
	const Flag *known = NameMapGet(asker->needs_host, attachment);
	static const Flag answers[] = {FLAG_FALSE, FLAG_TRUE};

	if (!known)
	{
		known = &answers[asker->residents->read.needs_host(attachment)];
		NameMapEnter(asker->needs_host, attachment)->value = unconstify(Flag *, known);
	}
	return *known == FLAG_TRUE;
}

Bar
InstanceBar(Asker *asker, const Instance *instance)
{
	const Resident *job = instance->job;
	const Job *own = ((Want *) linitial(asker->wants))->job;
	const Pile *pile;
	Piece piece = InstancePiece(instance, &pile);
	const Queue *queue = CoverQueue(asker->cover, pile);

	if (!InstanceIsPrey(asker, instance))
	{
		Bar bar = PieceBar(asker, pile, &piece);

		return bar == BAR_NONE ? BAR_GUARANTEE : bar;
	}
	if (job->gang && NameEquals(job->gang->name, own->gang))
		return BAR_OWN;
	if (!job->is_preemptible)
		return BAR_OPTION;
	if (job->attachment && NeedsHost(asker, job->attachment))
		return BAR_HOST_COLUMN;
	if (instance->is_moving)
		return BAR_MOVING;
	if (queue && queue->preemption_min_runtime &&
	    TimeAfter(instance->since, queue->preemption_min_runtime) > asker->fleet->now)
	{
		asker->met_min_runtime = true;
		return BAR_MIN_RUNTIME;
	}
	return BAR_NONE;
}

const char *
InstanceBarText(Asker *asker, const Instance *instance)
{
	const Resident *job = instance->job;
	const char *queue = job->minimum_pile->queue ? job->minimum_pile->queue : ROOT_PATH;

	switch (InstanceBar(asker, instance))
	{
		case BAR_NONE:
		case BAR_OWN:
			return NULL;
		case BAR_CLAIM:
			return job->gang ? psprintf("gang \"%s\" goes only whole, and part of it is protected by its "
			                            "priority or a guarantee",
			                            job->gang->name)
			                 : NULL;
		case BAR_DISABLED:
			return psprintf("queue \"%s\" has preemption.policy disabled", queue);
		case BAR_FENCE:
			return psprintf("queue \"%s\" is outside its preemption.policy fence", queue);
		case BAR_PRIORITY:
			return psprintf("the work that queue \"%s\" borrows has a higher priority (see priority.policy "
			                "and priority.offset)",
			                queue);
		case BAR_RETURNING:
			return psprintf("it has been stopped before, and a guarantee covers job \"%s\" better",
			                job->name);
		case BAR_GUARANTEE:
			return "its queue would then be over its guarantee";
		case BAR_OPTION:
			return psprintf("job \"%s\" is not preemptible", job->name);
		case BAR_HOST_COLUMN:
			return psprintf("job \"%s\" is not preemptible, since its host column is NOT NULL", job->name);
		case BAR_MOVING:
			return psprintf("job \"%s\" is moving", job->name);
		case BAR_MIN_RUNTIME:
			return psprintf("job \"%s\" is within its preemption.minruntime", job->name);
	}
	pg_unreachable();
}

TimestampTz
JobMayPreemptAt(QueueTree *tree, const Job *job)
{
	if (job->request.evict_others == FLAG_FALSE)
		return NEVER;
	return QueuePreemptsFrom(tree && job->queue ? QueueReach(tree, job->queue) : NULL, job->submitted_at);
}
