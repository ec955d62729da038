/*
 * access.c
 *	  The names of queues, users and groups, and access lists.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/typed_text.h"
#include "queue/access.h"

const char *const principal_names[] = {"user", "group"};
const char *const principal_keys[] = {"users", "groups"};

static bool
StartsName(char c)
{
	return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* The length of the leading run of letters, digits, underscores and the given punctuation. */
static size_t
NameSpan(const char *text, const char *punctuation)
{
	const char *p = text;

	while (StartsName(*p) || (*p >= '0' && *p <= '9') || (*p != '\0' && strchr(punctuation, *p)))
		p++;
	return p - text;
}

bool
QueuePathIsValid(const char *path)
{
	for (;; path++)
	{
		size_t length = NameSpan(path, ":#/@-");

		path += length;
		if (length == 0 || length > QUEUE_NAME_MAX_BYTES)
			return false;
		if (*path != '.')
			return *path == '\0';
	}
}

bool
QueueNameIsValid(const char *name)
{
	return !strchr(name, '.') && QueuePathIsValid(name);
}

int
QueuePathDepth(const char *path)
{
	int depth = 1;

	for (; *path != '\0'; path++)
		depth += *path == '.';
	return depth;
}

char *
QueuePathFold(const char *path)
{
	char *folded = pstrdup(path);

	for (char *p = folded; *p != '\0'; p++)
		*p = pg_ascii_tolower(*p);
	return folded;
}

char *
QueuePathParent(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot ? pnstrdup(path, dot - path) : NULL;
}

static bool
NameIsOfForm(Principal kind, const char *name, const char *punctuation)
{
	const char *end = name + NameSpan(name, punctuation);

	return StartsName(*name) && end[kind == PRINCIPAL_USER && *end == '$'] == '\0';
}

bool
PrincipalIsValid(Principal kind, const char *name)
{
	return NameIsOfForm(kind, name, kind == PRINCIPAL_USER ? ".@-:#/" : ".-:");
}

Identity
IdentityOf(const char *user, const List *groups)
{
	return (Identity){user, groups != NIL ? groups : list_make1(unconstify(char *, user))};
}

/* An access list admits fewer names than a job may have. */
static void
ReadNames(AccessList *list, Principal kind, char *names)
{
	char *rest;

	if (strcmp(names, "*") == 0)
	{
		list->everyone = true;
		return;
	}
	for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
	{
		if (NameIsOfForm(kind, name, kind == PRINCIPAL_USER ? ".@-" : "-"))
			list->names[kind] = lappend(list->names[kind], name);
		else if (!list->ignored)
			list->ignored = name;
	}
}

AccessList
AccessListRead(const Doc *doc)
{
	AccessList list = {0};

	if (*DocText(doc) == '\0')
		return list;
	list.text = doc->text;

	char *users = pstrdup(list.text);
	char *space = strchr(users, ' ');

	if (space && strchr(space + 1, ' '))
		DocRefuse(doc, "\"%s\" has more than one space; write \"user,user group,group\"", Excerpt(list.text));

	/* YuniKorn trims a wildcard that stands alone, such as the "*\n" of a block scalar, and nothing else. */
	const char *first = SkipBlanks(list.text);

	list.everyone = *first == '*' && *SkipBlanks(first + 1) == '\0';
	if (list.everyone)
		return list;
	if (space)
	{
		*space = '\0';
		ReadNames(&list, PRINCIPAL_GROUP, space + 1);
	}
	ReadNames(&list, PRINCIPAL_USER, users);
	return list;
}

bool
AccessListGrants(const AccessList *list, const Identity *who)
{
	ListCell *cell;

	if (list->everyone || NamesContain(list->names[PRINCIPAL_USER], who->user))
		return true;
	foreach (cell, list->names[PRINCIPAL_GROUP])
		if (NamesContain(who->groups, lfirst(cell)))
			return true;
	return false;
}
