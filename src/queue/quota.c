/*
 * quota.c
 *	  The limits that a job is under, and whether more fits within one.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/fleet/derived.h"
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

char *
AllowanceName(const Allowance *allowance)
{
	if (allowance->holder)
		return psprintf("%s in queue %s", allowance->holder, allowance->path);
	return psprintf("queue %s", allowance->path);
}

/* Negative if the map is not set or does not list the resource. */
static Amount
Listed(const Resources *map, const char *name)
{
	int i = map ? ResourcesFind(map, name) : -1;

	return i < 0 ? -1 : ResourceAmount(map, i);
}

double
QueueShareOf(const Queue *queue, const char *resource, Amount used, Fleet *fleet)
{
	Amount whole = ResourcesAreZero(queue->own.guaranteed) ? -1 : Listed(queue->own.guaranteed, resource);

	for (const Queue *above = queue; whole < 0 && above; above = above->parent)
		whole = Listed(above->own.max, resource);
	if (whole < 0)
		whole = FleetCapacity(fleet, resource);
	if (whole < 0 || used == 0)
		return 0;
	return whole > 0 ? (double) used / (double) whole : 1;
}

double
QueueShare(const Queue *queue, const ResourceSum *used, Fleet *fleet)
{
	double largest = 0;
	ListCell *cell;

	foreach (cell, used->items)
	{
		const ResourceItem *item = lfirst(cell);
		double share = QueueShareOf(queue, item->name, item->amount, fleet);

		largest = Max(largest, share);
	}
	return largest;
}

Amount
ResourcesTotal(const Resources *map)
{
	Amount total = 0;

	for (int i = 0; map && i < map->count; i++)
		total += ResourceAmount(map, i);
	return total;
}
