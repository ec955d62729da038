/*
 * attached.h
 *	  Keeping the job of a row in an attached table as the row says.
 *
 * Before a row is stored, all that is done is to claim a host for it if it has no job, since only then can
 * RETURNING show the host. That claim is provisional: the row may never be stored. Everything else, refusals
 * included, waits for the end of the statement.
 */
#ifndef SCHEDPG_ATTACHED_H
#define SCHEDPG_ATTACHED_H

#include "engine/placement.h"
#include "verbs/verbs.h"
#include "store/attachments.h"

/* row_request.c. A row as it is or will be stored, with its generated columns. */
extern HeapTuple RowCompleted(const AttachedTable *table, HeapTuple tuple, bool is_stored);

/* The arguments of sched_submit that a completed row stands for, or NULL for no claim. */
extern NullableDatum *RowRequest(AttachedTable *table, HeapTuple tuple);
extern bool RowRequestsEqual(const NullableDatum *a, const NullableDatum *b);

/* row_job.c. A row that does not name an owner keeps that of the job that it has, which may be NULL. */
extern char *RowJobName(const Attachment *attachment, const char *key);
extern Job *RowJob(const AttachedTable *table, const NullableDatum *arguments, const Job *existing);
extern const char *RowJobHost(const Job *job);
extern bool RowJobIsAsWanted(const Job *job, const Job *wanted);

/* These return the job's host, if it has one now. The first is for a name that is reserved. */
extern const char *RowJobSubmit(Job *job, const NullableDatum *arguments, const char *host);
extern const char *RowJobChange(const AttachedTable *table, Job *job, const NullableDatum *arguments,
                                const char *host);

/* Releases those of the named jobs that belong to the table. */
extern void RowJobsRelease(const Attachment *attachment, const List *names, Outcome outcome);

/* attached.c. The old row is NULL for an insert, and the new one for a delete. */
extern void AttachedInit(void);
extern HeapTuple AttachedBeforeRow(AttachedTable *table, HeapTuple old, HeapTuple new);
extern void AttachedAfterRow(AttachedTable *table, HeapTuple old, HeapTuple new);
extern void AttachedAfterStatement(AttachedTable *table);
extern void AttachedAdoptRows(AttachedTable *table);

#endif
