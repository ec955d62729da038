/*
 * files.c
 *	  Reading and checking Elektron's workload and policy files.
 *
 * Keys match in any case, as they do in Elektron, and a null is an absent value.
 */
#include "postgres.h"

#include "base/bytemap.h"
#include "base/json.h"
#include "base/names.h"
#include "base/typed_text.h"
#include "strategy/files.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#define WORKLOAD_MAX_TASKS 1000000
#define MEBIBYTE (INT64CONST(1) << 20)

typedef enum TaskField
{
	TASK_NAME,
	TASK_CPU,
	TASK_RAM,
	TASK_WATTS,
	TASK_INST,
	TASK_HOST,
	TASK_CLASS_TO_WATTS,
	TASK_IMAGE,
	TASK_CMD,
	TASK_FIELDS
} TaskField;

static const char *const task_keys[] = {"name",           "cpu",   "ram", "watts", "inst", "host",
                                        "class_to_watts", "image", "cmd", NULL};

typedef enum PolicyField
{
	POLICY_FIELD_TASK_DIST,
	POLICY_FIELD_VAR_CPU_SHARE,
	POLICY_FIELDS
} PolicyField;

static const char *const policy_keys[] = {"taskDist", "varCpuShare", NULL};

/* "entry" says which one, as in: task 2 ("dgemm"). */
#define Refuse(entry, ...)                                                                                   \
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s: %s", entry, psprintf(__VA_ARGS__)))

static const char *
Shown(const JsonbValue *value)
{
	return value->type == jbvString ? psprintf("the string \"%s\"", Excerpt(JsonToText(value)))
	                                : Excerpt(JsonToText(value));
}

static int
FindKey(const char *key, const char *const *keys)
{
	const char *trimmed = TrimBlanks(key);

	/* Left as an unknown key, this natural spelling would load one instance in place of many. */
	if (pg_strcasecmp(trimmed, "instances") == 0)
		trimmed = "inst";
	for (int i = 0; keys[i]; i++)
		if (pg_strcasecmp(trimmed, keys[i]) == 0)
			return i;
	return -1;
}

/* Sorts an object's values into "fields", and returns the keys that are none of "keys". */
static List *
ReadFields(const char *entry, const JsonbValue *object, const char *const *keys, const JsonbValue **fields)
{
	List *unknown = NIL;
	ListCell *cell;

	if (!JsonIsObject(object))
		Refuse(entry, "must be a JSON object, not %s", Shown(object));
	foreach (cell, JsonMembers(object))
	{
		JsonMember *member = lfirst(cell);
		int field = FindKey(member->key, keys);

		if (field < 0)
			unknown = lappend(unknown, member->key);
		else if (member->value.type == jbvNull)
			continue;
		else if (fields[field])
			Refuse(entry, "\"%s\" is given twice", keys[field]);
		else
			fields[field] = &member->value;
	}
	return unknown;
}

static int
CompareTo(Numeric number, int64 other)
{
	return DatumGetInt32(
	    DirectFunctionCall2(numeric_cmp, NumericGetDatum(number), NumericGetDatum(int64_to_numeric(other))));
}

static Numeric
ReadNumber(const char *entry, const char *key, const JsonbValue *value, int64 most)
{
	if (value->type != jbvNumeric)
		Refuse(entry, "\"%s\" must be a number, not %s", key, Shown(value));
	if (CompareTo(value->val.numeric, 0) < 0)
		Refuse(entry, "\"%s\" cannot be negative, and is %s", key, Shown(value));
	if (CompareTo(value->val.numeric, most) > 0)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
		        errmsg("%s: \"%s\" is out of range", entry, key),
		        errdetail("It is %s, and the most is %lld.", Shown(value), (long long) most));
	return value->val.numeric;
}

/* The number times "scale", which has to be whole. "grain" says so in words. */
static int64
ReadScaled(const char *entry, const char *key, const JsonbValue *value, int64 scale, int64 most,
           const char *grain)
{
	Numeric scaled =
	    numeric_mul_opt_error(ReadNumber(entry, key, value, most), int64_to_numeric(scale), NULL);
	int64 whole = DatumGetInt64(DirectFunctionCall1(numeric_int8, NumericGetDatum(scaled)));

	if (CompareTo(scaled, whole) != 0)
		Refuse(entry, "\"%s\" must be %s, and is %s", key, grain, Shown(value));
	return whole;
}

static Amount
ReadAmount(const char *entry, const char *key, const JsonbValue *value)
{
	return ReadScaled(entry, key, value, AMOUNT_UNIT, AMOUNT_HOST_MAX / AMOUNT_UNIT, "a multiple of 0.001");
}

static char *
ReadString(const char *entry, const char *key, const JsonbValue *value)
{
	if (value->type != jbvString)
		Refuse(entry, "\"%s\" must be a string, not %s", key, Shown(value));
	return JsonToText(value);
}

static const JsonbValue *
Required(const char *entry, const JsonbValue **fields, TaskField field)
{
	if (!fields[field])
		Refuse(entry, "\"%s\" is missing", task_keys[field]);
	return fields[field];
}

static const char *
ReadName(const char *entry, const JsonbValue **fields)
{
	const char *name = ReadString(entry, "name", Required(entry, fields, TASK_NAME));

	if (name[0] == '\0')
		Refuse(entry, "\"name\" cannot be empty");
	for (const char *p = name; *p; p += pg_mblen(p))
		if (BlankLength(p) > 0)
			Refuse(entry, "\"name\" cannot hold blanks, and is \"%s\"", Excerpt(name));
	return name;
}

static Resources *
ReadResources(const char *entry, const JsonbValue **fields, bool watts_as_resource)
{
	ResourceItem items[3] = {{"cpu", ReadAmount(entry, "cpu", Required(entry, fields, TASK_CPU))}};
	int64 bytes = ReadScaled(entry, "ram", Required(entry, fields, TASK_RAM), MEBIBYTE,
	                         AMOUNT_HOST_MAX / AMOUNT_UNIT / MEBIBYTE, "a whole number of bytes");
	int count = 1;

	if (items[0].amount == 0 || bytes == 0)
		Refuse(entry, "\"%s\" must be above 0", bytes == 0 ? "ram" : "cpu");
	items[count++] = (ResourceItem){"memory", (Amount) bytes * AMOUNT_UNIT};
	if (watts_as_resource && fields[TASK_WATTS])
		items[count++] = (ResourceItem){"watts", ReadAmount(entry, "watts", fields[TASK_WATTS])};
	return ResourcesBuild(items, count);
}

static Jsonb *
ReadAttributes(const char *entry, const JsonbValue **fields)
{
	List *members = JsonAppend(NIL, "watts",
	                           fields[TASK_WATTS]
	                               ? JsonNumber(ReadNumber(entry, "watts", fields[TASK_WATTS], PG_INT64_MAX))
	                               : JsonInteger(0));

	if (fields[TASK_IMAGE] && ReadString(entry, "image", fields[TASK_IMAGE])[0] == '\0')
		Refuse(entry, "\"image\" cannot be empty");
	for (TaskField field = TASK_IMAGE; field <= TASK_CMD; field++)
		if (fields[field])
			members = JsonAppend(members, task_keys[field],
			                     JsonString(ReadString(entry, task_keys[field], fields[field])));
	return JsonBuildObject(members);
}

/* A map that is not used is still checked, so that a file is good or bad whatever the options. */
static Jsonb *
ReadClassMap(const char *entry, const JsonbValue *map, bool used)
{
	List *overrides = NIL;
	ListCell *cell;

	if (!JsonIsObject(map))
		Refuse(entry, "\"class_to_watts\" must be a JSON object, not %s", Shown(map));
	foreach (cell, JsonMembers(map))
	{
		JsonMember *member = lfirst(cell);
		const char *key = psprintf("class_to_watts.%s", Excerpt(member->key));

		if (member->value.type == jbvNull)
			continue;
		ReadNumber(entry, key, &member->value, PG_INT64_MAX);
		if (used)
		{
			ResourceItem watts = {"watts", ReadAmount(entry, key, &member->value)};

			overrides = JsonAppend(overrides, TrimBlanks(member->key),
			                       JsonString(ResourcesToText(ResourcesBuild(&watts, 1))));
		}
	}
	return overrides ? JsonBuildObject(JsonAppend(NIL, "overrides", JsonOf(JsonBuildObject(overrides))))
	                 : NULL;
}

typedef struct WorkloadReader
{
	bool watts_as_resource;
	bool class_map;
	ByteMap *entries; /* by name */
	ByteMap *unknown_keys;
} WorkloadReader;

static void
WarnOnce(WorkloadReader *reader, const char *entry, const List *unknown)
{
	ListCell *cell;

	foreach (cell, unknown)
	{
		ByteMapEntry *seen = NameMapEnter(reader->unknown_keys, (const char *) lfirst(cell));

		if (!seen->value)
			ereport(WARNING, errcode(ERRCODE_WARNING),
			        errmsg("%s: ignoring the unknown key \"%s\"", entry, Excerpt(lfirst(cell))));
		seen->value = reader;
	}
}

/* Reads and checks one task of a workload file. "number" is its position, for messages. */
static WorkloadEntry *
ReadTask(WorkloadReader *reader, int number, const JsonbValue *object)
{
	const JsonbValue *fields[TASK_FIELDS] = {0};
	const char *entry = psprintf("task %d", number);
	List *unknown = ReadFields(entry, object, task_keys, fields);
	WorkloadEntry *task = palloc(sizeof(WorkloadEntry));

	*task = (WorkloadEntry){.number = number, .name = ReadName(entry, fields), .instances = 1};
	entry = psprintf("task %d (\"%s\")", number, Excerpt(task->name));
	WarnOnce(reader, entry, unknown);

	const WorkloadEntry *namesake = NameMapGet(reader->entries, task->name);

	if (namesake)
		Refuse(entry, "task %d has the same name", namesake->number);

	task->resources = ReadResources(entry, fields, reader->watts_as_resource);
	task->attributes = ReadAttributes(entry, fields);
	if (fields[TASK_INST])
		task->instances =
		    (int32) ReadScaled(entry, "inst", fields[TASK_INST], 1, PG_INT32_MAX, "a whole number");
	if (fields[TASK_HOST])
	{
		const char *host = TrimBlanks(ReadString(entry, "host", fields[TASK_HOST]));

		task->host = host[0] ? host : NULL;
	}
	if (fields[TASK_CLASS_TO_WATTS])
		task->options =
		    ReadClassMap(entry, fields[TASK_CLASS_TO_WATTS], reader->watts_as_resource && reader->class_map);
	return task;
}

static Jsonb *
CopyJson(const Jsonb *json)
{
	return json ? DatumGetJsonbP(datumCopy(PointerGetDatum(json), false, -1)) : NULL;
}

/* Reading a task takes several times the memory of what is kept of it. */
static WorkloadEntry *
KeepTask(WorkloadReader *reader, int number, const JsonbValue *object, MemoryContext scratch)
{
	WorkloadEntry *task = palloc(sizeof(WorkloadEntry));
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	*task = *ReadTask(reader, number, object);
	MemoryContextSwitchTo(caller);
	task->name = pstrdup(task->name);
	task->host = task->host ? pstrdup(task->host) : NULL;
	task->resources = ResourcesCopy(task->resources);
	task->attributes = CopyJson(task->attributes);
	task->options = CopyJson(task->options);
	NameMapEnter(reader->entries, task->name)->value = task;
	MemoryContextReset(scratch);
	return task;
}

List *
WorkloadParse(const Jsonb *workload, bool watts_as_resource, bool class_map)
{
	WorkloadReader reader = {watts_as_resource, class_map, ByteMapCreate(CurrentMemoryContext),
	                         ByteMapCreate(CurrentMemoryContext)};
	JsonbValue root = JsonOf(workload);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg task", ALLOCSET_DEFAULT_SIZES);
	List *tasks = NIL;
	ListCell *cell;

	if (!JsonIsArray(&root))
		Refuse("workload", "must be a JSON array of tasks, not %s", Shown(&root));
	if (JB_ROOT_COUNT(workload) > WORKLOAD_MAX_TASKS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("workload has too many tasks"),
		        errdetail("It has %u, and the limit is %d.", JB_ROOT_COUNT(workload), WORKLOAD_MAX_TASKS));
	foreach (cell, JsonMembers(&root))
	{
		CHECK_FOR_INTERRUPTS();
		tasks = lappend(
		    tasks, KeepTask(&reader, list_length(tasks) + 1, &((JsonMember *) lfirst(cell))->value, scratch));
	}
	MemoryContextDelete(scratch);
	return tasks;
}

static double
ReadRatio(const char *entry, const JsonbValue **fields, PolicyField field)
{
	if (!fields[field])
		return 0;
	return DatumGetFloat8(DirectFunctionCall1(
	    numeric_float8, NumericGetDatum(ReadNumber(entry, policy_keys[field], fields[field], PG_INT64_MAX))));
}

Ring
PolicyFileParse(const Jsonb *config)
{
	Ring ring = {.current = POLICY_NONE};
	JsonbValue root = JsonOf(config);
	ListCell *cell;

	if (!JsonIsObject(&root))
		Refuse("policy file", "must be a JSON object keyed by policy, not %s", Shown(&root));
	foreach (cell, JsonMembers(&root))
	{
		JsonMember *member = lfirst(cell);
		Policy policy = RingPolicyParse(member->key);
		const char *entry = psprintf("policy \"%s\"", policy_names[policy]);
		const JsonbValue *fields[POLICY_FIELDS] = {0};
		List *unknown = ReadFields(entry, &member->value, policy_keys, fields);

		if (unknown)
			Refuse(entry, "key \"%s\" is neither \"taskDist\" nor \"varCpuShare\"",
			       Excerpt(linitial(unknown)));
		if (!fields[POLICY_FIELD_TASK_DIST])
			ereport(WARNING, errcode(ERRCODE_WARNING),
			        errmsg("%s: takes no part, since \"taskDist\" is missing", entry));
		RingAdd(&ring, (RingEntry){policy, ReadRatio(entry, fields, POLICY_FIELD_TASK_DIST),
		                           ReadRatio(entry, fields, POLICY_FIELD_VAR_CPU_SHARE),
		                           fields[POLICY_FIELD_VAR_CPU_SHARE] != NULL});
	}
	if (ring.count == 0)
		Refuse("policy file", "no policy has a \"taskDist\" above 0");
	return ring;
}
