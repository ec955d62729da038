/*
 * rules.h
 *	  Placement rules and their filters, as configured.
 */
#ifndef SCHEDPG_QUEUE_RULES_H
#define SCHEDPG_QUEUE_RULES_H

#include "queue/access.h"

#define RULES_MAX_COUNT 1000
#define RULE_PATTERN_MAX_BYTES 1024

/* Spelt so, a "fixed" rule does the same and its path is not checked. */
#define UNCHECKED_FIXED "Fixed"

typedef enum QueueRuleKind
{
	QUEUE_RULE_PROVIDED,
	QUEUE_RULE_USER,
	QUEUE_RULE_FIXED,
	QUEUE_RULE_TAG
} QueueRuleKind;

extern const char *const queue_rule_names[];

typedef struct RuleFilter
{
	const char *type; /* as written */
	List *names[PRINCIPAL_KINDS];
	text *patterns[PRINCIPAL_KINDS]; /* where the list is one regular expression */
} RuleFilter;

typedef struct QueueRule
{
	const Doc *source;
	int position;
	QueueRuleKind kind;
	bool is_static;    /* its name is exactly "fixed", so that its path is checked against the tree */
	const char *value; /* as written */
	bool create;
	RuleFilter filter;
	const struct QueueRule *parent;
} QueueRule;

/* A row of sched_queue_rules. */
typedef struct QueueRuleRow
{
	int position;
	const char *rule;
	const char *value;
	bool create_queue;
	const Jsonb *filter;
	const Jsonb *parent;
} QueueRuleRow;

extern QueueRule *QueueRuleRead(const Doc *map, int position);
extern Doc *QueueRuleWrite(const QueueRule *rule);
extern QueueRule *QueueRuleFromRow(const QueueRuleRow *row);
extern QueueRuleRow QueueRuleToRow(const QueueRule *rule);

/* Warns of what is valid and does not do what it seems to. */
extern void QueueRuleWarn(const QueueRule *rule);

extern bool RuleFilterPasses(const RuleFilter *filter, const Identity *who);

#endif
