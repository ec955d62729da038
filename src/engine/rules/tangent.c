/*
 * tangent.c
 *	  A lower bound on the worth that an instance takes from a host, whose cost does not grow with the shapes.
 *
 * What a shape could use of a host is the least of several amounts: what its devices hold, and what each
 * other resource allows. Taking any one of them in place of the least can only overstate what an instance
 * leaves. That makes the worth a sum over resources and devices, in which the shapes have been added up
 * beforehand. The bound is close where the one taken is what holds the shape back afterwards.
 *
 * Every claim moves the weights of the shapes a little. A tangent then stays a bound, and only gets looser.
 */
#include "postgres.h"

#include <float.h>

#include "engine/rules/tangent.h"
#include "utils/memutils.h"

/* A device's worth is tabulated by what it has free, in this many steps. */
#define STEPS 32

/* Taking more idle devices than this counts as taking this many, for the shapes that want several. */
#define MOST_TAKEN 8

/* Far above the rounding error of floats: as a share of the host's worth, and in devices. */
#define RELATIVE_SLACK 4e-6
#define ABSOLUTE_SLACK 1e-12

/* The share of the weights that may have moved before a tangent is stale. */
#define STALE_SHARE (1.0 / 4096)

/* Weights here are not divided by their total, so that a new instance changes only that of its own shape. */
typedef struct LastWeight
{
	uint64 round;
	double weight;
} LastWeight;

struct Drift
{
	int resource_count;
	uint64 round;
	ByteMap *weights; /* LastWeight, by the identity of a demand */
	double total;     /* that the last mix divided its weights by */
	double moved;     /* the sum of the shares by which the weights have changed */
	double *sums;     /* by resource: of the last weights */
	double *fallen;   /* by resource: the sum of all that any weight has lost */
};

/* The devices of a set that have the same amount free. */
typedef struct Level
{
	int64 free;
	double worth; /* of one, to the shapes that share a device */
} Level;

/* No device in this step is worth more than its free amount times "each", plus "fixed". */
typedef struct Step
{
	float each;
	float fixed;
} Step;

typedef struct SetTangent
{
	int64 capacity; /* of each device */
	double steps_per_unit;
	double free;
	double fallen;                  /* the drift's, when this was drawn */
	float whole_losses[MOST_TAKEN]; /* to the shapes that want several devices, by the idle ones taken, less 1
	                                 */
	int level_count;
	Level levels[FLEXIBLE_ARRAY_MEMBER];
} SetTangent;

struct Tangent
{
	bool is_blank; /* a set has devices of unlike sizes, and nothing is known */
	double total;  /* these two are the drift's, when this was drawn */
	double moved;
	double slack;
	struct
	{
		double slope;
		SetTangent *set; /* NULL if no device has any of it free */
	} resources[FLEXIBLE_ARRAY_MEMBER];
};

Drift *
DriftCreate(int resource_count)
{
	Drift *drift = palloc0(sizeof(Drift));

	drift->resource_count = resource_count;
	drift->weights = ByteMapCreate(CurrentMemoryContext);
	drift->sums = palloc0(sizeof(double) * resource_count);
	drift->fallen = palloc0(sizeof(double) * resource_count);
	return drift;
}

/* A hash of all that decides what a host is worth to the demand. */
static uint64
IdentityOf(const Mix *mix, const DeviceDemand *demand)
{
	const Portion *portion = &mix->portions[demand->portion];
	const Requirement *requirements = mix->requirements + demand->first_requirement;
	uint64 identity =
	    HashPair(HashPair(portion->resource, portion->amount), (uintptr_t) mix->host_sets[demand->host_set]);

	for (int i = 0; i < demand->requirement_count; i++)
		identity = HashPair(identity + requirements[i].resource, DoubleToBits(requirements[i].amount));
	return identity;
}

void
DriftFollow(Drift *drift, const Mix *mix)
{
	double *sums = palloc0(sizeof(double) * drift->resource_count);
	double *kept = palloc0(sizeof(double) * drift->resource_count);

	Assert(mix->resource_count == drift->resource_count);

	/* After an error on the way no weight is of the last round, so all count as lost. */
	uint64 last_round = drift->round++;

	for (const DeviceDemand *demand = mix->demands; demand < mix->demands + mix->demand_count; demand++)
	{
		int resource = mix->portions[demand->portion].resource;
		double weight = demand->weight * mix->total_weight;
		LastWeight *last;

		/* A shape that is listed twice gets the next identity. */
		for (uint64 identity = IdentityOf(mix, demand);; identity++)
		{
			ByteMapEntry *entry = ByteMapEnter(drift->weights, &identity, sizeof(identity));

			if (!entry->value)
				entry->value = MemoryContextAllocZero(GetMemoryChunkContext(drift), sizeof(LastWeight));
			last = entry->value;
			if (last->round != drift->round)
				break;
		}
		sums[resource] += weight;
		kept[resource] += last->round == last_round ? Min(last->weight, weight) : 0;
		*last = (LastWeight){drift->round, weight};
	}
	for (int i = 0; i < drift->resource_count; i++)
	{
		double fallen = Max(drift->sums[i] - kept[i], 0);

		drift->moved += sums[i] > 0 ? Min((fallen + sums[i] - kept[i]) / sums[i], 1) : 0;
		drift->fallen[i] += fallen;
		drift->sums[i] = sums[i];
	}
	drift->total = mix->total_weight;
	pfree(kept);
	pfree(sums);
}

/* The distinct amounts that the devices have free, but for none. Returns how many there are. */
static int
FindLevels(const DeviceSet *set, int64 *levels)
{
	int count = 0;

	for (int i = 0; set && i < set->count; i++)
	{
		int known = 0;

		while (known < count && levels[known] != set->items[i].free)
			known++;
		if (known == count && set->items[i].free > 0)
			levels[count++] = set->items[i].free;
	}
	return count;
}

/* Its steps follow its levels. */
#define StepsOf(tangent) ((Step *) ((tangent)->levels + (tangent)->level_count))
#define PoolTangentSize(level_count)                                                                         \
	(offsetof(SetTangent, levels) + sizeof(Level) * (level_count) + sizeof(Step) * (STEPS + 1))

static inline int
StepOf(const SetTangent *tangent, int64 free)
{
	return (int) ((double) free * tangent->steps_per_unit);
}

static inline int64
DevicesFor(const SetTangent *tangent, int64 amount)
{
	return (amount - 1) / tangent->capacity + 1;
}

/* What that many idle devices are worth to the shapes that want an amount larger than one. */
static double
WorthOfIdle(const SetTangent *tangent, int64 idle, int64 amount, double usable, double filled)
{
	int64 fits = idle / DevicesFor(tangent, amount);

	return fits > 0 ? usable * (double) (idle * tangent->capacity) + filled * (double) (fits * amount) : 0;
}

static void
DrawPool(SetTangent *tangent, const DeviceSet *set, int resource, const Mix *mix, const Gradient *gradient)
{
	double each[STEPS + 1] = {0}; /* what each step adds to the one before */
	double fixed[STEPS + 1] = {0};
	double whole_losses[MOST_TAKEN] = {0};
	int idle = 0;

	for (int i = 0; i < set->count; i++)
		idle += DeviceIsIdle(&set->items[i]);
	for (int i = 0; i < tangent->level_count; i++)
		tangent->levels[i].worth = 0;
	for (int portion = 0; portion < mix->portion_count; portion++)
	{
		int64 amount = mix->portions[portion].amount;
		double usable = gradient->usable[portion];
		double filled = gradient->filled[portion];

		if (mix->portions[portion].resource != resource || usable == 0)
			continue;
		if (!DeviceSetShares(set, amount))
		{
			double before = WorthOfIdle(tangent, idle, amount, usable, filled);

			for (int i = 0; i < Min(idle, MOST_TAKEN); i++)
				whole_losses[i] += before - WorthOfIdle(tangent, idle - i - 1, amount, usable, filled);
			continue;
		}
		for (Level *level = tangent->levels; level < tangent->levels + tangent->level_count; level++)
			if (level->free >= amount)
				level->worth +=
				    usable * (double) level->free + filled * (double) (level->free - level->free % amount);

		/* Portions that are smaller than a step count as filling all that is free. */
		int64 fits = tangent->capacity / amount;

		each[StepOf(tangent, amount)] += usable + (fits > STEPS ? filled : 0);
		for (int64 i = 1; fits <= STEPS && i <= fits; i++)
			fixed[StepOf(tangent, i * amount)] += filled * (double) amount;
	}
	for (int i = 0; i < MOST_TAKEN; i++)
		tangent->whole_losses[i] = (float) whole_losses[i];
	for (int i = 0; i <= STEPS; i++)
	{
		each[i] += i > 0 ? each[i - 1] : 0;
		fixed[i] += i > 0 ? fixed[i - 1] : 0;
		StepsOf(tangent)[i] = (Step){(float) each[i], (float) fixed[i]};
	}
}

/* Its sets follow it in one piece of memory. */
static Tangent *
TangentCreate(const Drift *drift, DeviceSet *const *sets)
{
	Size head =
	    offsetof(Tangent, resources) + sizeof(((Tangent *) NULL)->resources[0]) * drift->resource_count;
	Size size = head;
	int64 levels[DEVICES_MAX_COUNT];
	bool is_blank = false;

	for (int i = 0; i < drift->resource_count; i++)
		is_blank |= sets[i] && !DeviceSetIsEven(sets[i]);
	for (int i = 0; !is_blank && i < drift->resource_count; i++)
	{
		int count = FindLevels(sets[i], levels);

		size += count > 0 ? PoolTangentSize(count) : 0;
	}

	Tangent *tangent = MemoryContextAllocZero(GetMemoryChunkContext(unconstify(Drift *, drift)), size);
	char *next = (char *) tangent + head;

	tangent->is_blank = is_blank;
	for (int i = 0; !is_blank && i < drift->resource_count; i++)
	{
		int count = FindLevels(sets[i], levels);

		if (count == 0)
			continue;

		SetTangent *set = tangent->resources[i].set = (SetTangent *) next;

		next += PoolTangentSize(count);
		set->capacity = sets[i]->largest;
		set->steps_per_unit = STEPS / (double) set->capacity;
		set->level_count = count;
		for (int level = 0; level < count; level++)
			set->levels[level].free = levels[level];
		for (int device = 0; device < sets[i]->count; device++)
			set->free += (double) sets[i]->items[device].free;
	}
	return tangent;
}

Tangent *
TangentDraw(Tangent *older, const Drift *drift, const Mix *mix, DeviceSet *const *sets,
            const Gradient *gradient)
{
	Tangent *tangent = older ? older : TangentCreate(drift, sets);

	tangent->total = drift->total;
	tangent->moved = drift->moved;
	tangent->slack = gradient->excess + RELATIVE_SLACK * gradient->worth + ABSOLUTE_SLACK;
	for (int i = 0; i < drift->resource_count; i++)
	{
		SetTangent *set = tangent->resources[i].set;

		tangent->resources[i].slope = gradient->free[i];
		if (!set)
			continue;
		set->fallen = drift->fallen[i];
		DrawPool(set, sets[i], i, mix, gradient);
	}
	return tangent;
}

bool
TangentIsStale(const Tangent *tangent, const Drift *drift)
{
	return !tangent->is_blank && drift->moved - tangent->moved > STALE_SHARE;
}

/* The loss on the devices where it is least. */
static double
PoolLoss(const SetTangent *tangent, int64 amount)
{
	double least = -1;

	for (const Level *level = tangent->levels; level < tangent->levels + tangent->level_count; level++)
	{
		bool is_idle = level->free == tangent->capacity;

		if (is_idle && amount > level->free)
		{
			int64 taken = DevicesFor(tangent, amount);

			return (double) taken * level->worth + tangent->whole_losses[Min(taken, MOST_TAKEN) - 1];
		}
		if (level->free < amount)
			continue;

		Step step = StepsOf(tangent)[StepOf(tangent, level->free - amount)];
		double loss = level->worth - (step.each * (double) (level->free - amount) + step.fixed);

		loss = Max(loss, 0) + (is_idle ? tangent->whole_losses[0] : 0);
		least = least < 0 || loss < least ? loss : least;
	}
	return Max(least, 0);
}

double
TangentLoss(const Tangent *tangent, const Drift *drift, const int64 *amounts)
{
	double loss = -tangent->slack;
	double doubt = 0;

	if (tangent->is_blank)
		return 0;
	for (int i = 0; i < drift->resource_count; i++)
	{
		const SetTangent *set = tangent->resources[i].set;

		loss += tangent->resources[i].slope * (double) amounts[i];
		if (!set)
			continue;
		loss += amounts[i] > 0 ? PoolLoss(set, amounts[i]) : 0;

		/* A weight that has risen only adds to the loss, and no shape can lose more than is free. */
		doubt += (drift->fallen[i] * (1 + DBL_EPSILON) - set->fallen) * set->free;
	}
	loss = (loss * tangent->total - doubt) / drift->total;

	/* Weights may be so large that this is not a number. */
	return loss > 0 && loss < DBL_MAX ? loss : 0;
}
