/*
 * user_code.c
 *	  Watching over users' code: how long it takes, and whether an error is its own.
 *
 * Code that takes too long is cancelled as a statement would be. The cancellation is then replaced by an
 * error that names the limit, and that nobody takes for a request to stop the whole cycle.
 */
#include "postgres.h"

#include "base/user_code.h"
#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

int user_code_timeout = 2000;
UserCodeFault user_code_fault;

static bool is_limited;
static TimeoutId timer;
static volatile sig_atomic_t expired;

static void
Expire(void)
{
	expired = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

void
UserCodeLimitTime(void)
{
	timer = RegisterTimeout(USER_TIMEOUT, Expire);
	is_limited = true;
}

/* Stops the timer, and raises if it has expired, in place of any error that is on its way. */
static void
StopTimer(bool has_raised)
{
	disable_timeout(timer, false);
	if (!expired)
		return;
	QueryCancelPending = false;
	user_code_fault = USER_CODE_TIMED_OUT;
	if (has_raised)
		FlushErrorState();
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
	        errmsg("a plugin, a trigger or a wait for a lock took longer than schedpg.worker_call_timeout "
	               "(%d ms)",
	               user_code_timeout));
}

void
UserCodeRun(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	const bool timed = is_limited && user_code_timeout > 0 && !get_timeout_active(timer);

	if (timed)
	{
		/* It repeats, since the code may catch a cancellation and go on. */
		expired = false;
		enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), user_code_timeout),
		                     user_code_timeout);
	}
	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		user_code_fault = USER_CODE_RAISED;
		if (timed)
			StopTimer(true);
		PG_RE_THROW();
	}
	PG_END_TRY();
	if (timed)
		StopTimer(false);
}
