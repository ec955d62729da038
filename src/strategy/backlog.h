/*
 * backlog.h
 *	  The pending jobs in brief, arranged so that those which cannot start are passed over in bulk.
 *
 * A job that has been found not to fit is parked. It is tried again only when a host that has changed, or
 * lost work, has room for one of its instances. The jobs of one owner in one queue share their quotas, and
 * form a lane. A lane is cut into chunks, each of which knows the least that any of its jobs needs.
 */
#ifndef SCHEDPG_STRATEGY_BACKLOG_H
#define SCHEDPG_STRATEGY_BACKLOG_H

#include "base/resource_sum.h"
#include "engine/config.h"
#include "engine/fleet/fleet.h"
#include "lib/ilist.h"
#include "planner/job.h"
#include "queue/tree.h"

/* The first resources that pending jobs name. The others rule no job out. */
#define BACKLOG_RESOURCES 5

/* Amounts of those resources, and then seconds for a host or jobs for a quota. */
typedef struct Footprint
{
	double amounts[BACKLOG_RESOURCES + 1];
} Footprint;

#define FOOTPRINT_EXTRA BACKLOG_RESOURCES

typedef struct PendingJob
{
	const char *name;
	ItemPointerData row;
	int32 priority;
	TimestampTz submitted_at;
	double duration; /* in seconds; infinity for none */
	int64 arrival;
	uint64 kind;
	int cohort;        /* the same for jobs that have the same filters, and name the same resources */
	int32 instances;   /* that are pending */
	Resources *each;   /* what each of those asks for; NULL if it is gated */
	Footprint need;    /* of one instance on a host, with its duration */
	Footprint cost;    /* of its next step to a quota */
	bool is_held_back; /* no line takes it */
	bool has_started;
	bool lacks_minimum;
	bool is_unexplained; /* its stored reason does not say what it waits for */

	/* What cycles have learnt. Call BacklogTouch after changing any. */
	bool is_parked;
	bool is_in_review;    /* it is to be explained again, whatever has changed */
	uint64 hopeless_in;   /* the InventoryEpoch in which freeing hosts would not start it, or 0 */
	uint64 no_victims_in; /* a hash of the circumstances in which it found no victims, or 0 */
	char *obstacle;       /* why it found none, or NULL if that is not known yet */

	/* For whoever goes through the backlog: "visitor" is theirs while "visit" is their number. */
	uint64 visit;
	void *visitor;

	struct Chunk *chunk;
	dlist_node in_rotation;
	List *groups; /* its entries in Backlog.joiners */
} PendingJob;

typedef struct Lane
{
	const char *queue; /* NULL for none */
	const char *owner;
	List *owner_groups;
	bool by_age;          /* it is in order of age, and not of priority first */
	bool is_throttled;    /* a quota has kept some parked job from a host that came free */
	ResourceSum *pending; /* what its jobs ask for */
	List *chunks;
} Lane;

typedef struct Backlog
{
	MemoryContext context;
	ByteMap *by_name;
	ByteMap *lanes_by_key;
	ByteMap *cohorts; /* the number of each, by a hash */
	int cohort_count;
	ByteMap *joiners; /* by placement group: the jobs that name it */
	List *lanes;
	dlist_head rotation; /* in the order in which they are due for review */
	int resource_count;
	const char *resources[BACKLOG_RESOURCES];
	int count;
	int64 removed;
	int64 instances;
	int with_duration;
	bool is_in_review; /* the last review has yet to reach the end of the line */

	/* The parked jobs are known not to fit the fleet as it was, apart from these hosts and Fleet.freed. */
	uint64 *offered;
	uint64 *taken; /* by a plan that may not have been committed */
	uint64 config_generation;
	TimestampTz seen_at; /* the time by which the windows were last looked at */
	uint64 *reserved;
	uint64 reservations_hash;
} Backlog;

/* Which jobs to stop at. */
typedef struct Sieve
{
	bool only_due;     /* those that are unexplained or in review, whatever they need */
	bool takes_parked; /* whatever the offers */
	Footprint ceiling; /* no job that needs more on a host */
	int offer_count;   /* a parked job must fit one of these */
	Footprint *offers;

	/* A job is electable if it lacks its minimum, and is not known to be hopeless or outvoted. */
	bool only_electable;
	bool takes_electable;     /* as well as those that the rest of the sieve takes */
	TimestampTz submitted_by; /* no later job is */
	uint64 least_epoch;       /* in which it was found hopeless, for that to count */
	Bitmapset *outvoted_cohorts;
	uint64 outvoted_mask; /* those of them that a chunk has bits of their own for */
	bool all_are_outvoted;

	bool (*passes_over)(void *arg, const PendingJob *job); /* optional */
	void *arg;
} Sieve;

/* A place in a lane. It is good until a job is added or removed. */
typedef struct LaneCursor
{
	Lane *lane;
	int chunk;
	int index;
	Footprint headroom;    /* of the lane's quotas */
	Footprint unreserved;  /* what reservations leave of that, */
	double reserved_after; /* to work that takes longer than so many seconds */
	bool is_outvoted;      /* no job that they cannot pay for is electable */
	bool met_quota;
	struct Ranking *ranking; /* NULL to go through the lane as it lies */
} LaneCursor;

/* Grows with each change to a host or to the configuration. */
#define InventoryEpoch(fleet) (1 + (fleet)->changes->length + (fleet)->config->generation)

extern Backlog *BacklogCreate(const Fleet *fleet);

/* Adds the job or brings its entry up to date. It is parked if it is new to the backlog and "parks". */
extern void BacklogPut(Backlog *backlog, const Job *job, bool parks);
extern void BacklogRemove(Backlog *backlog, const char *name);
extern PendingJob *BacklogFind(Backlog *backlog, const char *name);
extern void BacklogTouch(PendingJob *job);

/* The name of a job that waits to join the placement group, or NULL. */
extern const char *BacklogJoiner(Backlog *backlog, const char *group);

/* Puts the next so many jobs in review, going round the backlog. */
extern void BacklogReview(Backlog *backlog, int count);

extern Lane *LaneOfJob(const PendingJob *job);
extern LaneCursor LaneBegin(Lane *lane); /* under no quota */
extern void LaneSetOrder(Backlog *backlog, Lane *lane, bool by_age);

/* Has a new cursor give the jobs in the order of the queue at that time, for an order that changes with time.
 */
extern void LaneRank(LaneCursor *cursor, const Queue *queue, TimestampTz now);
extern PendingJob *LaneNext(LaneCursor *cursor, const Sieve *sieve); /* NULL at its end */
extern void SieveOutvote(Sieve *sieve, int cohort);
extern bool SieveTakes(const Sieve *sieve, LaneCursor *cursor, const PendingJob *job);

extern Footprint FootprintUnbounded(void);

#endif
