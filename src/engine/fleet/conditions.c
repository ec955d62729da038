/*
 * conditions.c
 *	  Compiling conditions, and evaluating them on one host.
 */
#include "postgres.h"

#include "base/json.h"
#include "engine/fleet/documents.h"
#include "utils/memutils.h"

static bool
ReadsUsageOfHost(const ConditionReads *reads)
{
	bool reads_usage = reads->whole;

	foreach_ptr (char, key, reads->keys)
		IsBuiltInHostField(key, &reads_usage);
	return reads_usage;
}

bool
ReadsUsage(const Condition *condition)
{
	const ConditionReads *reads = ConditionReadsOf(condition, CONDITION_DEVICE);
	bool reads_usage = ReadsUsageOfHost(ConditionReadsOf(condition, CONDITION_HOST)) ||
	                   ReadsUsageOfHost(ConditionReadsOf(condition, CONDITION_SOURCE));

	foreach_ptr (char, key, reads->keys)
		reads_usage |= strcmp(key, "used") == 0 || strcmp(key, "free") == 0;
	return reads_usage || reads->whole;
}

Rule *
RuleCompile(const char *source)
{
	Rule *rule = palloc0(sizeof(Rule));

	rule->source = pstrdup(source);
	rule->compiled = ConditionCompile(rule->source);
	rule->reads_usage = ReadsUsage(rule->compiled);

	const ConditionReads *reads = ConditionReadsOf(rule->compiled, CONDITION_HOST);

	rule->reads_only_attributes = !reads->whole;
	foreach_ptr (char, key, reads->keys)
		if (IsBuiltInHostField(key, &(bool){false}))
			rule->reads_only_attributes = false;
	return rule;
}

static const Rule *
RuleKeptIn(ByteMap *map, MemoryContext context, const char *source)
{
	StringInfo key = DerivedKeyStart('c');

	DerivedKeyAdd(key, source);

	Rule *rule = ByteMapGet(map, key->data, key->len);

	if (!rule)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		rule = RuleCompile(source);
		MemoryContextSwitchTo(caller);
		ByteMapEnter(map, key->data, key->len)->value = rule;
	}
	return rule;
}

const Rule *
RuleGet(Fleet *fleet, const char *source)
{
	return RuleKeptIn(fleet->derived, fleet->derived_context, source);
}

const Rule *
RuleOfRequest(Fleet *fleet, const Request *request)
{
	return RuleOfPart(fleet, request->condition);
}

const Rule *
RuleOfPart(Fleet *fleet, const char *source)
{
	return RuleKeptIn(fleet->brief, fleet->brief_context, source);
}

static bool
SubjectField(void *arg, ConditionRoot root, const char *key, int length, JsonbValue *value)
{
	RuleSubject *subject = arg;

	if (root == CONDITION_SERVER)
		return ServerField(subject->request, key, length, value);
	if (root == CONDITION_DEVICE)
		return DeviceField(subject->device, key, length, value);
	if (root == CONDITION_SOURCE)
		return HostField(subject->fleet, *subject->source, key, length, value);
	return subject->slot != NO_SLOT && HostField(subject->fleet, subject->slot, key, length, value);
}

static Jsonb *
SubjectWhole(void *arg, ConditionRoot root)
{
	RuleSubject *subject = arg;

	if (root == CONDITION_SERVER)
		return ServerDocument(subject->request);
	if (root == CONDITION_DEVICE)
		return DeviceDocument(subject->device);
	if (root == CONDITION_SOURCE)
		return HostDocument(subject->fleet, *subject->source);
	return subject->slot != NO_SLOT ? HostDocument(subject->fleet, subject->slot) : JsonBuildObject(NIL);
}

ConditionInput
InputOf(RuleSubject *subject)
{
	return (ConditionInput){SubjectField, SubjectWhole, subject, subject->device != NULL,
	                        subject->source != NULL};
}

MemoryContext
EnterConditionScratch(void)
{
	static MemoryContext scratch;

	if (!scratch)
		scratch = AllocSetContextCreate(TopMemoryContext, "schedpg condition", ALLOCSET_DEFAULT_SIZES);
	return MemoryContextSwitchTo(scratch);
}

ConditionOutcome
RuleEvaluate(const Rule *rule, const Fleet *fleet, int slot, const Request *request, char **message)
{
	return RuleEvaluateOn(rule, &(RuleSubject){fleet, slot, request}, message);
}

ConditionOutcome
RuleEvaluateOn(const Rule *rule, RuleSubject *subject, char **message)
{
	ConditionInput input = InputOf(subject);
	MemoryContext caller = EnterConditionScratch();
	ConditionOutcome outcome = ConditionEvaluate(rule->compiled, &input, message);
	MemoryContext scratch = MemoryContextSwitchTo(caller);

	if (message && outcome != CONDITION_TRUE && outcome != CONDITION_FALSE)
		*message = pstrdup(*message);
	MemoryContextReset(scratch);
	return outcome;
}

static void
KeyAddValue(StringInfo key, const JsonbValue *value)
{
	int length;
	const char *data = JsonBytes(value, &length);

	appendStringInfoChar(key, (char) value->type);
	appendBinaryStringInfo(key, (const char *) &length, sizeof(length));
	appendBinaryStringInfo(key, data, length);
}

void
RuleKeyAddRequest(StringInfo key, const Rule *rule, const Request *request)
{
	const ConditionReads *reads = ConditionReadsOf(rule->compiled, CONDITION_SERVER);
	JsonbValue value;
	ListCell *cell;

	if (reads->whole)
	{
		value = JsonOf(ServerDocument(request));
		KeyAddValue(key, &value);
		return;
	}
	foreach (cell, reads->keys)
	{
		const char *name = lfirst(cell);

		if (ServerField(request, name, (int) strlen(name), &value))
			KeyAddValue(key, &value);
		else
		{
			appendStringInfoChar(key, '[');
			for (int number = 0; request->attributes; number++)
			{
				if (!JsonGet(request->attributes, psprintf("%s.%d", name, number), &value))
					break;
				KeyAddValue(key, &value);
			}
			appendStringInfoChar(key, ']');
		}
	}
}
