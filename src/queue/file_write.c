/*
 * file_write.c
 *	  Writing YuniKorn's queues.yaml.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "queue/file.h"
#include "queue/properties.h"
#include "queue/validate.h"
#include "queue/yaml_text.h"

static const Doc *
WithoutNodeSortPolicy(const Doc *properties)
{
	Doc *rest = DocNew(DOC_MAP);

	rest->items = list_delete_ptr(list_copy(properties->items),
	                              unconstify(Doc *, DocGet(properties, NODE_SORT_PROPERTY)));
	return rest;
}

/* The document for a queue and its descendants, or NULL for a queue that is draining. */
static Doc *
WriteQueue(const QueueTree *tree, const Queue *queue, const List *fixed_targets)
{
	Doc *map = DocNew(DOC_MAP);
	Doc *children = DocNew(DOC_LIST);
	QueueSettings own = queue->own;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (queue->draining)
		return NULL;
	if (!queue->parent && QueueTreeProvider(tree))
		own.properties = WithoutNodeSortPolicy(own.properties);
	foreach (cell, queue->children)
		DocAdd(children, NULL, WriteQueue(tree, lfirst(cell), fixed_targets));

	DocAdd(map, "name", DocNewText(QueueName(queue)));
	DocAdd(map, "parent",
	       DocNewFlag(queue->parent && !queue->is_leaf &&
	                  (children->items == NIL || !list_member_ptr(fixed_targets, queue))));
	DocAdd(map, "submitacl", DocNewText(queue->submit_acl.text));
	DocAdd(map, "adminacl", DocNewText(queue->admin_acl.text));
	SettingsWrite(map, &own, DIALECT_FILE);
	DocAdd(map, "limits", LimitsWrite(&queue->limits, DIALECT_FILE));
	DocAdd(map, "childtemplate", TemplateWrite(queue->is_leaf ? NULL : queue->template, DIALECT_FILE));
	DocAdd(map, "queues", children);
	return map;
}

/* A draining queue is left out of the file, where a "fixed" rule that names it would be refused. */
static Doc *
WriteRule(const QueueTree *tree, const QueueRule *rule)
{
	const Queue *required = QueueRuleRequires(tree, rule);
	Doc *map = QueueRuleWrite(rule);

	for (const Doc *link = map; link && required && required->draining; link = DocGet(link, "parent"))
		if (!DocGet(link, "parent"))
			unconstify(Doc *, DocGet(link, "name"))->text = UNCHECKED_FIXED;
	return map;
}

static Doc *
ListOf(const Doc *element)
{
	Doc *list = DocNew(DOC_LIST);

	DocAdd(list, NULL, element);
	return list;
}

char *
QueueFileWrite(const QueueTree *tree)
{
	Doc *file = DocNew(DOC_MAP);
	Doc *partition = DocNew(DOC_MAP);
	Doc *node_sort = DocNew(DOC_MAP);
	Doc *rules = DocNew(DOC_LIST);
	ListCell *cell;

	if (!tree->root || tree->root->draining)
		return pstrdup("partitions: []\n");
	DocAdd(node_sort, "type", QueueTreeProvider(tree) ? DocNewText("binpacking") : NULL);
	foreach (cell, tree->rules)
		DocAdd(rules, NULL, WriteRule(tree, lfirst(cell)));

	DocAdd(partition, "name", DocNewText("default"));
	DocAdd(partition, "nodesortpolicy", node_sort);
	DocAdd(partition, "placementrules", rules);
	DocAdd(partition, "queues", ListOf(WriteQueue(tree, tree->root, QueueTreeFixedTargets(tree))));
	DocAdd(file, "partitions", ListOf(partition));
	return YamlEmit(file);
}
