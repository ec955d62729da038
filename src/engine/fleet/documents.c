/*
 * documents.c
 *	  "host", "server" and "device" as conditions and plugins see them.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/fleet/attributes.h"
#include "engine/fleet/documents.h"

typedef enum HostFieldId
{
	HOST_FIELD_NAME,
	HOST_FIELD_TAGS,
	HOST_FIELD_ALLOCATABLE,
	HOST_FIELD_INSTANCES, /* from here on they follow usage */
	HOST_FIELD_USED,
	HOST_FIELD_FREE,
	HOST_FIELDS
} HostFieldId;

static const char *const host_fields[HOST_FIELDS] = {"name",      "tags", "allocatable",
                                                     "instances", "used", "free"};
static const char *const device_fields[] = {"name", "tags", "capacity", "used", "free"};
static const char *const server_fields[] = {"resources", "name", "owner", "queue"};

static bool
KeyIs(const char *key, int length, const char *name)
{
	return strncmp(key, name, length) == 0 && name[length] == '\0';
}

static bool
Attribute(const Jsonb *attributes, const char *key, int length, JsonbValue *value)
{
	return attributes && JB_ROOT_IS_OBJECT(attributes) &&
	       getKeyJsonValueFromContainer(unconstify(JsonbContainer *, &attributes->root), key, length, value);
}

static List *
AttributeMembers(const Jsonb *attributes)
{
	if (!attributes || !JB_ROOT_IS_OBJECT(attributes))
		return NIL;

	JsonbValue object = JsonOf(attributes);

	return JsonMembers(&object);
}

static JsonbValue
BuiltInHostField(const Fleet *fleet, int slot, HostFieldId field)
{
	const Host *host = &fleet->hosts[slot];

	switch (field)
	{
		case HOST_FIELD_NAME:
			return JsonString(host->name);
		case HOST_FIELD_TAGS:
			return JsonOf(JsonBuildNames(NamesFromArray(PointerGetDatum(host->tags), "tag")));
		case HOST_FIELD_ALLOCATABLE:
			return JsonOf(ResourcesToJsonb(host->allocatable));
		case HOST_FIELD_INSTANCES:
			return JsonInteger(HostInstances(fleet, slot));
		case HOST_FIELD_USED:
			/* With a zero for each idle resource, so that host.used.cpu is never missing. */
			return JsonOf(ResourcesToJsonb(ResourcesAdd(ResourcesTimes(host->allocatable, 0),
			                                            TallyResources(fleet->usage->tallies[slot]))));
		default:
			return JsonOf(ResourcesToJsonb(HostFreeResources(fleet, slot)));
	}
}

bool
IsBuiltInHostField(const char *key, bool *follows_usage)
{
	for (int field = 0; field < HOST_FIELDS; field++)
		if (strcmp(key, host_fields[field]) == 0)
		{
			*follows_usage |= field >= HOST_FIELD_INSTANCES;
			return true;
		}
	return false;
}

bool
HostField(const Fleet *fleet, int slot, const char *key, int length, JsonbValue *value)
{
	if (HostAttributeOrNull(fleet, slot, key, length, value))
		return true;
	for (int field = 0; field < HOST_FIELDS; field++)
		if (KeyIs(key, length, host_fields[field]))
		{
			*value = BuiltInHostField(fleet, slot, field);
			return true;
		}
	return false;
}

Jsonb *
HostDocument(const Fleet *fleet, int slot)
{
	List *members = NIL;

	for (int field = 0; field < HOST_FIELDS; field++)
		members = JsonAppend(members, host_fields[field], BuiltInHostField(fleet, slot, field));
	return JsonBuildObject(list_concat(members, AttributeMembers(HostAttributes(fleet, slot))));
}

bool
DeviceField(const DeviceSubject *device, const char *key, int length, JsonbValue *value)
{
	const ArrayType *tags = device->traits.tags;

	if (KeyIs(key, length, "name"))
		*value = JsonString(device->name);
	else if (KeyIs(key, length, "tags"))
		*value = JsonOf(JsonBuildNames(tags ? NamesFromArray(PointerGetDatum(tags), "tag") : NIL));
	else if (KeyIs(key, length, "capacity"))
		*value = JsonNumber(AmountToNumeric(device->capacity));
	else if (KeyIs(key, length, "used"))
		*value = JsonNumber(AmountToNumeric(device->used));
	else if (KeyIs(key, length, "free"))
		*value = JsonNumber(AmountToNumeric(Max(device->capacity - device->used, 0)));
	else
		return Attribute(device->traits.attributes, key, length, value);
	return true;
}

Jsonb *
DeviceDocument(const DeviceSubject *device)
{
	List *members = AttributeMembers(device->traits.attributes);
	JsonbValue value;

	for (int field = 0; field < (int) lengthof(device_fields); field++)
		if (DeviceField(device, device_fields[field], (int) strlen(device_fields[field]), &value))
			members = JsonAppend(members, device_fields[field], value);
	return JsonBuildObject(members);
}

bool
ServerField(const Request *request, const char *key, int length, JsonbValue *value)
{
	/* Rules trust these two, so an attribute cannot stand in for them. */
	if (request->owner && KeyIs(key, length, "owner"))
		*value = JsonString(request->owner);
	else if (request->queue && KeyIs(key, length, "queue"))
		*value = JsonString(request->queue);
	else if (Attribute(request->attributes, key, length, value))
		return true;
	else if (request->job && KeyIs(key, length, "name"))
		*value = JsonString(request->job);
	else if (request->resources && KeyIs(key, length, "resources"))
		*value = JsonOf(ResourcesToJsonb(request->resources));
	else
		return false;
	return true;
}

Jsonb *
ServerDocument(const Request *request)
{
	List *members = AttributeMembers(request->attributes);
	JsonbValue value;

	for (int field = 0; field < (int) lengthof(server_fields); field++)
		if (ServerField(request, server_fields[field], (int) strlen(server_fields[field]), &value))
			members = JsonAppend(members, server_fields[field], value);
	return JsonBuildObject(members);
}
