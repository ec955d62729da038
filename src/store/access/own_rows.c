/*
 * own_rows.c
 *	  Where this transaction last wrote each guard row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/bytemap.h"
#include "store/access/locks.h"
#include "store/access/own_rows.h"
#include "utils/memutils.h"

/* In TopTransactionContext: for each Table, a map from name to tid. */
static ByteMap *tables;
static uint64 epoch;

void
OwnRowRemember(Table *table, const char *name, ItemPointerData tid)
{
	if (!tables || epoch != TablesEpoch())
	{
		tables = ByteMapCreate(TopTransactionContext);
		epoch = TablesEpoch();
	}

	ByteMapEntry *rows = NameMapEnter(tables, table->name);

	if (!rows->value)
		rows->value = ByteMapCreate(TopTransactionContext);

	ByteMapEntry *entry = NameMapEnter(rows->value, name);

	if (!entry->value)
		entry->value = MemoryContextAlloc(TopTransactionContext, sizeof(ItemPointerData));
	*(ItemPointer) entry->value = tid;
}

bool
OwnRowFetch(Table *table, const char *name, Row *row)
{
	ByteMap *rows = tables && epoch == TablesEpoch() ? NameMapGet(tables, table->name) : NULL;
	ItemPointer tid = rows ? NameMapGet(rows, name) : NULL;

	return tid && RowFetchOwn(table, tid, row) && strcmp(RowText(row, 0), name) == 0;
}

static void
AtTransactionEvent(XactEvent event, void *arg)
{
	tables = NULL;
}

/* Forgets all positions when a subtransaction that wrote aborts, since vacuum may remove its rows' pages. */
static void
AtSubtransactionEvent(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		tables = NULL;
}

void
OwnRowsInit(void)
{
	RegisterXactCallback(AtTransactionEvent, NULL);
	RegisterSubXactCallback(AtSubtransactionEvent, NULL);
}
