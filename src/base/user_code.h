/*
 * user_code.h
 *	  Watching over users' code: how long it takes, and whether an error is its own.
 */
#ifndef SCHEDPG_USER_CODE_H
#define SCHEDPG_USER_CODE_H

typedef enum UserCodeFault
{
	USER_CODE_SOUND,
	USER_CODE_RAISED,
	USER_CODE_TIMED_OUT
} UserCodeFault;

/* In milliseconds, or 0 for no limit. */
extern int user_code_timeout;

/* How users' code last failed. Whoever means to read it resets it first. */
extern UserCodeFault user_code_fault;

/* Makes the limit apply to this process. An ordinary session has statement_timeout instead. */
extern void UserCodeLimitTime(void);

/* Runs work that calls users' code or waits for their locks. Work within such work shares its limit. */
extern void UserCodeRun(void (*work)(void *arg), void *arg);

#endif
