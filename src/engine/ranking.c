/*
 * ranking.c
 *	  Finding the best hosts without scoring most of them.
 *
 * This is a tournament in three rounds: hosts, blocks of hosts, and regions of blocks. A block enters with a
 * bound on its best host, and is scored only when that bound wins. It then enters again with its true best,
 * and when a true best wins, no other host can beat it. Only then are the predicates asked about that host,
 * so conditions and users' functions run in the order of rank.
 *
 * Preference comes before score, so at first only the stretch of regions with the highest preference enters.
 */
#include "postgres.h"

#include "engine/rules/supply.h"
#include "miscadmin.h"

#define REGION_BLOCKS BLOCK_HOSTS /* so that Winner can judge both */
#define KEPT_BLOCKS 8
#define ABSENT PG_INT32_MIN

/* Past this many, scoring every host once and sorting is cheaper. */
#define MOST_HOSTS_BY_TOURNAMENT 256

/* Once one block in so many has turned out to have few hosts left, the rest are sifted in one sweep. */
#define BLOCKS_PER_SPARSE_ONE 64

/* Where so many winners of a block were refused, the rest of it is likely to be. */
#define MOST_REFUSALS_IN_BLOCK 4

typedef struct Standing
{
	int32 preference; /* or ABSENT */
	int32 rank;       /* of the name: it also tells the host, and so the block */
	int64 score;      /* DoubleToBits */
} Standing;

static const Standing nobody = {ABSENT, PG_INT32_MAX, 0};

typedef struct Round
{
	int32 *preferences;
	int32 *ranks;
	int64 *scores;
} Round;

/* The preferences and scores of the hosts of one block. */
typedef struct BlockScores
{
	int32 preferences[BLOCK_HOSTS];
	int64 scores[BLOCK_HOSTS];
	int block;
} pg_attribute_aligned(LINE_BYTES) BlockScores;

struct Ranking
{
	Decision *decision;
	uint64 *allowed; /* to start again from; NULL if that cannot happen */
	uint64 *hosts;   /* that no shortcut has ruled out */
	uint64 *scored;  /* a bit for each block */
	uint8 *refusals; /* by block */
	int until_sweep; /* the sparse blocks to go */
	int region_count;
	int first_region; /* from here up to end_region, they have entered */
	int end_region;
	int32 top_preference; /* which no block outside those has */
	Round blocks;
	Round regions;

	/* Of the latest blocks, so that a host can drop out without the rest being scored again. */
	BlockScores kept[KEPT_BLOCKS];
};

/* The best of BLOCK_HOSTS entrants. A loop of a fixed length needs no slow ending for what is left over. */
VECTORIZED static Standing
Winner(const int32 *restrict preferences, const int32 *restrict ranks, const int64 *restrict scores)
{
	int32 preference = ABSENT;
	int64 score = 0;
	int32 rank = PG_INT32_MAX;

	for (int i = 0; i < BLOCK_HOSTS; i++)
		preference = Max(preference, preferences[i]);
	for (int i = 0; i < BLOCK_HOSTS; i++)
	{
		int64 contender = scores[i] & -(int64) (preferences[i] == preference);

		score = Max(score, contender);
	}
	for (int i = 0; i < BLOCK_HOSTS; i++)
	{
		int32 beaten = (preferences[i] != preference) | (scores[i] != score);
		int32 contender = ranks[i] | (-beaten & PG_INT32_MAX);

		rank = Min(rank, contender);
	}
	return (Standing){preference, rank, score};
}

/* The compiler may not fuse the two operations (-ffp-contract=off), so every CPU rounds alike. */
VECTORIZED static void
AddWeighted(int64 *restrict totals, const double *restrict scores, double weight, int count)
{
	for (int i = 0; i < count; i++)
		totals[i] = DoubleToBits(BitsToDouble(totals[i]) + weight * scores[i]);
}

VECTORIZED static void
AddConstant(int64 *restrict totals, double constant, int count)
{
	for (int i = 0; i < count; i++)
		totals[i] = DoubleToBits(BitsToDouble(totals[i]) + constant);
}

VECTORIZED static void
MarkAbsentHosts(int32 *restrict preferences, uint64 hosts)
{
	for (uint64 i = 0; i < BLOCK_HOSTS; i++)
		preferences[i] = (hosts >> i) & 1 ? preferences[i] : ABSENT;
}

/* Returns the highest preference of the others. */
VECTORIZED static int32
MarkAbsentBlocks(int32 *restrict preferences, const uint64 *restrict hosts, int count)
{
	int32 highest = ABSENT;

	for (int i = 0; i < count; i++)
	{
		int32 counts = -(int32) (((uint32) hosts[i] | (uint32) (hosts[i] >> 32)) != 0);
		int32 preference = (preferences[i] & counts) | (ABSENT & ~counts);

		preferences[i] = preference;
		highest = Max(highest, preference);
	}
	return highest;
}

static Round
RoundCreate(int count)
{
	int64 *space = PallocLines((sizeof(int64) + 2 * sizeof(int32)) * count);

	return (Round){.scores = space,
	               .preferences = (int32 *) (space + count),
	               .ranks = (int32 *) (space + count) + count};
}

static void
RoundEnter(Round *round, int i, Standing standing)
{
	round->preferences[i] = standing.preference;
	round->ranks[i] = standing.rank;
	round->scores[i] = standing.score;
}

static inline bool
Beats(Standing a, Standing b)
{
	if (a.preference != b.preference)
		return a.preference > b.preference;
	return a.score != b.score ? a.score > b.score : a.rank < b.rank;
}

static inline Standing
RoundWinner(const Round *round, int first, int end)
{
	Standing winner = nobody;

	for (int i = first; i < end;)
	{
		bool many = end - i >= BLOCK_HOSTS;
		Standing next = many ? Winner(round->preferences + i, round->ranks + i, round->scores + i)
		                     : (Standing){round->preferences[i], round->ranks[i], round->scores[i]};

		if (Beats(next, winner))
			winner = next;
		i += many ? BLOCK_HOSTS : 1;
	}
	return winner;
}

static void
PlayRegion(Ranking *ranking, int region)
{
	const Round *blocks = &ranking->blocks;
	int first = region * REGION_BLOCKS;

	RoundEnter(&ranking->regions, region,
	           Winner(blocks->preferences + first, blocks->ranks + first, blocks->scores + first));
}

/* Enters every block of those regions with its bound. */
static void
EnterRegions(Ranking *ranking, int first_region, int end_region)
{
	Decision *decision = ranking->decision;
	int first = first_region * REGION_BLOCKS;
	int count = Min(end_region * REGION_BLOCKS, FleetBlocks(decision->fleet)) - first;

	if (count <= 0)
		return;

	int64 *scores = memset(ranking->blocks.scores + first, 0, sizeof(int64) * count);
	double *bounds = palloc(sizeof(double) * count);

	memcpy(ranking->blocks.ranks + first, decision->fleet->block_ranks + first, sizeof(int32) * count);
	memset(ranking->refusals + first, 0, count);
	for (int i = 0; i < decision->priority_count; i++)
	{
		const ActivePriority *active = &decision->priorities[i];
		const Priority *priority = active->priority;

		if (priority->bound_blocks && priority->bound_blocks(decision, active->state, first, count, bounds))
			AddWeighted(scores, bounds, active->weight, count);
		else
			AddConstant(scores, active->weight * TOP_SCORE, count);
	}
	pfree(bounds);
	for (int region = first_region; region < end_region; region++)
		PlayRegion(ranking, region);
}

static void
EnterOtherRegions(Ranking *ranking)
{
	EnterRegions(ranking, 0, ranking->first_region);
	EnterRegions(ranking, ranking->end_region, ranking->region_count);
	ranking->first_region = 0;
	ranking->end_region = ranking->region_count;
	ranking->top_preference = ABSENT;
}

static void
ScoreHosts(Decision *decision, int block, uint64 hosts, int64 *totals)
{
	double scores[BLOCK_HOSTS] pg_attribute_aligned(LINE_BYTES);

	for (int i = 0; i < decision->priority_count; i++)
	{
		const ActivePriority *active = &decision->priorities[i];
		const Priority *priority = active->priority;

		if (!priority->score_block || !priority->score_block(decision, active->state, block, scores))
		{
			memset(scores, 0, sizeof(scores));
			foreach_bit (bit, hosts)
				scores[bit] = priority->score(decision, active->state, block * BLOCK_HOSTS + bit);
		}
		AddWeighted(totals, scores, active->weight, BLOCK_HOSTS);
	}
}

static void
EnterWinner(Ranking *ranking, const BlockScores *scores)
{
	const int32 *ranks = ranking->decision->fleet->ranks + (Size) scores->block * BLOCK_HOSTS;

	RoundEnter(&ranking->blocks, scores->block, Winner(scores->preferences, ranks, scores->scores));
	PlayRegion(ranking, scores->block / REGION_BLOCKS);
}

static pg_attribute_always_inline void
PrefetchBytes(const void *start, Size size)
{
#pragma GCC unroll 8
	for (Size offset = 0; offset < size; offset += LINE_BYTES)
		__builtin_prefetch((const char *) start + offset);
}

/* Asked for together, the block's parts of the columns arrive in little more than the time of one. */
static pg_attribute_always_inline void
PrefetchBlock(const Decision *decision, int block)
{
	const Demand *demand = &decision->demands[decision->demand_count - 1];
	int first = block * BLOCK_HOSTS;

	for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
	{
		PrefetchBytes(need->column->free + first, sizeof(double) * BLOCK_HOSTS);
		PrefetchBytes(need->column->allocatable + first, sizeof(double) * BLOCK_HOSTS);
	}
	PrefetchBytes(decision->fleet->ranks + first, sizeof(int32) * BLOCK_HOSTS);
	if (decision->selection && decision->selection->preferences)
		PrefetchBytes(decision->selection->preferences + first, sizeof(int32) * BLOCK_HOSTS);
}

static void
PlayBlock(Ranking *ranking, int block)
{
	Decision *decision = ranking->decision;
	BlockScores *scores = &ranking->kept[block % KEPT_BLOCKS];
	uint64 hosts = DecisionSiftBlock(decision, block, ranking->hosts[block]);

	if (block < ranking->first_region * REGION_BLOCKS || block >= ranking->end_region * REGION_BLOCKS)
		EnterOtherRegions(ranking);
	*scores = (BlockScores){.block = block};
	if (decision->selection && decision->selection->preferences)
		memcpy(scores->preferences, decision->selection->preferences + (Size) block * BLOCK_HOSTS,
		       sizeof(scores->preferences));
	if (decision->parts_prefer)
		foreach_bit (bit, PartsAddPreferences(decision, block, hosts, scores->preferences))
			scores->preferences[bit] = DecisionPreference(decision, block * BLOCK_HOSTS + bit);
	MarkAbsentHosts(scores->preferences, hosts);
	if (hosts)
		ScoreHosts(decision, block, hosts, scores->scores);
	ranking->hosts[block] = hosts;
	BitAssign(ranking->scored, block, true);
	EnterWinner(ranking, scores);
}

/* The scores of the host's block, or NULL if they have not been kept. */
static BlockScores *
KeptScoresOf(Ranking *ranking, int slot)
{
	BlockScores *scores = &ranking->kept[BlockOf(slot) % KEPT_BLOCKS];

	return BitIsSet(ranking->scored, BlockOf(slot)) && scores->block == BlockOf(slot) ? scores : NULL;
}

static void
Start(Ranking *ranking, const uint64 *allowed)
{
	Decision *decision = ranking->decision;
	Round *round = &ranking->blocks;
	int blocks = FleetBlocks(decision->fleet);

	memcpy(ranking->hosts, allowed, sizeof(uint64) * blocks);
	DecisionNarrow(decision, ON_ANYTHING, ranking->hosts);

	if (decision->selection && decision->selection->preferences)
		memcpy(round->preferences, decision->selection->block_preferences, sizeof(int32) * blocks);
	else
		memset(round->preferences, 0, sizeof(int32) * blocks);
	for (int block = 0; decision->most_part_preference > 0 && block < blocks; block++)
		round->preferences[block] += decision->most_part_preference;
	ranking->region_count = ranking->first_region = ranking->end_region = 0;
	ranking->top_preference = ABSENT;
	for (int first = 0; first < blocks; first += REGION_BLOCKS)
	{
		int32 highest = MarkAbsentBlocks(round->preferences + first, ranking->hosts + first,
		                                 Min(REGION_BLOCKS, blocks - first));

		if (highest == ABSENT || highest < ranking->top_preference)
			continue;
		if (highest > ranking->top_preference)
			ranking->first_region = first / REGION_BLOCKS;
		ranking->end_region = first / REGION_BLOCKS + 1;
		ranking->top_preference = highest;
	}
	if (ranking->top_preference == ABSENT)
		return;

	ranking->until_sweep = blocks / BLOCKS_PER_SPARSE_ONE + 1;
	ranking->region_count = (blocks + REGION_BLOCKS - 1) / REGION_BLOCKS;
	memset(ranking->scored, 0, sizeof(uint64) * (BlockOf(blocks) + 1));
	EnterRegions(ranking, ranking->first_region, ranking->end_region);
}

Ranking *
RankingBegin(Decision *decision, const uint64 *allowed)
{
	Ranking *ranking = PallocLines(sizeof(Ranking));
	int blocks = FleetBlocks(decision->fleet);
	int places = (int) TYPEALIGN(REGION_BLOCKS, blocks); /* the last region is filled up */

	Assert(!decision->fleet->ranks_stale);

	ranking->decision = decision;
	allowed = allowed ? allowed : decision->fleet->present;
	ranking->allowed = NULL;
	if (decision->affects_others || decision->fleet->plain)
		ranking->allowed = memcpy(palloc(sizeof(uint64) * blocks), allowed, sizeof(uint64) * blocks);
	ranking->hosts = PallocLines(sizeof(uint64) * blocks);
	ranking->scored = palloc(sizeof(uint64) * (BlockOf(blocks) + 1));
	ranking->refusals = palloc(blocks);
	ranking->blocks = RoundCreate(places);
	for (int place = blocks; place < places; place++)
		RoundEnter(&ranking->blocks, place, nobody);
	ranking->regions = RoundCreate(blocks / REGION_BLOCKS + 1);
	DecisionSurvey(decision);
	Start(ranking, allowed);
	return ranking;
}

static int
CompareCandidates(const void *left, const void *right, void *ranks)
{
	const Candidate *a = left;
	const Candidate *b = right;

	if (a->preference != b->preference)
		return a->preference > b->preference ? -1 : 1;
	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return ((int32 *) ranks)[a->slot] - ((int32 *) ranks)[b->slot];
}

/* The best "top" of those hosts, or all for a top of 0. It scores every one that the built-in predicates
 * admit. */
static Candidate *
SortAll(Decision *decision, const uint64 *allowed, int top, int *count)
{
	const Fleet *fleet = decision->fleet;
	Candidate *candidates =
	    MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Candidate) * (fleet->count + 1));
	int scored = 0;

	for (int slot = 0; slot < fleet->slots; slot++)
	{
		CHECK_FOR_INTERRUPTS();
		if (BitIsSet(allowed, slot) && DecisionBuiltinsAdmit(decision, slot))
			candidates[scored++] =
			    (Candidate){slot, DecisionPreference(decision, slot), DecisionScore(decision, slot)};
	}
	qsort_interruptible(candidates, scored, sizeof(Candidate), CompareCandidates, fleet->ranks);
	*count = 0;
	for (int i = 0; i < scored && (top == 0 || *count < top); i++)
	{
		Verdict verdict = {.wants_fits = decision->wants_fits};

		CHECK_FOR_INTERRUPTS();
		if (DecisionRefuser(decision, candidates[i].slot, &verdict))
			continue;
		candidates[i].fits = verdict.fits;
		candidates[(*count)++] = candidates[i];
	}
	return candidates;
}

static bool
PlainBest(Ranking *ranking, Candidate *best)
{
	int count;
	Candidate *sorted = SortAll(ranking->decision, ranking->allowed, 1, &count);

	if (count > 0)
		*best = *sorted;
	pfree(sorted);
	return count > 0;
}

static int64
BestScore(Decision *decision, int block, uint64 hosts)
{
	double best = 0;

	foreach_bit (bit, hosts)
	{
		double score = DecisionScore(decision, block * BLOCK_HOSTS + bit);

		best = Max(best, score);
	}
	return DoubleToBits(best);
}

/*
 * Where the predicates leave few hosts, bounds over whole blocks say little, and most blocks would be played.
 * For far less, this takes the empty blocks out and bounds the sparse ones by their own hosts.
 */
static void
Sweep(Ranking *ranking)
{
	Decision *decision = ranking->decision;
	int blocks = FleetBlocks(decision->fleet);

	EnterOtherRegions(ranking);
	DecisionSift(decision, ranking->hosts);

	/* A priority that picks devices is too dear to score hosts that may never win. */
	for (int block = 0; !decision->device_chooser && block < blocks; block++)
		if (ranking->hosts[block] && IsSparse(ranking->hosts[block]) && !BitIsSet(ranking->scored, block))
			ranking->blocks.scores[block] = BestScore(decision, block, ranking->hosts[block]);
	MarkAbsentBlocks(ranking->blocks.preferences, ranking->hosts, blocks);
	for (int region = 0; region < ranking->region_count; region++)
		PlayRegion(ranking, region);
}

/* Takes the host out of the tournament, until it starts again. */
static void
Eliminate(Ranking *ranking, int slot)
{
	BlockScores *scores = KeptScoresOf(ranking, slot);

	BitAssign(ranking->hosts, slot, false);
	if (!scores)
	{
		PlayBlock(ranking, BlockOf(slot));
		return;
	}
	scores->preferences[slot % BLOCK_HOSTS] = ABSENT;
	EnterWinner(ranking, scores);
}

/* The host has won, but a predicate refuses it. Users' predicates are never asked ahead of time. */
static void
Disqualify(Ranking *ranking, int slot)
{
	int block = BlockOf(slot);

	if (++ranking->refusals[block] != MOST_REFUSALS_IN_BLOCK)
	{
		Eliminate(ranking, slot);
		return;
	}
	ranking->hosts[block] =
	    DecisionNarrowBlock(ranking->decision, ON_ANYTHING, block, ranking->hosts[block] & ~BitOf(slot));
	foreach_bit (bit, ranking->hosts[block])
		if (!DecisionBuiltinsAdmit(ranking->decision, block * BLOCK_HOSTS + bit))
			ranking->hosts[block] &= ~BitOf(bit);
	PlayBlock(ranking, block);
}

/* The best host stays in the ranking until it is dropped or changed. */
bool
RankingBest(Ranking *ranking, Candidate *best)
{
	Decision *decision = ranking->decision;

	if (ranking->allowed && decision->fleet->plain)
		return PlainBest(ranking, best);
	for (;;)
	{
		Standing winner = RoundWinner(&ranking->regions, ranking->first_region, ranking->end_region);

		if (winner.preference < ranking->top_preference)
		{
			EnterOtherRegions(ranking);
			continue;
		}
		if (winner.preference == ABSENT)
			return false;

		int slot = decision->fleet->by_name[winner.rank];
		Verdict verdict = {.wants_fits = decision->wants_fits};

		CHECK_FOR_INTERRUPTS();
		if (!BitIsSet(ranking->scored, BlockOf(slot)))
		{
			PrefetchBlock(decision, BlockOf(slot));
			PlayBlock(ranking, BlockOf(slot));
			if (IsSparse(ranking->hosts[BlockOf(slot)]) && --ranking->until_sweep == 0)
				Sweep(ranking);
		}
		else if (decision->scores_lazily && DecisionBuiltinsAdmit(decision, slot) &&
		         DoubleToBits(DecisionScore(decision, slot)) < winner.score)
			PlayBlock(ranking, BlockOf(slot)); /* the host has won with a bound, and now has its score */
		else if (DecisionRefuser(decision, slot, &verdict))
			Disqualify(ranking, slot);
		else
		{
			/* The shortcuts over blocks agree with the steps for one host, to the last bit. */
			Assert(winner.preference == DecisionPreference(decision, slot));
			Assert(winner.score == DoubleToBits(DecisionScore(decision, slot)));
			*best = (Candidate){slot, winner.preference, BitsToDouble(winner.score), verdict.fits};
			return true;
		}

		/* No host beats the bound with which its block entered. */
		Assert(ranking->blocks.preferences[BlockOf(slot)] < winner.preference ||
		       (ranking->blocks.preferences[BlockOf(slot)] == winner.preference &&
		        ranking->blocks.scores[BlockOf(slot)] <= winner.score));
	}
}

void
RankingDrop(Ranking *ranking, int slot)
{
	if (ranking->allowed)
		BitAssign(ranking->allowed, slot, false);
	if (ranking->region_count > 0)
		Eliminate(ranking, slot);
}

/* The host, which was the best, has gained an instance. */
void
RankingChanged(Ranking *ranking, int slot)
{
	DecisionSync(ranking->decision);
	if (ranking->decision->affects_others)
	{
		DecisionSurvey(ranking->decision);
		Start(ranking, ranking->allowed);
	}
	else if (ranking->region_count > 0)
		PlayBlock(ranking, BlockOf(slot));
}

/* A top of 0 means all. */
Candidate *
RankingTop(Decision *decision, int top, int *count)
{
	if (top == 0 || top > MOST_HOSTS_BY_TOURNAMENT || decision->fleet->plain)
	{
		DecisionSurvey(decision);
		return SortAll(decision, decision->fleet->present, top, count);
	}

	Candidate *candidates = palloc(sizeof(Candidate) * top);
	Ranking *ranking = RankingBegin(decision, NULL);

	for (*count = 0; *count < top && RankingBest(ranking, &candidates[*count]); ++*count)
		if (*count + 1 < top)
			RankingDrop(ranking, candidates[*count].slot);
	return candidates;
}
