/*
 * own_rows.h
 *	  Where this transaction last wrote each guard row.
 *
 * Through the index, each lookup would pass every version that the transaction has left behind, and a bulk
 * change would be quadratic.
 */
#ifndef SCHEDPG_OWN_ROWS_H
#define SCHEDPG_OWN_ROWS_H

#include "store/access/tables.h"

extern void OwnRowsInit(void);

/* The name is the row's primary key. */
extern void OwnRowRemember(Table *table, const char *name, ItemPointerData tid);
extern bool OwnRowFetch(Table *table, const char *name, Row *row);

#endif
