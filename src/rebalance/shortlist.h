/*
 * shortlist.h
 *	  The hosts that an instance might go to, cheapest first.
 */
#ifndef SCHEDPG_REBALANCE_SHORTLIST_H
#define SCHEDPG_REBALANCE_SHORTLIST_H

#include "rebalance/draft.h"

/* An infinite cost rules a host out. */
typedef double (*HostCost)(void *arg, const Mover *mover, int host);

typedef struct ShortlistTerms
{
	int depends; /* hosts that the predicates within it plainly rule out are left out, as closed ones are */
	HostCost price;
	void *arg;

	/*
	 * The fleet is gone through in stretches of so many hosts, and the order holds only within one. With
	 * short stretches, finding a host does not take longer as the fleet grows.
	 */
	int stretch_hosts;
	int64 rotation; /* decides which stretch comes first */
	int64 *effort;  /* is raised by about the nanoseconds that the list takes */
} ShortlistTerms;

typedef struct Shortlist Shortlist;

/* The list lasts as long as the current memory context. */
extern Shortlist *ShortlistBegin(Draft *draft, Mover *mover, ShortlistTerms terms);
extern int ShortlistNext(Shortlist *list); /* NOWHERE at the end */

#endif
