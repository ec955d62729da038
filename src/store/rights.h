/*
 * rights.h
 *	  The level that the calling role has been granted.
 */
#ifndef SCHEDPG_RIGHTS_H
#define SCHEDPG_RIGHTS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef enum Level
{
	LEVEL_READ,
	LEVEL_AGENT,
	LEVEL_SUBMIT,
	LEVEL_OPERATE
} Level;

extern bool CallerHas(Level level);

/* "action" completes "permission denied to ...". */
extern void CallerNeeds(Level level, const char *action);

/* Whether the caller is an operator, or a member of the role that a host's attribute "agent" names. */
extern bool CallerSpeaksFor(const Jsonb *attributes);

/* The names of the roles that the caller belongs to, directly or not. */
extern List *CallerGroups(void);

#endif
