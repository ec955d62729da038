/*
 * changes.h
 *	  What has changed: in this transaction (changes.c), and in those that have committed (log.c).
 */
#ifndef SCHEDPG_CHANGES_H
#define SCHEDPG_CHANGES_H

#include "access/transam.h"
#include "store/access/tables.h"

/* These letters are stored. */
typedef enum ChangeKind
{
	CHANGE_HOST = 'h',       /* read the named host again */
	CHANGE_ATTRIBUTES = 'b', /* only its attributes; with no name, those of every host */
	CHANGE_TOTALS = 't',     /* its new totals follow */
	CHANGE_SECTION = 's',    /* read the named section again */
	CHANGE_PENDING = 'w',    /* the named job waits, or did */
	CHANGE_CHARGED = 'c',    /* what it holds, or on what terms, may have changed */
	CHANGE_KEPT = 'k',       /* what its waiting instances keep of pools has changed */
	CHANGE_PLACEMENTS = 'n', /* those of the named host have changed, and its totals have not */
	CHANGE_ALL = 'a',
	CHANGE_PRUNED = 'p' /* the log has lost the transactions below an xid; see Horizons in log.c */
} ChangeKind;

typedef struct Change
{
	ChangeKind kind;
	const char *name;
	StringInfoData details;
} Change;

typedef void (*ChangeReader)(Change *change, void *arg);

/* changes.c */
extern void ChangesInit(void);
extern void ChangeNote(ChangeKind kind, const char *name, const StringInfoData *details);
extern void ChangeEncode(StringInfo stream, ChangeKind kind, const char *name, const StringInfoData *details);

/* With "undo", totals are reported as a change to their host. */
extern void ChangesDecode(const char *stream, int length, bool undo, ChangeReader reader, void *arg);

/* Reports the writes of this backend that the snapshot sees differently from the one of the last call. */
extern void ChangesReadOwn(Snapshot snapshot, ChangeReader reader, void *arg);

/* The transactions that a snapshot takes as finished: those below xmax that are not listed. */
typedef struct Position
{
	uint64 xmax;
	int count;
	int room;
	uint64 *running; /* sorted */
} Position;

/* log.c */
extern int change_log_keep;

extern void PositionSet(Position *position, Snapshot snapshot);
extern void LogWrite(StringInfo stream);

/* Reports the changes that lie between two positions, while *enough stays false. "to" is the snapshot's. */
extern void LogRead(const Position *from, const Position *to, Snapshot snapshot, ChangeReader reader,
                    void *arg, const bool *enough);

/* Lets SERIALIZABLE know that the transaction depends on the whole fleet. */
extern void LogDependOn(Snapshot snapshot);

#endif
