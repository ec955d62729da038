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

/* What a predicate's verdict on a host can depend on, beside the request. */
typedef enum Dependence
{
	ON_HOST = 1 << 0,    /* what the host is: its name, tags and attributes */
	ON_SERVICE = 1 << 1, /* whether it is enabled, alive and open */
	ON_ROOM = 1 << 2,    /* what is on it, where more can only hurt */
	ON_USE = 1 << 3,     /* what is on it, in any way at all */
	ON_PEERS = 1 << 4,   /* what is on other hosts */
	ON_TIME = 1 << 5,
	ON_POOL = 1 << 6, /* what its pools have left, which work on other hosts lessens too */
	ON_MONOTONE = ON_HOST | ON_SERVICE | ON_ROOM | ON_TIME | ON_POOL,
	ON_ANYTHING = ON_MONOTONE | ON_USE | ON_PEERS
} Dependence;

/* Whether a host that refuses goes on refusing, however much more is placed anywhere. */
#define IsMonotone(depends) (((depends) & ~ON_MONOTONE) == 0)

/* What could turn a refusal into a placement. */
typedef enum Cure
{
	CURE_NONE,
	CURE_FREE_ROOM,
	CURE_MOVE_PEERS,
	CURE_WAIT
} Cure;

typedef struct Verdict
{
	bool wants_reason;
	bool wants_fits; /* otherwise, with parts or pools, "fits" is only a bound that the count cannot pass */
	const char *reason;
	const char *resource; /* that is short, if one is */
	int64 fits;           /* lowered by each predicate that can bound it */
} Verdict;

/* For a predicate to return. The reason is only put into words if somebody will read it. */
#define Reject(verdict, ...)                                                                                 \
	((verdict)->reason = (verdict)->wants_reason ? psprintf(__VA_ARGS__) : NULL, false)

/* Returns those of a block's hosts that it lets through. */
typedef uint64 (*BlockStep)(Decision *decision, void *state, int block, uint64 hosts);

/*
 * "admits" alone decides. The other steps are optional shortcuts, which may clear the bit of a host only if
 * "admits" would refuse it.
 */
typedef struct Predicate
{
	const char *name;
	const char *description;
	bool always;      /* under every provider */
	bool shares_name; /* 0.1.0 left its name free, so a provider that lists it means a user's predicate */
	int depends;      /* Dependence */
	void *(*prepare)(Decision *decision);               /* returns the state, or NULL to opt out */
	bool (*reads_use)(Decision *decision, void *state); /* optional: whether this request adds ON_USE */
	void (*narrow_fleet)(Decision *decision, void *state, uint64 *hosts);
	BlockStep narrow_block;
	bool narrows_exactly; /* those two leave no host that "admits" would refuse */
	bool (*admits)(Decision *decision, void *state, int slot, Verdict *verdict);

	/* Ranking takes this in place of narrow_block. It may do less, since "admits" is asked only about the
	 * winners. */
	BlockStep sift_block;

	/* For DecisionKeepAdmitted. Returns whether all the hosts that it has left are admitted. */
	bool (*keep_admitted)(Decision *decision, void *state, uint64 *hosts, const char **resource);
} Predicate;

/*
 * "score" alone decides, from 0 to TOP_SCORE. The optional "score_block" gives the same values for a block,
 * and "bound_blocks" a value for each of some blocks that none of its admitted hosts exceeds. Either may
 * decline.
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
	bool (*bound_blocks)(Decision *decision, void *state, int first, int count, double *bounds);
	int weight;       /* 0 stands for 1 */
	bool reads_peers; /* its score depends on what strict groups allow */
} Priority;

#define PriorityWeight(priority) Max((priority)->weight, 1)

typedef struct ActivePredicate
{
	const Predicate *predicate;
	const char *name;
	void *state;
	int depends;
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
	int64 largest;                     /* of the pieces that it is served in */
	const struct ResourcePools *pools; /* NULL if no pool has the resource */

	/* For the shortcuts, if it has pools. */
	List *reached;    /* Bitmap: the hosts that they reach */
	Bitmap *plain;    /* the hosts that have plain capacity of it */
	List *topologies; /* Topology, by tier */
} Need;

#define NeedPoolsInReach(fleet, slot, need) PoolsInReachBy(fleet, slot, (need)->pools, (need)->topologies)

/* What an instance takes on the hosts that have a tag, or on all the rest. */
typedef struct Demand
{
	TagHolders *holders;
	const Resources *resources; /* with the parts */
	const Resources *own;       /* without them */

	/*
	 * The first "count" needs are those that no pool supplies. Only for those does the host's column tell
	 * what it has, so scores leave the others out.
	 */
	int count;
	int pooled_count;
	Need *needs;

	int piece_count;
	struct Piece *pieces;
} Demand;

/* What requests can tell two devices by, beside their resource and their room. */
typedef enum DeviceDetail
{
	DETAIL_NONE,
	DETAIL_TRAITS,
	DETAIL_NAME
} DeviceDetail;

struct Decision
{
	Fleet *fleet;
	const Request *request;
	const Provider *provider;
	Selection *selection;
	int demand_count; /* the last is the request's own */
	Demand *demands;
	List *columns;            /* Derived, to sync after a change on trial */
	List *strict_groups;      /* the Census of each */
	List *soft_groups;        /* likewise, once they are asked about */
	int depends;              /* all that its predicates depend on */
	struct HeldOff *held_off; /* by reservations, or NULL */

	/*
	 * Set by a priority that picks devices: a place in the DeviceSet for one of the host's needs, or -1 for
	 * any.
	 */
	int (*choose_device)(Decision *decision, int slot, int need);
	void *device_chooser;

	/* What follows from its pieces. */
	bool uses_pools;
	bool parts_prefer;          /* some device or pool over another */
	bool parts_read_use;        /* in their conditions */
	bool pools_affect_rank;     /* what a pool has left counts for the preference or score of its hosts */
	int32 most_part_preference; /* that they can add to a host's */
	struct Supply *supplies;    /* by piece, or NULL if the shortcuts go without */

	int predicate_count;
	int builtin_count; /* users' predicates come after those */
	ActivePredicate *predicates;
	int priority_count;
	ActivePriority *priorities;

	bool wants_fits;     /* of its candidates, as in a Verdict */
	bool exclusive;      /* an instance takes its host for itself */
	bool affects_others; /* placing on one host changes the verdict or score of others */
	bool
	    scores_lazily; /* a "score_block" may give too high a value for a host until "score" has been asked */

	/* For the search, which judges several instances as a whole. */
	int32 to_come;              /* instances that may follow this one, and restore a balance that it upsets */
	List *tied_groups;          /* names of the "together" groups that the search keeps together by itself */
	DeviceDetail device_detail; /* of all the requests in the search */

	const List *pins; /* of the instance that is being assigned; see rules/pins.h */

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
extern Decision *DecisionCreateUnranked(Fleet *fleet, const Request *request); /* predicates only */
extern Decision *DecisionCreateBuiltin(Fleet *fleet, const Request *request);  /* and it runs no plugin */

/* Whether every host refuses it for a reason that placing more could not change. It runs no plugin. */
extern bool RequestFitsNoHost(Fleet *fleet, const Request *request);

extern Decision *DecisionWhenEmpty(Decision *decision); /* built-in predicates only */
extern void DecisionFollow(Decision *decision, Derived *column);
extern void DecisionSync(Decision *decision);
extern const Demand *DecisionDemand(const Decision *decision, int slot);

/* The first predicate that refuses the host, or NULL. */
extern const ActivePredicate *DecisionRefuser(Decision *decision, int slot, Verdict *verdict);
extern bool DecisionAdmits(Decision *decision, int slot);
extern int64 DecisionFits(Decision *decision, int slot); /* how many instances; 0 if it is refused */
extern bool DecisionBuiltinsAdmit(Decision *decision, int slot);

/* The same, asking only the predicates that depend on nothing outside "depends". */
extern const ActivePredicate *DecisionRefuserWithin(Decision *decision, int depends, int slot,
                                                    Verdict *verdict);

extern Cure DecisionCure(Decision *decision, int slot, const ActivePredicate *refuser);

/* Clears the hosts that the shortcuts of the predicates within "depends" rule out. */
extern void DecisionNarrow(Decision *decision, int depends, uint64 *hosts);
extern uint64 DecisionNarrowBlock(Decision *decision, int depends, int block, uint64 hosts);

/*
 * What DecisionNarrow leaves depends on the hosts' slots and on what is known of them already. This does not,
 * so a search may count its effort by it. It does not look at room.
 */
extern void DecisionNarrowRepeatably(Decision *decision, int depends, uint64 *hosts);

/* For ranking: by the cheap steps over blocks, of every predicate. */
extern void DecisionSift(Decision *decision, uint64 *hosts);
extern uint64 DecisionSiftBlock(Decision *decision, int block, uint64 hosts);

/*
 * Clears exactly the hosts that the predicate refuses. Of the resources that their verdicts name, *resource
 * becomes the last in the order of checking.
 */
extern void DecisionKeepAdmitted(Decision *decision, const ActivePredicate *active, uint64 *hosts,
                                 const char **resource);

static inline void
NoteShortResource(const char **last, const char *resource)
{
	if (resource && (!*last || strcmp(resource, *last) > 0))
		*last = resource;
}

/* The hosts that no predicate refuses. */
extern uint64 *DecisionAdmittedHosts(Decision *decision);

/* The enabled hosts that pass the request's fixed filters, whatever runs on them. */
extern uint64 *DecisionEligibleHosts(const Decision *decision, bool only_named);

extern void DecisionSurvey(Decision *decision);
extern double DecisionScore(Decision *decision, int slot);

/* That of the host's tags, and of the devices and pools that the parts would get there. */
extern int32 DecisionPreference(Decision *decision, int slot);

/* ranking.c: admitted hosts from the best down. "allowed" is a bitmap, or NULL for all. */
typedef struct Ranking Ranking;

extern Ranking *RankingBegin(Decision *decision, const uint64 *allowed);
extern bool RankingBest(Ranking *ranking, Candidate *best);
extern void RankingDrop(Ranking *ranking, int slot);
extern void RankingChanged(Ranking *ranking, int slot);
extern Candidate *RankingTop(Decision *decision, int top, int *count);

#endif
