/*
 * relocation.h
 *	  The search behind Relocate, for the goal "pack" and for the files that make it up.
 *
 * An evacuee is an instance that has to leave its host. If no host has room for it, it ejects others, which
 * then wait for a host in their turn. A resident that is ejected is said to be pushed.
 *
 * The pushes are made first and the evacuees move last. So until the moves are settled, an evacuee can be
 * given another host at no cost, and a pushed instance needs room at a time when no evacuee has moved yet.
 */
#ifndef SCHEDPG_REBALANCE_RELOCATION_H
#define SCHEDPG_REBALANCE_RELOCATION_H

#include "common/pg_prng.h"
#include "engine/rules/groups.h"
#include "lib/pairingheap.h"
#include "rebalance/shortlist.h"

/* What is known of an instance whose move is not settled. */
typedef struct Transit
{
	Mover *mover;
	bool is_evacuee;

	/* For the search in hand. */
	int failures;      /* how often it has found no free room */
	bool is_tied;      /* no other host could take it, whatever made way */
	int64 stays_until; /* the step before which it is not ejected again */
	struct Transit *failed_before;
	double urgency; /* while it waits */
	pairingheap_node node;
} Transit;

#define IsEvacuee(mover) ((mover)->transit && (mover)->transit->is_evacuee)

typedef struct Relocation
{
	Draft *draft;
	MemoryContext step_context;
	int64 effort;      /* so far, in units of about a nanosecond */
	int64 most_effort; /* for the whole plan */
	int64 patience;    /* for one search */
	int renewals;

	/* The caller may set these. */
	double push_cost;     /* of one more move, where ejecting an instance of average size costs 1 */
	bool *is_last_resort; /* by host */
	bool always_rehearses;
	bool keeps_hosts_in_use; /* the last resident of a host is not pushed */
	bool spares_last_move;   /* nor is the instance that has just moved */
	pg_prng_state noise;

	/* From RelocationSurvey. */
	double slack[DRAFT_MAX_RESOURCES];   /* what is free on the hosts that take work */
	double average[DRAFT_MAX_RESOURCES]; /* the size of an instance */
	int searches_to_survey;

	/* The search in hand. */
	double weights[DRAFT_MAX_RESOURCES];
	pairingheap *waiting;
	int waiting_at_home;  /* each of which will take a move */
	Transit *last_failed; /* heads a list of those that have failures */
	int64 step;
	int64 next_exchange; /* the step at which one may be tried again */
	int exchange_pause;

	/* The moves that are not settled. */
	List *transits;
	bool is_intricate;         /* the draft's arrays do not tell whether one of them can be made */
	struct Prelude **preludes; /* by host */
	int64 epoch;               /* a Prelude of an earlier one is stale */
} Relocation;

/* relocate.c */
extern Relocation *RelocationOf(Draft *draft);
extern void RelocationSurvey(Relocation *relocation);

/* Grants the whole effort once more, if a plan seems to be under way. Returns whether it has. */
extern bool RelocationRenew(Relocation *relocation);

/* As Relocate, but leaves the moves unsettled. Only with "pushes" does it push others aside. */
extern bool RelocationSearch(Relocation *relocation, const List *movers, bool pushes);

/* transit.c. The first few are the draft's own operations, with their effort counted. */
extern Transit *TransitOf(Relocation *relocation, Mover *mover);
extern void TransitShift(Relocation *relocation, Mover *mover, int host);
extern void TransitUndo(Relocation *relocation, int mark);
extern Decision *TransitDecision(Relocation *relocation, Mover *mover);
extern Shortlist *TransitShortlist(Relocation *relocation, Mover *mover, int depends, HostCost price,
                                   void *arg);
extern bool TransitAdmits(Relocation *relocation, Mover *mover, int host);

/* Whether an instance that is on a host can be taken off it without upsetting the order of moves. */
extern bool TransitMayLift(Relocation *relocation, Mover *mover);

/* Whether the host has room for the instance at the time when it would move. */
extern bool TransitHasRoom(Relocation *relocation, const Mover *mover, int host);

/* Sends a pushed instance home, if it and all that has come there since still fit. */
extern bool TransitReturn(Relocation *relocation, Mover *mover);
extern void TransitsReturn(Relocation *relocation);

/* Makes the unsettled moves again, one by one in their order. If one fails, the caller must undo that. */
extern bool TransitsRehearse(Relocation *relocation);

/* Gives the moves their turns for good. No later search touches them. */
extern void TransitsSettle(Relocation *relocation);

/* landing.c. Each way to land returns whether it has found a host. If not, nothing has changed. */
extern bool Land(Relocation *relocation, Mover *mover, int host);
extern bool LandInFreeRoom(Relocation *relocation, Mover *mover);

/* How much more the host's free resources differ once it gains that size or, with a sign of -1, loses it. */
extern double SkewChange(const Relocation *relocation, int host, const double *size, int sign);

/* The hosts that lack least for the instance. */
extern Shortlist *ShortlistByShortage(Relocation *relocation, Mover *mover);

/* Whether it could go to that host, or to any but its home, if enough others there made way. */
extern bool CouldMakeWay(Relocation *relocation, Mover *mover, int host);
extern bool HasSomewhereToLand(Relocation *relocation, Mover *mover);

/* ejection.c. The ejected instances are left lifted. */
extern bool LandByEjecting(Relocation *relocation, Mover *mover, List **ejected);
extern List *Ejectable(Relocation *relocation, int host); /* the instances that may be taken off it now */

/* exchange.c */
extern bool LandByExchange(Relocation *relocation, Mover *mover);

/* The peers that such a group puts in the way are on the host itself, and can be ejected. */
#define KeepsHostsApart(group) ((group)->policy == GROUP_APART && !(group)->topology)

#define MovesToSpare(relocation) (DraftMovesLeft((relocation)->draft) - (relocation)->waiting_at_home)

/* How many more of the host's residents may be pushed. */
static inline int
PushesLeft(const Relocation *relocation, int host)
{
	int moves = MovesToSpare(relocation);

	return relocation->keeps_hosts_in_use ? Min(moves, ResidentsAtHome(relocation->draft, host) - 1) : moves;
}

/* An instance's size as one number, which is 1 for an average one. */
static inline double
Bulk(const Relocation *relocation, const double *size)
{
	double bulk = 0;

	for (int i = 0; i < relocation->draft->resource_count; i++)
		bulk += relocation->weights[i] * size[i];
	return bulk;
}

/* An instance that is hard to place goes first, and is the last to be ejected. */
static inline double
Difficulty(const Relocation *relocation, const Mover *mover)
{
	return (Bulk(relocation, mover->size) + 0.05) *
	       (1 + 0.1 * (mover->transit ? mover->transit->failures : 0));
}

#endif
