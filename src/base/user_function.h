/*
 * user_function.h
 *	  Running a user's code with its owner's rights and no more.
 */
#ifndef SCHEDPG_USER_FUNCTION_H
#define SCHEDPG_USER_FUNCTION_H

#include "base/compat.h"

/* What to go back to. An error needs no clean-up: aborting the (sub)transaction restores all three. */
typedef struct Sandbox
{
	Oid user;
	int security_context;
	int guc_level;
} Sandbox;

extern Sandbox SandboxEnter(Oid role, const char *search_path);
extern void SandboxLeave(Sandbox sandbox);

/* The caller's search_path spelled out, with temporary objects last. */
extern char *SearchPathFreeze(void);

typedef struct UserSignature
{
	const char *purpose; /* for messages */
	int argument_count;
	Oid arguments[2];
	Oid results[2]; /* either will do */
	bool may_be_volatile;
} UserSignature;

typedef struct UserFunction
{
	FmgrInfo call;
	const char *name; /* qualified and quoted */
	const char *search_path;
	Oid schema;
	Oid owner;
	Oid result_type;
} UserFunction;

/* Resolves a name that a user has given, and chooses the search_path to store with it. */
extern UserFunction *UserFunctionAdopt(const char *name, const UserSignature *signature);

/* Resolves a stored name. */
extern UserFunction *UserFunctionFind(const char *name, const char *search_path,
                                      const UserSignature *signature);
extern bool UserFunctionExists(const char *name, const UserSignature *signature);

/* The caller enters the sandbox, since one entry can serve many calls. */
extern NullableDatum UserFunctionCall(UserFunction *function, Datum first, Datum second);

#define SandboxEnterFor(function) SandboxEnter((function)->owner, (function)->search_path)

#endif
