/*
 * file_read.c
 *	  Reading YuniKorn's queues.yaml.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/typed_text.h"
#include "miscadmin.h"
#include "queue/file.h"
#include "queue/properties.h"
#include "queue/validate.h"
#include "queue/yaml_text.h"

#define CONFIG_MAP_KEY "queues.yaml"
#define HELM_KEY "yunikornDefaults"

static bool
IsManifest(const Doc *doc)
{
	return doc->kind == DOC_MAP && (DocGet(doc, "kind") || DocGet(doc, "apiVersion") || DocGet(doc, "data"));
}

static const Doc *
OnlyDocument(const List *documents)
{
	if (documents == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("queue configuration is empty"),
		        errhint("To have no queues, load \"partitions: []\"."));
	if (list_length(documents) > 1)
		DocRefuse((const Doc *) lsecond(documents), "a second configuration starts here");
	return linitial(documents);
}

/* A member of what may not be a map at all: the settings around the configuration are not ours to check. */
static const Doc *
Peek(const Doc *doc, const char *key)
{
	return doc && doc->kind == DOC_MAP ? DocGet(doc, key) : NULL;
}

/*
 * Adds the configurations that a ConfigMap's "data" or the Helm chart's settings hold, at any depth: either
 * may be part of a list of manifests, or of the values of a larger chart. A policy group renames the file.
 */
static List *
FindNested(List *found, const Doc *doc)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (doc->kind == DOC_MAP && (NameEquals(doc->key, HELM_KEY) || NameEquals(doc->key, "data")))
	{
		const Doc *group = DocGet(doc, "service.policyGroup");
		const char *file = group ? psprintf("%s.yaml", DocText(group)) : CONFIG_MAP_KEY;
		const Doc *held = DocGet(doc, file);

		if (held)
			return lappend(found, unconstify(Doc *, held));
		if (NameEquals(doc->key, HELM_KEY))
			DocRefuse(doc, "these Helm values hold no \"%s\"", Excerpt(file));
	}
	foreach (cell, doc->items)
		found = FindNested(found, lfirst(cell));
	return found;
}

/* Whether the document has more in it than a configuration, or is about something else. */
static bool
IsWrapper(const Doc *doc)
{
	return IsManifest(doc) || Peek(doc, HELM_KEY) ||
	       (!Peek(doc, "partitions") && FindNested(NIL, doc) != NIL);
}

/* The file is the configuration, or Kubernetes manifests or Helm values that hold it. */
static const Doc *
FindConfiguration(const char *text)
{
	List *documents = YamlParse(text, 1);
	List *found = NIL;
	ListCell *cell;

	foreach (cell, documents)
	{
		const Doc *doc = lfirst(cell);
		const Doc *held = IsWrapper(doc) ? Peek(Peek(doc, "data"), CONFIG_MAP_KEY) : doc;

		if (held)
			found = lappend(found, unconstify(Doc *, held));
	}
	if (found == NIL)
		foreach (cell, documents)
			found = FindNested(found, lfirst(cell));
	if (documents != NIL && found == NIL)
		DocRefuse((const Doc *) linitial(documents),
		          "no ConfigMap has \"" CONFIG_MAP_KEY
		          "\" under \"data\", and no Helm values have it under \"" HELM_KEY "\"");

	const Doc *doc = OnlyDocument(found);

	return doc->key && doc->kind == DOC_SCALAR ? OnlyDocument(YamlParse(doc->text, Max(doc->text_line, 1)))
	                                           : doc;
}

/* Reads and checks one queue's own settings, without its children. */
static Queue *
ReadQueue(const Doc *map, const char *parent_path)
{
	static const char *const keys[] = {
	    "name",     "parent",     "queues",        "resources", "limits", "submitacl", "maxapplications",
	    "adminacl", "properties", "childtemplate", NULL};
	Queue *queue = palloc0(sizeof(Queue));
	const Doc *name = DocGet(map, "name");

	DocCheckKeys(map, keys);
	if (!name)
		DocRefuse(map, "a queue needs a name");
	if (!QueueNameIsValid(DocText(name)))
		DocRefuse(name, "\"%s\" is not a queue name, which has " QUEUE_NAME_FORM, Excerpt(name->text));
	queue->path = QueuePathFold(parent_path ? psprintf("%s.%s", parent_path, name->text) : name->text);
	if (QueuePathDepth(queue->path) > QUEUE_MAX_DEPTH)
		DocRefuseSize(name, "queues are nested more than %d deep", QUEUE_MAX_DEPTH);
	queue->source = map;
	queue->own = SettingsRead(map);
	queue->submit_acl = AccessListRead(DocGet(map, "submitacl"));
	queue->admin_acl = AccessListRead(DocGet(map, "adminacl"));
	queue->limits = LimitsRead(DocGet(map, "limits"));
	queue->shape = DocBoolean(DocGet(map, "parent")) ? QUEUE_PARENT : QUEUE_BY_CHILDREN;
	if (!parent_path || queue->shape == QUEUE_PARENT || DocElements(DocGet(map, "queues")) != NIL)
		queue->template = TemplateRead(DocGet(map, "childtemplate"));
	else
		TemplateCheckShape(DocGet(map, "childtemplate"));
	return queue;
}

static List *
ReadChildren(List *queues, const Doc *list, const char *parent_path)
{
	ByteMap *siblings = list ? ByteMapCreate(CurrentMemoryContext) : NULL;
	ListCell *cell;

	foreach (cell, DocElements(list))
	{
		Queue *queue = ReadQueue(lfirst(cell), parent_path);
		ByteMapEntry *entry = NameMapEnter(siblings, queue->path);

		CHECK_FOR_INTERRUPTS();
		if (entry->value)
			DocRefuse(DocGet(queue->source, "name"), "%s is already defined at line %d", queue->path,
			          ((Queue *) entry->value)->source->line);
		if (list_length(queues) >= QUEUES_MAX_COUNT)
			DocRefuseSize(queue->source, "there are more than %d queues", QUEUES_MAX_COUNT);
		entry->value = queue;
		queues = ReadChildren(lappend(queues, queue), DocGet(queue->source, "queues"), queue->path);
	}
	return queues;
}

/* The root comes first. */
static List *
ReadQueues(const Doc *partition)
{
	const Doc *list = DocGet(partition, "queues");
	List *top = DocElements(list);
	const Doc *name = list_length(top) == 1 ? DocGet(linitial(top), "name") : NULL;
	Queue *root;

	if (!list)
		DocRefuse(partition, "a partition needs \"queues\"");
	if (name && pg_strcasecmp(DocText(name), ROOT_PATH) == 0)
	{
		if (strcmp(name->text, ROOT_PATH) != 0)
			DocRefuse(name, "the root is written in lower case");
		root = ReadQueue(linitial(top), NULL);
		list = DocGet(root->source, "queues");
	}
	else
	{
		root = palloc0(sizeof(Queue));
		root->path = ROOT_PATH;
	}
	return ReadChildren(list_make1(root), list, ROOT_PATH);
}

static void
ReadPartitionLimits(const Doc *list, Queue *root)
{
	QueueLimits limits = LimitsRead(list);

	if (limits.entries == NIL)
		return;
	if (root->limits.entries != NIL &&
	    compareJsonbContainers(&DocToJsonb(list)->root, &DocToJsonb(DocGet(root->source, "limits"))->root) !=
	        0)
		DocRefuse(list, "the partition's limits differ from the root's, at line %d",
		          DocGet(root->source, "limits")->line);
	root->limits = limits;
}

static void
ReadNodeSortPolicy(const Doc *map, Queue *root)
{
	static const char *const keys[] = {"type", "resourceweights", NULL};
	const Doc *type = DocGet(map, "type");
	Doc *properties = DocNew(DOC_MAP);
	ListCell *cell;

	DocCheckKeys(map, keys);
	foreach (cell, DocMembers(DocGet(map, "resourceweights")))
	{
		const Doc *weight = lfirst(cell);
		char *end;

		if (strtod(DocText(weight), &end) < 0 || *end != '\0' || weight->quoted)
			DocRefuse(weight, "a weight is a number that is not negative");
	}
	if (*DocText(type) == '\0' || strcmp(DocText(type), "fair") == 0)
		return;
	if (strcmp(DocText(type), "binpacking") != 0)
		DocRefuse(type, "nodes are sorted by \"fair\" or \"binpacking\", not \"%s\"", Excerpt(DocText(type)));
	properties->items = list_copy(DocMembers(root->own.properties));
	DocAdd(properties, NODE_SORT_PROPERTY, type);
	root->own.properties = properties;
}

static void
CheckUnusedSettings(const Doc *partition)
{
	static const char *const preemption_keys[] = {"enabled", "quotapreemptionenabled", NULL};
	static const char *const resolver_keys[] = {"type", NULL};
	const Doc *preemption = DocGet(partition, "preemption");
	const Doc *resolver = DocGet(partition, "usergroupresolver");

	DocCheckKeys(preemption, preemption_keys);
	for (int i = 0; preemption_keys[i]; i++)
		DocBoolean(DocGet(preemption, preemption_keys[i]));
	DocCheckKeys(resolver, resolver_keys);
	DocText(DocGet(resolver, "type"));
}

/* Reads a partition's queues and placement rules into a tree, and validates it. */
static QueueTree *
ReadPartition(const Doc *partition)
{
	static const char *const keys[] = {"name",           "queues",     "placementrules",    "limits",
	                                   "nodesortpolicy", "preemption", "usergroupresolver", NULL};
	List *rules = NIL;
	ListCell *cell;

	DocCheckKeys(partition, keys);

	List *queues = ReadQueues(partition);

	ReadPartitionLimits(DocGet(partition, "limits"), linitial(queues));
	ReadNodeSortPolicy(DocGet(partition, "nodesortpolicy"), linitial(queues));
	CheckUnusedSettings(partition);
	foreach (cell, DocElements(DocGet(partition, "placementrules")))
	{
		if (list_length(rules) == RULES_MAX_COUNT)
			DocRefuseSize((const Doc *) lfirst(cell), "there are more than %d rules", RULES_MAX_COUNT);
		rules = lappend(rules, QueueRuleRead(lfirst(cell), list_length(rules) + 1));
	}

	QueueTree *tree = QueueTreeBuild(queues, rules);

	QueueTreeValidate(tree);
	QueueTreeUncheckHiddenPaths(tree);
	return tree;
}

/* In a file, amounts that are all zero are validated as they stand and then count as not set. */
static void
UnsetZeros(QueueSettings *settings, const Doc *map)
{
	const Doc *max = DocGet(DocGet(map, "resources"), "max");
	const Doc *guaranteed = DocGet(DocGet(map, "resources"), "guaranteed");

	if (guaranteed && !guaranteed->resources && ResourcesAreZero(settings->guaranteed))
		settings->guaranteed = NULL;
	if (max && !max->resources && ResourcesAreZero(settings->max))
	{
		if (max->items != NIL)
			DocWarn(max, "a max whose amounts are all zero sets no limit");
		settings->max = NULL;
	}
}

#define NO_QUOTA_PREEMPTION "a lower max evicts nothing"

static void
ReportUnused(const Doc *doc, const char *why)
{
	if (doc)
		ereport(NOTICE, errmsg("%s: not acted on, because %s", DocPlace(doc), why));
}

/* Each property is reported where it first occurs. */
static List *
ReportUnusedProperties(List *reported, const Doc *properties)
{
	static const char *const unused[][2] = {
	    {"quota.preemption.delay", NO_QUOTA_PREEMPTION},
	    {"application.unschedasks.backoff", "every cycle tries every pending job"},
	    {"application.unschedasks.backoff.delay", "every cycle tries every pending job"}};

	for (int i = 0; i < (int) lengthof(unused); i++)
		if (DocGet(properties, unused[i][0]) && !list_member_int(reported, i))
		{
			ReportUnused(DocGet(properties, unused[i][0]), unused[i][1]);
			reported = lappend_int(reported, i);
		}
	return reported;
}

/* The first property that makes sense only with preemption, or NULL. */
static const Doc *
PropertyThatWantsPreemption(const QueueTree *tree)
{
	foreach_ptr (Queue, queue, tree->queues)
	{
		const Doc *property = PropertyForPreemption(queue->own.properties);

		if (!property && queue->template)
			property = PropertyForPreemption(queue->template->properties);
		if (property)
			return property;
	}
	return NULL;
}

/* The setting alone turns preemption on and off, so a file that disagrees with it is told. */
static void
ReportPreemption(const QueueTree *tree, const Doc *preemption)
{
	const Doc *enabled = DocGet(preemption, "enabled");
	const Doc *for_quota = DocGet(preemption, "quotapreemptionenabled");

	if (enabled && DocBoolean(enabled) != preemption_enabled)
		ReportUnused(preemption,
		             preemption_enabled ? "schedpg.preemption is on" : "schedpg.preemption is off");
	if (!enabled && !preemption_enabled)
		ReportUnused(PropertyThatWantsPreemption(tree), "schedpg.preemption is off");
	if (DocBoolean(for_quota))
		ReportUnused(for_quota, NO_QUOTA_PREEMPTION);
}

/* Finishes the tree that will be used: warns of settings that have no effect, and unsets amounts of zero. */
static void
Adopt(QueueTree *tree, const Doc *partition)
{
	List *reported = NIL;
	ListCell *cell;

	ReportPreemption(tree, DocGet(partition, "preemption"));
	ReportUnused(DocGet(partition, "usergroupresolver"), "groups come from roles or from owner_groups");
	ReportUnused(DocGet(DocGet(partition, "nodesortpolicy"), "resourceweights"),
	             "providers weigh the requested resources equally");
	foreach (cell, tree->rules)
		QueueRuleWarn(lfirst(cell));
	foreach (cell, tree->queues)
	{
		Queue *queue = lfirst(cell);
		const Doc *template = DocGet(queue->source, "childtemplate");

		QueueWarn(queue);
		UnsetZeros(&queue->own, queue->source);
		reported = ReportUnusedProperties(reported, queue->own.properties);
		if (queue->is_leaf)
			ReportUnused(template, "a leaf has no children");
		if (queue->template)
		{
			UnsetZeros(unconstify(QueueSettings *, queue->template), template);
			reported = ReportUnusedProperties(reported, queue->template->properties);
		}
	}
}

QueueTree *
QueueFileRead(const char *text, const char *partition)
{
	static const char *const keys[] = {"partitions", "checksum", NULL};
	const Doc *file = FindConfiguration(text);
	ByteMap *seen = ByteMapCreate(CurrentMemoryContext);
	QueueTree *chosen = NULL;
	const Doc *chosen_doc = NULL;
	List *others = NIL;
	ListCell *cell;

	DocCheckKeys(file, keys);
	DocText(DocGet(file, "checksum"));
	if (!DocGet(file, "partitions"))
		DocRefuse(file, "the file needs \"partitions\"");
	foreach (cell, DocElements(DocGet(file, "partitions")))
	{
		const Doc *doc = lfirst(cell);
		const Doc *written = DocGet(doc, "name");
		char *name = QueuePathFold(*DocText(written) != '\0' ? DocText(written) : "default");
		ByteMapEntry *entry = NameMapEnter(seen, name);

		if (entry->value)
			DocRefuse(written ? written : doc, "partition \"%s\" is defined twice", Excerpt(name));
		entry->value = name;

		QueueTree *tree = ReadPartition(doc);

		if (pg_strcasecmp(name, partition) == 0)
		{
			chosen = tree;
			chosen_doc = doc;
		}
		else
			others = lappend(others, name);
	}

	if (!chosen && others == NIL)
		return QueueTreeBuild(NIL, NIL);
	if (!chosen)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("queue configuration has no partition \"%s\"", Excerpt(partition)),
		        errhint("Its partitions are: %s.", Excerpt(NamesJoin(others, ", "))));
	if (others != NIL)
		ereport(NOTICE, errmsg("partitions not loaded: %s", Excerpt(NamesJoin(others, ", "))),
		        errdetail("A database holds one partition."));
	Adopt(chosen, chosen_doc);
	return chosen;
}
