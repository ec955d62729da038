/*
 * gangs.h
 *	  The members of gangs that are done. Their jobs have gone, and they still count toward the gang's size.
 */
#ifndef SCHEDPG_STORE_GANGS_H
#define SCHEDPG_STORE_GANGS_H

#include "planner/job.h"
#include "store/access/tables.h"

extern int GangDoneCount(const char *gang, Snapshot snapshot);
extern void GangNoteDone(const Job *job);

/* For a gang that has no job. */
extern void GangForget(const char *gang);

#endif
