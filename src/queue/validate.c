/*
 * validate.c
 *	  What must hold between queues, and between rules and queues, whether a file or a table gave them.
 */
#include "postgres.h"

#include "base/typed_text.h"
#include "miscadmin.h"
#include "queue/properties.h"
#include "queue/validate.h"

#define MaxPlace(queue) QueuePlace(queue, "max", "resources", "max")
#define GuaranteedPlace(queue) QueuePlace(queue, "guaranteed", "resources", "guaranteed")
#define MaxJobsPlace(queue) QueuePlace(queue, "max_jobs", "maxapplications", NULL)

/* Where the leading fixed rules of a chain lead. */
typedef struct StaticPath
{
	const QueueRule *last; /* of those rules; NULL if the chain starts with another kind */
	const char *path;
	const Queue *reached; /* the deepest queue on the path */
	bool found;
	bool hidden; /* the next queue on the path is there, but written with capitals */
} StaticPath;

const Queue *
QueueTreeOrphan(const QueueTree *tree)
{
	ListCell *cell;

	foreach (cell, tree->queues)
	{
		const Queue *queue = lfirst(cell);

		if (queue->parent && !queue->unstored && queue->parent->unstored && queue->parent->parent)
			return queue;
	}
	return NULL;
}

static void
CheckShape(const Queue *queue)
{
	const Queue *parent = queue->parent;

	if (!parent && (queue->own.max || queue->own.guaranteed))
		DocRefuse(queue->own.max ? MaxPlace(queue) : GuaranteedPlace(queue),
		          "the root has the whole fleet, and neither a max nor a guarantee");
	if (!parent && queue->shape == QUEUE_LEAF)
		DocRefuse(QueuePlace(queue, "leaf", NULL, NULL), "the root cannot be a leaf");
	if (!parent || queue->unstored)
		return;
	if (parent->shape == QUEUE_LEAF)
		DocRefuse(QueuePlace(queue, NULL, NULL, NULL), "its parent \"%s\" has leaf set to true",
		          parent->path);
}

static void
CheckMaximums(const Queue *queue)
{
	const Queue *parent = queue->parent;
	const char *allowed;
	const char *excess;

	if ((excess = ResourcesExcess(queue->own.guaranteed, queue->own.max, &allowed)))
		DocRefuse(GuaranteedPlace(queue), "%s is guaranteed %s, above its max of %s", queue->path, excess,
		          allowed);
	for (const Queue *ancestor = parent; ancestor; ancestor = ancestor->parent)
		if ((excess = ResourcesExcess(queue->own.max, ancestor->own.max, &allowed)))
			DocRefuse(MaxPlace(queue), "%s has a max of %s, above the %s of %s", queue->path, excess, allowed,
			          ancestor->path);
	if (parent && parent->own.max_jobs > 0 &&
	    (queue->own.max_jobs == 0 || queue->own.max_jobs > parent->own.max_jobs))
		DocRefuse(MaxJobsPlace(queue), "%s needs a job limit from 1 to %d, the limit of %s", queue->path,
		          parent->own.max_jobs, parent->path);
}

/* Returns whether any ancestor has a limit for the name "above". */
static bool
CheckLimitAbove(const Queue *queue, const QueueLimit *limit, Principal kind, const char *name,
                const char *above)
{
	bool found = false;
	const char *allowed;
	const char *excess;

	for (const Queue *ancestor = queue->parent; ancestor; ancestor = ancestor->parent)
	{
		const QueueLimit *outer = LimitsFind(&ancestor->limits, kind, above);

		if (!outer)
			continue;
		if ((excess = ResourcesExcess(limit->max, outer->max, &allowed)))
			DocRefuse(DocGet(limit->source, "maxresources"), "%s \"%s\" gets %s, above the %s allowed in %s",
			          principal_names[kind], Excerpt(name), excess, allowed, ancestor->path);
		if (!found && outer->max_jobs > 0 && (limit->max_jobs == 0 || limit->max_jobs > outer->max_jobs))
			DocRefuse(limit->max_jobs > 0 ? DocGet(limit->source, "maxapplications") : limit->source,
			          "%s \"%s\" needs maxapplications from 1 to %d, the limit in %s", principal_names[kind],
			          Excerpt(name), outer->max_jobs, ancestor->path);
		found = true;
	}
	return found;
}

static void
CheckLimit(const Queue *queue, const QueueLimit *limit)
{
	const char *allowed;
	const char *excess = ResourcesExcess(limit->max, queue->own.max, &allowed);
	ListCell *cell;

	if (excess)
		DocRefuse(DocGet(limit->source, "maxresources"), "%s is above the max of %s, %s", excess, queue->path,
		          allowed);
	if (queue->own.max_jobs > 0 && limit->max_jobs > queue->own.max_jobs)
		DocRefuse(DocGet(limit->source, "maxapplications"), "%d is above the job limit of %s, %d",
		          limit->max_jobs, queue->path, queue->own.max_jobs);
	for (int kind = 0; kind < PRINCIPAL_KINDS; kind++)
		foreach (cell, limit->names[kind])
		{
			CHECK_FOR_INTERRUPTS();
			if (!CheckLimitAbove(queue, limit, kind, lfirst(cell), lfirst(cell)))
				CheckLimitAbove(queue, limit, kind, lfirst(cell), "*");
		}
}

/* Returns what the queue adds to the sum of its siblings' guarantees. */
static const Resources *
CheckSubtree(const Queue *queue)
{
	const Resources *sum = ResourcesEmpty();
	const char *allowed;
	const char *excess;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (queue->draining)
		return sum;
	CheckShape(queue);
	CheckMaximums(queue);
	foreach (cell, queue->limits.entries)
		CheckLimit(queue, lfirst(cell));
	foreach (cell, queue->children)
	{
		const Resources *part = CheckSubtree(lfirst(cell));

		/* Nothing bounds the root's sum, which may name more resources than one map can hold. */
		if (queue->parent)
			sum = ResourcesAdd(sum, part);
	}

	if ((excess = ResourcesExcess(sum, queue->own.guaranteed, &allowed)))
		DocRefuse(GuaranteedPlace(queue), "the children of %s are guaranteed %s in all, above its own %s",
		          queue->path, excess, allowed);
	for (const Queue *ancestor = queue; ancestor; ancestor = ancestor->parent)
		if ((excess = ResourcesExcess(sum, ancestor->own.max, &allowed)))
			DocRefuse(MaxPlace(ancestor),
			          "the children of %s are guaranteed %s in all, above the max of %s, %s", queue->path,
			          excess, ancestor->path, allowed);
	return ResourcesAreZero(queue->own.guaranteed) ? sum : queue->own.guaranteed;
}

static StaticPath
JoinStaticRules(const QueueRule *rule)
{
	StaticPath run = rule->parent ? JoinStaticRules(rule->parent) : (StaticPath){0};

	if (!rule->is_static || run.last != rule->parent)
		return run;
	if (run.last)
		run.path = psprintf("%s.%s", run.path, rule->value);
	else
		run.path =
		    strncmp(rule->value, ROOT_PATH, 4) == 0 ? rule->value : psprintf(ROOT_PATH ".%s", rule->value);
	run.last = rule;
	return run;
}

/* YuniKorn looks for the path in lower case among the names as the file has them. */
static bool
IsWrittenInLowerCase(const Queue *queue)
{
	return !queue->source || !queue->parent ||
	       strcmp(DocText(DocGet(queue->source, "name")), QueueName(queue)) == 0;
}

static StaticPath
FollowStaticPath(const QueueTree *tree, const QueueRule *rule)
{
	StaticPath run = JoinStaticRules(rule);

	if (!run.last)
		return run;
	run.path = QueuePathFold(run.path);
	for (const char *end = run.path; !run.found; end++)
	{
		end += strcspn(end, ".");

		const Queue *queue = ByteMapGet(tree->by_path, run.path, end - run.path);

		run.hidden = queue && !IsWrittenInLowerCase(queue);
		if (!queue || run.hidden)
			break;
		run.reached = queue;
		run.found = *end == '\0';
	}
	return run;
}

const Queue *
QueueRuleRequires(const QueueTree *tree, const QueueRule *rule)
{
	StaticPath run = FollowStaticPath(tree, rule);

	return run.found && !rule->create ? run.reached : NULL;
}

void
QueueTreeUncheckHiddenPaths(QueueTree *tree)
{
	ListCell *cell;

	foreach (cell, tree->rules)
		if (FollowStaticPath(tree, lfirst(cell)).hidden)
			for (QueueRule *link = lfirst(cell); link; link = unconstify(QueueRule *, link->parent))
				link->is_static = false;
}

List *
QueueTreeFixedTargets(const QueueTree *tree)
{
	List *targets = NIL;
	ListCell *cell;

	foreach (cell, tree->rules)
	{
		StaticPath run = FollowStaticPath(tree, lfirst(cell));

		if (run.found && run.last == lfirst(cell))
			targets = lappend(targets, unconstify(Queue *, run.reached));
	}
	return targets;
}

/*
 * A file says which queues are flagged with "parent: true". The table does not tell those from parents that
 * merely have children, so there a queue with children counts as whichever the rules need.
 */
static bool
IsFlagged(const Queue *queue, const List *targets)
{
	if (!queue->parent)
		return true;
	if (queue->source || queue->children == NIL)
		return queue->shape == QUEUE_PARENT;
	return !list_member_ptr(targets, queue);
}

static void
CheckStaticPath(const QueueTree *tree, const QueueRule *rule, const List *targets)
{
	StaticPath run = FollowStaticPath(tree, rule);

	/* A draining queue's shape binds no rule: a file that leaves it out was checked without it. */
	if (!run.last || (run.reached && run.reached->draining && (run.found || rule->create)))
		return;

	const Doc *place = DocGet(run.last->source, "value");
	bool flagged = run.reached && IsFlagged(run.reached, targets);

	if (!run.found && run.reached && run.reached->children == NIL && !flagged)
		DocRefuse(place, "%s would be below the leaf %s", Excerpt(run.path), run.reached->path);
	if (!run.found && !rule->create)
		DocRefuse(place,
		          NameMapGet(tree->by_path, run.path)
		              ? "a fixed rule finds %s only if its names are in lower case"
		              : "there is no queue %s, and the rule does not create it",
		          Excerpt(run.path));
	if (run.found && run.last == rule && flagged)
		DocRefuse(place, "%s is a parent, and jobs go only to leaves", run.path);
	if (run.found && run.last != rule && !flagged)
		DocRefuse(place, "%s is used as a parent, and needs %s", run.path,
		          DocIsFromFile(place) ? "\"parent: true\"" : "leaf set to false");
}

void
QueueTreeValidate(const QueueTree *tree)
{
	ListCell *cell;

	if (list_length(tree->queues) > QUEUES_MAX_COUNT || list_length(tree->rules) > RULES_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("queue configuration is too large"),
		        errdetail("It has %d queues and %d rules, and the limits are %d and %d.",
		                  list_length(tree->queues), list_length(tree->rules), QUEUES_MAX_COUNT,
		                  RULES_MAX_COUNT));
	if (!tree->root)
		return;

	/* Even a draining queue has its jobs under the limits of its ancestors. */
	const Queue *orphan = QueueTreeOrphan(tree);

	if (orphan)
		DocRefuse(QueuePlace(orphan, NULL, NULL, NULL), "its parent \"%s\" is not a configured queue",
		          orphan->parent->path);
	CheckSubtree(tree->root);

	const List *targets = QueueTreeFixedTargets(tree);

	foreach (cell, tree->rules)
		CheckStaticPath(tree, lfirst(cell), targets);
}

static void
WarnOfAccessList(const Queue *queue, const AccessList *list, const char *column, const char *key)
{
	if (list->ignored)
		DocWarn(QueuePlace(queue, column, key, NULL), "the entry \"%s\" grants access to nobody%s",
		        Excerpt(list->ignored),
		        IsPadded(list->ignored) ? ", because of the blank or line end beside it" : "");
	if (list->text && strstr(list->text, ", "))
		DocWarn(QueuePlace(queue, column, key, NULL), "the names after the space in \"%s\" are groups",
		        Excerpt(list->text));
}

void
QueueWarn(const Queue *queue)
{
	WarnOfAccessList(queue, &queue->submit_acl, "submit_acl", "submitacl");
	WarnOfAccessList(queue, &queue->admin_acl, "admin_acl", "adminacl");
	QueueWarnOfProperties(queue);
}
