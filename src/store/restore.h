/*
 * restore.h
 *	  Recognising rows that arrive from a dump or a publisher.
 */
#ifndef SCHEDPG_RESTORE_H
#define SCHEDPG_RESTORE_H

/* Whether rows are arriving from a dump or a publisher, in no order that can be relied on. */
extern bool IsRestoring(void);

#endif
