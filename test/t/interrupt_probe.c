/*
 * interrupt_probe.c
 *	  Measures the longest time for which a backend would not have noticed a cancel.
 *
 * A timer raises InterruptPending with no interrupt behind it, and CHECK_FOR_INTERRUPTS() lowers it again.
 * The timer counts CPU time, so a busy machine does not change the result.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/time.h>

#include "fmgr.h"
#include "miscadmin.h"

PG_MODULE_MAGIC;

#define TICK_MS 20

static volatile sig_atomic_t unnoticed_ms;
static volatile sig_atomic_t longest_ms;

static void
Tick(int signal)
{
	unnoticed_ms = InterruptPending ? unnoticed_ms + TICK_MS : 0;
	longest_ms = Max(longest_ms, unnoticed_ms);
	InterruptPending = true;
}

/* Returns the longest time since the last call, in milliseconds. */
PG_FUNCTION_INFO_V1(interrupt_probe);
Datum
interrupt_probe(PG_FUNCTION_ARGS)
{
	struct timeval tick = {.tv_usec = TICK_MS * 1000};
	int result = longest_ms;

	longest_ms = 0;
	sigaction(SIGPROF, &(struct sigaction){.sa_handler = Tick, .sa_flags = SA_RESTART}, NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
	PG_RETURN_INT32(result);
}
