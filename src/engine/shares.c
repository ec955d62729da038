/*
 * shares.c
 *	  What each part of an instance has, and where it has it from.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/shares.h"
#include "utils/fmgrprotos.h"

Share *
ShareCreate(Share share)
{
	return memcpy(palloc(sizeof(Share)), &share, sizeof(Share));
}

List *
SharesCopy(const List *shares)
{
	List *copies = NIL;

	foreach_ptr (Share, share, shares)
	{
		Share *copy = ShareCreate(*share);

		copy->resource = pstrdup(share->resource);
		copy->device = share->device ? pstrdup(share->device) : NULL;
		copy->pool = share->pool ? pstrdup(share->pool) : NULL;
		copies = lappend(copies, copy);
	}
	return copies;
}

static const char *
SourceOf(const Share *share)
{
	if (share->device)
		return share->device;
	return share->pool ? share->pool : "";
}

static int
CompareShares(const ListCell *left, const ListCell *right)
{
	const Share *a = lfirst(left);
	const Share *b = lfirst(right);

	if (a->part != b->part)
		return a->part < b->part ? -1 : 1;

	int order = strcmp(a->resource, b->resource);

	return order != 0 ? order : strcmp(SourceOf(a), SourceOf(b));
}

void
SharesSort(List *shares)
{
	list_sort(shares, CompareShares);
}

bool
SharesEqual(const List *a, const List *b)
{
	if (list_length(a) != list_length(b))
		return false;
	foreach_ptr (Share, left, a)
	{
		const Share *right = list_nth(b, foreach_current_index(left));

		if (left->part != right->part || left->amount != right->amount || left->credit != right->credit ||
		    strcmp(left->resource, right->resource) != 0 || !NameEquals(left->device, right->device) ||
		    !NameEquals(left->pool, right->pool))
			return false;
	}
	return true;
}

List *
SharesOfDevices(const List *shares)
{
	List *pieces = NIL;
	List *sums = NIL;

	foreach_ptr (Share, share, shares)
		if (share->device)
		{
			DeviceShare *piece = palloc(sizeof(DeviceShare));

			*piece = (DeviceShare){share->device, share->amount};
			pieces = lappend(pieces, piece);
		}
	DeviceSharesSort(pieces);
	foreach_ptr (DeviceShare, piece, pieces)
		if (sums != NIL && strcmp(((DeviceShare *) llast(sums))->name, piece->name) == 0)
			((DeviceShare *) llast(sums))->amount += piece->amount;
		else
			sums = lappend(sums, piece);
	list_free(pieces);
	return sums;
}

List *
SharesFromDevices(const Devices *devices, const List *device_shares)
{
	List *shares = NIL;

	foreach_ptr (DeviceShare, held, device_shares)
	{
		const Device *device = DeviceFind(devices, held->name);

		if (device)
			shares = lappend(shares, ShareCreate((Share){0, pstrdup(device->resource->name), held->amount,
			                                             .device = held->name}));
	}
	SharesSort(shares);
	return shares;
}

static void
PushMember(JsonbParseState **state, const char *key, JsonbValue value)
{
	JsonbValue name = JsonString(key);

	pushJsonbValue(state, WJB_KEY, &name);
	pushJsonbValue(state, WJB_VALUE, &value);
}

Jsonb *
SharesToJsonb(const List *shares, bool is_stored)
{
	JsonbParseState *state = NULL;

	if (shares == NIL)
		return NULL;
	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach_ptr (Share, share, shares)
	{
		pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
		PushMember(&state, "part", JsonInteger(share->part));
		PushMember(&state, "resource", JsonString(share->resource));
		PushMember(&state, "amount", JsonNumber(AmountToNumeric(share->amount)));
		if (share->device || share->pool)
			PushMember(&state, share->device ? "device" : "pool", JsonString(SourceOf(share)));
		if (share->credit > 0 && is_stored)
			PushMember(&state, "credit", JsonNumber(AmountToNumeric(share->credit)));
		if (share->instance > 0 && is_stored)
			PushMember(&state, "instance", JsonInteger(share->instance));
		pushJsonbValue(&state, WJB_END_OBJECT, NULL);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}

/* False if the member is absent. Only a row that was written by hand can have one of another type. */
static bool
GetMember(const JsonbValue *object, const char *key, enum jbvType type, JsonbValue *value)
{
	return JsonIsObject(object) &&
	       getKeyJsonValueFromContainer(object->val.binary.data, key, (int) strlen(key), value) &&
	       value->type == type;
}

static char *
NameMember(const JsonbValue *object, const char *key)
{
	JsonbValue value;

	return GetMember(object, key, jbvString, &value) ? JsonToText(&value) : NULL;
}

static Share *
ShareFromJson(const JsonbValue *object)
{
	Share *share = ShareCreate((Share){.resource = NameMember(object, "resource"),
	                                   .device = NameMember(object, "device"),
	                                   .pool = NameMember(object, "pool")});
	JsonbValue part;
	JsonbValue amount;
	JsonbValue optional;

	if (!share->resource || !GetMember(object, "part", jbvNumeric, &part) ||
	    !GetMember(object, "amount", jbvNumeric, &amount))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("a stored share lacks its part, its resource or its amount"));

	Amount exact = AmountFromNumeric(share->resource, amount.val.numeric);

	share->part = DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(part.val.numeric)));
	share->amount = (int64) Min(exact, AMOUNT_HOST_MAX);
	if (GetMember(object, "credit", jbvNumeric, &optional))
		share->credit = (int64) Min(AmountFromNumeric(share->resource, optional.val.numeric), share->amount);
	if (GetMember(object, "instance", jbvNumeric, &optional))
		share->instance =
		    DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(optional.val.numeric)));
	return share;
}

List *
SharesFromJsonb(const Jsonb *json)
{
	List *shares = NIL;

	if (!json)
		return NIL;

	JsonbValue array = JsonOf(json);

	if (!JsonIsArray(&array))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored shares are not an array"));
	foreach_ptr (JsonMember, element, JsonMembers(&array))
		shares = lappend(shares, ShareFromJson(&element->value));
	return shares;
}
