/*
 * tags.c
 *	  Settling each tag's strategy for a request, and applying the strategies to the fleet.
 */
#include "postgres.h"

#include "engine/rules/tags.h"

const char *const strategy_names[] = {"require", "exclude", "prefer", "avoid", NULL};

#define StrategyBit(strategy) (1 << (strategy))

/* From weakest to strongest. */
typedef enum Source
{
	SOURCE_DEFAULT,
	SOURCE_REQUEST,
	SOURCE_POLICY /* and up, since a later policy beats an earlier one */
} Source;

typedef struct Mention
{
	const char *tag;
	int strategies;
	int source;
} Mention;

typedef struct Mentions
{
	const Request *request;
	int count;
	Mention *items;
} Mentions;

const char *
TagResolve(const Config *config, const char *name_or_id)
{
	const TagDefinition *by_id = NameMapGet(config->tag_ids, name_or_id);

	return by_id && !NameMapGet(config->tags, name_or_id) ? by_id->name : name_or_id;
}

static int
CompareMentions(const void *left, const void *right)
{
	const Mention *a = left;
	const Mention *b = right;
	int order = strcmp(a->tag, b->tag);

	return order != 0 ? order : b->source - a->source;
}

/* One mention for each tag that has a strategy, in order of tag. */
static Mentions
SettleStrategies(const Fleet *fleet, const Request *request)
{
	const Config *config = fleet->config;
	int room = list_length(config->defaulted) + list_length(config->policies);
	int count = 0;
	int kept = 0;
	ListCell *cell;

	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		room += list_length(request->tags[strategy]);

	Mention *items = palloc(sizeof(Mention) * room);

	if (!request->skips_default_tags)
		foreach (cell, config->defaulted)
		{
			const TagDefinition *tag = lfirst(cell);

			items[count++] = (Mention){tag->name, tag->default_strategies, SOURCE_DEFAULT};
		}
	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		foreach (cell, request->tags[strategy])
			items[count++] =
			    (Mention){TagResolve(config, lfirst(cell)), StrategyBit(strategy), SOURCE_REQUEST};
	foreach (cell, config->policies)
	{
		const TagPolicy *policy = lfirst(cell);

		if (RuleEvaluate(policy->rule, fleet, NO_SLOT, request, NULL) == CONDITION_TRUE)
			items[count++] = (Mention){policy->tag, StrategyBit(policy->strategy),
			                           SOURCE_POLICY + foreach_current_index(cell)};
	}

	qsort(items, count, sizeof(Mention), CompareMentions);
	for (int i = 0; i < count; i++)
	{
		if (kept == 0 || strcmp(items[kept - 1].tag, items[i].tag) != 0)
			items[kept++] = items[i];
		else if (items[kept - 1].source == items[i].source)
			items[kept - 1].strategies |= items[i].strategies;
	}
	return (Mentions){request, kept, items};
}

static List *
DynamicRulesOf(const Config *config, const char *tag)
{
	const TagDefinition *definition = config->dynamic_tags ? NameMapGet(config->tags, tag) : NULL;

	return definition ? definition->dynamic : NIL;
}

TagHolders *
TagHoldersGet(Fleet *fleet, const Request *request, const char *tag)
{
	TagHolders *holders = palloc0(sizeof(TagHolders));
	ListCell *cell;

	holders->tag = pstrdup(tag);
	holders->bitmaps = list_make1(StaticTagBitmap(fleet, tag));
	foreach (cell, DynamicRulesOf(fleet->config, tag))
		holders->bitmaps = lappend(holders->bitmaps,
		                           RuleBitmapOfRequest(fleet, ((DynamicTag *) lfirst(cell))->rule, request));
	return holders;
}

uint64
HoldersInBlock(const TagHolders *holders, int block)
{
	uint64 word = 0;
	ListCell *cell;

	foreach (cell, holders->bitmaps)
		word |= ((Bitmap *) lfirst(cell))->words[block];
	return word;
}

bool
TagIsHeld(const TagHolders *holders, int slot)
{
	return (HoldersInBlock(holders, BlockOf(slot)) & BitOf(slot)) != 0;
}

static void
SyncTagBitmaps(Derived *derived, Fleet *fleet)
{
	ListCell *tag;
	ListCell *bitmap;

	foreach (tag, ((Selection *) derived)->tags)
		foreach (bitmap, ((TagHolders *) lfirst(tag))->bitmaps)
			DerivedSync(fleet, lfirst(bitmap));
}

VECTORIZED static void
AddSteps(int32 *restrict preferences, uint64 word, int32 step)
{
	for (uint64 i = 0; i < BLOCK_HOSTS; i++)
		preferences[i] += step & -(int32) ((word >> i) & 1);
}

VECTORIZED static int32
HighestOf(const int32 *restrict preferences, uint64 hosts)
{
	int32 highest = -PG_INT32_MAX;

	for (uint64 i = 0; i < BLOCK_HOSTS; i++)
	{
		int32 counts = -(int32) ((hosts >> i) & 1);
		int32 contender = (preferences[i] & counts) | (-PG_INT32_MAX & ~counts);

		highest = Max(highest, contender);
	}
	return highest;
}

/* Computes again, for one block, which hosts the tags admit and how much each is preferred. */
static void
UpdateSelection(Derived *derived, Fleet *fleet, int block)
{
	Selection *selection = (Selection *) derived;
	int32 preferences[BLOCK_HOSTS] = {0};
	uint64 admitted = fleet->present[block];
	ListCell *cell;

	foreach (cell, selection->tags)
	{
		const TagHolders *tag = lfirst(cell);
		uint64 holders = HoldersInBlock(tag, block);

		if (tag->strategies & StrategyBit(STRATEGY_REQUIRE))
			admitted &= holders;
		if (tag->strategies & StrategyBit(STRATEGY_EXCLUDE))
			admitted &= ~holders;
		if (tag->strategies & StrategyBit(STRATEGY_PREFER))
			AddSteps(preferences, holders, 1);
		if (tag->strategies & StrategyBit(STRATEGY_AVOID))
			AddSteps(preferences, holders, -1);
	}
	selection->admitted.words[block] = admitted;
	if (!selection->preferences)
		return;
	memcpy(selection->preferences + (Size) block * BLOCK_HOSTS, preferences, sizeof(preferences));
	selection->block_preferences[block] = HighestOf(preferences, admitted);
}

static Derived *
MakeSelection(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.sync_inputs = SyncTagBitmaps, .update_block = UpdateSelection};
	const Mentions *mentions = arg;
	Selection *selection = palloc0(sizeof(Selection));
	int strategies = 0;

	BitmapInit(&selection->admitted, &kind, fleet);
	for (int i = 0; i < mentions->count; i++)
	{
		TagHolders *holders = TagHoldersGet(fleet, mentions->request, mentions->items[i].tag);

		holders->strategies = mentions->items[i].strategies;
		strategies |= holders->strategies;
		selection->tags = lappend(selection->tags, holders);
	}
	if (strategies & (StrategyBit(STRATEGY_PREFER) | StrategyBit(STRATEGY_AVOID)))
	{
		selection->preferences = PallocLines(sizeof(int32) * fleet->capacity);
		selection->block_preferences = PallocLines(sizeof(int32) * BlockOf(fleet->capacity));
	}
	return &selection->admitted.derived;
}

Selection *
SelectionGet(Fleet *fleet, const Request *request)
{
	Mentions mentions = SettleStrategies(fleet, request);
	bool reads_usage = false;
	ListCell *cell;

	if (mentions.count == 0)
		return NULL;

	StringInfo key = DerivedKeyStart('s');

	appendBinaryStringInfo(key, (const char *) &fleet->config->generation, sizeof(uint64));
	for (int i = 0; i < mentions.count; i++)
	{
		DerivedKeyAdd(key, mentions.items[i].tag);
		appendStringInfoCharMacro(key, (char) mentions.items[i].strategies);
		foreach (cell, DynamicRulesOf(fleet->config, mentions.items[i].tag))
		{
			const Rule *rule = ((DynamicTag *) lfirst(cell))->rule;

			reads_usage |= rule->reads_usage;
			RuleKeyAddRequest(key, rule, request);
		}
	}
	return DerivedGetBrief(fleet, key, reads_usage, MakeSelection, &mentions);
}
