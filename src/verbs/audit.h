/*
 * audit.h
 *	  Checking that what is stored agrees with itself.
 */
#ifndef SCHEDPG_AUDIT_H
#define SCHEDPG_AUDIT_H

#include "engine/fleet/fleet.h"

typedef struct Audit
{
	Fleet *fleet; /* as of the active snapshot */
	void (*report)(const char *problem, const char *object, const char *detail, void *arg);
	void *arg;
} Audit;

#define AuditReport(audit, problem, object, ...)                                                             \
	(audit)->report(problem, object, psprintf(__VA_ARGS__), (audit)->arg)

extern void AuditAll(Audit *audit);
extern void QuotasAudit(Audit *audit);

#endif
