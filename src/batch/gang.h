/*
 * gang.h
 *	  Planning instances of one or more jobs that start together or not at all.
 */
#ifndef SCHEDPG_GANG_H
#define SCHEDPG_GANG_H

#include "base/resource_sum.h"
#include "engine/plan.h"

typedef struct GangMember
{
	const Request *request;
	int32 count;
	List *placements; /* of the last plan that succeeded */
	void *job;
	int ended_at; /* in the order of hosts */
} GangMember;

typedef struct Gang
{
	int size;
	GangMember *members; /* largest first */
	int stopped_at;      /* the member at which the last plan failed */
} Gang;

/* Which hosts a plan may use and, if not by score, in what order. */
typedef struct Steering
{
	const uint64 *allowed; /* NULL for all */
	const int32 *order;    /* of slots */
	int order_length;
	int first;    /* where in the order to begin; it wraps around */
	bool spreads; /* one instance for each host in turn, in place of filling each */
} Steering;

/* Largest is by the greatest share of "capacity" that one instance needs. Equals keep their order. */
extern void GangSort(Gang *gang, const ResourceSum *capacity);

/* Leaves every member's instances on trial, or returns false and leaves none. */
extern bool GangPlan(Fleet *fleet, Gang *gang, Steering steering);

/* The same, with nothing left on trial and no memory kept. */
extern bool GangFits(Fleet *fleet, Gang *gang, const uint64 *allowed);

#endif
