/*
 * properties.c
 *	  What the properties of a queue mean, and how they are inherited.
 *
 * A queue starts with what it inherits, and then reads its own properties. A value that cannot be used acts
 * as the default, and so hides the parent's.
 */
#include "postgres.h"

#include <math.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/typed_text.h"
#include "common/string.h"
#include "engine/mode.h"
#include "engine/rules/registry.h"
#include "queue/properties.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#define ALL_MODES (~0)
#define A_LENGTH_OF_TIME "a length of time, such as 30s"
#define A_PROVIDER "the name of a provider"
#define PROVIDER_PROPERTY "job.provider"

bool preemption_enabled = false;
int preemption_delay = 30 * 1000;

/* Sets the queue's member. For a text that cannot be used it sets the default, and returns false. */
typedef bool (*PropertyReader)(Queue *queue, const char *text);

typedef struct Property
{
	const char *key;
	PropertyReader read;
	const char *expected;
} Property;

static bool
IsWord(const char *text, const char *word)
{
	return pg_strcasecmp(TrimBlanks(text), word) == 0;
}

static bool
ReadInteger(const char *text, int32 *value, int32 otherwise)
{
	char *end;

	errno = 0;
	*value = strtoint(text, &end, 10);
	if (errno == 0 && end != text && *end == '\0')
		return true;
	*value = otherwise;
	return false;
}

/* Up to a century, so that no sum with it can pass the last timestamp. */
static bool
ReadInterval(const char *text, const Interval **value)
{
	const Interval *interval = IntervalFromText(TrimBlanks(text));
	bool is_usable = interval && IntervalSign(interval) >= 0 && llabs((int64) interval->month) <= 1200 &&
	                 llabs((int64) interval->day) <= 36600 &&
	                 fabs((double) interval->time) <= 36600.0 * USECS_PER_DAY;

	*value = is_usable ? interval : NULL;
	return is_usable;
}

static bool
ReadPositiveInterval(const char *text, const Interval **value)
{
	if (ReadInterval(text, value) && IntervalSign(*value) > 0)
		return true;
	*value = NULL;
	return IsWord(text, "none");
}

/* YuniKorn knows "fair" only in lower case. */
static bool
ReadSortPolicy(Queue *queue, const char *text)
{
	queue->sort_policy = strcmp(text, "fair") == 0  ? SORT_FAIR
	                     : IsWord(text, "owner")    ? SORT_OWNER
	                     : IsWord(text, "slowdown") ? SORT_SLOWDOWN
	                                                : SORT_FIFO;
	return queue->sort_policy != SORT_FIFO || IsWord(text, "fifo");
}

static bool
ReadSortPriority(Queue *queue, const char *text)
{
	queue->sorts_by_priority = pg_strcasecmp(text, "disabled") != 0;
	return !queue->sorts_by_priority || IsWord(text, "enabled");
}

static bool
ReadPriorityPolicy(Queue *queue, const char *text)
{
	queue->fences_priority = pg_strcasecmp(text, "fence") == 0;
	return queue->fences_priority || IsWord(text, "default");
}

static bool
ReadPriorityOffset(Queue *queue, const char *text)
{
	return ReadInteger(text, &queue->priority_offset, 0);
}

static bool
ReadPriorityMax(Queue *queue, const char *text)
{
	return ReadInteger(TrimBlanks(text), &queue->priority_max, PG_INT32_MAX) || IsWord(text, "none");
}

static bool
ReadPreemptionPolicy(Queue *queue, const char *text)
{
	queue->fences_preemption = IsWord(text, "fence");
	queue->preemption_disabled = IsWord(text, "disabled");
	return queue->fences_preemption || queue->preemption_disabled || IsWord(text, "default");
}

static bool
ReadPreemptionDelay(Queue *queue, const char *text)
{
	return ReadInterval(text, &queue->preemption_delay);
}

static bool
ReadMinRuntime(Queue *queue, const char *text)
{
	return ReadInterval(text, &queue->preemption_min_runtime);
}

static bool
ReadStopGrace(Queue *queue, const char *text)
{
	return ReadInterval(text, &queue->stop_grace);
}

static bool
ReadHalfLife(Queue *queue, const char *text)
{
	return ReadPositiveInterval(text, &queue->usage_half_life);
}

static bool
ReadTimeLimit(Queue *queue, const char *text)
{
	return ReadPositiveInterval(text, &queue->time_limit);
}

static bool
ReadModes(Queue *queue, const char *text)
{
	const char *const separators = ", \t\r\n";
	int modes = 0;

	queue->job_modes = ALL_MODES;
	for (const char *rest = text; *(rest += strspn(rest, separators)) != '\0';)
	{
		size_t length = strcspn(rest, separators);
		const char *word = pnstrdup(rest, length);
		int mode = 0;

		while (mode_names[mode] && !IsWord(word, mode_names[mode]))
			mode++;
		if (!mode_names[mode])
			return IsWord(text, "all");
		modes |= 1 << mode;
		rest += length;
	}
	if (modes != 0)
		queue->job_modes = modes;
	return modes != 0;
}

static bool
ReadProvider(Queue *queue, const char *text)
{
	queue->job_provider = *SkipBlanks(text) != '\0' && !IsWord(text, "none") ? TrimBlanks(text) : NULL;
	return *SkipBlanks(text) != '\0';
}

static const Property known_properties[] = {
    {"application.sort.policy", ReadSortPolicy, "fifo, fair, owner or slowdown"},
    {"application.sort.priority", ReadSortPriority, "enabled or disabled"},
    {"job.modes", ReadModes, "a list of the modes now, try, wait and batch"},
    {PROVIDER_PROPERTY, ReadProvider, A_PROVIDER},
    {"preemption.delay", ReadPreemptionDelay, A_LENGTH_OF_TIME},
    {"preemption.minruntime", ReadMinRuntime, A_LENGTH_OF_TIME},
    {"preemption.policy", ReadPreemptionPolicy, "default, fence or disabled"},
    {"priority.max", ReadPriorityMax, "a 32-bit integer"},
    {"priority.offset", ReadPriorityOffset, "a 32-bit integer"},
    {"priority.policy", ReadPriorityPolicy, "default or fence"},
    {"stop.grace", ReadStopGrace, A_LENGTH_OF_TIME},
    {"time.limit", ReadTimeLimit, "a length of time above zero, such as 12h"},
    {HALF_LIFE_PROPERTY, ReadHalfLife, "a length of time above zero, such as 7d"},
};

/* Offsets and fences are never inherited. As in YuniKorn, its own orders do not reach dynamic queues. */
static void
Inherit(Queue *queue)
{
	static const Queue defaults = {
	    .sorts_by_priority = true, .priority_max = PG_INT32_MAX, .job_modes = ALL_MODES};
	const Queue *parent = queue->parent ? queue->parent : &defaults;

	queue->sort_policy = queue->dynamic && parent->sort_policy == SORT_FAIR ? SORT_FIFO : parent->sort_policy;
	queue->sorts_by_priority = queue->dynamic || parent->sorts_by_priority;
	queue->priority_max = parent->priority_max;
	queue->preemption_disabled = parent->preemption_disabled;
	queue->preemption_delay = parent->preemption_delay;
	queue->preemption_min_runtime = parent->preemption_min_runtime;
	queue->stop_grace = parent->stop_grace;
	queue->usage_half_life = parent->usage_half_life;
	queue->time_limit = parent->time_limit;
	queue->job_modes = parent->job_modes;
	queue->job_provider = parent->job_provider;
}

void
QueueResolveProperties(Queue *queue)
{
	Inherit(queue);
	for (size_t i = 0; queue->own.properties && i < lengthof(known_properties); i++)
	{
		const Doc *value = DocGet(queue->own.properties, known_properties[i].key);

		if (value)
			known_properties[i].read(queue, value->text);
	}
}

static void
WarnOfValue(const Doc *value, const char *expected)
{
	DocWarn(value, "\"%s\" is not %s, so the default applies", Excerpt(value->text), expected);
}

/* Users may keep properties of their own, so only a key that is nearly one of ours is a mistake. */
static void
WarnOfKey(const Doc *member)
{
	const int most_slips = 2;
	const char *key = asc_tolower(member->key, strlen(member->key));

	for (size_t i = 0; i < lengthof(known_properties); i++)
	{
		const char *known = known_properties[i].key;

		if (strcmp(member->key, known) != 0 &&
		    varstr_levenshtein_less_equal(key, (int) strlen(key), known, (int) strlen(known), 1, 1, 1,
		                                  most_slips, true) <= most_slips)
			DocWarn(member, "there is no such property; perhaps you meant \"%s\"", known);
	}
}

static void
WarnOfValues(const Doc *properties)
{
	foreach_ptr (Doc, member, DocMembers(properties))
		WarnOfKey(member);
	for (size_t i = 0; i < lengthof(known_properties); i++)
	{
		const Doc *value = DocGet(properties, known_properties[i].key);

		if (value && !known_properties[i].read(&(Queue){0}, value->text))
			WarnOfValue(value, known_properties[i].expected);
	}
}

void
QueueWarnOfProperties(const Queue *queue)
{
	WarnOfValues(queue->own.properties);
	if (queue->template)
		WarnOfValues(queue->template->properties);
}

const Doc *
PropertyForPreemption(const Doc *properties)
{
	const Doc *policy = DocGet(properties, "preemption.policy");
	const Doc *delay = DocGet(properties, "preemption.delay");

	if (policy && IsWord(policy->text, "fence"))
		return policy;
	return delay ? delay : DocGet(properties, "preemption.minruntime");
}

void
QueueWarnOfProvider(const Queue *queue, const Config *(*read_config)(void) )
{
	const Doc *maps[] = {queue->own.properties, queue->template ? queue->template->properties : NULL};

	for (size_t i = 0; i < lengthof(maps); i++)
	{
		const Doc *value = DocGet(maps[i], PROVIDER_PROPERTY);
		Queue named = {0};

		if (value && ReadProvider(&named, value->text) && named.job_provider &&
		    !BuiltinProviderFind(named.job_provider) && !ProviderFind(read_config(), named.job_provider))
			WarnOfValue(value, A_PROVIDER);
	}
}

const char *
QueueProvider(const QueueTree *tree, const Queue *queue, const Config *config)
{
	const Provider *provider = queue->job_provider ? ProviderFind(config, queue->job_provider) : NULL;

	return provider ? pstrdup(provider->name) : QueueTreeProvider(tree);
}

TimestampTz
QueuePreemptsFrom(const Queue *queue, TimestampTz waiting_since)
{
	if (queue && queue->preemption_delay)
		return TimeAfter(waiting_since, queue->preemption_delay);
	return TimestampTzPlusMilliseconds(waiting_since, (int64) preemption_delay);
}
