/*
 * bulk.c
 *	  Whether a cluster has room for several instances, where only the number of copies on each source
 *	  matters.
 *
 * A search for an assignment goes copy by copy, and so meets each split of like copies many times over. This
 * goes through the splits, each once.
 */
#include "postgres.h"

#include "engine/rules/assignment.h"
#include "engine/rules/bulk.h"
#include "miscadmin.h"

#define MOST_SPLITS 20000

typedef struct Bulk
{
	const Lot *last;
	int64 instances;
	int64 tries_left;
} Bulk;

#define CopiesOf(bulk, lot) ((bulk)->instances * (lot)->piece->part->count)

bool
ClusterIsBulk(const Cluster *cluster)
{
	for (const Lot *lot = cluster->lots; lot < cluster->lots + cluster->count; lot++)
		if (!LotIsLoose(lot) || lot->piece->part->distinct)
			return false;
	return true;
}

static int64
RoomOn(const Lot *lot, int index)
{
	const Stock *stock = lot->stock;
	int64 free = stock->sources[index].free;

	if (!lot->options[index].is_allowed)
		return 0;
	return (index < stock->device_count ? Min(free, stock->spare) : free) / lot->piece->amount;
}

/* A negative number puts them back. */
static void
TakeCopies(const Lot *lot, int index, int64 copies)
{
	lot->stock->sources[index].free -= copies * lot->piece->amount;
	if (index < lot->stock->device_count)
		lot->stock->spare -= copies * lot->piece->amount;
}

/* Finds room for the lot's copies that are left, on its sources before "end", and then for the later lots. */
static bool
Split(Bulk *bulk, const Lot *lot, int end, int64 left)
{
	Amount room = 0;

	CHECK_FOR_INTERRUPTS();
	for (const Lot *later = lot + 1; later <= bulk->last; later++)
		if (LotRoom(later, UNBOUNDED) < CopiesOf(bulk, later))
			return false;
	if (left == 0)
		return lot + 1 >= bulk->last || Split(bulk, lot + 1, lot[1].stock->count, CopiesOf(bulk, lot + 1));
	for (int i = 0; i < end; i++)
		room += RoomOn(lot, i);
	for (int i = end - 1; i >= 0 && room >= left; i--)
	{
		int64 here = RoomOn(lot, i);

		room -= here;
		for (int64 copies = Min(here, left); copies > 0 && room >= left - copies; copies--)
		{
			if (--bulk->tries_left < 0)
				return false;
			TakeCopies(lot, i, copies);

			bool holds = Split(bulk, lot, i, left - copies);

			TakeCopies(lot, i, -copies);
			if (holds)
				return true;
		}
	}
	return false;
}

bool
BulkHolds(const Cluster *cluster, int instances)
{
	bool is_small =
	    cluster->amounts * instances <= EXHAUSTIVE_AMOUNTS && cluster->sources <= EXHAUSTIVE_SOURCES;
	Bulk bulk = {cluster->lots + cluster->count - 1, instances, is_small ? PG_INT64_MAX : MOST_SPLITS};

	return Split(&bulk, cluster->lots, cluster->lots->stock->count, CopiesOf(&bulk, cluster->lots));
}
