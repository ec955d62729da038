/*
 * settings.c
 *	  The parts of a queue that nest: amounts, properties, templates, and limits on users and groups.
 */
#include "postgres.h"

#include "base/typed_text.h"
#include "common/int.h"
#include "miscadmin.h"
#include "queue/settings.h"

typedef struct Suffix
{
	const char *text;
	int64 factor;
} Suffix;

/* Largest first. */
static const Suffix suffixes[] = {
    {"Ei", INT64CONST(1) << 60},
    {"E", INT64CONST(1000000000000000000)},
    {"Pi", INT64CONST(1) << 50},
    {"P", INT64CONST(1000000000000000)},
    {"Ti", INT64CONST(1) << 40},
    {"T", INT64CONST(1000000000000)},
    {"Gi", 1 << 30},
    {"G", 1000000000},
    {"Mi", 1 << 20},
    {"M", 1000000},
    {"Ki", 1 << 10},
    {"k", 1000},
    {"", 1},
};

static const char *const resources_keys[] = {"guaranteed", "max", NULL};
static const char *const template_keys[] = {"maxapplications", "properties", "resources", NULL};

bool
ResourcesAreZero(const Resources *map)
{
	return !map || ResourcesFitIn(map, ResourcesEmpty());
}

char *
ResourcesExcess(const Resources *part, const Resources *whole, const char **allowed)
{
	for (int i = 0; part && whole && i < whole->count; i++)
	{
		const char *name = ResourceName(whole, i);
		Amount amount = ResourcesGet(part, name);

		if (amount > ResourceAmount(whole, i))
		{
			*allowed = psprintf("%s=%s", name, AmountToText(name, ResourceAmount(whole, i)));
			return psprintf("%s=%s", name, AmountToText(name, amount));
		}
	}
	return NULL;
}

/* YuniKorn keeps vcore in thousandths and all else in units, either in 64 bits. */
static Amount
ReadQuantity(const Doc *doc)
{
	bool is_vcore = strcmp(doc->key, "vcore") == 0;
	const char *text = SkipBlanks(DocText(doc));
	const char *suffix = SkipBlanks(text + strspn(text, "0123456789"));
	size_t length = strspn(suffix, "kKMGTPEim");
	int64 factor = is_vcore && length == 1 && *suffix == 'm' ? 1 : 0;

	for (size_t i = 0; i < lengthof(suffixes); i++)
		if (strlen(suffixes[i].text) == length && strncmp(suffix, suffixes[i].text, length) == 0)
			factor = suffixes[i].factor;
	if (suffix == text || factor == 0 || *SkipBlanks(suffix + length) != '\0')
		DocRefuse(doc, "\"%s\" is not a quantity: digits, then k, M, G, T, P, E, Ki to Ei or, for vcore, m",
		          Excerpt(text));

	errno = 0;

	int64 value = strtoll(text, NULL, 10);

	bool overflows = errno == ERANGE || pg_mul_s64_overflow(value, factor, &value) ||
	                 (is_vcore && *suffix != 'm' && pg_mul_s64_overflow(value, AMOUNT_UNIT, &value));
	if (overflows)
		DocRefuse(doc, "\"%s\" does not fit in 64 bits", Excerpt(text));
	return is_vcore ? value : (Amount) value * AMOUNT_UNIT;
}

static const Resources *
ReadAmounts(const Doc *doc, const Doc **reading)
{
	if (doc->resources || (doc->kind == DOC_SCALAR && !DocIsFromFile(doc)))
		return ResourcesParse(doc->text);

	List *members = DocMembers(doc);
	ResourceItem *items = palloc(sizeof(ResourceItem) * list_length(members));
	ListCell *cell;

	ResourcesCheckCount(list_length(members));
	foreach (cell, members)
	{
		const Doc *member = *reading = lfirst(cell);
		ResourceItem *item = &items[foreach_current_index(cell)];

		item->name = ResourceNameNormalize(member->key);
		if (strcmp(item->name, "vcore") == 0)
			item->name = "cpu";
		item->amount = DocIsFromFile(doc) ? ReadQuantity(member) : AmountParse(item->name, DocText(member));
	}
	*reading = doc;
	return ResourcesBuild(items, list_length(members));
}

/* The errors of sched_resources are raised again with the place, as those of a bad configuration. */
static const Resources *
ReadResources(const Doc *doc)
{
	if (!doc)
		return NULL;

	MemoryContext context = CurrentMemoryContext;
	const Doc **reading = palloc(sizeof(Doc *));
	const Resources *volatile map = NULL;

	*reading = doc;
	PG_TRY();
	{
		map = ReadAmounts(doc, reading);
	}
	PG_CATCH();
	{
		if (geterrcode() == ERRCODE_INVALID_PARAMETER_VALUE || geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		error->message = psprintf("invalid %s: %s", DocPlace(*reading), error->message);
		if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
			error->sqlerrcode = ERRCODE_INVALID_PARAMETER_VALUE;
		ReThrowError(error);
	}
	PG_END_TRY();
	return map;
}

/* NULL for an amount that YuniKorn cannot say. */
static char *
WriteQuantity(const char *name, Amount amount)
{
	bool is_cpu = strcmp(name, "cpu") == 0;

	if ((is_cpu ? amount : amount / AMOUNT_UNIT) > PG_INT64_MAX || strcmp(name, "vcore") == 0)
		return NULL;
	if (amount % AMOUNT_UNIT != 0)
		return is_cpu ? psprintf(INT64_FORMAT "m", (int64) amount) : NULL;

	int64 units = (int64) (amount / AMOUNT_UNIT);
	const Suffix *suffix = suffixes;

	while (suffix->factor > 1 && (units == 0 || is_cpu || units % suffix->factor != 0))
		suffix++;
	return psprintf(INT64_FORMAT "%s", units / suffix->factor, suffix->text);
}

/* Writes amounts as a map, or as one tagged string where the dialect's map cannot express them. */
static Doc *
WriteResources(const Resources *map, Dialect dialect)
{
	if (!map || map->count == 0)
		return NULL;

	Doc *doc = DocNew(DOC_MAP);

	/* In a file, amounts that are all zero would mean "not set". */
	bool can_say = dialect == DIALECT_TABLE || !ResourcesAreZero(map);

	for (int i = 0; can_say && i < map->count; i++)
	{
		const char *name = ResourceName(map, i);
		const char *quantity = WriteQuantity(name, ResourceAmount(map, i));

		if (dialect == DIALECT_TABLE && strcmp(name, "vcore") != 0)
			DocAdd(doc, name, DocNewText(AmountToText(name, ResourceAmount(map, i))));
		else if (quantity)
			DocAdd(doc, strcmp(name, "cpu") == 0 ? "vcore" : name, DocNewPlain(quantity));
		else
			can_say = false;
	}
	if (!can_say)
	{
		doc = DocNewText(ResourcesToText(map));
		doc->resources = true;
	}
	return doc;
}

static int
CompareKeys(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Doc *) lfirst(a))->key, ((const Doc *) lfirst(b))->key);
}

/* The copy holds only text, in an order that does not depend on how the map was written. */
const Doc *
PropertiesRead(const Doc *map)
{
	if (DocMembers(map) == NIL)
		return NULL;

	Doc *properties = DocNew(DOC_MAP);
	ListCell *cell;

	foreach (cell, map->items)
	{
		Doc value = *(const Doc *) lfirst(cell);

		value.text = DocText(&value);
		value.kind = DOC_SCALAR;
		value.quoted = true;
		value.resources = false;
		DocAdd(properties, value.key, &value);
	}
	list_sort(properties->items, CompareKeys);
	return properties;
}

QueueSettings
SettingsRead(const Doc *map)
{
	const Doc *resources = DocGet(map, "resources");

	DocCheckKeys(resources, resources_keys);
	return (QueueSettings){.guaranteed = ReadResources(DocGet(resources, "guaranteed")),
	                       .max = ReadResources(DocGet(resources, "max")),
	                       .max_jobs = DocCount(DocGet(map, "maxapplications")),
	                       .properties = PropertiesRead(DocGet(map, "properties"))};
}

void
SettingsWrite(Doc *map, const QueueSettings *settings, Dialect dialect)
{
	Doc *resources = DocNew(DOC_MAP);

	DocAdd(resources, "guaranteed", WriteResources(settings->guaranteed, dialect));
	DocAdd(resources, "max", WriteResources(settings->max, dialect));
	DocAdd(map, "resources", resources);
	DocAdd(map, "maxapplications", DocNewCount(settings->max_jobs));
	DocAdd(map, "properties", settings->properties);
}

/* What holds even for a template that is ignored: its keys and their types. */
void
TemplateCheckShape(const Doc *map)
{
	const Doc *resources = DocGet(map, "resources");
	ListCell *cell;

	DocCheckKeys(map, template_keys);
	DocCheckKeys(resources, resources_keys);
	DocCount(DocGet(map, "maxapplications"));
	PropertiesRead(DocGet(map, "properties"));
	foreach (cell, DocMembers(resources))
		PropertiesRead(lfirst(cell));
}

const QueueSettings *
TemplateRead(const Doc *map)
{
	if (!map)
		return NULL;

	QueueSettings *template = palloc(sizeof(QueueSettings));

	DocCheckKeys(map, template_keys);
	*template = SettingsRead(map);
	return TemplateWrite(template, DIALECT_TABLE)->items != NIL ? template : NULL;
}

Doc *
TemplateWrite(const QueueSettings *template, Dialect dialect)
{
	Doc *map = DocNew(DOC_MAP);

	if (template)
		SettingsWrite(map, template, dialect);
	return map;
}

const QueueLimit *
LimitsFind(const QueueLimits *limits, Principal kind, const char *name)
{
	return limits->entries != NIL ? NameMapGet(limits->by_name[kind], name) : NULL;
}

/* Checks the user or group names of a limit, and indexes the limit under each of them. */
static void
EnterNames(QueueLimits *limits, QueueLimit *limit, Principal kind, bool *has_named)
{
	const Doc *list = DocGet(limit->source, principal_keys[kind]);
	const char *what = principal_names[kind];
	ListCell *cell;

	limit->names[kind] = DocTexts(list);
	foreach (cell, DocElements(list))
	{
		const Doc *element = lfirst(cell);
		const char *name = element->text;
		bool is_wildcard = strcmp(name, "*") == 0;

		CHECK_FOR_INTERRUPTS();
		if (!is_wildcard && !PrincipalIsValid(kind, name))
			DocRefuse(element, "\"%s\" is not a valid %s name", Excerpt(name), what);
		if (NameMapGet(limits->by_name[kind], name))
			DocRefuse(element, "%s \"%s\" already has a limit in this queue", what, Excerpt(name));
		if (NameMapGet(limits->by_name[kind], "*"))
			DocRefuse(element, "%s \"%s\" comes after \"*\", which must be the last", what, Excerpt(name));
		if (is_wildcard && kind == PRINCIPAL_GROUP && !*has_named)
			DocRefuse(element, "a limit for group \"*\" needs a limit for a named group before it");
		*has_named |= !is_wildcard;
		NameMapEnter(limits->by_name[kind], name)->value = limit;
	}
}

QueueLimits
LimitsRead(const Doc *list)
{
	static const char *const keys[] = {"limit", "users", "groups", "maxresources", "maxapplications", NULL};
	QueueLimits limits = {.entries = DocElements(list)};
	bool has_named[PRINCIPAL_KINDS] = {false};
	ListCell *cell;

	for (int kind = 0; limits.entries != NIL && kind < PRINCIPAL_KINDS; kind++)
		limits.by_name[kind] = ByteMapCreate(CurrentMemoryContext);
	foreach (cell, limits.entries)
	{
		const Doc *entry = lfirst(cell);
		QueueLimit *limit = lfirst(cell) = palloc0(sizeof(QueueLimit));

		DocCheckKeys(entry, keys);
		limit->source = entry;
		limit->label = DocText(DocGet(entry, "limit"));
		limit->max = ReadResources(DocGet(entry, "maxresources"));
		limit->max_jobs = DocCount(DocGet(entry, "maxapplications"));
		for (int kind = 0; kind < PRINCIPAL_KINDS; kind++)
			EnterNames(&limits, limit, kind, &has_named[kind]);

		if (limit->max && limit->max->count == 0)
			limit->max = NULL;
		if (limit->names[PRINCIPAL_USER] == NIL && limit->names[PRINCIPAL_GROUP] == NIL)
			DocRefuse(entry, "a limit needs users or groups");
		if (!limit->max && limit->max_jobs == 0)
			DocRefuse(entry, "a limit needs maxresources or maxapplications");
		if (limit->max && ResourcesAreZero(limit->max))
			DocRefuse(DocGet(entry, "maxresources"), "at least one amount must be above zero");
	}
	return limits;
}

Doc *
LimitsWrite(const QueueLimits *limits, Dialect dialect)
{
	Doc *list = DocNew(DOC_LIST);
	ListCell *cell;

	foreach (cell, limits->entries)
	{
		const QueueLimit *limit = lfirst(cell);
		Doc *entry = DocNew(DOC_MAP);

		DocAdd(entry, "limit", *limit->label != '\0' ? DocNewText(limit->label) : NULL);
		for (int kind = 0; kind < PRINCIPAL_KINDS; kind++)
			DocAdd(entry, principal_keys[kind], DocNewTexts(limit->names[kind]));
		DocAdd(entry, "maxresources", WriteResources(limit->max, dialect));
		DocAdd(entry, "maxapplications", DocNewCount(limit->max_jobs));
		DocAdd(list, NULL, entry);
	}
	return list;
}
