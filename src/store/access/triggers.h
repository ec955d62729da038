/*
 * triggers.h
 *	  Keeping the triggers on the extension's tables firing as they were made to.
 */
#ifndef SCHEDPG_TRIGGERS_H
#define SCHEDPG_TRIGGERS_H

#include "store/findings.h"
#include "utils/relcache.h"

extern bool IsExtensionMember(Oid catalog, Oid object);

/* What tgenabled should be for a trigger on one of our tables, or '\0' if the trigger is a user's. */
extern char TriggerProperFiring(Relation relation, const char *name, Oid function);

/* These leave a disabled trigger so, and pass over a table that is not ours. */
extern void TriggersRestoreFiring(Oid table);
extern void TriggersRestoreAll(void);

extern void TriggersAudit(FindingReporter report, void *arg);

#endif
