/*
 * rules.c
 *	  Placement rules and their filters, as configured.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/typed_text.h"
#include "catalog/pg_collation.h"
#include "common/string.h"
#include "miscadmin.h"
#include "queue/pattern.h"
#include "queue/rules.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#define PATTERN_FLAGS (REG_ADVANCED | REG_NOSUB)

const char *const queue_rule_names[] = {"provided", "user", "fixed", "tag", NULL};

static text *
ReadPattern(const Doc *doc)
{
	if (strlen(doc->text) > RULE_PATTERN_MAX_BYTES)
		DocRefuseSize(doc, "a regular expression has at most %d bytes", RULE_PATTERN_MAX_BYTES);

	const char *pattern = PatternRespell(doc);
	pg_wchar *wide = palloc(sizeof(pg_wchar) * (strlen(pattern) + 1));
	regex_t compiled;
	int status = pg_regcomp(&compiled, wide, pg_mb2wchar(pattern, wide), PATTERN_FLAGS, C_COLLATION_OID);
	char cause[100];

	if (status != REG_OKAY)
	{
		CHECK_FOR_INTERRUPTS();
		pg_regerror(status, &compiled, cause, sizeof(cause));
		DocRefuse(doc, "\"%s\" is not a valid regular expression: %s", Excerpt(doc->text), cause);
	}
	pg_regfree(&compiled);
	return cstring_to_text(pattern);
}

/* Reads a rule's filter. A list of one name with special characters in it is a regular expression. */
static RuleFilter
ReadFilter(const Doc *map)
{
	static const char *const keys[] = {"type", "users", "groups", NULL};
	RuleFilter filter = {.type = DocText(DocGet(map, "type"))};

	DocCheckKeys(map, keys);
	if (*filter.type != '\0' && pg_strcasecmp(filter.type, "allow") != 0 &&
	    pg_strcasecmp(filter.type, "deny") != 0)
		DocRefuse(DocGet(map, "type"), "a filter is \"allow\" or \"deny\", not \"%s\"", Excerpt(filter.type));
	for (int kind = 0; kind < PRINCIPAL_KINDS; kind++)
	{
		const Doc *list = DocGet(map, principal_keys[kind]);

		filter.names[kind] = DocTexts(list);
		if (list_length(filter.names[kind]) != 1)
			continue;

		const Doc *only = linitial(DocElements(list));

		if (strpbrk(only->text, "^$*+?()[{}|"))
			filter.patterns[kind] = ReadPattern(only);
		else if (!PrincipalIsValid(kind, only->text))
			DocRefuse(only, "\"%s\" is neither a %s name nor a regular expression", Excerpt(only->text),
			          principal_names[kind]);
	}
	return filter;
}

static QueueRuleKind
ReadKind(const Doc *map)
{
	const Doc *name = DocGet(map, "name");

	for (int kind = 0; queue_rule_names[kind]; kind++)
		if (pg_strcasecmp(DocText(name), queue_rule_names[kind]) == 0)
			return kind;
	DocRefuse(name ? name : map, "a rule is named provided, user, fixed or tag, not \"%s\"",
	          Excerpt(DocText(name)));
}

static QueueRule *
ReadRule(const Doc *map, int depth)
{
	static const char *const keys[] = {"name", "value", "create", "filter", "parent", NULL};
	QueueRule *rule = palloc0(sizeof(QueueRule));
	const Doc *value = DocGet(map, "value");
	const Doc *parent = DocGet(map, "parent");

	CHECK_FOR_INTERRUPTS();
	DocCheckKeys(map, keys);
	if (depth >= QUEUE_MAX_DEPTH)
		DocRefuseSize(map, "rules are nested more than %d deep", QUEUE_MAX_DEPTH - 1);
	rule->source = map;
	rule->kind = ReadKind(map);
	rule->is_static = strcmp(DocText(DocGet(map, "name")), "fixed") == 0;
	rule->value = DocText(value);
	rule->create = DocBoolean(DocGet(map, "create"));
	rule->filter = ReadFilter(DocGet(map, "filter"));
	rule->parent = parent ? ReadRule(parent, depth + 1) : NULL;

	if ((rule->kind == QUEUE_RULE_FIXED || rule->kind == QUEUE_RULE_TAG) && *rule->value == '\0')
		DocRefuse(map, "a %s rule needs a value", queue_rule_names[rule->kind]);
	if (rule->kind == QUEUE_RULE_FIXED && !QueuePathIsValid(rule->value))
		DocRefuse(value, "\"%s\" is not a queue path; a name has " QUEUE_NAME_FORM, Excerpt(rule->value));
	if (rule->kind == QUEUE_RULE_FIXED && parent && pg_strncasecmp(rule->value, "root", 4) == 0)
		DocRefuse(parent, "a fixed rule whose value starts with \"root\" cannot have a parent");
	return rule;
}

QueueRule *
QueueRuleRead(const Doc *map, int position)
{
	QueueRule *rule = ReadRule(map, 1);

	rule->position = position;
	return rule;
}

static Doc *
WriteText(const char *text)
{
	return *text != '\0' ? DocNewText(text) : NULL;
}

static const char *
RuleName(const QueueRule *rule)
{
	return rule->kind == QUEUE_RULE_FIXED && !rule->is_static ? UNCHECKED_FIXED
	                                                          : queue_rule_names[rule->kind];
}

static Doc *
WriteFilter(const RuleFilter *filter)
{
	Doc *map = DocNew(DOC_MAP);

	DocAdd(map, "type", WriteText(filter->type));
	for (int kind = 0; kind < PRINCIPAL_KINDS; kind++)
		DocAdd(map, principal_keys[kind], DocNewTexts(filter->names[kind]));
	return map;
}

Doc *
QueueRuleWrite(const QueueRule *rule)
{
	if (!rule)
		return NULL;

	Doc *map = DocNew(DOC_MAP);

	DocAdd(map, "name", DocNewText(RuleName(rule)));
	DocAdd(map, "value", WriteText(rule->value));
	DocAdd(map, "create", DocNewFlag(rule->create));
	DocAdd(map, "filter", WriteFilter(&rule->filter));
	DocAdd(map, "parent", QueueRuleWrite(rule->parent));
	return map;
}

QueueRule *
QueueRuleFromRow(const QueueRuleRow *row)
{
	const char *subject = psprintf("queue rule %d", row->position);
	Doc *map = DocNew(DOC_MAP);
	ListCell *cell;

	DocAdd(map, "name", DocNewText(row->rule ? TrimBlanks(row->rule) : NULL));
	DocAdd(map, "value", DocNewText(row->value ? TrimBlanks(row->value) : NULL));
	DocAdd(map, "create", DocNewFlag(row->create_queue));
	DocAdd(map, "filter", DocFromJsonb(row->filter, subject, "filter"));
	DocAdd(map, "parent", DocFromJsonb(row->parent, subject, "parent"));
	map->subject = subject;
	foreach (cell, map->items)
		((Doc *) lfirst(cell))->subject = subject;
	return QueueRuleRead(map, row->position);
}

QueueRuleRow
QueueRuleToRow(const QueueRule *rule)
{
	return (QueueRuleRow){.position = rule->position,
	                      .rule = RuleName(rule),
	                      .value = *rule->value != '\0' ? rule->value : NULL,
	                      .create_queue = rule->create,
	                      .filter = DocToJsonb(WriteFilter(&rule->filter)),
	                      .parent = DocToJsonb(QueueRuleWrite(rule->parent))};
}

static void
WarnOfFilter(const RuleFilter *filter, const Doc *map)
{
	ListCell *cell;

	if (pg_strcasecmp(filter->type, "deny") == 0 && strcmp(filter->type, "deny") != 0)
		DocWarn(DocGet(map, "type"), "\"%s\" acts as \"allow\"; only \"deny\" in lower case denies",
		        filter->type);
	for (int kind = 0; kind < PRINCIPAL_KINDS; kind++)
		if (!filter->patterns[kind])
			foreach (cell, filter->names[kind])
				if (!PrincipalIsValid(kind, lfirst(cell)))
				{
					DocWarn(DocGet(map, principal_keys[kind]),
					        "\"%s\" matches nobody; only a list of one entry can be a regular expression",
					        Excerpt(lfirst(cell)));
					break;
				}
}

void
QueueRuleWarn(const QueueRule *rule)
{
	for (; rule; rule = rule->parent)
	{
		const QueueRule *parent = rule->parent;

		WarnOfFilter(&rule->filter, DocGet(rule->source, "filter"));
		if (rule->kind == QUEUE_RULE_TAG && !pg_is_ascii(rule->value))
			DocWarn(DocGet(rule->source, "value"),
			        "the characters of \"%s\" outside ASCII match only themselves", Excerpt(rule->value));
		if (parent && parent->kind == QUEUE_RULE_FIXED && pg_strcasecmp(parent->value, "root") == 0)
			DocWarn(DocGet(parent->source, "value"), "as a parent, \"root\" means the queue root.root");
	}
}

static bool
Matches(const RuleFilter *filter, Principal kind, const char *name)
{
	if (filter->patterns[kind])
		return RE_compile_and_execute(filter->patterns[kind], unconstify(char *, name), (int) strlen(name),
		                              PATTERN_FLAGS, C_COLLATION_OID, 0, NULL);
	return NamesContain(filter->names[kind], name) && PrincipalIsValid(kind, name);
}

bool
RuleFilterPasses(const RuleFilter *filter, const Identity *who)
{
	bool matches = (filter->names[PRINCIPAL_USER] == NIL && filter->names[PRINCIPAL_GROUP] == NIL) ||
	               Matches(filter, PRINCIPAL_USER, who->user);
	ListCell *cell;

	foreach (cell, who->groups)
		matches = matches || Matches(filter, PRINCIPAL_GROUP, lfirst(cell));
	return matches != (strcmp(filter->type, "deny") == 0);
}
