/*
 * switching.h
 *	  Windows over the queue, and the choice of a policy for each.
 */
#ifndef SCHEDPG_SWITCHING_H
#define SCHEDPG_SWITCHING_H

#include "strategy/policies.h"

#define RING_MAX_POLICIES 4

typedef struct RingEntry
{
	Policy policy;
	double task_dist;
	double var_cpu_share;
	bool has_var_cpu_share;
} RingEntry;

/* In order of task_dist, then of name. */
typedef struct Ring
{
	int count;
	RingEntry entries[RING_MAX_POLICIES];
	Policy current; /* the last one used, which need not be in the ring */
} Ring;

typedef struct Window
{
	Task **queue;
	int queue_length;
	int head; /* the tasks before it are done with or stuck */

	Task **tasks;
	int count;
	int64 instances;
	double distribution; /* light instances for each heavy one; 0 where there is only one class */
} Window;

extern Policy RingPolicyParse(const char *name);
extern Policy CriterionParse(const char *name);
extern void RingAdd(Ring *ring, RingEntry entry); /* leaves out a task_dist of 0 */
extern void RingCheck(const Ring *ring);
extern Policy RingChoose(const Ring *ring, Policy criterion, const Window *window);

extern Window *WindowCreate(Task **queue, int queue_length);

/*
 * Fills the window from the head of the queue, and returns false if it is empty. A size of 0 means as much as
 * the fleet has free. With no launcher, there is no test of fit.
 */
extern bool WindowOpen(Window *window, int32 size, Launcher *launcher);

/* After a policy has run: what it left in the window fits no host. */
extern void WindowClose(Window *window);

#endif
