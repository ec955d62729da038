/*
 * restore.h
 *	  Recognising rows that arrive from a dump or a publisher.
 */
#ifndef SCHEDPG_RESTORE_H
#define SCHEDPG_RESTORE_H

#include "commands/trigger.h"

/* Whether the session has the settings with which every dump begins. */
extern bool SessionRunsDump(void);

/* Whether it has the replica role, as a subscriber does. PostgreSQL then checks no foreign keys either. */
extern bool SessionIsReplica(void);

/* Either of those. It may keep back a warning or a worker, but a check goes by WriteIsReplayed. */
extern bool IsRestoring(void);

/*
 * Whether a write repeats one that was checked elsewhere. Such rows come in no order that can be relied on,
 * so each is checked only by itself.
 */
extern bool WriteIsReplayed(TriggerEvent event);

#endif
