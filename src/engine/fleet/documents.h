/*
 * documents.h
 *	  "host" and "server" as conditions and plugins see them, and evaluating a condition on them.
 */
#ifndef SCHEDPG_DOCUMENTS_H
#define SCHEDPG_DOCUMENTS_H

#include "engine/fleet/derived.h"
#include "engine/fleet/pools.h"
#include "engine/request.h"

/* A device or a pool, as the condition of a part sees it. */
typedef struct DeviceSubject
{
	const char *name;
	Traits traits;
	int64 capacity;
	int64 used;
} DeviceSubject;

/* documents.c */
extern bool DeviceField(const DeviceSubject *device, const char *key, int length, JsonbValue *value);
extern Jsonb *DeviceDocument(const DeviceSubject *device);
extern bool HostField(const Fleet *fleet, int slot, const char *key, int length, JsonbValue *value);
extern bool ServerField(const Request *request, const char *key, int length, JsonbValue *value);
extern Jsonb *HostDocument(const Fleet *fleet, int slot);
extern Jsonb *ServerDocument(const Request *request);
extern bool IsBuiltInHostField(const char *key, bool *follows_usage);

/* conditions.c */
extern Rule *RuleCompile(const char *source);
extern const Rule *RuleGet(Fleet *fleet, const char *source);           /* compiled once for each fleet */
extern const Rule *RuleOfRequest(Fleet *fleet, const Request *request); /* kept with the brief columns */
extern const Rule *RuleOfPart(Fleet *fleet, const char *source);        /* likewise */
extern bool ReadsUsage(const Condition *condition);

/* What a condition is evaluated on. With NO_SLOT there is no host to read. */
typedef struct RuleSubject
{
	const Fleet *fleet;
	int slot;
	const Request *request;
	const DeviceSubject *device; /* NULL except for a part */
	const int *source;           /* the slot that a move leaves; NULL except for its destination */
} RuleSubject;

extern ConditionInput InputOf(RuleSubject *subject);

/* Switches to a context for an evaluation's garbage, which the caller resets. Returns the one before. */
extern MemoryContext EnterConditionScratch(void);

extern ConditionOutcome RuleEvaluate(const Rule *rule, const Fleet *fleet, int slot, const Request *request,
                                     char **message);

extern ConditionOutcome RuleEvaluateOn(const Rule *rule, RuleSubject *subject, char **message);

/* Adds the values of the request that the rule can read to the key of a derived column. */
extern void RuleKeyAddRequest(StringInfo key, const Rule *rule, const Request *request);

#endif
