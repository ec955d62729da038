/*
 * pieces.c
 *	  The amounts that an instance needs of devices and pools, and what one host has for each.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "common/hashfn.h"
#include "engine/fleet/documents.h"
#include "engine/rules/pieces.h"
#include "engine/rules/reserved.h"

StaticAssertDecl(PARTS_MAX_AMOUNTS + RESOURCES_MAX_COUNT < (1 << MERIT_SHIFT),
                 "pools could outweigh a preference");

/* What the request's own resources take from devices and pools. */
static const Part own_part = {.count = 1};

/* The part with the names of its tags in place of their ids. */
static const Part *
ResolveTags(const Config *config, const Part *part)
{
	Part *resolved = memcpy(palloc(sizeof(Part)), part, sizeof(Part));

	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
	{
		List *names = NIL;

		foreach_ptr (char, tag, part->tags[strategy])
			names = lappend(names, unconstify(char *, TagResolve(config, tag)));
		resolved->tags[strategy] = NamesSort(names);
	}
	return resolved;
}

static void
JoinClusters(Demand *demand, int one, int other)
{
	for (Piece *piece = demand->pieces; piece < demand->pieces + demand->piece_count; piece++)
		if (piece->cluster == one || piece->cluster == other)
			piece->cluster = Min(one, other);
}

static void
AddPieces(Decision *decision, Demand *demand, const Part *part, const Resources *resources)
{
	const Rule *rule = part->condition ? RuleOfPart(decision->fleet, part->condition) : NULL;
	const Piece *first = &demand->pieces[demand->piece_count];

	for (Need *need = demand->needs; need < demand->needs + demand->count + demand->pooled_count; need++)
	{
		int64 amount = (int64) ResourcesGet(resources, need->column->key->name);

		if (amount == 0 || (part == &own_part && !need->column->reach && !need->pools))
			continue;

		Piece *piece = &demand->pieces[demand->piece_count++];

		*piece = (Piece){part, rule, need, amount, (int) (need - demand->needs)};
		for (const Piece *earlier = demand->pieces; earlier < piece; earlier++)
			if (earlier->need == need)
				piece->cluster = earlier->cluster;
		if (part->align)
			JoinClusters(demand, first->cluster, piece->cluster);
	}
}

/* In a cluster the hardest come first: aligned parts, each in one run, and then the largest amounts. */
static int
ComparePieces(const void *left, const void *right)
{
	const Piece *a = left;
	const Piece *b = right;

	if (a->cluster != b->cluster)
		return a->cluster - b->cluster;
	if (!a->part->align != !b->part->align)
		return a->part->align ? -1 : 1;
	if (!a->part->align && a->amount != b->amount)
		return a->amount > b->amount ? -1 : 1;
	return a->part != b->part ? a->part->number - b->part->number : (int) (a->need - b->need);
}

static bool
NeedsPieces(const Decision *decision, const Demand *demand)
{
	for (int i = 0; i < demand->count; i++)
		if (demand->needs[i].column->reach)
			return true;
	return decision->request->parts || demand->pooled_count > 0;
}

/* Notes what the pieces mean for the shortcuts: how large they are, and what they prefer and read. */
static void
SumUpPieces(Decision *decision, Demand *demand)
{
	int32 preference = 0;

	for (const Piece *piece = demand->pieces; piece < demand->pieces + demand->piece_count; piece++)
		demand->needs[piece->need - demand->needs].largest = 0;
	for (const Piece *piece = demand->pieces; piece < demand->pieces + demand->piece_count; piece++)
	{
		const Part *part = piece->part;
		Need *need = &demand->needs[piece->need - demand->needs];

		need->largest = Max(need->largest, piece->amount);
		preference += part->count * list_length(part->tags[STRATEGY_PREFER]);
		decision->parts_prefer |= part->tags[STRATEGY_PREFER] || part->tags[STRATEGY_AVOID];
		decision->parts_read_use |= piece->rule && piece->rule->reads_usage;
	}
	decision->most_part_preference = Max(decision->most_part_preference, preference);
	decision->uses_pools |= demand->pooled_count > 0;
}

void
PiecesPrepare(Decision *decision)
{
	for (Demand *demand = decision->demands; demand < decision->demands + decision->demand_count; demand++)
	{
		int room = demand->own->count;

		if (!NeedsPieces(decision, demand))
			continue;
		foreach_ptr (Part, part, decision->request->parts)
			room += part->resources->count;
		demand->pieces = palloc(sizeof(Piece) * room);
		AddPieces(decision, demand, &own_part, demand->own);
		foreach_ptr (Part, part, decision->request->parts)
			AddPieces(decision, demand, ResolveTags(decision->fleet->config, part), part->resources);
		qsort(demand->pieces, demand->piece_count, sizeof(Piece), ComparePieces);
		SumUpPieces(decision, demand);
	}

	/* Which of its waiting instances is next depends on those that have been placed. */
	decision->parts_read_use |= RequestChoosesKept(decision->request);

	/* What an instance takes from a pool can change the standing of every host in its reach. */
	decision->pools_affect_rank =
	    decision->uses_pools && (decision->parts_prefer || decision->parts_read_use ||
	                             NamesContain(decision->provider->plugins[PLUGIN_PRIORITY], "capacity"));
	decision->affects_others |= decision->pools_affect_rank;
}

bool
PartNeedsSource(const Part *part)
{
	return part->tags[STRATEGY_REQUIRE] || part->condition || part->names || part->distinct;
}

Stock *
StockLoad(Decision *decision, int slot, const Need *need, bool with_disabled, bool at_peak)
{
	const Fleet *fleet = decision->fleet;
	const Devices *devices = fleet->hosts[slot].devices;
	const List *pools = need->pools ? NeedPoolsInReach(fleet, slot, need) : NIL;
	Stock *stock = palloc0(sizeof(Stock));
	const Device *device = devices ? devices->items : NULL;
	DeviceSet set;

	with_disabled |= fleet->usage->all_in_service;
	stock->has_devices = devices && DeviceSetLoadSome(&set, fleet, slot, need->column->key, with_disabled);
	stock->has_pools = pools != NIL;
	stock->device_count = stock->has_devices ? set.count : 0;

	/* Where there is no pool, the predicate "capacity" has seen to the sum. */
	stock->spare = stock->has_devices && stock->has_pools ? set.free : PG_INT64_MAX;
	stock->sources = palloc(sizeof(Source) * (stock->device_count + list_length(pools)));
	for (const DeviceRoom *room = set.items; room < set.items + stock->device_count; room++)
	{
		while (device->key != room->key)
			device++;
		stock->sources[stock->count++] = (Source){
		    .key = room->key, .traits = device->traits, .capacity = room->capacity, .free = room->free};
	}
	foreach_ptr (Pool, pool, pools)
		if (pool->enabled || with_disabled)
			stock->sources[stock->count++] =
			    (Source){.key = pool->key,
			             .pool = pool,
			             .traits = pool->traits,
			             .capacity = pool->capacity,
			             .free = Max(pool->capacity - ReservedPoolUsed(decision, pool, at_peak), 0),
			             .kind = 1};
	return stock;
}

#define SourceHasTag(source, tag) ((source)->traits.tags && ArrayHasName((source)->traits.tags, tag))

static int
CountTags(const Source *source, const List *tags)
{
	int count = 0;

	foreach_ptr (char, tag, tags)
		count += SourceHasTag(source, tag);
	return count;
}

static ConditionOutcome
EvaluateCondition(const Lot *lot, const Source *source, char **message)
{
	const Fleet *fleet = lot->decision->fleet;
	DeviceSubject device = {.name = source->key->name,
	                        .traits = source->traits,
	                        .capacity = source->capacity,
	                        .used = source->pool ? PoolUsed(fleet, source->pool)
	                                             : HostUsed(fleet, lot->slot, source->key)};

	return RuleEvaluateOn(lot->piece->rule, &(RuleSubject){fleet, lot->slot, lot->decision->request, &device},
	                      message);
}

List *
PiecesWarnings(Decision *decision, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);
	List *warnings = NIL;

	for (const Piece *piece = demand->pieces; piece < demand->pieces + demand->piece_count; piece++)
	{
		Lot lot = {.decision = decision, .slot = slot, .piece = piece};
		const Stock *stock = piece->rule ? StockLoad(decision, slot, piece->need, false, false) : NULL;
		char *message;

		for (int i = 0; stock && i < stock->count; i++)
			if (EvaluateCondition(&lot, &stock->sources[i], &message) == CONDITION_ERROR)
			{
				warnings =
				    lappend(warnings, psprintf("condition of part %d, on \"%s\": %s", piece->part->number,
				                               stock->sources[i].key->name, message));
				break;
			}
	}
	return warnings;
}

static bool
ConditionAllows(const Lot *lot, const Source *source, Verdict *verdict)
{
	char *message = NULL;
	ConditionOutcome outcome = EvaluateCondition(lot, source, verdict->wants_reason ? &message : NULL);

	if (outcome == CONDITION_ERROR)
		return Reject(verdict, "makes the condition fail: %s", message);
	return outcome == CONDITION_TRUE ||
	       Reject(verdict, "does not satisfy %.200s", lot->piece->part->condition);
}

/* Values are compared as text, as the domains of a topology are. */
static uint64
AlignmentOf(const Source *source, const char *attribute)
{
	JsonbValue value;

	if (!JsonGet(source->traits.attributes, attribute, &value))
		return 0;

	const char *text = JsonToText(&value);

	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), 0) | 1;
}

bool
PartAllowsSource(const Part *part, const Source *source, Verdict *verdict)
{
	if (part->names && !NamesContain(part->names, source->key->name))
		return Reject(verdict, "is not among the names");
	foreach_ptr (char, tag, part->tags[STRATEGY_EXCLUDE])
		if (SourceHasTag(source, tag))
			return Reject(verdict, "has the excluded tag \"%s\"", tag);
	foreach_ptr (char, tag, part->tags[STRATEGY_REQUIRE])
		if (!SourceHasTag(source, tag))
			return Reject(verdict, "lacks the required tag \"%s\"", tag);
	return true;
}

/* Whether the part's filters let it use the source. */
static bool
PartAllows(const Lot *lot, const Source *source, Verdict *verdict)
{
	const Part *part = lot->piece->part;

	if (!PartAllowsSource(part, source, verdict))
		return false;
	if (part->align && !source->pool && !JsonGet(source->traits.attributes, part->align, &(JsonbValue){0}))
		return Reject(verdict, "lacks the attribute \"%s\"", part->align);
	return !lot->piece->rule || ConditionAllows(lot, source, verdict);
}

const char *
PartObjection(Decision *decision, int slot, const Part *part, const Share *share)
{
	Fleet *fleet = decision->fleet;
	const Pool *pool = share->pool ? PoolFind(fleet, share->pool) : NULL;
	const Device *device = share->device ? DeviceFind(fleet->hosts[slot].devices, share->device) : NULL;
	Piece piece = {.part = ResolveTags(fleet->config, part),
	               .rule = part->condition ? RuleOfPart(fleet, part->condition) : NULL};
	Verdict verdict = {.wants_reason = true};
	Source source;

	if (pool)
		source = (Source){.key = pool->key, .pool = pool, .traits = pool->traits, .capacity = pool->capacity};
	else if (device)
		source = (Source){.key = device->key, .traits = device->traits, .capacity = device->capacity};
	else
		return PartNeedsSource(part) ? "is no device or pool" : NULL;
	PartAllows(&(Lot){.decision = decision, .slot = slot, .piece = &piece}, &source, &verdict);
	return verdict.reason;
}

static SourceOption
OptionOf(const Lot *lot, const Source *source)
{
	const Part *part = lot->piece->part;
	List *const *tags = part->tags;

	if (!PartAllows(lot, source, &(Verdict){0}))
		return (SourceOption){0};

	int preference = CountTags(source, tags[STRATEGY_PREFER]) - CountTags(source, tags[STRATEGY_AVOID]);

	return (SourceOption){.is_allowed = true,
	                      .merit = preference * (1 << MERIT_SHIFT) - (source->pool != NULL),
	                      .alignment = part->align ? AlignmentOf(source, part->align) : 0};
}

void
LotInit(Lot *lot, Decision *decision, int slot, const Piece *piece, Stock *stock)
{
	*lot = (Lot){.decision = decision,
	             .slot = slot,
	             .piece = piece,
	             .stock = stock,
	             .options = palloc(sizeof(SourceOption) * stock->count),
	             .takes_whole = true,
	             .best_merit = PG_INT32_MIN};
	for (int i = 0; i < stock->count; i++)
	{
		Source *source = &stock->sources[i];
		SourceOption *option = &lot->options[i];

		if (piece->part == &own_part)
			*option = (SourceOption){.is_allowed = true, .merit = source->pool ? -1 : 0};
		else
		{
			*option = OptionOf(lot, source);
			source->kind = HashPair(HashPair(source->kind, option->alignment),
			                        2 * (uint64) option->merit + option->is_allowed);
		}
		if (!option->is_allowed)
			continue;
		if (!source->pool && source->capacity >= piece->amount)
			lot->takes_whole = false;
		if (source->free >= piece->amount || (!source->pool && SourceIsIdle(source)))
			lot->best_merit = Max(lot->best_merit, option->merit);
	}
}

int64
LotRoom(const Lot *lot, int64 most_each)
{
	const Stock *stock = lot->stock;
	int64 amount = lot->piece->amount;
	Amount in_pools = 0;
	int64 in_devices = 0;
	int64 idle = 0;
	int64 largest = 0;
	int idle_count = 0;

	for (int i = 0; i < stock->count; i++)
	{
		const Source *source = &stock->sources[i];

		if (!lot->options[i].is_allowed || lot->options[i].closed_by)
			continue;
		if (source->pool)
			in_pools += Min(source->free / amount, most_each);
		else if (!lot->takes_whole)
			in_devices += source->free < amount ? 0 : Min(source->free / amount, most_each);
		else if (SourceIsIdle(source))
		{
			idle += source->capacity;
			largest = Max(largest, source->capacity);
			idle_count++;
		}
	}
	if (largest > 0)
		in_devices = Min(idle / amount, idle_count / ((amount - 1) / largest + 1));
	in_pools += Min(in_devices, stock->spare / amount);
	return (int64) Min(in_pools, UNBOUNDED);
}

static const char *
SourcesNoun(const Stock *stock)
{
	if (stock->has_devices == stock->has_pools)
		return "device or pool";
	return stock->has_pools ? "pool" : "device";
}

/* What the allowed sources have, for a lot of which not one copy fits. */
static char *
DescribeRoom(const Lot *lot)
{
	const char *resource = PieceResource(lot->piece);
	const Source *emptiest[2] = {NULL, NULL}; /* device, pool */
	List *clauses = NIL;
	int64 idle = 0;

	for (int i = 0; i < lot->stock->count; i++)
	{
		const Source *source = &lot->stock->sources[i];
		const Source **best = &emptiest[source->pool != NULL];

		if (!lot->options[i].is_allowed)
			continue;
		if (!*best || source->free > (*best)->free)
			*best = source;
		idle += !source->pool && SourceIsIdle(source) ? source->capacity : 0;
	}
	if (emptiest[0] && lot->takes_whole)
		clauses = list_make1(psprintf("in whole devices, has %s in idle ones",
		                              AmountToText(resource, Min(idle, lot->stock->spare))));
	else if (emptiest[0])
		clauses = list_make1(psprintf("on one device, has at most %s free on one",
		                              AmountToText(resource, Min(emptiest[0]->free, lot->stock->spare))));
	if (emptiest[1])
		clauses =
		    lappend(clauses, psprintf("from one pool, has at most %s free, in \"%s\"",
		                              AmountToText(resource, emptiest[1]->free), emptiest[1]->key->name));
	if (clauses)
		return NamesJoin(clauses, "; or ");

	const Stock *stock = lot->stock;
	Verdict verdict = {.wants_reason = true};

	if (stock->count > 0 && !PartAllows(lot, stock->sources, &verdict))
		return psprintf("from a %s, and allows none of %d: \"%s\" %s", SourcesNoun(stock), stock->count,
		                stock->sources->key->name, verdict.reason);
	return psprintf("from a %s, has none%s", SourcesNoun(stock),
	                stock->has_devices || stock->has_pools ? " that is enabled" : "");
}

char *
LotDescribeShortage(const Lot *lot)
{
	const Piece *piece = lot->piece;
	const Part *part = piece->part;
	const char *resource = PieceResource(piece);
	char *amount = psprintf("%s=%s", resource, AmountToText(resource, piece->amount));
	int64 room = LotRoom(lot, part->distinct ? 1 : UNBOUNDED);

	if (lot->lost_pin)
		return psprintf("keeps %s from %s \"%s\", which it cannot reach from here", amount,
		                lot->lost_pin->pool ? "pool" : "device",
		                lot->lost_pin->pool ? lot->lost_pin->pool : lot->lost_pin->device);
	if (room > 0)
		return psprintf("parts %d to %d need %s each%s, has room for %d of %d", part->number,
		                part->number + part->count - 1, amount,
		                part->distinct ? psprintf(" on a different %s", SourcesNoun(lot->stock)) : "",
		                (int) room, part->count);
	return psprintf("%sneeds %s %s", part->number > 0 ? psprintf("part %d ", part->number) : "", amount,
	                DescribeRoom(lot));
}
