/*
 * shapes.c
 *	  The typical requests that the gpu provider keeps room for, and how much each of them matters.
 *
 * A shape matters by how common it is and by how scarce the devices are that it may use. So work that could
 * run anywhere keeps off the few hosts that other work depends on.
 */
#include "postgres.h"

#include "engine/rules/devices.h"
#include "engine/rules/shapes.h"
#include "miscadmin.h"

/*
 * Placed work is only a guess at what is to come, so a request for one whole device is added to it, with this
 * part of its weight. That outweighs the largest sliver which filling a shared device can leave.
 */
#define WHOLE_DEVICE_PRIOR 0.25

/* What a shape's condition sees as "server". */
static const Request no_request;

char *
ShapeName(const Resources *resources, const char *condition)
{
	char *name = psprintf("%s\n%s", ResourcesToText(resources), condition ? condition : "");

	return strlen(name) <= SHAPE_NAME_MAX_BYTES ? name : NULL;
}

/* Every shape that the fleet has a key for, parsed once. */
typedef struct KnownShape
{
	Shape shape;
	const Key *key;
} KnownShape;

static int
CompareNames(const ListCell *a, const ListCell *b)
{
	return strcmp(((KnownShape *) lfirst(a))->key->name, ((KnownShape *) lfirst(b))->key->name);
}

static int
CompareWeights(const ListCell *a, const ListCell *b)
{
	double difference = ((Shape *) lfirst(b))->weight - ((Shape *) lfirst(a))->weight;

	return difference == 0 ? CompareNames(a, b) : difference < 0 ? -1 : 1;
}

/* The shape of each of the fleet's shape keys, in name order. Each is parsed once and kept with the fleet. */
static const List *
KnownShapes(Fleet *fleet)
{
	const List *keys = fleet->key_index->shapes;
	List **known = ByteMapGet(fleet->derived, "k", 1);

	if (known && list_length(*known) == list_length(keys))
		return *known;

	MemoryContext caller = MemoryContextSwitchTo(fleet->derived_context);

	if (!known)
	{
		known = palloc0(sizeof(List *));
		ByteMapEnter(fleet->derived, "k", 1)->value = (void *) known;
	}
	while (list_length(*known) < list_length(keys))
	{
		const Key *key = list_nth(keys, list_length(*known));
		Size length = strcspn(key->name, "\n");
		const char *condition = key->name[length] ? key->name + length + 1 : "";
		KnownShape *shape = palloc(sizeof(KnownShape));

		*shape = (KnownShape){
		    {ResourcesParse(pnstrdup(key->name, length)), condition[0] ? RuleGet(fleet, condition) : NULL},
		    key};
		*known = lappend(*known, shape);
	}
	list_sort(*known, CompareNames);
	MemoryContextSwitchTo(caller);
	return *known;
}

static List *
PlacedShapes(Fleet *fleet)
{
	List *placed = NIL;
	ListCell *cell;

	foreach (cell, KnownShapes(fleet))
	{
		KnownShape *known = lfirst(cell);

		known->shape.weight = (double) FleetHolders(fleet, known->key)->total;
		if (known->shape.weight > 0)
			placed = lappend(placed, known);
	}
	if (list_length(placed) > SHAPES_MAX_COUNT)
		list_sort(placed, CompareWeights);
	return list_truncate(placed, SHAPES_MAX_COUNT);
}

/*
 * The enabled devices for a resource on the enabled hosts that satisfy a rule. Exact, so in any order alike.
 */
typedef struct SupplyColumn
{
	Derived derived;
	const Key *resource;
	const Rule *rule;
	Bitmap *host_set;
	struct
	{
		uint64 low; /* of the capacity: palloc does not align for 128 bits */
		uint32 high;
		int32 devices;
	} * blocks;
	bool summed;
	double capacity;
	double devices;
} SupplyColumn;

static void
SyncHostSet(Derived *derived, Fleet *fleet)
{
	SupplyColumn *column = (SupplyColumn *) derived;

	if (column->host_set)
		DerivedSync(fleet, &column->host_set->derived);
}

static void
UpdateSupply(Derived *derived, Fleet *fleet, int block)
{
	SupplyColumn *column = (SupplyColumn *) derived;
	Amount capacity = 0;
	int32 count = 0;

	foreach_bit (bit,
	             fleet->enabled[block] & (column->host_set ? column->host_set->words[block] : PG_UINT64_MAX))
	{
		const Devices *devices = fleet->hosts[block * BLOCK_HOSTS + bit].devices;

		for (int i = 0; devices && i < devices->count; i++)
			if (devices->items[i].resource == column->resource && devices->items[i].enabled)
			{
				capacity += devices->items[i].capacity;
				count++;
			}
	}
	column->blocks[block].low = (uint64) capacity;
	column->blocks[block].high = (uint32) (capacity >> 64);
	column->blocks[block].devices = count;
	column->summed = false;
}

static Derived *
MakeSupplyColumn(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.sync_inputs = SyncHostSet, .update_block = UpdateSupply};
	const SupplyColumn *wanted = arg;
	SupplyColumn *column = palloc0(sizeof(SupplyColumn));

	column->derived.kind = &kind;
	column->resource = wanted->resource;
	column->host_set = wanted->rule ? RuleBitmap(fleet, wanted->rule, &no_request) : NULL;
	column->blocks = palloc0(sizeof(*column->blocks) * BlockOf(fleet->capacity));
	return &column->derived;
}

static const SupplyColumn *
SupplyGet(Fleet *fleet, const Key *resource, const Rule *rule)
{
	StringInfo key = DerivedKeyStart('y');

	DerivedKeyAdd(key, resource->name);
	DerivedKeyAdd(key, rule ? rule->source : "");

	SupplyColumn *column = DerivedGet(fleet, key, rule && rule->reads_usage, MakeSupplyColumn,
	                                  &(SupplyColumn){.resource = resource, .rule = rule});

	if (!column->summed)
	{
		Amount capacity = 0;

		column->devices = 0;
		for (int block = 0; block < FleetBlocks(fleet); block++)
		{
			capacity += ((Amount) column->blocks[block].high << 64) | column->blocks[block].low;
			column->devices += column->blocks[block].devices;
		}
		column->capacity = (double) capacity;
		column->summed = true;
	}
	return column;
}

static int
ResourceNumber(Mix *mix, Fleet *fleet, const char *name)
{
	for (int i = 0; i < mix->resource_count; i++)
		if (strcmp(mix->resources[i].key->name, name) == 0)
			return i;

	const Key *key = FleetKey(fleet, KEY_RESOURCE, name);
	const SupplyColumn *supply = SupplyGet(fleet, key, NULL);

	CHECK_FOR_INTERRUPTS();
	mix->resources[mix->resource_count] =
	    (MixResource){key, supply->devices > 0 ? supply->capacity / supply->devices : 0};
	return mix->resource_count++;
}

static int
HostSetNumber(Mix *mix, Fleet *fleet, const Rule *rule)
{
	for (int i = 0; i < mix->host_set_count; i++)
		if (mix->rules[i] == rule)
			return i;
	mix->rules[mix->host_set_count] = rule;
	mix->host_sets[mix->host_set_count] = rule ? RuleBitmap(fleet, rule, &no_request) : NULL;
	return mix->host_set_count++;
}

static int
PortionNumber(Mix *mix, int resource, int64 amount)
{
	for (int i = 0; i < mix->portion_count; i++)
		if (mix->portions[i].amount == amount && mix->portions[i].resource == resource)
			return i;
	mix->portions[mix->portion_count] = (Portion){resource, amount};
	return mix->portion_count++;
}

/* Turns each weight into a price, in devices, for a unit of the resource that the shape can no longer use. */
static void
WeighByScarcity(Mix *mix, Fleet *fleet)
{
	for (int resource = 0; resource < mix->resource_count; resource++)
	{
		const Key *key = mix->resources[resource].key;

		if (mix->resources[resource].device_size == 0)
			continue;

		double devices = SupplyGet(fleet, key, NULL)->devices;
		const SupplyColumn **supplies =
		    (const SupplyColumn **) palloc0(sizeof(SupplyColumn *) * mix->host_set_count);

		for (DeviceDemand *demand = mix->demands; demand < mix->demands + mix->demand_count; demand++)
		{
			if (mix->portions[demand->portion].resource != resource)
				continue;
			if (!supplies[demand->host_set])
				supplies[demand->host_set] = SupplyGet(fleet, key, mix->rules[demand->host_set]);

			double capacity = supplies[demand->host_set]->capacity;

			demand->weight = capacity > 0 ? demand->weight / mix->total_weight * devices / capacity : 0;
		}
	}
}

static void
AddWholeDevices(Mix *mix, Fleet *fleet, double weight)
{
	for (int resource = 0; resource < mix->resource_count; resource++)
		if (mix->resources[resource].device_size > 0)
			mix->demands[mix->demand_count++] =
			    (DeviceDemand){weight, HostSetNumber(mix, fleet, NULL),
			                   PortionNumber(mix, resource, (int64) mix->resources[resource].device_size)};
}

/*
 * Lays the shapes out for scoring, or returns NULL if none wants a device. Guessed shapes get a demand for
 * whole devices beside them.
 */
static Mix *
MixOfShapes(Fleet *fleet, const List *shapes, bool guessed)
{
	Mix *mix = palloc0(sizeof(Mix));
	Size amounts = 0;
	int requirement_count = 0;
	ListCell *cell;

	foreach (cell, shapes)
		amounts += ((Shape *) lfirst(cell))->resources->count;
	mix->resources = palloc(sizeof(MixResource) * amounts);
	mix->rules = (const Rule **) palloc(sizeof(Rule *) * (list_length(shapes) + 1));
	mix->host_sets = (Bitmap **) palloc(sizeof(Bitmap *) * (list_length(shapes) + 1));
	mix->portions = palloc(sizeof(Portion) * 2 * amounts);
	mix->requirements = palloc(sizeof(Requirement) * amounts);
	mix->demands = palloc(sizeof(DeviceDemand) * 2 * amounts);

	foreach (cell, shapes)
	{
		const Shape *shape = lfirst(cell);
		int first_requirement = requirement_count;
		int first_demand = mix->demand_count;

		for (int i = 0; shape->weight > 0 && i < shape->resources->count; i++)
		{
			int64 amount = (int64) ResourceAmount(shape->resources, i);

			if (amount == 0)
				continue;

			int resource = ResourceNumber(mix, fleet, ResourceName(shape->resources, i));

			mix->requirements[requirement_count++] = (Requirement){resource, (double) amount};
			if (mix->resources[resource].device_size > 0)
				mix->demands[mix->demand_count++] =
				    (DeviceDemand){shape->weight, HostSetNumber(mix, fleet, shape->rule),
				                   PortionNumber(mix, resource, amount), first_requirement};
		}
		for (int i = first_demand; i < mix->demand_count; i++)
			mix->demands[i].requirement_count = requirement_count - first_requirement;
		mix->total_weight += mix->demand_count > first_demand ? shape->weight : 0;
	}
	if (guessed)
		AddWholeDevices(mix, fleet, WHOLE_DEVICE_PRIOR * mix->total_weight);
	WeighByScarcity(mix, fleet);
	return mix->demand_count > 0 ? mix : NULL;
}

Mix *
MixCreate(Fleet *fleet, const Request *request)
{
	const List *configured = fleet->shapes;
	Mix *mix = MixOfShapes(fleet, configured ? configured : PlacedShapes(fleet), configured == NIL);

	return mix ? mix : MixOfShapes(fleet, list_make1(&((Shape){RequestTotal(request), NULL, 1})), true);
}
