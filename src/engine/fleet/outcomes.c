/*
 * outcomes.c
 *	  On which hosts a condition holds, found out no further than somebody asks.
 *
 * Outcomes are keyed by the condition and by those values of the request that it can read. So a request that
 * differs only in other ways evaluates nothing. A new value goes through the sieve (condition/sieve.h) first,
 * and the evaluator gets the hosts that are left in doubt.
 */
#include "postgres.h"

#include "condition/sieve.h"
#include "engine/fleet/outcomes.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* The allowance for columns, with room for the digests of a condition of many terms. */
#define BYTES_PER_HOST_WITH_TERMS 160

#define CACHE_LINE_BYTES 64
#define PREFETCHED_LINES 4

/* The digests of one term, which are made when their block is sifted. */
typedef struct TermColumn
{
	Bitmap stale;
	const Condition *term;
	DigestBlock *blocks;
} TermColumn;

typedef struct WantedTerm
{
	const Rule *rule;
	Term term;
} WantedTerm;

static void
MarkAllStale(Derived *derived, Fleet *fleet)
{
	memcpy(((Bitmap *) derived)->words, fleet->present, sizeof(uint64) * FleetBlocks(fleet));
}

static void
MarkStale(Derived *derived, Fleet *fleet, int slot)
{
	BitAssign(((Bitmap *) derived)->words, slot, BitIsSet(fleet->present, slot));
}

static Derived *
MakeTermColumn(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.build = MarkAllStale, .update_host = MarkStale};
	const WantedTerm *wanted = arg;
	TermColumn *column = palloc0(sizeof(TermColumn));

	DerivedAllow(fleet, BYTES_PER_HOST_WITH_TERMS);
	BitmapInit(&column->stale, &kind, fleet);
	column->term = TermOf(RuleGet(fleet, wanted->rule->source)->compiled, wanted->term);
	column->blocks = palloc0(sizeof(DigestBlock) * BlockOf(fleet->capacity));
	return &column->stale.derived;
}

/*
 * They lie all over memory, and waiting for each in turn would cost more than evaluating. Unless this is
 * inlined, gcc finds that it has no effect and drops the call.
 */
static pg_attribute_always_inline void
PrefetchAttributes(const Fleet *fleet, int block, uint64 hosts)
{
	foreach_bit (bit, hosts)
	{
		const char *attributes = (const char *) fleet->hosts[block * BLOCK_HOSTS + bit].attributes;

		for (Size line = 0; line < PREFETCHED_LINES; line++)
			__builtin_prefetch(attributes + line * CACHE_LINE_BYTES);
	}
}

static pg_noinline void
RefreshDigests(TermColumn *column, Fleet *fleet, int block)
{
	MemoryContext caller = EnterConditionScratch();

	PrefetchAttributes(fleet, block, column->stale.words[block]);
	foreach_bit (bit, column->stale.words[block])
	{
		ConditionInput input = InputOf(&(RuleSubject){fleet, block * BLOCK_HOSTS + bit, &(Request){0}});

		TermDigest(column->term, &input, &column->blocks[block], bit);
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	column->stale.words[block] = 0;
}

typedef struct TermSearch
{
	Fleet *fleet;
	Outcomes *outcomes;
} TermSearch;

/* A term gets a column when it is met again, since one with a value of the day in it never is. */
static const DigestBlock *
FindDigests(void *arg, Term term)
{
	TermSearch *search = arg;
	Outcomes *outcomes = search->outcomes;
	const Condition *compiled = TermOf(outcomes->rule->compiled, term);
	StringInfo key = DerivedKeyStart('#');

	TermAddToKey(key, compiled);
	if (!DerivedIsWantedAgain(search->fleet, key, ReadsUsage(compiled)))
		return NULL;

	TermColumn *column = DerivedGet(search->fleet, key, ReadsUsage(compiled), MakeTermColumn,
	                                &(WantedTerm){outcomes->rule, term});
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(outcomes));

	outcomes->terms = list_append_unique_ptr(outcomes->terms, column);
	MemoryContextSwitchTo(caller);
	return column->blocks;
}

static void
SiftBlock(Outcomes *outcomes, Fleet *fleet, int block)
{
	uint64 proven;

	foreach_ptr (TermColumn, column, outcomes->terms)
	{
		DerivedSync(fleet, &column->stale.derived);
		if (column->stale.words[block])
			RefreshDigests(column, fleet, block);
	}
	outcomes->possible.words[block] &= SieveBlock(outcomes->sieve, block, &proven);
	outcomes->proven[block] |= proven & outcomes->possible.words[block];
	BitAssign(outcomes->sifted, block, true);
}

uint64
OutcomesSift(Outcomes *outcomes, Fleet *fleet, int block, uint64 hosts)
{
	if (outcomes->sieve && !fleet->plain && !BitIsSet(outcomes->sifted, block))
		SiftBlock(outcomes, fleet, block);
	return hosts & outcomes->possible.words[block];
}

uint64
OutcomesSettle(Outcomes *outcomes, Fleet *fleet, int block, uint64 hosts)
{
	const Host *last = NULL;
	bool holds = false;
	uint64 in_doubt = OutcomesSift(outcomes, fleet, block, hosts) & ~outcomes->proven[block];

	PrefetchAttributes(fleet, block, in_doubt);
	foreach_bit (bit, in_doubt)
	{
		int slot = block * BLOCK_HOSTS + bit;

		/* Neighbours are often alike. */
		if (!last || !outcomes->rule->reads_only_attributes ||
		    fleet->hosts[slot].attributes != last->attributes)
			holds = RuleEvaluate(outcomes->rule, fleet, slot, &outcomes->request, NULL) == CONDITION_TRUE;
		last = &fleet->hosts[slot];
		BitAssign(outcomes->possible.words, slot, holds);
		BitAssign(outcomes->proven, slot, holds);
	}
	return hosts & outcomes->proven[block];
}

static void
ForgetAll(Derived *derived, Fleet *fleet)
{
	Outcomes *outcomes = (Outcomes *) derived;
	int blocks = FleetBlocks(fleet);

	memcpy(outcomes->possible.words, fleet->present, sizeof(uint64) * blocks);
	memset(outcomes->proven, 0, sizeof(uint64) * blocks);
	memset(outcomes->sifted, 0, sizeof(uint64) * (BlockOf(blocks) + 1));
}

static void
ForgetHost(Derived *derived, Fleet *fleet, int slot)
{
	Outcomes *outcomes = (Outcomes *) derived;

	BitAssign(outcomes->possible.words, slot, BitIsSet(fleet->present, slot));
	BitAssign(outcomes->proven, slot, false);
}

static void
SettleAll(Derived *derived, Fleet *fleet)
{
	ForgetAll(derived, fleet);
	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		CHECK_FOR_INTERRUPTS();
		OutcomesSettle((Outcomes *) derived, fleet, block, fleet->present[block]);
	}
}

static void
SettleHost(Derived *derived, Fleet *fleet, int slot)
{
	ForgetHost(derived, fleet, slot);
	OutcomesSettle((Outcomes *) derived, fleet, BlockOf(slot), BitOf(slot));
}

static const DerivedKind lazy = {.build = ForgetAll, .update_host = ForgetHost};
static const DerivedKind eager = {.build = SettleAll, .update_host = SettleHost};

typedef struct WantedOutcomes
{
	const DerivedKind *kind;
	const Rule *rule;
	const Request *request;
} WantedOutcomes;

static bool
ReadsRequest(const Rule *rule)
{
	const ConditionReads *reads = ConditionReadsOf(rule->compiled, CONDITION_SERVER);

	return reads->whole || reads->keys != NIL;
}

static Derived *
MakeOutcomes(Fleet *fleet, const void *arg)
{
	const WantedOutcomes *wanted = arg;
	Outcomes *outcomes = palloc0(sizeof(Outcomes));
	int blocks = BlockOf(fleet->capacity);

	BitmapInit(&outcomes->possible, wanted->kind, fleet);
	outcomes->proven = palloc0(sizeof(uint64) * blocks);
	outcomes->sifted = palloc0(sizeof(uint64) * (BlockOf(blocks) + 1));

	/* A tag's or a shape's rule may belong to a configuration that this column outlives. */
	outcomes->rule = wanted->kind == &lazy ? wanted->rule : RuleGet(fleet, wanted->rule->source);
	if (ReadsRequest(outcomes->rule))
		outcomes->request.attributes = ServerDocument(wanted->request);

	ConditionInput input = InputOf(&(RuleSubject){fleet, NO_SLOT, &outcomes->request});
	MemoryContext own = EnterConditionScratch();

	outcomes->sieve =
	    SieveCreate(outcomes->rule->compiled, &input, FindDigests, &(TermSearch){fleet, outcomes}, own);
	MemoryContextReset(MemoryContextSwitchTo(own));
	return &outcomes->possible.derived;
}

static void *
GetColumn(Fleet *fleet, const WantedOutcomes *wanted, bool is_brief)
{
	StringInfo key = DerivedKeyStart(wanted->kind == &lazy ? 'o' : 'b');

	DerivedKeyAdd(key, wanted->rule->source);
	RuleKeyAddRequest(key, wanted->rule, wanted->request);
	return (is_brief ? DerivedGetBrief : DerivedGet)(fleet, key, wanted->rule->reads_usage, MakeOutcomes,
	                                                 wanted);
}

Outcomes *
OutcomesGet(Fleet *fleet, const Request *request)
{
	return GetColumn(fleet, &(WantedOutcomes){&lazy, RuleOfRequest(fleet, request), request}, true);
}

Bitmap *
RuleBitmap(Fleet *fleet, const Rule *rule, const Request *request)
{
	return GetColumn(fleet, &(WantedOutcomes){&eager, rule, request}, false);
}

Bitmap *
RuleBitmapOfRequest(Fleet *fleet, const Rule *rule, const Request *request)
{
	return GetColumn(fleet, &(WantedOutcomes){&eager, rule, request}, ReadsRequest(rule));
}
