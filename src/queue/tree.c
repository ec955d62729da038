/*
 * tree.c
 *	  The tree of queues.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/typed_text.h"
#include "miscadmin.h"
#include "queue/properties.h"

static char *
Subject(const char *path)
{
	return psprintf("queue \"%s\"", path);
}

const Doc *
QueuePlace(const Queue *queue, const char *column, const char *key, const char *subkey)
{
	if (queue->source)
	{
		const Doc *outer = key ? DocGet(queue->source, key) : NULL;
		const Doc *inner = subkey ? DocGet(outer, subkey) : NULL;

		return inner ? inner : outer ? outer : queue->source;
	}

	Doc *place = DocNew(DOC_NULL);

	place->subject = Subject(queue->path);
	place->key = column;
	return place;
}

static const char *
ReadPath(const char *written)
{
	const char *path = QueuePathFold(TrimBlanks(written));

	if (!QueuePathIsValid(path) || (strcmp(path, ROOT_PATH) != 0 && strncmp(path, ROOT_PATH ".", 5) != 0))
		DocRefuse(&(Doc){.subject = Subject(Excerpt(written))},
		          "a path is \"root\" and then names after dots, each of " QUEUE_NAME_FORM);
	if (QueuePathDepth(path) > QUEUE_MAX_DEPTH)
		DocRefuseSize(&(Doc){.subject = Subject(Excerpt(written))}, "queues are nested more than %d deep",
		              QUEUE_MAX_DEPTH);
	return path;
}

static AccessList
ReadAccessColumn(const char *text, const char *subject, const char *column)
{
	Doc doc = {.kind = text ? DOC_SCALAR : DOC_NULL, .key = column, .text = text, .subject = subject};

	return AccessListRead(&doc);
}

Queue *
QueueFromRow(const QueueRow *row)
{
	Queue *queue = palloc0(sizeof(Queue));

	queue->path = ReadPath(row->path);

	const char *subject = Subject(queue->path);

	queue->own = (QueueSettings){row->guaranteed, row->max, row->max_jobs,
	                             PropertiesRead(DocFromJsonb(row->properties, subject, "properties"))};
	queue->submit_acl = ReadAccessColumn(row->submit_acl, subject, "submit_acl");
	queue->admin_acl = ReadAccessColumn(row->admin_acl, subject, "admin_acl");
	queue->limits = LimitsRead(DocFromJsonb(row->limits, subject, "limits"));
	queue->template = TemplateRead(DocFromJsonb(row->template, subject, "template"));
	queue->shape = row->shape;
	queue->dynamic = row->dynamic;
	queue->draining = row->draining;

	if (row->max_jobs < 0)
		DocRefuse(QueuePlace(queue, "max_jobs", NULL, NULL), "a count cannot be negative");
	if (row->dynamic && strcmp(queue->path, ROOT_PATH) == 0)
		DocRefuse(QueuePlace(queue, "dynamic", NULL, NULL), "the root cannot be dynamic");
	if (row->dynamic && (row->submit_acl || row->admin_acl || row->limits || row->template))
		DocRefuse(QueuePlace(queue, "dynamic", NULL, NULL),
		          "a dynamic queue has no access lists, limits or template; set dynamic to false");
	return queue;
}

QueueRow
QueueToRow(const Queue *queue)
{
	return (QueueRow){.path = queue->path,
	                  .guaranteed = queue->own.guaranteed,
	                  .max = queue->own.max,
	                  .max_jobs = queue->own.max_jobs,
	                  .submit_acl = queue->submit_acl.text,
	                  .admin_acl = queue->admin_acl.text,
	                  .properties = DocToJsonb(queue->own.properties),
	                  .limits = DocToJsonb(LimitsWrite(&queue->limits, DIALECT_TABLE)),
	                  .template = DocToJsonb(TemplateWrite(queue->template, DIALECT_TABLE)),
	                  .shape = queue->is_leaf ? QUEUE_LEAF : QUEUE_PARENT,
	                  .dynamic = queue->dynamic,
	                  .draining = queue->draining};
}

/* Needs the parent settled, and the children listed. */
static void
Settle(Queue *queue)
{
	const Queue *parent = queue->parent;

	queue->depth = parent ? parent->depth + 1 : 1;
	queue->is_leaf = parent && (queue->shape == QUEUE_LEAF ||
	                            (queue->shape == QUEUE_BY_CHILDREN && queue->children == NIL));
	queue->draining |= parent && parent->draining && !queue->dynamic;
	QueueResolveProperties(queue);
}

static Queue *
NewUnstored(const char *path)
{
	Queue *queue = palloc0(sizeof(Queue));

	queue->path = path;
	queue->shape = QUEUE_PARENT;
	queue->unstored = true;
	return queue;
}

static void
Link(QueueTree *tree, Queue *queue)
{
	const char *parent_path = QueuePathParent(queue->path);

	if (!parent_path)
		tree->root = queue;
	else
	{
		queue->parent = NameMapGet(tree->by_path, parent_path);
		if (!queue->parent)
			Link(tree, queue->parent = NewUnstored(parent_path));
		queue->parent->children = lappend(queue->parent->children, queue);
	}
	NameMapEnter(tree->by_path, queue->path)->value = queue;
	tree->queues = lappend(tree->queues, queue);
}

static int
ComparePaths(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Queue *) lfirst(a))->path, ((const Queue *) lfirst(b))->path);
}

QueueTree *
QueueTreeBuild(List *queues, List *rules)
{
	QueueTree *tree = palloc0(sizeof(QueueTree));
	ListCell *cell;

	tree->rules = rules;
	tree->by_path = ByteMapCreate(CurrentMemoryContext);
	list_sort(queues, ComparePaths);
	foreach (cell, queues)
	{
		CHECK_FOR_INTERRUPTS();
		Link(tree, lfirst(cell));
	}
	foreach (cell, tree->queues)
	{
		Queue *queue = lfirst(cell);

		Settle(queue);
		tree->has_half_life |= queue->usage_half_life ||
		                       (queue->template && DocGet(queue->template->properties, HALF_LIFE_PROPERTY));
	}
	return tree;
}

QueueTree *
QueueTreeOverlay(const QueueTree *tree, QueueFetcher fetch, void *argument)
{
	QueueTree *overlay = palloc(sizeof(QueueTree));

	*overlay = *tree;
	overlay->context = CurrentMemoryContext;
	overlay->met = ByteMapCreate(CurrentMemoryContext);
	overlay->fetch = fetch;
	overlay->fetch_argument = argument;
	return overlay;
}

static void
ApplyTemplate(Queue *queue)
{
	for (const Queue *ancestor = queue->parent; ancestor; ancestor = ancestor->parent)
		if (ancestor->template)
		{
			queue->own = *ancestor->template;
			return;
		}
}

/* A dynamic queue without a row is a leaf or a parent as the first path that reaches it needs. */
static Queue *
Reach(QueueTree *overlay, const char *path, QueueShape shape, bool make_up)
{
	Queue *queue = NameMapGet(overlay->by_path, path);

	if (queue || !overlay->met || (queue = NameMapGet(overlay->met, path)))
		return queue;

	MemoryContext caller = MemoryContextSwitchTo(overlay->context);
	const char *parent_path = QueuePathParent(path);
	const QueueRow *row = parent_path ? overlay->fetch(path, overlay->fetch_argument) : NULL;

	if (!row && !make_up)
	{
		MemoryContextSwitchTo(caller);
		return NULL;
	}
	check_stack_depth();
	queue = row ? QueueFromRow(row) : NewUnstored(pstrdup(path));
	queue->dynamic = true;
	queue->parent = parent_path ? Reach(overlay, parent_path, QUEUE_PARENT, true) : NULL;
	if (!row)
	{
		queue->shape = shape;
		if (shape == QUEUE_LEAF && strcmp(path, RECOVERY_PATH) != 0)
			ApplyTemplate(queue);
	}
	Settle(queue);

	/* Past use is kept only if the configured queues ask for it. */
	if (!overlay->has_half_life)
		queue->usage_half_life = NULL;
	NameMapEnter(overlay->met, path)->value = queue;
	MemoryContextSwitchTo(caller);
	return queue;
}

const Queue *
QueueFind(QueueTree *tree, const char *path)
{
	const Queue *queue = Reach(tree, path, QUEUE_LEAF, false);

	return queue && !(queue->dynamic && queue->unstored) ? queue : NULL;
}

const Queue *
QueueReach(QueueTree *overlay, const char *path)
{
	return Reach(overlay, path, QUEUE_LEAF, true);
}

const char *
QueueName(const Queue *queue)
{
	return queue->parent ? strrchr(queue->path, '.') + 1 : queue->path;
}

bool
QueueAdmits(const Queue *queue, const Identity *who)
{
	if (strcmp(queue->path, RECOVERY_PATH) == 0)
		return false;
	for (; queue; queue = queue->parent)
		if (AccessListGrants(&queue->submit_acl, who) || AccessListGrants(&queue->admin_acl, who))
			return true;
	return false;
}

const char *
QueueTreeProvider(const QueueTree *tree)
{
	const Doc *policy = tree->root ? DocGet(tree->root->own.properties, NODE_SORT_PROPERTY) : NULL;

	return strcmp(DocText(policy), "binpacking") == 0 ? "pack" : NULL;
}
