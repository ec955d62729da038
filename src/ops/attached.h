/*
 * attached.h
 *	  Keeping the job of a row in an attached table as the row says.
 *
 * Before a row is stored, all that is done is to claim a host for it if it has no job, since only then can
 * RETURNING show the host. That claim is provisional: the row may never be stored. Everything else, refusals
 * included, waits until the row is there.
 */
#ifndef SCHEDPG_ATTACHED_H
#define SCHEDPG_ATTACHED_H

#include "ops/verbs.h"
#include "store/attachments.h"

/* row_request.c. The arguments of sched_submit that a row stands for, or NULL for no claim. */
extern NullableDatum *RowRequest(AttachedTable *table, HeapTuple tuple, bool is_stored);
extern bool RowRequestsEqual(const NullableDatum *a, const NullableDatum *b);

/* attached.c. The old row is NULL for an insert, and the new one for a delete. */
extern HeapTuple AttachedBeforeRow(AttachedTable *table, HeapTuple old, HeapTuple new);
extern void AttachedAfterRow(AttachedTable *table, HeapTuple old, HeapTuple new);
extern void AttachedAfterStatement(AttachedTable *table);
extern void AttachedAdoptRows(AttachedTable *table);
extern void AttachedReleaseAll(const Attachment *attachment);

#endif
