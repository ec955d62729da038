/*
 * route.h
 *	  The chain of placement rules: which queue a job goes to, and why.
 */
#ifndef SCHEDPG_QUEUE_ROUTE_H
#define SCHEDPG_QUEUE_ROUTE_H

#include "queue/tree.h"

#define FORCE_ATTRIBUTE "application.create.force"

typedef struct Applicant
{
	const char *user;
	const List *groups;
	const char *queue; /* the one asked for, or NULL */
	const Jsonb *attributes;
	bool forced;
} Applicant;

typedef struct Route
{
	const Queue *queue; /* NULL if the job is rejected; unstored if it has to be created */
	const char *rule;   /* the one that decided, or NULL */
	const char *reason; /* always there for a rejection */
	Identity who;
} Route;

/* "explain" asks for a reason even where the job is accepted. */
extern Route QueueRoute(QueueTree *overlay, const Applicant *job, bool explain);

extern bool AttributesSetQuota(const Jsonb *attributes);

/* Applies the attributes namespace.resource* to a dynamic leaf's settings. Returns whether they changed. */
extern bool QueueSettingsFromAttributes(QueueSettings *settings, const Jsonb *attributes);

#endif
