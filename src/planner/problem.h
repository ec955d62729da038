/*
 * problem.h
 *	  Instances to be placed together, and the hosts that the planner finds for them.
 *
 * A job, a gang and a drain are all problems. The planner tries the greedy answer, and searches only if that
 * falls short.
 */
#ifndef SCHEDPG_PLANNER_PROBLEM_H
#define SCHEDPG_PLANNER_PROBLEM_H

#include "engine/placement.h"
#include "queue/budget.h"

/* Instances that have one request. */
typedef struct Ask
{
	const Request *request;
	int32 least; /* without these there is no solution */
	int32 most;
	int32 priority; /* instances beyond the least are worth more than any number of a lower priority */
	bool is_escort; /* it need not move, and does so only to stay with its convoy */

	List *budgets;           /* that it must stay within */
	const Resources *credit; /* see Charge. Without it, each instance has on credit what it keeps */
	bool starts_job;

	void *owner; /* for the caller */

	/* ProblemGather leaves room for instances of later problems, whose asks are to be given its "domains". */
	int32 to_follow;
	const uint64 *domains; /* their hosts, or NULL */

	List *placements; /* of the solution */
	int ended_at;     /* for greedy.c: where in the order of hosts it stopped */
} Ask;

/*
 * A strict "together" group whose members are all among the asks. Some may move within its home domain, or
 * else all to another.
 */
typedef struct Convoy
{
	const PlacementGroup *group;
	int home; /* the slot of a host in that domain */
} Convoy;

/* Asked only about hosts that would otherwise be chosen. */
typedef struct HostFilter
{
	bool (*allows)(void *arg, int slot);
	void *arg;
} HostFilter;

/* An order in which to take hosts, in place of their scores. */
typedef struct HostOrder
{
	const int32 *slots;
	int length;
	int first;    /* where to begin; it wraps around */
	bool spreads; /* one instance for each host in turn, in place of filling each */
} HostOrder;

typedef struct Problem
{
	Fleet *fleet;
	Ask *asks; /* in the order in which the greedy answer takes them */
	int count;
	List *convoys;

	/* These are optional. */
	const uint64 *allowed;
	HostFilter filter;
	HostOrder order;
	const char **in_hand; /* is set to the job that is being asked about, so that an error can be traced */

	/* What solving found. */
	int depends;    /* all that the predicates depend on */
	bool met_quota; /* a budget turned an instance away */
	bool gave_up;   /* there may be a better solution, or one at all */

	bool has_uneven_devices; /* which devices an instance got may have decided how many more fit */
	List *charges;           /* to budgets, on trial */
} Problem;

/* problem.c. Sorts by priority, and then by the greatest share of the fleet that one instance needs. */
extern void ProblemSort(Problem *problem);

/*
 * Gives each ask its least, and as many more as it can. Returns false, with no placements, if it finds no
 * way. Nothing is left on trial.
 */
extern bool ProblemSolve(Problem *problem);

/* Replaces the placements that the asks have, which must be a solution, if the search finds a better one. */
extern void ProblemImprove(Problem *problem);

/* Whether there is a solution. It keeps no memory. */
extern bool ProblemHasSolution(Problem *problem);

/* Puts the solution on trial and charges it, for good: later problems are solved beside it. */
extern void ProblemKeep(Problem *problem);

/* Takes that back. The mark is the fleet's from before. */
extern void ProblemTakeBack(Problem *problem, int mark);

/* The same for a solution that others have been kept after. */
extern void ProblemWithdraw(Problem *problem);

extern int64 ProblemPlaced(const Problem *problem);
extern bool ProblemIsComplete(const Problem *problem); /* every ask but the escorts has its most */

/* The same problem with asks of its own and no findings. */
extern Problem ProblemCopy(const Problem *problem);

/* Such a copy on another fleet or the same, with no budgets and with every host allowed. */
extern Problem ProblemRelaxed(const Problem *problem, Fleet *fleet);

/* Undoes all that solving has on trial, as after an error. The mark is the fleet's from before. */
extern void ProblemAbandon(Problem *problem, int mark);

/* What one instance needs, whichever override applies. */
extern const Resources *RequestLeastNeed(const Request *request);

/*
 * The least that so many instances cost a quota, given the Kept of those that may be among them. Which they
 * are is known only from their placements.
 */
extern Charge ChargeLessKept(const List *kept, const Resources *each, int32 instances, bool starts_job);

/* That of the ask's least on the cheapest hosts. */
extern Charge AskLeastCharge(const Ask *ask);

/* For the parts of the planner. Undoing takes a FleetMark, and gives back what was charged since. */
extern Decision *ProblemDecide(Problem *problem, const Ask *ask, bool ranks);
extern bool ProblemAffords(Problem *problem, const Ask *ask, const Resources *resources, int32 instances);
extern bool ProblemAffordsPlacement(Problem *problem, const Ask *ask, const Placement *placement);
extern bool ProblemAllowsHost(const Problem *problem, int slot);
extern void ProblemCharge(Problem *problem, const Ask *ask, Charge charge);
extern Charge PlacementCharge(const Ask *ask, const Placement *placement, int sign);
extern Placement *ProblemPlace(Problem *problem, const Ask *ask, Placement *placement);
extern void ProblemUndo(Problem *problem, int mark);

/* greedy.c */
extern Decision *GreedyDecide(Problem *problem, const Ask *ask, MemoryContext *scratch);

/*
 * Both leave what they place on trial. The first returns how many fit of "most" instances of one
 * ask, in a relaxed problem.
 */
extern int32 GreedyCount(Problem *problem, Ask *ask, Decision *decision, int32 most);
extern bool GreedySolve(Problem *problem, int *stopped_at);

#endif
