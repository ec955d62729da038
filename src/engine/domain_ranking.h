/*
 * domain_ranking.h
 *	  The best host for one instance after another, where placement groups tie the hosts to each other.
 */
#ifndef SCHEDPG_DOMAIN_RANKING_H
#define SCHEDPG_DOMAIN_RANKING_H

#include "engine/decision.h"

typedef struct DomainRanking DomainRanking;

/* NULL where a Ranking is needed, or would be faster for that many instances. It gives the same hosts. */
extern DomainRanking *DomainRankingBegin(Decision *decision, const uint64 *allowed, int32 instances);

/* Returns NO_SLOT if no host is left. */
extern int DomainRankingBest(DomainRanking *ranking);

/* The best host has gained an instance, or else is to be left out. */
extern void DomainRankingGoOn(DomainRanking *ranking, bool has_gained);

#endif
