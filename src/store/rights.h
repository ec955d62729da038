/*
 * rights.h
 *	  The level that the calling role has been granted.
 */
#ifndef SCHEDPG_RIGHTS_H
#define SCHEDPG_RIGHTS_H

typedef enum Level
{
	LEVEL_READ,
	LEVEL_SUBMIT,
	LEVEL_OPERATE
} Level;

extern bool CallerHas(Level level);

/* "action" completes "permission denied to ...". */
extern void CallerNeeds(Level level, const char *action);

#endif
