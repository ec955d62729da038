/*
 * devices.c
 *	  Resources that come in pieces, and which pieces an instance gets.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "engine/rules/devices.h"
#include "engine/rules/assignment.h"
#include "engine/rules/supply.h"

#define LONG_TALLY 32 /* entries */

static int
CompareDevices(const void *a, const void *b)
{
	return strcmp(((const Device *) a)->key->name, ((const Device *) b)->key->name);
}

static int
CompareListedDevices(const ListCell *a, const ListCell *b)
{
	return CompareDevices(lfirst(a), lfirst(b));
}

static void
DevicesCheckCount(int count)
{
	if (count > DEVICES_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("host has too many devices"),
		        errdetail("It has %d, and the limit is %d.", count, DEVICES_MAX_COUNT));
}

void
HostSetDevices(Fleet *fleet, Host *host, List *items)
{
	int count = list_length(items);

	host->devices = NULL;
	if (count == 0)
		return;
	DevicesCheckCount(count);

	/* Zeroed, padding and all, so that equal lists are equal bytes. */
	Size size = offsetof(Devices, items) + sizeof(Device) * count;
	Devices *devices = palloc0(size);
	ResourceItem *totals = palloc(sizeof(ResourceItem) * count);
	int resources = 0;

	list_sort(items, CompareListedDevices);
	SET_VARSIZE(devices, size);
	devices->count = count;
	for (int i = 0; i < count; i++)
	{
		const Device *item = list_nth(items, i);
		int total = 0;

		devices->items[i].key = item->key;
		devices->items[i].resource = item->resource;
		devices->items[i].capacity = item->capacity;
		devices->items[i].enabled = item->enabled;
		devices->items[i].traits = item->traits;
		while (total < resources && totals[total].name != item->resource->name)
			total++;
		if (total == resources)
			totals[resources++] = (ResourceItem){item->resource->name, 0};
		totals[total].amount += item->enabled ? item->capacity : 0;
	}

	Resources *supplied = ResourcesBuild(totals, resources);
	Resources *allocatable = ResourcesOverride(host->allocatable, supplied);

	ResourcesCheckHostRange(supplied, "a host's devices");
	host->devices = FleetShare(fleet, devices);
	host->allocatable = FleetShare(fleet, allocatable);
	pfree(allocatable);
	pfree(supplied);
	pfree(totals);
	pfree(devices);
}

const Device *
DeviceFind(const Devices *devices, const char *name)
{
	return devices ? bsearch(&(Device){.key = &(Key){.name = name}}, devices->items, devices->count,
	                         sizeof(Device), CompareDevices)
	               : NULL;
}

Amount
DevicesDisabledCapacity(const Devices *devices, const char *resource)
{
	Amount capacity = 0;

	for (int i = 0; devices && i < devices->count; i++)
		if (!devices->items[i].enabled && strcmp(devices->items[i].resource->name, resource) == 0)
			capacity += devices->items[i].capacity;
	return capacity;
}

/* Searching the tally for each device would be quadratic on a host with hundreds of addresses. */
static void
ReadLongTally(const Tally *tally, const Devices *devices, int64 *used)
{
	int next = 0;

	memset(used, 0, sizeof(int64) * devices->count);
	for (const TallyEntry *entry = tally->entries; entry < tally->entries + tally->count; entry++)
	{
		if (entry->key->kind != KEY_DEVICE)
			continue;

		/* Devices are mostly taken in order. */
		const Device *device = next < devices->count && devices->items[next].key == entry->key
		                           ? &devices->items[next]
		                           : DeviceFind(devices, entry->key->name);

		if (device)
		{
			next = (int) (device - devices->items);
			used[next++] = entry->amount;
		}
	}
}

int64
TallyDrawn(const Tally *tally, const Key *resource)
{
	for (int i = 0; tally && i < tally->count; i++)
		if (tally->entries[i].key->kind == KEY_DRAWN &&
		    strcmp(tally->entries[i].key->name, resource->name) == 0)
			return tally->entries[i].amount;
	return 0;
}

bool
DeviceSetLoadSome(DeviceSet *set, const Fleet *fleet, int slot, const Key *resource, bool with_disabled)
{
	const Devices *devices = fleet->hosts[slot].devices;
	const Tally *tally = fleet->usage->tallies[slot];
	bool is_long = devices && tally && tally->count > LONG_TALLY;
	int64 used_by_device[DEVICES_MAX_COUNT];
	bool supplied = false;
	Amount assigned = 0;

	if (is_long)
		ReadLongTally(tally, devices, used_by_device);
	set->count = 0;
	set->largest = 0;
	set->free = 0;
	for (int i = 0; devices && i < devices->count; i++)
	{
		const Device *device = &devices->items[i];

		if (device->resource != resource)
			continue;

		int64 used = is_long ? used_by_device[i] : HostUsed(fleet, slot, device->key);
		int64 free = Max(device->capacity - used, 0);

		supplied = true;
		assigned += used;
		if (!device->enabled && !with_disabled)
			continue;
		set->items[set->count++] = (DeviceRoom){device->key, device->capacity, free};
		set->largest = Max(set->largest, device->capacity);
		set->free += free;
	}
	if (!supplied)
		return false;

	/*
	 * Work that was placed before the host had these devices names none of them, but takes room all the
	 * same.
	 */
	Amount unassigned = HostUsed(fleet, slot, resource) - assigned;

	if (unassigned > 0)
		unassigned -= TallyDrawn(tally, resource);
	if (unassigned > 0)
		set->free = (int64) Max(set->free - unassigned, 0);
	return true;
}

bool
DeviceSetLoad(DeviceSet *set, const Fleet *fleet, int slot, const Key *resource)
{
	return DeviceSetLoadSome(set, fleet, slot, resource, fleet->usage->all_in_service);
}

bool
DeviceSetIsEven(const DeviceSet *set)
{
	for (int i = 0; i < set->count; i++)
		if (set->items[i].capacity != set->largest)
			return false;
	return true;
}

static int64
IdleCapacity(const DeviceSet *set)
{
	int64 idle = 0;

	for (int i = 0; i < set->count; i++)
		idle += DeviceIsIdle(&set->items[i]) ? set->items[i].capacity : 0;
	return idle;
}

static int
Emptiest(const DeviceSet *set)
{
	int emptiest = 0;

	for (int i = 1; i < set->count; i++)
		if (set->items[i].free > set->items[emptiest].free)
			emptiest = i;
	return emptiest;
}

int64
DeviceSetReach(const DeviceSet *set)
{
	int64 idle = IdleCapacity(set);
	int64 on_one = set->count > 0 ? set->items[Emptiest(set)].free : 0;

	return Max(idle, on_one);
}

int64
DeviceSetUsable(const DeviceSet *set, int64 amount)
{
	int64 usable = 0;

	if (!DeviceSetShares(set, amount))
		usable = IdleCapacity(set);
	else
		for (int i = 0; i < set->count; i++)
			usable += set->items[i].free >= amount ? set->items[i].free : 0;
	return usable >= amount ? usable : 0;
}

/* Of those with room, or -1. */
static int
DeviceSetFullest(const DeviceSet *set, int64 amount)
{
	const DeviceRoom *best = NULL;

	for (const DeviceRoom *device = set->items; device < set->items + set->count; device++)
		if (device->free >= amount && (!best || device->free < best->free ||
		                               (device->free == best->free && device->capacity > best->capacity)))
			best = device;
	return best ? (int) (best - set->items) : -1;
}

static List *
AddShare(List *shares, const char *name, int64 amount)
{
	DeviceShare *share = palloc(sizeof(DeviceShare));

	*share = (DeviceShare){pstrdup(name), amount};
	return lappend(shares, share);
}

/*
 * The smallest idle device that covers what is missing, or else the largest: few devices, and little to
 * spare.
 */
static DeviceRoom *
NextWhole(DeviceSet *set, int64 missing)
{
	DeviceRoom *best = NULL;

	for (DeviceRoom *device = set->items; device < set->items + set->count; device++)
		if (DeviceIsIdle(device) &&
		    (!best ||
		     (best->capacity < missing ? device->capacity > best->capacity
		                               : device->capacity >= missing && device->capacity < best->capacity)))
			best = device;
	return best;
}

/* Returns what is still missing when the idle devices run out. */
static int64
TakeIdle(DeviceSet *set, int64 missing, List **shares)
{
	DeviceRoom *device;

	while (missing > 0 && (device = NextWhole(set, missing)))
	{
		missing -= device->capacity;
		set->free = Max(set->free - device->capacity, 0);
		device->free = 0;
		if (shares)
			*shares = AddShare(*shares, device->key->name, device->capacity);
	}
	return Max(missing, 0);
}

bool
DeviceSetTakeWhole(DeviceSet *set, int64 amount, List **shares)
{
	return TakeIdle(set, amount, shares) == 0;
}

static int64
FitsWhole(const DeviceSet *set, int64 amount)
{
	DeviceSet rest;
	bool alike = true;
	int64 fits = 0;

	rest.count = 0;
	rest.free = set->free;
	for (int i = 0; i < set->count; i++)
		if (DeviceIsIdle(&set->items[i]))
		{
			rest.items[rest.count++] = set->items[i];
			alike &= set->items[i].capacity == rest.items[0].capacity;
		}
	if (alike && rest.count > 0 && rest.items[0].capacity > 0)
		return rest.count / ((amount - 1) / rest.items[0].capacity + 1);
	while (DeviceSetTakeWhole(&rest, amount, NULL))
		fits++;
	return fits;
}

int64
DeviceSetFits(const DeviceSet *set, int64 amount)
{
	int64 fits = 0;

	if (!DeviceSetShares(set, amount))
		return FitsWhole(set, amount);
	for (int i = 0; i < set->count; i++)
		if (set->items[i].free >= amount)
			fits += set->items[i].free - amount < amount ? 1 : set->items[i].free / amount;
	return fits;
}

static int
CompareShares(const ListCell *a, const ListCell *b)
{
	return strcmp(((DeviceShare *) lfirst(a))->name, ((DeviceShare *) lfirst(b))->name);
}

void
DeviceSharesSort(List *shares)
{
	list_sort(shares, CompareShares);
}

/* Spreads what no device has room for over the emptiest ones that the instance does not have yet. */
static List *
Overbook(DeviceSet *set, int64 missing, List *shares)
{
	ListCell *cell;

	foreach (cell, shares)
		for (int i = 0; i < set->count; i++)
			if (strcmp(set->items[i].key->name, ((DeviceShare *) lfirst(cell))->name) == 0)
				set->items[i].free = -1;
	while (missing > 0 && set->count > 0 && set->items[Emptiest(set)].free >= 0)
	{
		DeviceRoom *device = &set->items[Emptiest(set)];
		int64 amount = DeviceSetShares(set, missing) ? missing : device->capacity;

		shares = AddShare(shares, device->key->name, amount);
		missing -= amount;
		device->free = -1;
	}
	return shares;
}

List *
DeviceSetTake(DeviceSet *set, int64 amount, List *shares)
{
	int device = DeviceSetFullest(set, amount);

	if (!DeviceSetShares(set, amount))
		amount = TakeIdle(set, amount, &shares);
	else if (device >= 0)
		return AddShare(shares, set->items[device].key->name, amount);
	return amount > 0 ? Overbook(set, amount, shares) : shares;
}

uint64
DeviceLikeness(const Key *key, Traits traits, DeviceDetail detail)
{
	if (detail == DETAIL_TRAITS)
		return HashPair((uintptr_t) traits.tags, (uintptr_t) traits.attributes);
	return detail == DETAIL_NAME ? key->id + 1 : 0;
}

static bool
RejectAmount(const DeviceSet *set, const char *name, int64 amount, Verdict *verdict)
{
	verdict->resource = name;
	if (set->count > 0 && DeviceSetShares(set, amount))
		return Reject(verdict, "needs %s=%s on one device, has at most %s free on one", name,
		              AmountToText(name, amount), AmountToText(name, set->items[Emptiest(set)].free));
	return Reject(verdict, "needs %s=%s in whole devices, has %s in idle ones", name,
	              AmountToText(name, amount), AmountToText(name, IdleCapacity(set)));
}

/* Those of an instance's shares that are of devices for the resource. */
static List *
SharesOf(const Devices *devices, const Key *resource, const List *shares)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, shares)
	{
		const Device *device = DeviceFind(devices, ((DeviceShare *) lfirst(cell))->name);

		if (device && device->resource == resource)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

/* Gives up what is no longer needed, which is always allowed. */
static List *
Shrink(const List *own, int64 amount)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, own)
		if (((DeviceShare *) lfirst(cell))->amount >= amount)
			return AddShare(NIL, ((DeviceShare *) lfirst(cell))->name, amount);
	foreach (cell, own)
		if (amount > 0)
		{
			kept = lappend(kept, lfirst(cell));
			amount -= ((DeviceShare *) lfirst(cell))->amount;
		}
	return kept;
}

/*
 * Finds the shares for a larger amount. A resize cannot carry work to another device, so the instance keeps
 * those that it has.
 */
static bool
Grow(DeviceSet *set, const List *own, const char *name, int64 amount, List **shares, Verdict *verdict)
{
	bool shared = DeviceSetShares(set, amount) && list_length(own) <= 1;
	int64 missing = amount;
	ListCell *cell;

	verdict->resource = name;
	if (DeviceSetFits(set, amount) == 0)
		return RejectAmount(set, name, amount, verdict);
	if (own == NIL)
	{
		*shares = DeviceSetTake(set, amount, *shares);
		return true;
	}
	foreach (cell, own)
	{
		const char *device_name = ((DeviceShare *) lfirst(cell))->name;
		DeviceRoom *device = set->items;

		while (device < set->items + set->count && strcmp(device->key->name, device_name) != 0)
			device++;
		if (device == set->items + set->count)
			return Reject(verdict, "needs more of device \"%s\", which is disabled", device_name);

		int64 part = shared ? amount : device->capacity;

		if (device->free < part)
			return Reject(verdict, "needs %s=%s on device \"%s\", has %s free there", name,
			              AmountToText(name, part), device_name, AmountToText(name, device->free));
		*shares = AddShare(*shares, device_name, part);
		device->free -= part;
		missing -= part;
	}
	return DeviceSetTakeWhole(set, missing, shares) || RejectAmount(set, name, amount, verdict);
}

bool
DevicesResize(Fleet *fleet, int slot, const Resources *before, const Resources *after, List **shares,
              Verdict *verdict)
{
	List *resized = NIL;
	DeviceSet set;

	for (int i = 0; i < after->count; i++)
	{
		const Key *resource = FleetKey(fleet, KEY_RESOURCE, ResourceName(after, i));
		int64 amount = (int64) ResourceAmount(after, i);
		int64 had = (int64) ResourcesGet(before, resource->name);

		if (amount == 0 || !DeviceSetLoad(&set, fleet, slot, resource))
			continue;

		List *own = SharesOf(fleet->hosts[slot].devices, resource, *shares);

		if (amount <= had)
			resized = list_concat(resized, amount == had ? own : Shrink(own, amount));
		else if (!Grow(&set, own, resource->name, amount, &resized, verdict))
			return false;
	}
	DeviceSharesSort(resized);
	*shares = resized;
	return true;
}

bool
DevicesSuffice(Decision *decision, int slot, Verdict *verdict)
{
	const Demand *demand = DecisionDemand(decision, slot);
	DeviceSet set;

	for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
		if (need->column->reach && DeviceSetLoad(&set, decision->fleet, slot, need->column->key))
		{
			int64 fits = DeviceSetFits(&set, need->amount);

			if (fits == 0)
				return RejectAmount(&set, need->column->key->name, need->amount, verdict);
			verdict->fits = Min(verdict->fits, fits);
		}
	return true;
}

void
DevicesNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	const Demand *demand = decision->demands;

	for (int i = 0; decision->demand_count == 1 && i < demand->count; i++)
		if (demand->needs[i].column->reach)
			KeepBlocksWithRoom(hosts, demand->needs[i].column->most_reach, (double) demand->needs[i].largest,
			                   FleetBlocks(decision->fleet));
}

uint64
DevicesNarrowBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	const Demand *demand = decision->demands;

	if (!DecisionIsSimple(decision))
		return PartsNarrowBlock(decision, block, hosts);
	for (int i = 0; decision->demand_count == 1 && i < demand->count; i++)
		if (demand->needs[i].column->reach)
			hosts &= HostsWithRoom(demand->needs[i].column->reach + (Size) block * BLOCK_HOSTS,
			                       (double) demand->needs[i].amount);
	return hosts;
}
