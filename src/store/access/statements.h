/*
 * statements.h
 *	  The SQL statements that are writing to tracked tables, and the work that their row triggers leave to
 *	  their end.
 */
#ifndef SCHEDPG_STATEMENTS_H
#define SCHEDPG_STATEMENTS_H

#include "store/access/tables.h"

/* Any pointer but the first may be NULL. */
typedef struct RowWork
{
	void (*run)(const struct RowWork *work);
	const char *host; /* whose guard the work will wait for */
	const char *new_name;
	HeapTuple tuple;
	bool replayed; /* see WriteIsReplayed */
} RowWork;

extern void StatementsInit(void);
extern void StatementBegins(void);
extern void StatementEnds(void);

/* Whether the snapshot may see rows whose triggers have yet to report them. */
extern bool StatementIsUnreported(Snapshot snapshot);

/*
 * Rows come in no order, and guards must be locked in that of their names. So the statement's end locks them
 * all, and then does the work in the order of these calls.
 */
extern void StatementPostpone(RowWork work);
extern void StatementsFinishWork(void);

#endif
