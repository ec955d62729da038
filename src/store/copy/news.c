/*
 * news.c
 *	  Which hosts have had their placements changed, read from the change log.
 *
 * NOTIFY makes commits take turns. So claims do not notify, and the worker does it for them from what they
 * log.
 */
#include "postgres.h"

#include "base/names.h"
#include "store/copy/changes.h"
#include "store/copy/news.h"
#include "store/hosts.h"

typedef struct News
{
	List *hosts;
	bool of_all;
} News;

static Position told; /* its xmax is 0 until the first reading */
static Position latest;

static void
TakeIn(Change *change, void *arg)
{
	News *news = arg;

	if (change->kind == CHANGE_TOTALS || change->kind == CHANGE_PLACEMENTS)
		news->hosts = lappend(news->hosts, pstrdup(change->name));
	news->of_all |= change->kind == CHANGE_ALL;
}

List *
NewsRead(void)
{
	Snapshot snapshot = SnapshotPushFresh();
	News news = {0};
	RowScan scan;

	PositionSet(&latest, snapshot);
	if (told.xmax != 0 && OidIsValid(ExtensionSchema()))
		LogRead(&told, &latest, snapshot, TakeIn, &news, &news.of_all);
	if (news.of_all)
		for (ScanAll(&scan, &hosts_table, snapshot); ScanNext(&scan);)
			news.hosts = lappend(news.hosts, RowText(&scan.row, HOST_NAME));
	PopActiveSnapshot();
	return NamesSort(news.hosts);
}

void
NewsMarkTold(void)
{
	Position spare = told;

	told = latest;
	latest = spare;
}
