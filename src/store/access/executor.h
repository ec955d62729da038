/*
 * executor.h
 *	  Writing one row through PostgreSQL's executor. Only writes.c uses this.
 */
#ifndef SCHEDPG_STORE_EXECUTOR_H
#define SCHEDPG_STORE_EXECUTOR_H

#include "store/access/tables.h"

typedef struct RowWrite
{
	Table *table;
	CmdType command;
	ItemPointer tid; /* of the old version, if there is one; it is set to that of the new */
	Row *row;        /* NULL to delete */
	bool rekeys;     /* the primary key changes */
	bool tentative;  /* the caller will catch an error, so no constraint is deferred */
	bool nowait;     /* raise 55P03 if the row is locked */
} RowWrite;

/* Whether the extension made the column. The table is open. */
extern bool IsOwnColumn(const Table *table, int column);

/* The table is open and has been inspected. */
extern void ExecuteRowWrite(const RowWrite *write, Relation relation);

#endif
