/*
 * attachments.h
 *	  Users' tables whose rows are jobs: which they are (attachments.c), and their rows (attached_rows.c).
 */
#ifndef SCHEDPG_ATTACHMENTS_H
#define SCHEDPG_ATTACHMENTS_H

#include "base/user_function.h"
#include "store/jobs.h"
#include "utils/rel.h"

/* What sched_attach was told. */
typedef struct Attachment
{
	const char *prefix;
	Oid relation;
	JobMode mode;
	const char *search_path; /* for the table's own triggers, when we write to it */
	const char *request;     /* a function, or NULL for the column "resources" */
	const char *request_search_path;
} Attachment;

/* The table as it is now. Columns are followed by number, so they may be renamed. */
typedef struct AttachedTable
{
	const Attachment *attachment;
	Relation relation;
	const char *fault; /* what keeps it from being scheduled; the columns are then unknown */
	Oid key_index;
	AttrNumber key_column;
	AttrNumber host_column;
	AttrNumber resources_column;
	UserFunction *request; /* once it has been needed */
	MemoryContext context;
} AttachedTable;

/* attachments.c */
extern Attachment *AttachmentOfPrefix(const char *prefix);
extern Attachment *AttachmentOfRelation(Oid relation);
extern List *AttachmentsOfDroppedTables(void);
extern void AttachmentCreate(Attachment *attachment, Relation relation, const char *host_column);
extern void AttachmentRemove(const Attachment *attachment);
extern AttachedTable *AttachedTableDescribe(const Attachment *attachment, Relation relation);
extern UserSignature RequestSignature(Relation relation);

/* attached_rows.c. A key is the text form of a row's primary key. */
extern char *AttachedKey(const AttachedTable *table, HeapTuple tuple);
extern char *AttachedHost(const AttachedTable *table, HeapTuple tuple);
extern bool AttachedHostIsRequired(const AttachedTable *table);
extern bool AttachedHasOtherKeys(const AttachedTable *table); /* on which ON CONFLICT could drop a row */
extern HeapTuple AttachedWithHost(const AttachedTable *table, HeapTuple tuple, const char *host);
extern HeapTuple AttachedFetch(const AttachedTable *table, const char *key, Snapshot snapshot);
extern List *AttachedKeys(const AttachedTable *table, bool with_host);
extern void AttachedWriteHost(const AttachedTable *table, const char *key, const char *host);

/* The same by job. Locking returns false only without "wait", for a row that is busy. */
extern bool AttachedRowLock(const Job *job, bool wait);
extern void AttachedRowSetHost(const Job *job, const char *host);

/* While this is set, AttachedRowSetHost calls it and writes nothing. */
extern void (*attached_defer_host)(const AttachedTable *table, const char *key);

/* Whether the rows of the table cannot be left without a host. */
extern bool AttachedRowsNeedHosts(const char *prefix);

/* How the row disagrees with its job, whose host may be NULL; or NULL if it does not. */
extern const char *AttachedRowProblem(const Job *job, const char *host, Snapshot snapshot);

/* Whether the update that is under way is AttachedWriteHost's own. */
extern bool AttachedIsWritingHost(const AttachedTable *table, const char *key);

#endif
