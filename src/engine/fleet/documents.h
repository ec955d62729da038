/*
 * documents.h
 *	  "host" and "server" as conditions and plugins see them, and evaluating a condition on them.
 */
#ifndef SCHEDPG_DOCUMENTS_H
#define SCHEDPG_DOCUMENTS_H

#include "engine/fleet/derived.h"
#include "engine/request.h"

/* documents.c */
extern bool HostField(const Fleet *fleet, int slot, const char *key, int length, JsonbValue *value);
extern bool ServerField(const Request *request, const char *key, int length, JsonbValue *value);
extern Jsonb *HostDocument(const Fleet *fleet, int slot);
extern Jsonb *ServerDocument(const Request *request);
extern bool IsBuiltInHostField(const char *key, bool *follows_usage);

/* conditions.c */
extern Rule *RuleCompile(const char *source);
extern const Rule *RuleGet(Fleet *fleet, const char *source);           /* compiled once for each fleet */
extern const Rule *RuleOfRequest(Fleet *fleet, const Request *request); /* kept with the brief columns */
extern bool ReadsUsage(const Condition *condition);

/* What a condition is evaluated on. With NO_SLOT there is no host to read. */
typedef struct RuleSubject
{
	const Fleet *fleet;
	int slot;
	const Request *request;
} RuleSubject;

extern ConditionInput InputOf(RuleSubject *subject);

/* Switches to a context for an evaluation's garbage, which the caller resets. Returns the one before. */
extern MemoryContext EnterConditionScratch(void);

extern ConditionOutcome RuleEvaluate(const Rule *rule, const Fleet *fleet, int slot, const Request *request,
                                     char **message);

/* Adds the values of the request that the rule can read to the key of a derived column. */
extern void RuleKeyAddRequest(StringInfo key, const Rule *rule, const Request *request);

#endif
