/*
 * decision.h
 *	  One request held against the fleet: its predicates and priorities, prepared and ready to ask.
 *
 * Asking, explaining, submitting and the cycle all go through here.
 */
#ifndef SCHEDPG_DECISION_H
#define SCHEDPG_DECISION_H

#include "engine/rules/tags.h"

#define UNBOUNDED PG_INT64_MAX
#define TOP_SCORE 100.0

typedef struct Decision Decision;

typedef struct Verdict
{
	bool wants_reason;
	const char *reason;
	int64 fits; /* lowered by each predicate that can bound it */
} Verdict;

/* For a predicate to return. The reason is only put into words if somebody will read it. */
#define Reject(verdict, ...)                                                                                 \
	((verdict)->reason = (verdict)->wants_reason ? psprintf(__VA_ARGS__) : NULL, false)

/*
 * "admits" alone decides. The two narrowing steps are optional shortcuts, which may clear the bit of a host
 * only if "admits" would refuse it.
 */
typedef struct Predicate
{
	const char *name;
	const char *description;
	bool always;                          /* under every provider */
	void *(*prepare)(Decision *decision); /* returns the state, or NULL to opt out */
	void (*narrow_fleet)(Decision *decision, void *state, uint64 *hosts);
	uint64 (*narrow_block)(Decision *decision, void *state, int block, uint64 hosts);
	bool (*admits)(Decision *decision, void *state, int slot, Verdict *verdict);
} Predicate;

/*
 * "score" alone decides, from 0 to TOP_SCORE. The optional "score_block" gives the same values for a block,
 * and "bound_blocks" a value for each block that none of its admitted hosts exceeds. Either may decline.
 */
typedef struct Priority
{
	const char *name;
	const char *description;
	bool always;
	void *(*prepare)(Decision *decision);
	void (*survey)(Decision *decision, void *state); /* for scores that are relative to the other hosts */
	double (*score)(Decision *decision, void *state, int slot);
	bool (*score_block)(Decision *decision, void *state, int block, double *scores);
	bool (*bound_blocks)(Decision *decision, void *state, double *bounds);
	int weight; /* 0 stands for 1 */
} Priority;

#define PriorityWeight(priority) Max((priority)->weight, 1)

typedef struct ActivePredicate
{
	const Predicate *predicate;
	const char *name;
	void *state;
} ActivePredicate;

typedef struct ActivePriority
{
	const Priority *priority;
	const char *name;
	void *state;
	double weight;
} ActivePriority;

typedef struct Need
{
	int64 amount; /* above zero */
	ResourceColumn *column;
} Need;

/* What an instance takes on the hosts that have a tag, or on all the rest. */
typedef struct Demand
{
	TagHolders *holders;
	const Resources *resources;
	int count;
	Need *needs;
} Demand;

struct Decision
{
	Fleet *fleet;
	const Request *request;
	const Provider *provider;
	Selection *selection;
	int demand_count; /* the last is the request's own */
	Demand *demands;
	List *columns;       /* Derived, to sync after a change on trial */
	List *groups;        /* PlacementGroup, in order of name */
	List *strict_groups; /* their state in groups.c */

	/*
	 * Set by a priority that picks devices: a place in the pool for one of the host's needs, or -1 for any.
	 */
	int (*choose_device)(Decision *decision, int slot, int need);
	void *device_chooser;

	int predicate_count;
	int builtin_predicate_count;
	ActivePredicate *predicates;
	int priority_count;
	ActivePriority *priorities;

	bool exclusive;       /* an instance takes its host for itself */
	bool affects_others;  /* placing on one host changes the verdict or score of others */
	Decision *when_empty; /* made on demand */
};

typedef struct Candidate
{
	int slot;
	int32 preference;
	double score;
	int64 fits;
} Candidate;

/* decision.c */
extern Decision *DecisionCreate(Fleet *fleet, const Request *request);
extern void DecisionCheck(Fleet *fleet,
                          const Request *request);      /* raises as that would, but runs no plugin */
extern Decision *DecisionWhenEmpty(Decision *decision); /* built-in predicates only */
extern void DecisionFollow(Decision *decision, Derived *column);
extern void DecisionSync(Decision *decision);
extern const Demand *DecisionDemand(const Decision *decision, int slot);

/* The first predicate that refuses the host, or NULL. */
extern const ActivePredicate *DecisionRefuser(Decision *decision, int slot, Verdict *verdict);
extern bool DecisionAdmits(Decision *decision, int slot);
extern bool DecisionRefusesForGood(Decision *decision, int slot, const ActivePredicate *refuser);
extern void DecisionSurvey(Decision *decision);
extern double DecisionScore(Decision *decision, int slot);

static inline int32
DecisionPreference(const Decision *decision, int slot)
{
	return decision->selection && decision->selection->preferences ? decision->selection->preferences[slot]
	                                                               : 0;
}

/* ranking.c: admitted hosts from the best down. "allowed" is a bitmap, or NULL for all. */
typedef struct Ranking Ranking;

extern Ranking *RankingBegin(Decision *decision, const uint64 *allowed);
extern bool RankingBest(Ranking *ranking, Candidate *best);
extern void RankingDrop(Ranking *ranking, int slot);
extern void RankingChanged(Ranking *ranking, int slot);
extern Candidate *RankingTop(Decision *decision, int top, int *count);

#endif
