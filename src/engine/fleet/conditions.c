/*
 * conditions.c
 *	  Conditions over the fleet.
 *
 * The outcome on every host is kept as a bitmap, keyed by the condition and by those values of the request
 * that it can read. So a request that differs only in other ways evaluates nothing.
 */
#include "postgres.h"

#include "base/json.h"
#include "engine/fleet/documents.h"
#include "utils/memutils.h"

Rule *
RuleCompile(const char *source)
{
	Rule *rule = palloc0(sizeof(Rule));
	ListCell *cell;

	rule->source = pstrdup(source);
	rule->compiled = ConditionCompile(rule->source);

	const ConditionReads *reads = ConditionReadsOf(rule->compiled, CONDITION_HOST);

	rule->reads_usage = reads->whole;
	rule->reads_only_attributes = !reads->whole;
	foreach (cell, reads->keys)
		if (IsBuiltInHostField(lfirst(cell), &rule->reads_usage))
			rule->reads_only_attributes = false;
	return rule;
}

const Rule *
RuleGet(Fleet *fleet, const char *source)
{
	StringInfo key = DerivedKeyStart('c');

	DerivedKeyAdd(key, source);

	Rule *rule = ByteMapGet(fleet->derived, key->data, key->len);

	if (!rule)
	{
		MemoryContext caller = MemoryContextSwitchTo(fleet->derived_context);

		rule = RuleCompile(source);
		MemoryContextSwitchTo(caller);
		ByteMapEnter(fleet->derived, key->data, key->len)->value = rule;
	}
	return rule;
}

typedef struct Subject
{
	const Fleet *fleet;
	int slot;
	const Request *request;
} Subject;

static bool
SubjectField(void *arg, ConditionRoot root, const char *key, int length, JsonbValue *value)
{
	Subject *subject = arg;

	if (root == CONDITION_SERVER)
		return ServerField(subject->request, key, length, value);
	return subject->slot != NO_SLOT && HostField(subject->fleet, subject->slot, key, length, value);
}

static Jsonb *
SubjectWhole(void *arg, ConditionRoot root)
{
	Subject *subject = arg;

	if (root == CONDITION_SERVER)
		return ServerDocument(subject->request);
	return subject->slot != NO_SLOT ? HostDocument(subject->fleet, subject->slot) : JsonBuildObject(NIL);
}

ConditionOutcome
RuleEvaluate(const Rule *rule, const Fleet *fleet, int slot, const Request *request, char **message)
{
	static MemoryContext scratch;
	Subject subject = {fleet, slot, request};
	ConditionInput input = {SubjectField, SubjectWhole, &subject};

	if (!scratch)
		scratch = AllocSetContextCreate(TopMemoryContext, "schedpg condition", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ConditionOutcome outcome = ConditionEvaluate(rule->compiled, &input, message);

	MemoryContextSwitchTo(caller);
	if (message && outcome != CONDITION_TRUE && outcome != CONDITION_FALSE)
		*message = pstrdup(*message);
	MemoryContextReset(scratch);
	return outcome;
}

static void
KeyAddValue(StringInfo key, const JsonbValue *value)
{
	const void *data = "";
	int length = 0;

	if (value->type == jbvString)
		data = value->val.string.val, length = value->val.string.len;
	else if (value->type == jbvNumeric)
		data = value->val.numeric, length = (int) VARSIZE_ANY(value->val.numeric);
	else if (value->type == jbvBinary)
		data = value->val.binary.data, length = value->val.binary.len;
	else if (value->type == jbvBool)
		data = &value->val.boolean, length = sizeof(bool);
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

typedef struct RuleColumn
{
	Bitmap bitmap;
	const Rule *rule;
	Request request;              /* its attributes are the whole "server" of the request that came first */
	const Jsonb *last_attributes; /* neighbours are mostly alike */
	bool last_result;
} RuleColumn;

static void
UpdateRuleBit(Derived *derived, Fleet *fleet, int slot)
{
	RuleColumn *column = (RuleColumn *) derived;
	const Host *host = &fleet->hosts[slot];

	if (host->name && (!column->rule->reads_only_attributes || host->attributes != column->last_attributes))
	{
		column->last_result =
		    RuleEvaluate(column->rule, fleet, slot, &column->request, NULL) == CONDITION_TRUE;
		column->last_attributes = host->attributes;
	}
	BitAssign(column->bitmap.words, slot, host->name && column->last_result);
}

static Derived *
MakeRuleColumn(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.update_host = UpdateRuleBit};
	const RuleColumn *wanted = arg;
	const ConditionReads *reads = ConditionReadsOf(wanted->rule->compiled, CONDITION_SERVER);
	RuleColumn *column = palloc0(sizeof(RuleColumn));

	BitmapInit(&column->bitmap, &kind, fleet);

	/* The caller's rule may belong to a configuration that this column outlives. */
	column->rule = RuleGet(fleet, wanted->rule->source);
	if (reads->whole || reads->keys != NIL)
		column->request.attributes = ServerDocument(&wanted->request);
	return &column->bitmap.derived;
}

Bitmap *
RuleBitmap(Fleet *fleet, const Rule *rule, const Request *request)
{
	StringInfo key = DerivedKeyStart('b');

	DerivedKeyAdd(key, rule->source);
	RuleKeyAddRequest(key, rule, request);
	return DerivedGet(fleet, key, rule->reads_usage, MakeRuleColumn,
	                  &(RuleColumn){.rule = rule, .request = *request});
}
