/*
 * explain.h
 *	  Saying why: the verdict on each host in words and figures.
 */
#ifndef SCHEDPG_EXPLAIN_H
#define SCHEDPG_EXPLAIN_H

#include "engine/decision.h"

typedef struct Explanation
{
	int slot;
	const char *host;
	const char *predicate; /* the first that failed, or NULL */
	const char *reason;
	bool permanent;
	int32 preference;
	double score;
	Jsonb *scores;
	List *tags;
	List *warnings;
} Explanation;

/* Calls back for each host in name order. What it is given lasts until it returns. */
extern void ExplainHosts(Decision *decision, void (*emit)(const Explanation *explanation, void *arg),
                         void *arg);

#endif
