/*
 * request.h
 *	  What one instance needs: the arguments that asking and placing have in common.
 */
#ifndef SCHEDPG_REQUEST_H
#define SCHEDPG_REQUEST_H

#include "base/resources.h"
#include "datatype/timestamp.h"
#include "engine/config.h"
#include "engine/fields.h"
#include "nodes/bitmapset.h"

typedef struct Override
{
	const char *tag;
	const Resources *replacements;
} Override;

/* An option that is true or false. Its default may depend on the kind of job. */
typedef enum Flag
{
	FLAG_DEFAULT,
	FLAG_FALSE,
	FLAG_TRUE
} Flag;

#define FlagOr(flag, otherwise) ((flag) == FLAG_DEFAULT ? (otherwise) : (flag) == FLAG_TRUE)

/* Lists of names are sorted. */
typedef struct Request
{
	const Resources *resources;
	List *tags[STRATEGY_COUNT];
	const char *condition;
	const Jsonb *attributes;
	bool only_named_hosts;
	List *hosts;
	List *exclude_hosts;
	List *group_names;
	List *group_order; /* those of the argument as it has them, if there are several */
	const char *provider;
	const Jsonb *options;

	/* The options. A Job has its own time limit and gate, which sched_alter changes. */
	List *overrides;                 /* in order of tag */
	List *parts;                     /* Part */
	const Resources *part_resources; /* the sum of all their copies; NULL without parts */
	List *own_groups;                /* PlacementGroup; see own_groups.h */
	const Interval *time_limit;
	Flag gated;
	Flag restart;
	Flag evacuate;
	Flag migrate;
	Flag preemptible;
	Flag evict_others;

	/* What the caller knows beyond the arguments. */
	const char *job;
	const char *owner;
	const char *queue;
	const char *gang;
	const Interval *duration;
	int32 priority;
	int64 arrival; /* of a job that waits, as is the next; otherwise 0 */
	TimestampTz submitted_at;
	bool skips_default_tags;
	bool stored; /* hosts that it names may have gone since */
	bool held;   /* its instances are placed as holds */

	/* These bind one placement, and do not change which hosts the job as such may use. */
	const char *target;         /* the only host that will do */
	List *avoided;              /* hosts that will not */
	const uint64 *within;       /* a bitmap of those that the planner is trying, or NULL */
	const char *leaving;        /* for a move: the host that the instance is on, and still counted on */
	const TimestampTz *ends_at; /* of an instance that runs already, in place of the duration */
	bool is_staying;            /* it is judged where it runs, so a window counts only from its notice */

	/* The instances that it is for, if some keep shares: a Kept for each of those, and how many others. */
	List *kept;
	int32 unkept;
	bool stays; /* it is being resized, and has a right to those shares even where they are overbooked */

	/* The PlacementGroup of each of group_names. The store looks them up, under the fleet's snapshot. */
	List *groups;

	/* The numbers of the fleet's reservations whose jobs it comes before, in the order of the queues. */
	const Bitmapset *precedes;
} Request;

/* Whether an instance that is placed could be one of several, which keep different things. */
#define RequestChoosesKept(request) ((request)->kept && list_length((request)->kept) + (request)->unkept > 1)

/* When an instance is expected to end, or NEVER. */
#define RequestEnd(request, now)                                                                             \
	((request)->ends_at ? *(request)->ends_at : TimeAfter(now, (request)->duration))

/* Adds the request's parts to amounts that stand for its "resources". */
static inline const Resources *
RequestWithParts(const Request *request, const Resources *own)
{
	return request->part_resources ? ResourcesAdd(own, request->part_resources) : own;
}

/* All that one instance takes, where no override applies. */
#define RequestTotal(request) RequestWithParts(request, (request)->resources)

/* Checks all that can be checked without the fleet. */
extern void RequestParse(Request *request, const NullableDatum *arguments);
extern void RequestCheckTagCount(const List *tags);

/* Warns of likely mistakes in a request that a user has just made. "job" may be NULL. */
extern void RequestWarn(const Request *request, const char *job);

/* The roles (FieldRole) of the arguments in which two requests differ. */
extern int RequestsCompare(const Request *a, const Request *b);

/* Spells out the arguments, except the attributes: what reads those adds the ones that it reads. */
extern void RequestAddToKey(StringInfo key, const Request *request);

/* All that built-in plugins read. The cycle takes jobs that differ only in others to be alike. */
extern const char *const builtin_attributes[];

/* One of those as text, or NULL where it is absent or empty. */
extern char *RequestAttribute(const Request *request, const char *name);

#endif
