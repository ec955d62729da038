/*
 * sites.h
 *	  The hosts on which evictions could make room for one instance, from the most promising down.
 */
#ifndef SCHEDPG_STRATEGY_SITES_H
#define SCHEDPG_STRATEGY_SITES_H

#include "strategy/harm.h"

typedef struct Sites Sites;

/*
 * "allowed" is a bitmap, or NULL for all. "floor" is the least harm of any plan if victims on other hosts may
 * help, and otherwise NULL.
 */
extern Sites *SitesBegin(Asker *asker, Decision *decision, const uint64 *allowed, const Harm *floor);

/*
 * The next host, with the least harm that a plan there could do. Returns NO_SLOT once that would be more than
 * "most", which may be NULL.
 */
extern int SitesNext(Sites *sites, const Harm *most, Harm *bound);

/* Begins again. The hosts that have come to have more room must have been touched. */
extern void SitesRewind(Sites *sites);
extern void SitesTouch(Sites *sites, int slot);

/* True only if so many instances would not fit, whatever was evicted. */
extern bool SitesFallShort(Sites *sites, int32 instances);

/* What the host lacks of the amounts of one instance. */
extern Shortage SitesShortage(Sites *sites, int slot);

/* One for each unit. It frees what it holds on that host or, for NULL, anywhere. */
extern Target *TargetsOf(const List *units, const Shortage *shortage, const char *host);

#endif
