/*
 * windows.c
 *	  The predicate that keeps work off hosts for a period of the calendar.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/fleet/outcomes.h"
#include "engine/rules/windows.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

/* The hosts of some windows of one configuration. */
typedef struct ClosedHosts
{
	Bitmap bitmap;
	List *windows;
} ClosedHosts;

/* A window's condition reads nothing of the request. */
static const Request no_request;

static bool
IsAtOrBelow(const char *queue, const char *top)
{
	Size length = strlen(top);

	return strncmp(queue, top, length) == 0 && (queue[length] == '\0' || queue[length] == '.');
}

bool
WindowTurnsAway(const Window *window, const char *queue, TimestampTz now, TimestampTz ends_at)
{
	if (now >= window->ends_at || (queue && window->queue && IsAtOrBelow(queue, window->queue)))
		return false;
	if (now >= window->begins_at)
		return true;

	/* Work that has outrun its duration is of unknown length again. */
	return ends_at == NEVER || ends_at < now ? now >= window->notice_at : ends_at > window->begins_at;
}

/* Those that turn the request away, in order of their beginnings. */
static List *
WindowsAgainst(const Fleet *fleet, const Request *request)
{
	if (fleet->config->windows == NIL)
		return NIL;

	TimestampTz ends_at = RequestEnd(request, fleet->now);
	List *against = NIL;

	foreach_ptr (Window, window, fleet->config->windows)
		if (WindowTurnsAway(window, request->queue, fleet->now, ends_at) &&
		    (!request->is_staying || WindowHasGivenNotice(window, fleet->now)))
			against = lappend(against, window);
	return against;
}

static void
KeyAddWindows(StringInfo key, const List *windows)
{
	foreach_ptr (Window, window, windows)
		DerivedKeyAdd(key, window->name);
	DerivedKeyAdd(key, "");
}

void
WindowsAddToKey(StringInfo key, const Fleet *fleet, const Request *request)
{
	KeyAddWindows(key, WindowsAgainst(fleet, request));
}

TimestampTz
WindowsNextEnd(const Fleet *fleet, TimestampTz after)
{
	TimestampTz next = NEVER;

	foreach_ptr (Window, window, fleet->config->windows)
		if (window->ends_at > after)
			next = Min(next, window->ends_at);
	return next;
}

TimestampTz
WindowsNextTurn(const Fleet *fleet, const Request *request)
{
	TimestampTz next = NEVER;

	foreach_ptr (Window, window, fleet->config->windows)
	{
		TimestampTz ends_at = TimeAfter(fleet->now, request->duration);
		TimestampTz turn = window->ends_at;

		if (!WindowTurnsAway(window, request->queue, fleet->now, ends_at))
		{
			if (fleet->now >= window->begins_at || window->begins_at == NEVER)
				continue;
			turn = ends_at == NEVER ? window->notice_at
			                        : Min(window->begins_at, window->begins_at - (ends_at - fleet->now) + 1);
		}
		if (turn > fleet->now)
			next = Min(next, turn);
	}
	return next;
}

static bool
RuleHolds(const Fleet *fleet, const Window *window, int slot)
{
	return !window->rule || RuleEvaluate(window->rule, fleet, slot, &no_request, NULL) == CONDITION_TRUE;
}

void
WindowAddHosts(Fleet *fleet, const Window *window, uint64 *hosts)
{
	if (window->hosts == NIL)
	{
		const Bitmap *holds = RuleBitmap(fleet, window->rule, &no_request);

		for (int block = 0; block < FleetBlocks(fleet); block++)
			hosts[block] |= holds->words[block];
	}
	foreach_ptr (char, name, window->hosts)
	{
		int slot = FleetFind(fleet, name);

		CHECK_FOR_INTERRUPTS();
		if (slot != NO_SLOT && RuleHolds(fleet, window, slot))
			BitAssign(hosts, slot, true);
	}
}

/* The first of the windows that has the host, or NULL. */
static const Window *
WindowOfHost(const Fleet *fleet, const List *windows, int slot)
{
	const char *name = fleet->hosts[slot].name;

	foreach_ptr (Window, window, name ? windows : NIL)
		if ((window->hosts == NIL || NamesContain(window->hosts, name)) && RuleHolds(fleet, window, slot))
			return window;
	return NULL;
}

static void
BuildClosed(Derived *derived, Fleet *fleet)
{
	ClosedHosts *closed = (ClosedHosts *) derived;

	memset(closed->bitmap.words, 0, sizeof(uint64) * FleetBlocks(fleet));
	foreach_ptr (Window, window, closed->windows)
		WindowAddHosts(fleet, window, closed->bitmap.words);
}

static void
UpdateClosed(Derived *derived, Fleet *fleet, int slot)
{
	ClosedHosts *closed = (ClosedHosts *) derived;

	BitAssign(closed->bitmap.words, slot, WindowOfHost(fleet, closed->windows, slot) != NULL);
}

static Derived *
MakeClosed(Fleet *fleet, const void *windows)
{
	static const DerivedKind kind = {.build = BuildClosed, .update_host = UpdateClosed};
	ClosedHosts *closed = palloc0(sizeof(ClosedHosts));

	BitmapInit(&closed->bitmap, &kind, fleet);
	closed->windows = list_copy(windows);
	return &closed->bitmap.derived;
}

void *
WindowsPrepare(Decision *decision)
{
	Fleet *fleet = decision->fleet;
	const List *against = fleet->usage->all_in_service ? NIL : WindowsAgainst(fleet, decision->request);

	if (against == NIL)
		return NULL;

	StringInfo key = DerivedKeyStart('W');

	appendBinaryStringInfo(key, (const char *) &fleet->config->generation, sizeof(uint64));
	KeyAddWindows(key, against);
	return DerivedGetBrief(fleet, key, false, MakeClosed, against);
}

void
WindowsNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	const ClosedHosts *closed = state;

	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		hosts[block] &= ~closed->bitmap.words[block];
}

static char *
ReasonOf(const Window *window, TimestampTz now)
{
	const char *what = window->queue ? psprintf("is kept for queue \"%s\"", window->queue) : "is closed";

	if (now < window->begins_at)
		return psprintf("%s by window \"%s\" from %s, and the work is not known to end by then", what,
		                window->name, timestamptz_to_str(window->begins_at));
	if (window->ends_at == NEVER)
		return psprintf("%s by window \"%s\", which has no end", what, window->name);
	return psprintf("%s by window \"%s\" until %s", what, window->name, timestamptz_to_str(window->ends_at));
}

bool
WindowsAdmit(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const ClosedHosts *closed = state;
	const Fleet *fleet = decision->fleet;

	return !BitIsSet(closed->bitmap.words, slot) ||
	       Reject(verdict, "%s", ReasonOf(WindowOfHost(fleet, closed->windows, slot), fleet->now));
}
