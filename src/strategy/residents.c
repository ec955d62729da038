/*
 * residents.c
 *	  The running jobs in brief, by host, and as the pieces that guarantees cover.
 */
#include "postgres.h"

#include "strategy/residents.h"

Residents *
ResidentsCreate(ResidentReaders read)
{
	Residents *residents = palloc(sizeof(Residents));
	MemoryContext context = CurrentMemoryContext;

	*residents = (Residents){.context = context,
	                         .read = read,
	                         .by_name = ByteMapCreate(context),
	                         .gangs = ByteMapCreate(context),
	                         .sizes = ByteMapCreate(context),
	                         .piles_by_key = ByteMapCreate(context),
	                         .lodgings_by_host = ByteMapCreate(context),
	                         .leavers_by_job = ByteMapCreate(context),
	                         .stopping_by_host = ByteMapCreate(context)};
	return residents;
}

/* Also for lodgers, which begin with their piece. */
static int
ComparePieces(const void *a, const void *b)
{
	return PieceIsBefore(b, a) - PieceIsBefore(a, b);
}

void
ResidentsOrder(Residents *residents)
{
	foreach_ptr (Pile, pile, residents->piles)
		qsort(pile->pieces, pile->count, sizeof(Piece), ComparePieces);
	foreach_ptr (Lodging, lodging, residents->lodgings)
		qsort(lodging->lodgers, lodging->count, sizeof(Lodger), ComparePieces);
	residents->is_in_order = true;
}

static const Resources *
ShareSize(Residents *residents, const Resources *size)
{
	return (const Resources *) ByteMapEnter(residents->sizes, size, VARSIZE(size))->key.data;
}

/* The size must be a shared one. */
static Pile *
PileOf(Residents *residents, const char *queue, const Resources *size)
{
	StringInfoData key;

	initStringInfo(&key);
	appendBinaryStringInfo(&key, (const char *) &size, sizeof(Resources *));
	appendStringInfoString(&key, queue ? queue : "");

	ByteMapEntry *entry = ByteMapEnter(residents->piles_by_key, key.data, key.len);

	pfree(key.data);
	if (!entry->value)
	{
		Pile *pile = entry->value = palloc(sizeof(Pile));

		*pile = (Pile){.number = list_length(residents->piles),
		               .queue = queue ? entry->key.data + sizeof(Resources *) : NULL,
		               .size = size,
		               .room = 1,
		               .pieces = palloc(sizeof(Piece))};
		residents->piles = lappend(residents->piles, pile);
	}
	return entry->value;
}

static Lodging *
LodgingOf(Residents *residents, const char *host)
{
	ByteMapEntry *entry = NameMapEnter(residents->lodgings_by_host, host);

	if (!entry->value)
	{
		Lodging *lodging = entry->value = palloc(sizeof(Lodging));

		*lodging =
		    (Lodging){.host = entry->key.data, .slot = NO_SLOT, .room = 1, .lodgers = palloc(sizeof(Lodger))};
		residents->lodgings = lappend(residents->lodgings, lodging);
	}
	return entry->value;
}

int
LodgingSlot(Lodging *lodging, const Fleet *fleet)
{
	const char *name = lodging->slot == NO_SLOT ? NULL : fleet->hosts[lodging->slot].name;

	if (!name || strcmp(name, lodging->host) != 0)
		lodging->slot = FleetFind(fleet, lodging->host);
	return lodging->slot;
}

static Piece
PieceAt(const Resident *job, int index)
{
	return (Piece){job->priority, job->instances[index].since, job->instances[index].id,
	               &job->instances[index]};
}

/* A minimum is as old as its youngest instance, since only that one made it whole. */
Piece
InstancePiece(const Instance *instance, const Pile **pile)
{
	const Resident *job = instance->job;
	int index = (int) (instance - job->instances);

	*pile = index < job->minimum ? job->minimum_pile : job->spare_pile;
	return PieceAt(job, Max(index, job->minimum - 1));
}

/* Merges in the pieces of a range of the job's instances. No piece moves twice. */
static void
PileAdd(Pile *pile, const Resident *job, int from, int to, bool in_order)
{
	int end = pile->count;

	if (end + to - from > pile->room)
	{
		pile->room = 2 * (end + to - from);
		pile->pieces = repalloc_huge(pile->pieces, sizeof(Piece) * pile->room);
	}
	for (int i = to - 1; i >= from; i--)
	{
		Piece piece = PieceAt(job, i);
		int at = in_order ? PileCountBefore(pile, 0, end, &piece) : end;

		memmove(&pile->pieces[at + i - from + 1], &pile->pieces[at], sizeof(Piece) * (end - at));
		pile->pieces[at + i - from] = piece;
		end = at;
	}
	pile->count += to - from;
}

static void
PileRemove(Pile *pile, const Resident *job, int from, int to)
{
	Piece piece = PieceAt(job, from);
	int at = PileCountBefore(pile, 0, pile->count, &piece);

	for (int i = from + 1; i <= to; i++)
	{
		int next = pile->count;

		Assert(pile->pieces[at].id == piece.id);
		if (i < to)
		{
			piece = PieceAt(job, i);
			next = PileCountBefore(pile, at + 1, pile->count, &piece);
		}
		memmove(&pile->pieces[at + 1 - (i - from)], &pile->pieces[at + 1], sizeof(Piece) * (next - at - 1));
		at = next;
	}
	pile->count -= to - from;
}

static void
Lodge(Residents *residents, const Instance *instance)
{
	bool in_order = residents->is_in_order;
	Lodging *lodging = instance->lodging;
	Lodger lodger = {.resources = instance->resources, .instance = instance};
	int at = lodging->count;

	lodger.piece = InstancePiece(instance, &lodger.pile);
	lodger.may_be_spare = instance->job->spare_pile || instance->job->gang;
	lodging->spares += lodger.may_be_spare;
	if (lodging->count == 0 || ResourcesFitIn(lodging->largest, instance->resources))
		lodging->largest = instance->resources;
	else if (!ResourcesFitIn(instance->resources, lodging->largest))
	{
		Resources *largest = ResourcesMax(lodging->largest, instance->resources);

		lodging->largest = ShareSize(residents, largest);
		pfree(largest);
	}
	if (lodging->count == lodging->room)
	{
		lodging->room *= 2;
		lodging->lodgers = repalloc_huge(lodging->lodgers, sizeof(Lodger) * lodging->room);
	}
	for (; in_order && at > 0 && PieceIsBefore(&lodger.piece, &lodging->lodgers[at - 1].piece); at--)
		lodging->lodgers[at] = lodging->lodgers[at - 1];
	lodging->lodgers[at] = lodger;
	lodging->count++;
}

static void
Dislodge(const Instance *instance)
{
	Lodging *lodging = instance->lodging;
	int at = --lodging->count;

	while (lodging->lodgers[at].instance != instance)
		at--;
	lodging->spares -= lodging->lodgers[at].may_be_spare;
	memmove(&lodging->lodgers[at], &lodging->lodgers[at + 1], sizeof(Lodger) * (lodging->count - at));
}

static int
CompareAges(const void *a, const void *b)
{
	const Instance *left = a;
	const Instance *right = b;

	return ComparePieces(&(Piece){0, left->since, left->id}, &(Piece){0, right->since, right->id});
}

static void
JoinGang(Residents *residents, Resident *resident, const Job *job)
{
	ByteMapEntry *entry = NameMapEnter(residents->gangs, job->gang);

	if (!entry->value)
		entry->value = palloc0(sizeof(ResidentGang));

	ResidentGang *gang = resident->gang = entry->value;

	gang->name = entry->key.data;
	gang->size = job->gang_size;
	gang->whole += resident->is_whole;
	gang->members = lappend(gang->members, resident);
}

/* Lists the instances that are not stopping. One that is moving is listed at its old end. */
static void
ListInstances(Residents *residents, Resident *resident, const List *placements)
{
	for (int i = 0; i < list_length(placements);)
	{
		List *ends = NextInstance(placements, &i);
		const Placement *placement = linitial(ends);

		if (placement->state != PLACEMENT_STOPPING)
			resident->instances[resident->count++] = (Instance){
			    .job = resident,
			    .lodging = LodgingOf(residents, placement->host),
			    .id = placement->id,
			    .since = placement->since,
			    .resources = ShareSize(residents, placement->resources),
			    .is_moving = placement->state == PLACEMENT_LEAVING || placement->state == PLACEMENT_ARRIVING};
		list_free(ends);
	}
	qsort(resident->instances, resident->count, sizeof(Instance), CompareAges);
}

static void
AddLeavers(Residents *residents, const char *job, const List *placements, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(residents->context);
	Leavers *leavers = palloc0(offsetof(Leavers, placements) + sizeof(Placement) * count);
	ByteMapEntry *entry = NameMapEnter(residents->leavers_by_job, job);

	foreach_ptr (Placement, placement, placements)
		if (placement->state == PLACEMENT_STOPPING)
		{
			Placement *copy = &leavers->placements[leavers->count++];
			ByteMapEntry *on_host = NameMapEnter(residents->stopping_by_host, placement->host);

			PlacementCopy(copy, placement);
			copy->job = entry->key.data;
			on_host->value = lappend(on_host->value, copy);
		}
	entry->value = leavers;
	residents->leavers = lappend(residents->leavers, leavers);
	MemoryContextSwitchTo(caller);
}

static void
RemoveLeavers(Residents *residents, const char *job)
{
	Leavers *leavers = NameMapGet(residents->leavers_by_job, job);

	if (!leavers)
		return;
	NameMapEnter(residents->leavers_by_job, job)->value = NULL;
	residents->leavers = list_delete_ptr(residents->leavers, leavers);
	for (int i = 0; i < leavers->count; i++)
	{
		ByteMapEntry *on_host = NameMapEnter(residents->stopping_by_host, leavers->placements[i].host);

		on_host->value = list_delete_ptr(on_host->value, &leavers->placements[i]);
	}
	residents->removed += leavers->count;
	pfree(leavers);
}

void
ResidentsPut(Residents *residents, const Job *job, const List *placements)
{
	int running = -StoppingAmong(placements);

	if (running < 0)
		AddLeavers(residents, job->name, placements, -running);

	/* Not InstanceCount, since an instance that arrives from a lost host holds room too. */
	for (int i = 0; i < list_length(placements); running++)
		NextInstance(placements, &i);
	if (running == 0)
		return;

	int minimum = Min(Max(job->min_count, 1), running);
	const Resources *size = ShareSize(residents, ResourcesTimes(JobTotal(job), minimum));
	MemoryContext caller = MemoryContextSwitchTo(residents->context);
	Resident *resident = palloc(offsetof(Resident, instances) + sizeof(Instance) * running);
	ByteMapEntry *entry = NameMapEnter(residents->by_name, job->name);

	*resident = (Resident){.name = entry->key.data,
	                       .attachment = job->attachment ? pstrdup(job->attachment) : NULL,
	                       .each = ShareSize(residents, JobTotal(job)),
	                       .priority = job->priority,
	                       .is_preemptible = JobIsPreemptible(job),
	                       .is_whole = running >= JobNeeded(job),
	                       .minimum = minimum,
	                       .minimum_pile = PileOf(residents, job->queue, size)};
	entry->value = resident;
	ListInstances(residents, resident, placements);
	PileAdd(resident->minimum_pile, resident, minimum - 1, minimum, residents->is_in_order);
	if (running > minimum)
	{
		resident->spare_pile = PileOf(residents, job->queue, resident->each);
		PileAdd(resident->spare_pile, resident, minimum, running, residents->is_in_order);
	}
	if (job->gang)
		JoinGang(residents, resident, job);
	for (int i = 0; i < running; i++)
		Lodge(residents, &resident->instances[i]);
	residents->count++;
	MemoryContextSwitchTo(caller);
}

void
ResidentsRemove(Residents *residents, const char *name)
{
	Resident *resident = NameMapGet(residents->by_name, name);

	RemoveLeavers(residents, name);
	if (!resident)
		return;
	NameMapEnter(residents->by_name, name)->value = NULL;
	PileRemove(resident->minimum_pile, resident, resident->minimum - 1, resident->minimum);
	if (resident->spare_pile)
		PileRemove(resident->spare_pile, resident, resident->minimum, resident->count);
	for (int i = resident->count - 1; i >= 0; i--)
		Dislodge(&resident->instances[i]);
	if (resident->gang)
	{
		resident->gang->whole -= resident->is_whole;
		resident->gang->members = list_delete_ptr(resident->gang->members, resident);
	}
	if (resident->attachment)
		pfree(unconstify(char *, resident->attachment));
	pfree(resident);
	residents->count--;
	residents->removed++;
}
