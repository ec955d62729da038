/*
 * search.h
 *	  The search for what the greedy answer misses.
 *
 * It goes through the hosts in turn, and tries every set of instances on each. What it has found to lead
 * nowhere it remembers by the instances that are left, so its work grows with the subsets of the instances
 * and not with their arrangements. Bounds prove most large problems impossible before it starts.
 */
#ifndef SCHEDPG_PLANNER_SEARCH_H
#define SCHEDPG_PLANNER_SEARCH_H

#include "engine/rules/census.h"
#include "planner/problem.h"

/* Up to this size the search is exhaustive. Past it, it gives up after a fixed number of steps. */
#define EXHAUSTIVE_INSTANCES 12
#define EXHAUSTIVE_HOSTS 8

#define SEARCH_MAX_SUPPLIES 16
#define NO_TIER (-1)

/* A "together" group whose domain the search chooses. */
typedef struct Tie
{
	const char *group;
	const Topology *topology;
	int home;      /* of a convoy, or NO_DOMAIN */
	int32 members; /* of a convoy, which leave its home all or none */
	int32 placed;
	int domain;     /* of those, while there are any */
	int *last_host; /* by domain: the last position that is in it */
	bool *viable;   /* by domain: whether the bounds allow the group there */
} Tie;

/* Asks that are interchangeable. */
typedef struct AskClass
{
	List *asks;
	const Ask *model;
	Decision *decision;
	const Resources *least_need;
	int number;
	int tier; /* 0 for the highest priority; NO_TIER for escorts */
	List *ties;
	bool is_balanced;

	int32 least;
	int32 most;
	int32 wanted; /* in this round: the least, or more where its tier cannot do without */
	int32 placed;

	uint64 *usable; /* the hosts that no shortcut rules out */
	int usable_count;
	int32 *room;      /* by position: the most that the host could hold */
	int64 *room_from; /* the sum of those from each position on */
} AskClass;

/* The instances of one priority. */
typedef struct Tier
{
	int32 priority;
	int64 most;
	int64 wanted;
	int64 placed;
	int64 best;
} Tier;

/* A resource that some class needs. */
typedef struct Supply
{
	const Key *key;
	Amount *needs;     /* by class */
	Amount *free_from; /* by position */
} Supply;

typedef struct Search
{
	Problem *problem;
	MemoryContext context;
	MemoryContext scratch; /* for one step */

	List *classes; /* in the order in which each host is offered to them */
	List *ties;
	List *supplies;
	List *pooled; /* the ResourcePools of the other resources that some class needs */
	int tier_count;
	Tier *tiers;
	int64 instances;

	int host_count;
	int32 *slots; /* by position */
	int64 steps_left;
} Search;

/* search_setup.c. Beginning finds the classes, and surveying the hosts and their room. */
extern Search *SearchBegin(Problem *problem);
extern bool SearchSurvey(Search *search);               /* false if the problem is too large */
extern uint64 *SearchUsableHosts(const Search *search); /* by any class */
extern void SearchEnd(Search *search);

/* bounds.c. These return false only if what is wanted cannot be had. The first needs no survey. */
extern bool SearchMayFind(Search *search);
extern bool BoundsAllowRound(Search *search); /* sets what each class wants, and the viable domains */
extern bool BoundsAllowRest(const Search *search, int position);

/*
 * search.c. Gives the asks the best solution that it finds, and returns whether they have one. With "solved"
 * they have one already, which only a better one replaces.
 */
extern bool SearchRun(Search *search, bool solved);

#endif
