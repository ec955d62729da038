/*
 * resources.c
 *	  Building, combining and comparing maps of amounts.
 */
#include "postgres.h"

#include "base/resources.h"
#include "base/typed_text.h"

#define ST_SORT SortItems
#define ST_ELEMENT_TYPE ResourceItem
#define ST_COMPARE(a, b) strcmp((a)->name, (b)->name)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

StaticAssertDecl((RESOURCE_NAME_MAX_BYTES + 1) * RESOURCES_MAX_COUNT <= PG_UINT16_MAX,
                 "every name must be within reach of name_offset");

/* A walk over the names of two maps, in order. */
typedef struct Pairing
{
	const Resources *a;
	const Resources *b;
	int next_a;
	int next_b;

	/* The current name and its amounts, 0 where absent. */
	const char *name;
	Amount in_a;
	Amount in_b;
	bool b_has_it;
} Pairing;

static inline bool
PairingNext(Pairing *pair)
{
	bool more_a = pair->next_a < pair->a->count;
	bool more_b = pair->next_b < pair->b->count;
	int order;

	if (more_a && more_b)
		order = strcmp(ResourceName(pair->a, pair->next_a), ResourceName(pair->b, pair->next_b));
	else if (more_a || more_b)
		order = more_a ? -1 : 1;
	else
		return false;

	pair->name = order <= 0 ? ResourceName(pair->a, pair->next_a) : ResourceName(pair->b, pair->next_b);
	pair->in_a = order <= 0 ? ResourceAmount(pair->a, pair->next_a++) : 0;
	pair->in_b = order >= 0 ? ResourceAmount(pair->b, pair->next_b++) : 0;
	pair->b_has_it = order >= 0;
	return true;
}

const Resources *
ResourcesEmpty(void)
{
	static Resources empty;

	SET_VARSIZE(&empty, offsetof(Resources, entries));
	return &empty;
}

static void
RaiseInvalidName(const char *name, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
	        errmsg("invalid resource name \"%s\"", Excerpt(name)), errdetail("%s", detail));
}

/* Only ASCII letters are folded, so that a stored name does not depend on the locale. */
char *
ResourceNameNormalize(const char *name)
{
	const char *start = SkipBlanks(name);
	const char *end = start;

	for (; *end != '\0' && BlankLength(end) == 0; end++)
	{
		if ((unsigned char) *end < ' ' || *end == '\x7F')
			RaiseInvalidName(name, "A name cannot contain control characters.");
		if (strchr("=,;{}\"'", *end))
			RaiseInvalidName(name, psprintf("A name cannot contain the character %c.", *end));
	}
	if (end == start)
		RaiseInvalidName(name, "A name cannot be empty.");
	if (*SkipBlanks(end) != '\0')
		RaiseInvalidName(name, "A name cannot contain blanks.");
	if (end - start > RESOURCE_NAME_MAX_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("resource name \"%s\" is too long", Excerpt(start)),
		        errdetail("A name has at most %d bytes.", RESOURCE_NAME_MAX_BYTES));

	char *normal = pnstrdup(start, end - start);

	for (char *p = normal; *p != '\0'; p++)
		*p = pg_ascii_tolower(*p);
	return normal;
}

void
ResourcesCheckCount(int count)
{
	if (count > RESOURCES_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many resources"),
		        errdetail("One value names at most %d resources.", RESOURCES_MAX_COUNT));
}

static void
SetAmount(Resources *map, int i, Amount amount)
{
	map->entries[i].low = (uint64) amount;
	map->entries[i].high = (uint32) (amount >> 64);
}

/* Packs items that are in name order into one value: the entries first, and then their names. */
static Resources *
BuildFromSorted(const ResourceItem *items, int count)
{
	Size size = offsetof(Resources, entries) + count * sizeof(ResourceEntry);

	ResourcesCheckCount(count);
	for (int i = 0; i < count; i++)
		size += strlen(items[i].name) + 1;

	Resources *map = palloc0(size);
	char *names = (char *) &map->entries[count];
	int offset = 0;

	SET_VARSIZE(map, size);
	map->count = count;
	for (int i = 0; i < count; i++)
	{
		int length = strlen(items[i].name);

		AmountCheck(items[i].name, items[i].amount);
		SetAmount(map, i, items[i].amount);
		map->entries[i].name_offset = offset;
		map->entries[i].name_length = length;
		memcpy(names + offset, items[i].name, length);
		offset += length + 1;
	}
	return map;
}

Resources *
ResourcesBuild(ResourceItem *items, int count)
{
	SortItems(items, count);
	for (int i = 1; i < count; i++)
	{
		if (strcmp(items[i - 1].name, items[i].name) == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			        errmsg("resource \"%s\" is given more than once", items[i].name),
			        errdetail("Names are compared without regard to letter case."));
	}
	return BuildFromSorted(items, count);
}

Resources *
ResourcesCopy(const Resources *map)
{
	return memcpy(palloc(VARSIZE(map)), map, VARSIZE(map));
}

int
ResourcesFind(const Resources *map, const char *name)
{
	for (int i = 0; i < map->count; i++)
	{
		const char *listed = ResourceName(map, i);

		/* Most names differ in their first letter, which spares a call. */
		if (*listed == *name && strcmp(listed, name) == 0)
			return i;
	}
	return -1;
}

Amount
ResourcesGet(const Resources *map, const char *name)
{
	int i = ResourcesFind(map, name);

	return i < 0 ? 0 : ResourceAmount(map, i);
}

/* A map with the names of both, and the amounts that "combine" gives. */
static inline Resources *
Merge(const Resources *a, const Resources *b, Amount (*combine)(const Pairing *))
{
	ResourceItem items[2 * RESOURCES_MAX_COUNT];
	Pairing pair = {.a = a, .b = b};
	int count = 0;

	while (PairingNext(&pair))
		items[count++] = (ResourceItem){pair.name, combine(&pair)};
	return count > 0 ? BuildFromSorted(items, count) : ResourcesCopy(a);
}

static Amount
Sum(const Pairing *pair)
{
	return pair->in_a + pair->in_b;
}

static Amount
Larger(const Pairing *pair)
{
	return Max(pair->in_a, pair->in_b);
}

static Amount
SecondIfPresent(const Pairing *pair)
{
	return pair->b_has_it ? pair->in_b : pair->in_a;
}

Resources *
ResourcesAdd(const Resources *a, const Resources *b)
{
	return Merge(a, b, Sum);
}

Resources *
ResourcesMax(const Resources *a, const Resources *b)
{
	return Merge(a, b, Larger);
}

Resources *
ResourcesOverride(const Resources *base, const Resources *replacements)
{
	return Merge(base, replacements, SecondIfPresent);
}

Resources *
ResourcesSubtract(const Resources *a, const Resources *b)
{
	Resources *result = ResourcesCopy(a);
	Pairing pair = {.a = a, .b = b};

	while (PairingNext(&pair))
	{
		if (pair.in_a > 0)
			SetAmount(result, pair.next_a - 1, Max(pair.in_a - pair.in_b, 0));
	}
	return result;
}

Resources *
ResourcesTimes(const Resources *map, int64 factor)
{
	Resources *result = ResourcesCopy(map);

	if (factor < 0)
		AmountCheckFactor(int64_to_numeric(factor));
	for (int i = 0; i < map->count; i++)
	{
		Amount amount = ResourceAmount(map, i);

		/* The product could pass even 128 bits. */
		amount = factor > 0 && amount > AMOUNT_MAX / factor ? AMOUNT_MAX + 1 : amount * factor;
		AmountCheck(ResourceName(map, i), amount);
		SetAmount(result, i, amount);
	}
	return result;
}

/* The first name whose amounts differ decides. Indexes depend on this order. */
int
ResourcesCompare(const Resources *a, const Resources *b)
{
	Pairing pair = {.a = a, .b = b};

	while (PairingNext(&pair))
	{
		if (pair.in_a != pair.in_b)
			return pair.in_a < pair.in_b ? -1 : 1;
	}
	return 0;
}

bool
ResourcesFitIn(const Resources *need, const Resources *room)
{
	Pairing pair = {.a = need, .b = room};

	while (PairingNext(&pair))
	{
		if (pair.in_a > pair.in_b)
			return false;
	}
	return true;
}

void
ResourcesCheckHostRange(const Resources *map, const char *what)
{
	for (int i = 0; i < map->count; i++)
	{
		const char *name = ResourceName(map, i);

		if (ResourceAmount(map, i) > AMOUNT_HOST_MAX)
			ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			        errmsg("%s=%s is out of range for %s", name, AmountToText(name, ResourceAmount(map, i)),
			               what),
			        errdetail("One host offers, and one instance needs, at most 8Pi of a resource."));
	}
}
