/*
 * traits.c
 *	  The table sched_device_traits: reading it, and keeping it in agreement with the devices.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "store/traits.h"

Table traits_table = {"sched_device_traits", "ttTj", {"sched_device_traits_pkey"}};

Traits
TraitsFromRow(Fleet *keys, const Row *row, int tags_column, const char *what)
{
	List *tags = row->nulls[tags_column] ? NIL : NamesFromArray(row->values[tags_column], "tag");
	const Jsonb *attributes = RowVarlena(row, tags_column + 1);
	Traits traits = {0};

	if (list_length(tags) > TAGS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s has too many tags", what),
		        errdetail("It has %d, and the limit is %d.", list_length(tags), TAGS_MAX_COUNT));
	if (attributes)
		JsonCheckObject(attributes, "attributes");
	if (tags != NIL)
		traits.tags = FleetShare(keys, DatumGetPointer(NamesToArray(tags)));
	if (attributes && JB_ROOT_COUNT(attributes) > 0)
		traits.attributes = FleetShare(keys, attributes);
	return traits;
}

/* Writes the names of the host and the device, and returns their length. */
static Size
SpellDevice(char *spelling, const Row *row)
{
	Size length = 0;

	for (int column = TRAITS_HOST; column <= TRAITS_DEVICE; column++)
	{
		const text *name = DatumGetTextPP(row->values[column]);
		Size size = Min(VARSIZE_ANY_EXHDR(name), NAME_MAX_BYTES);

		memcpy(spelling + length, VARDATA_ANY(name), size);
		length += size;
		spelling[length++] = '\0';
	}
	return length;
}

ByteMap *
TraitsRead(Fleet *keys, const char *host, Snapshot snapshot)
{
	char spelling[2 * (NAME_MAX_BYTES + 1)];
	ByteMap *map = NULL;
	RowScan scan;

	if (!TableExists(&traits_table))
		return NULL;
	if (host)
		ScanName(&scan, &traits_table, 0, TRAITS_HOST, snapshot, host);
	else
		ScanAll(&scan, &traits_table, snapshot);
	while (ScanNext(&scan))
	{
		Traits *traits = palloc(sizeof(Traits));

		*traits = TraitsFromRow(keys, &scan.row, TRAITS_TAGS, "device");
		if (!map)
			map = ByteMapCreate(CurrentMemoryContext);
		ByteMapEnter(map, spelling, SpellDevice(spelling, &scan.row))->value = traits;
	}
	return map;
}

Traits
TraitsOf(ByteMap *traits, const Row *row)
{
	char spelling[2 * (NAME_MAX_BYTES + 1)];
	const Traits *found = traits ? ByteMapGet(traits, spelling, SpellDevice(spelling, row)) : NULL;

	return found ? *found : (Traits){0};
}
