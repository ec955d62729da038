/*
 * windows.c
 *	  The table sched_windows.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/pg_type.h"
#include "engine/fleet/documents.h"
#include "engine/rules/windows.h"
#include "queue/tree.h"
#include "store/hosts.h"
#include "store/windows.h"
#include "utils/fmgrprotos.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

enum
{
	WINDOW_NAME,
	WINDOW_DURING,
	WINDOW_NOTICE,
	WINDOW_HOSTS,
	WINDOW_CONDITION,
	WINDOW_QUEUE
};

static Table windows_table = {"sched_windows", "trvTtt"};

static void __attribute__((noreturn)) Refuse(const Window *window, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("window \"%s\" %s", window->name, problem), hint ? errhint("%s", hint) : 0);
}

/* The first moment at or past a bound. "is_past" says that the bound's own moment comes before that. */
static TimestampTz
MomentOf(const RangeBound *bound, bool is_past)
{
	if (bound->infinite)
		return bound->lower ? DT_NOBEGIN : NEVER;

	TimestampTz time = DatumGetTimestampTz(bound->val);

	if (!is_past || TIMESTAMP_NOT_FINITE(time))
		return time;
	return IS_VALID_TIMESTAMP(time + 1) ? time + 1 : NEVER;
}

static void
SetTimes(Window *window, const Row *row)
{
	const Interval *notice = RowInterval(row, WINDOW_NOTICE);
	RangeBound lower;
	RangeBound upper;
	bool is_empty;

	range_deserialize(lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO), RowVarlena(row, WINDOW_DURING),
	                  &lower, &upper, &is_empty);
	if (is_empty)
		Refuse(window, "has an empty period", "Give \"during\" an end that is later than its beginning.");
	if (notice && IntervalSign(notice) < 0)
		Refuse(window, "cannot have a negative notice", NULL);
	window->notice_at = window->begins_at = MomentOf(&lower, !lower.inclusive);
	window->ends_at = MomentOf(&upper, upper.inclusive);
	if (notice && !TIMESTAMP_NOT_FINITE(window->begins_at))
		window->notice_at = DatumGetTimestampTz(DirectFunctionCall2(
		    timestamptz_mi_interval, TimestampTzGetDatum(window->begins_at), PointerGetDatum(notice)));
}

/* NULL for a null, and for nothing but blanks. */
static const char *
FilledText(const Row *row, int column)
{
	const char *text = RowText(row, column);

	return text && TrimBlanks(text)[0] ? text : NULL;
}

static void
SetHosts(Window *window, const Row *row)
{
	const char *condition = FilledText(row, WINDOW_CONDITION);

	if (!row->nulls[WINDOW_HOSTS])
		window->hosts = NamesFromArray(row->values[WINDOW_HOSTS], "host");
	if (window->hosts == NIL && !condition)
		Refuse(window, "needs hosts or a condition", "The condition \"true\" stands for every host.");
	if (!condition)
		return;
	window->rule = RuleCompile(condition);

	const ConditionReads *server = ConditionReadsOf(window->rule->compiled, CONDITION_SERVER);

	if (window->rule->reads_usage || server->whole || server->keys)
		Refuse(window, "has a condition that depends on the work",
		       "It may read a host's name, tags, allocatable amounts and attributes.");
}

/* As in a submit, the case does not matter and the root may be left out. */
static void
SetQueue(Window *window, const char *typed)
{
	const char *path = QueuePathFold(TrimBlanks(typed));
	bool is_whole = strcmp(path, ROOT_PATH) == 0 || strncmp(path, ROOT_PATH ".", strlen(ROOT_PATH ".")) == 0;

	if (!QueuePathIsValid(path))
		Refuse(window, "has a queue that is not a queue's path", "A path looks like \"root.ops\".");
	window->queue = is_whole ? path : psprintf(ROOT_PATH ".%s", path);
}

static Window *
WindowFromRow(const Row *row)
{
	Window *window = palloc0(sizeof(Window));
	const char *queue = FilledText(row, WINDOW_QUEUE);

	window->name = RowText(row, WINDOW_NAME);
	NameCheck(window->name, "window");
	SetTimes(window, row);
	SetHosts(window, row);
	if (queue)
		SetQueue(window, queue);
	return window;
}

static int
CompareWindows(const ListCell *left, const ListCell *right)
{
	const Window *a = lfirst(left);
	const Window *b = lfirst(right);

	return a->begins_at != b->begins_at ? timestamp_cmp_internal(a->begins_at, b->begins_at)
	                                    : strcmp(a->name, b->name);
}

List *
WindowsRead(Snapshot snapshot)
{
	List *windows = NIL;
	RowScan scan;

	if (!TableExists(&windows_table))
		return NIL;
	for (ScanAll(&scan, &windows_table, snapshot); ScanNext(&scan);)
		windows = lappend(windows, WindowFromRow(&scan.row));
	list_sort(windows, CompareWindows);
	return windows;
}

TimestampTz
NextWindowChange(TimestampTz now, Snapshot snapshot)
{
	TimestampTz next = NEVER;
	RowScan scan;

	if (!TableExists(&windows_table))
		return NEVER;
	for (ScanAll(&scan, &windows_table, snapshot); ScanNext(&scan);)
	{
		Window window = {.name = RowText(&scan.row, WINDOW_NAME)};

		SetTimes(&window, &scan.row);

		TimestampTz changes[] = {window.notice_at, window.begins_at, window.ends_at};

		for (int i = 0; i < (int) lengthof(changes); i++)
			if (changes[i] > now)
				next = Min(next, changes[i]);
	}
	return next;
}

static bool
HostIsStored(const char *name)
{
	RowScan scan;

	ScanName(&scan, &hosts_table, 0, 0, SnapshotSelf, name);
	if (!ScanNext(&scan))
		return false;
	ScanEnd(&scan);
	return true;
}

void
WindowCheckRow(Relation relation, HeapTuple tuple)
{
	Row row;

	RowFromTuple(&row, &windows_table, relation, tuple);

	const Window *window = WindowFromRow(&row);

	/* No error, since the host may be yet to come, as in a restore. */
	foreach_ptr (char, host, window->hosts)
		if (!HostIsStored(host))
		{
			ereport(WARNING,
			        errmsg("window \"%s\" names host \"%s\", which does not exist", window->name, host));
			return;
		}
}
