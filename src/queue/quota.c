/*
 * quota.c
 *	  The limits that a job is under, and whether more fits within one.
 */
#include "postgres.h"

#include "base/names.h"
#include "queue/quota.h"

bool
SettingsHaveQuota(const QueueSettings *settings)
{
	return (settings->max && settings->max->count > 0) || settings->max_jobs > 0;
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

static List *
Prepend(List *allowances, Allowance allowance)
{
	return lcons(memcpy(palloc(sizeof(Allowance)), &allowance, sizeof(Allowance)), allowances);
}

List *
QueueAllowances(const Queue *queue, const Identity *who)
{
	const char *group = ChargedGroup(queue, who);
	List *allowances = NIL;

	for (; queue; queue = queue->parent)
	{
		const QueueLimit *limit = LimitsFind(&queue->limits, PRINCIPAL_USER, who->user);

		if (limit || (limit = LimitsFind(&queue->limits, PRINCIPAL_USER, "*")))
			allowances = Prepend(
			    allowances, (Allowance){queue, psprintf("user %s", who->user), limit->max, limit->max_jobs});
		if (group && (limit = LimitsFind(&queue->limits, PRINCIPAL_GROUP, group)))
			allowances = Prepend(
			    allowances, (Allowance){queue, psprintf("group %s", group), limit->max, limit->max_jobs});
		if (SettingsHaveQuota(&queue->own))
			allowances = Prepend(allowances, (Allowance){queue, "", queue->own.max, queue->own.max_jobs});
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
	return psprintf("%s%squeue %s", allowance->holder, *allowance->holder != '\0' ? " in " : "",
	                allowance->queue->path);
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
QueueShare(const Queue *queue, const Resources *used, const Resources *capacity)
{
	const Resources *guaranteed = ResourcesAreZero(queue->own.guaranteed) ? NULL : queue->own.guaranteed;
	double share = 0;

	for (int i = 0; i < used->count; i++)
	{
		const char *name = ResourceName(used, i);
		Amount whole = Listed(guaranteed, name);

		for (const Queue *above = queue; whole < 0 && above; above = above->parent)
			whole = Listed(above->own.max, name);
		if (whole < 0)
			whole = Listed(capacity, name);
		if (whole >= 0 && ResourceAmount(used, i) > 0)
			share = Max(share, whole > 0 ? (double) ResourceAmount(used, i) / (double) whole : 1);
	}
	return share;
}
