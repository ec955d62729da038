/*
 * quota.c
 *	  The limits that a job is under, and whether more fits within one.
 */
#include "postgres.h"

#include "base/names.h"
#include "queue/quota.h"
#include "utils/memutils.h"

const Resources *
ResourcesLimitedBy(const Resources *map, const Resources *max)
{
	ResourceItem items[RESOURCES_MAX_COUNT];
	int count = 0;

	if (!max)
		return ResourcesEmpty();
	for (int i = 0; i < map->count; i++)
		if (ResourceAmount(map, i) > 0 && (max == map || ResourcesFind(max, ResourceName(map, i)) >= 0))
			items[count++] = (ResourceItem){ResourceName(map, i), ResourceAmount(map, i)};
	return count < map->count ? ResourcesBuild(items, count) : map;
}

void
ResourcesAccumulate(const Resources **sum, const Resources *more)
{
	const Resources *added = ResourcesLimitedBy(more, more); /* without its zeros */
	Resources *before = unconstify(Resources *, *sum);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(before));

	*sum = ResourcesAdd(before, added);
	MemoryContextSwitchTo(caller);
	pfree(before);
}

/* The one group that a job is charged to, which may be "*", or NULL. */
static const char *
ChargedGroup(const Queue *queue, const Identity *who)
{
	ListCell *entry;
	ListCell *cell;

	for (; queue; queue = queue->parent)
		foreach (entry, queue->limits.entries)
			foreach (cell, ((const QueueLimit *) lfirst(entry))->names[PRINCIPAL_GROUP])
				if (strcmp(lfirst(cell), "*") == 0 || NamesContain(who->groups, lfirst(cell)))
					return lfirst(cell);
	return NULL;
}

Allowance *
AllowanceCopy(const Allowance *allowance)
{
	Allowance *copy = palloc(sizeof(Allowance));

	*copy = *allowance;
	copy->path = pstrdup(allowance->path);
	copy->holder = allowance->holder ? pstrdup(allowance->holder) : NULL;
	copy->key = allowance->holder ? psprintf("%s %s", copy->path, copy->holder) : copy->path;
	copy->max = allowance->max ? ResourcesCopy(allowance->max) : NULL;
	return copy;
}

static Allowance *
AllowanceOfLimit(const Queue *queue, const QueueLimit *limit, Principal kind, const char *name)
{
	return AllowanceCopy(&(Allowance){.path = queue->path,
	                                  .holder = psprintf("%s %s", principal_names[kind], name),
	                                  .max = limit->max,
	                                  .max_jobs = limit->max_jobs});
}

bool
QueueHasLimit(const Queue *queue)
{
	return (queue->own.max && queue->own.max->count > 0) || queue->own.max_jobs > 0;
}

List *
QueueAllowances(const Queue *queue, const Identity *who)
{
	const char *group = ChargedGroup(queue, who);
	List *allowances = NIL;

	for (; queue; queue = queue->parent)
	{
		const QueueSettings *own = &queue->own;
		const QueueLimit *limit = LimitsFind(&queue->limits, PRINCIPAL_USER, who->user);

		if (limit || (limit = LimitsFind(&queue->limits, PRINCIPAL_USER, "*")))
			allowances = lcons(AllowanceOfLimit(queue, limit, PRINCIPAL_USER, who->user), allowances);
		if (group && (limit = LimitsFind(&queue->limits, PRINCIPAL_GROUP, group)))
			allowances = lcons(AllowanceOfLimit(queue, limit, PRINCIPAL_GROUP, group), allowances);
		if (QueueHasLimit(queue))
			allowances = lcons(
			    AllowanceCopy(&(Allowance){.path = queue->path, .max = own->max, .max_jobs = own->max_jobs}),
			    allowances);
	}
	return allowances;
}

/* A max may have been lowered below what is used. */
static Amount
Headroom(const Allowance *allowance, QuotaUse used, int i)
{
	Amount in_use = ResourcesGet(used.resources, ResourceName(allowance->max, i));

	return Max(ResourceAmount(allowance->max, i) - in_use, 0);
}

int
AllowanceRoom(const Allowance *allowance, QuotaUse used, const Resources *each, bool starts)
{
	Amount room = PG_INT32_MAX;

	if (starts && allowance->max_jobs > 0 && used.jobs >= allowance->max_jobs)
		return 0;
	for (int i = 0; allowance->max && i < allowance->max->count; i++)
	{
		Amount need = ResourcesGet(each, ResourceName(allowance->max, i));

		if (need > 0)
			room = Min(room, Headroom(allowance, used, i) / need);
	}
	return (int) room;
}

char *
AllowanceName(const Allowance *allowance)
{
	if (allowance->holder)
		return psprintf("%s in queue %s", allowance->holder, allowance->path);
	return psprintf("queue %s", allowance->path);
}

char *
AllowanceRefusal(const Allowance *allowance, QuotaUse used, QuotaUse more)
{
	for (int i = 0; allowance->max && i < allowance->max->count; i++)
	{
		const char *name = ResourceName(allowance->max, i);
		Amount need = ResourcesGet(more.resources, name);

		if (need > Headroom(allowance, used, i))
			return psprintf("%s is limited to %s=%s, uses %s and needs %s more", AllowanceName(allowance),
			                name, AmountToText(name, ResourceAmount(allowance->max, i)),
			                AmountToText(name, ResourcesGet(used.resources, name)), AmountToText(name, need));
	}
	if (allowance->max_jobs > 0 && more.jobs > 0 && used.jobs + more.jobs > allowance->max_jobs)
		return psprintf("%s is limited to %d job%s and runs " INT64_FORMAT, AllowanceName(allowance),
		                allowance->max_jobs, allowance->max_jobs == 1 ? "" : "s", used.jobs);
	return NULL;
}

/* Negative if the map is not set or does not list the resource. */
static Amount
Listed(const Resources *map, const char *name)
{
	int i = map ? ResourcesFind(map, name) : -1;

	return i < 0 ? -1 : ResourceAmount(map, i);
}

double
QueueShareOf(const Queue *queue, const char *resource, Amount used, const ResourceSum *capacity)
{
	Amount whole = ResourcesAreZero(queue->own.guaranteed) ? -1 : Listed(queue->own.guaranteed, resource);

	for (const Queue *above = queue; whole < 0 && above; above = above->parent)
		whole = Listed(above->own.max, resource);

	const ResourceItem *offered = whole < 0 ? ResourceSumFind(capacity, resource) : NULL;

	if (offered)
		whole = offered->amount;
	if (whole < 0 || used == 0)
		return 0;
	return whole > 0 ? (double) used / (double) whole : 1;
}

double
QueueShare(const Queue *queue, const ResourceSum *used, const ResourceSum *capacity)
{
	double largest = 0;
	ListCell *cell;

	foreach (cell, used->items)
	{
		const ResourceItem *item = lfirst(cell);
		double share = QueueShareOf(queue, item->name, item->amount, capacity);

		largest = Max(largest, share);
	}
	return largest;
}

const ResourceSum *
FleetCapacity(const Fleet *fleet)
{
	ResourceSum *sum = ResourceSumCreate();

	for (int slot = 0; slot < fleet->slots; slot++)
	{
		const Resources *has = BitIsSet(fleet->enabled, slot) ? fleet->hosts[slot].allocatable : NULL;

		for (int i = 0; has && i < has->count; i++)
			ResourceSumAddOne(sum, ResourceName(has, i), ResourceAmount(has, i));
	}
	return sum;
}
