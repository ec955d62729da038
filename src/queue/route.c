/*
 * route.c
 *	  The chain of placement rules: which queue a job goes to, and why.
 */
#include "postgres.h"

#include "base/typed_text.h"
#include "common/string.h"
#include "miscadmin.h"
#include "queue/route.h"
#include "utils/builtins.h"

#define DEFAULT_PATH ROOT_PATH ".default"
#define QUOTA_ATTRIBUTE "namespace.resourcequota"
#define GUARANTEE_ATTRIBUTE "namespace.resourceguaranteed"
#define MAX_JOBS_ATTRIBUTE "namespace.resourcemaxapps"

typedef enum RuleResult
{
	RESULT_PATH,
	RESULT_MISS, /* the next rule is tried */
	RESULT_ERROR /* the job is rejected */
} RuleResult;

typedef struct Router
{
	QueueTree *tree;
	const Applicant *job;
	Identity who;
	bool forced;
	bool explain;
	const char *path; /* that the last rule gave, in the case that it was written in */
	const char *why;  /* it gave none */
} Router;

/* Words are put together only when they are wanted, so that a miss costs a submit next to nothing. */
#define Because(router, result, ...)                                                                         \
	((router)->why = (router)->explain ? psprintf(__VA_ARGS__) : "", (result))

static const QueueRule implicit_rule = {.position = 1, .kind = QUEUE_RULE_PROVIDED, .filter.type = ""};

static bool
IsBelowRoot(const char *path)
{
	return strncmp(path, ROOT_PATH ".", strlen(ROOT_PATH ".")) == 0;
}

/* The key is matched in any case, and in its own before any other. */
static const char *
FindAttribute(const Jsonb *attributes, const char *key)
{
	JsonbValue value;
	ListCell *cell;

	if (!attributes)
		return NULL;
	if (JsonGet(attributes, key, &value))
		return JsonToText(&value);
	value = JsonOf(attributes);
	foreach (cell, JsonMembers(&value))
	{
		const JsonMember *member = lfirst(cell);

		if (member->value.type != jbvNull && pg_strcasecmp(member->key, key) == 0)
			return JsonToText(&member->value);
	}
	return NULL;
}

static const char *
Flatten(const char *text)
{
	if (!strchr(text, '.'))
		return text;

	StringInfo flat = makeStringInfo();

	for (; *text != '\0'; text++)
	{
		if (*text == '.')
			appendStringInfoString(flat, "_dot_");
		else
			appendStringInfoChar(flat, *text);
	}
	return flat->data;
}

static const Queue *
Find(const Router *router, const char *path)
{
	return QueueFind(router->tree, QueuePathFold(path));
}

static const char *
RuleText(const Router *router, const QueueRule *rule)
{
	switch (rule->kind)
	{
		case QUEUE_RULE_PROVIDED:
			return router->job->queue;
		case QUEUE_RULE_USER:
			return router->who.user;
		case QUEUE_RULE_FIXED:
			return QueuePathFold(rule->value);
		case QUEUE_RULE_TAG:
			return FindAttribute(router->job->attributes, rule->value);
	}
	pg_unreachable();
}

static RuleResult RunRule(Router *router, const QueueRule *rule);

static RuleResult
PlaceBelowParent(Router *router, const QueueRule *rule, const char *text)
{
	const char *name = rule->kind == QUEUE_RULE_FIXED ? text : Flatten(text);
	const char *above = ROOT_PATH;

	if (!QueuePathIsValid(name))
		return Because(router, RESULT_ERROR, "\"%s\" is not a queue name, which has " QUEUE_NAME_FORM,
		               Excerpt(name));
	if (rule->parent)
	{
		RuleResult result = RunRule(router, rule->parent);

		if (result != RESULT_PATH)
			return Because(router, result, "parent rule (%s): %s", queue_rule_names[rule->parent->kind],
			               router->why);
		above = IsBelowRoot(router->path) ? router->path : psprintf(ROOT_PATH ".%s", router->path);

		const Queue *parent = Find(router, above);

		if (parent && parent->is_leaf)
			return Because(router, RESULT_ERROR, "its parent rule gives %s, which is a leaf", parent->path);
	}
	router->path = psprintf("%s.%s", above, name);
	return RESULT_PATH;
}

/* Applies one placement rule and its parents. The path that they give is left in router->path. */
static RuleResult
RunRule(Router *router, const QueueRule *rule)
{
	const char *text = RuleText(router, rule);

	if (!text || *text == '\0')
		return rule->kind == QUEUE_RULE_TAG
		           ? Because(router, RESULT_MISS, "the job has no attribute \"%s\"", Excerpt(rule->value))
		           : Because(router, RESULT_MISS, "the job names no queue");
	if (!RuleFilterPasses(&rule->filter, &router->who))
		return Because(router, RESULT_MISS, "its filter does not pass user \"%s\"",
		               Excerpt(router->who.user));

	if (rule->kind == QUEUE_RULE_FIXED ? strncmp(text, ROOT_PATH, strlen(ROOT_PATH)) == 0
	                                   : rule->kind != QUEUE_RULE_USER && IsBelowRoot(text))
	{
		if (!QueuePathIsValid(text))
			return Because(router, RESULT_ERROR, "\"%s\" is not a queue path; a name has " QUEUE_NAME_FORM,
			               Excerpt(text));
		router->path = text;
	}
	else
	{
		RuleResult result = PlaceBelowParent(router, rule, text);

		if (result != RESULT_PATH)
			return result;
	}
	if (QueuePathDepth(router->path) > QUEUE_MAX_DEPTH)
		return Because(router, RESULT_ERROR, "%s is more than %d levels deep", Excerpt(router->path),
		               QUEUE_MAX_DEPTH);
	if (!rule->create && !Find(router, router->path))
		return Because(router, RESULT_MISS, "%s does not exist", QueuePathFold(router->path));
	return RESULT_PATH;
}

static RuleResult
RefuseAccess(Router *router, const Queue *queue)
{
	return Because(router, RESULT_MISS, "no access list lets user \"%s\" submit to %s",
	               Excerpt(router->who.user), queue->path);
}

static RuleResult
EnterExisting(Router *router, const Queue *queue)
{
	if (!queue->is_leaf)
		return Because(router, RESULT_MISS, "%s is not a leaf", queue->path);
	if (queue->draining)
		return Because(router, RESULT_MISS, "%s is draining", queue->path);
	if (!QueueAdmits(queue, &router->who))
		return RefuseAccess(router, queue);
	return Because(router, RESULT_PATH, "gives %s", queue->path);
}

static RuleResult
EnterNew(Router *router, const char *path)
{
	const Queue *ancestor = NULL;

	if (!IsBelowRoot(path))
		return Because(router, RESULT_ERROR, "%s is not below root", path);
	for (const char *above = path; !ancestor;)
		ancestor = QueueFind(router->tree, above = QueuePathParent(above));

	if (!QueueAdmits(ancestor, &router->who))
		return RefuseAccess(router, ancestor);
	if (ancestor->is_leaf || ancestor->draining)
		return Because(router, RESULT_ERROR, "cannot create %s, because %s is %s", path, ancestor->path,
		               ancestor->is_leaf ? "a leaf" : "draining");
	if (strcmp(path, RECOVERY_PATH) != 0 &&
	    strstr(psprintf("%s.", router->path + strlen(ancestor->path)), "." RECOVERY_NAME "."))
		return Because(router, RESULT_ERROR, "the name " RECOVERY_NAME " is reserved");
	return Because(router, RESULT_PATH, "creates %s", path);
}

static RuleResult
TryRule(Router *router, const QueueRule *rule)
{
	RuleResult result = RunRule(router, rule);

	if (result != RESULT_PATH)
		return result;
	if (router->forced && strcmp(router->path, RECOVERY_PATH) == 0)
		return Because(router, RESULT_PATH, "gives " RECOVERY_PATH);

	const char *path = QueuePathFold(router->path);
	const Queue *queue = QueueFind(router->tree, path);

	return queue ? EnterExisting(router, queue) : EnterNew(router, path);
}

/* When the rules have run out. */
static RuleResult
FallBack(Router *router)
{
	router->path = router->forced ? RECOVERY_PATH : DEFAULT_PATH;
	if (router->forced)
		return Because(router, RESULT_PATH, "a forced job goes to " RECOVERY_PATH);

	const Queue *queue = QueueFind(router->tree, DEFAULT_PATH);

	return queue ? EnterExisting(router, queue)
	             : Because(router, RESULT_MISS, DEFAULT_PATH " does not exist");
}

/* Tries the rules in order until one gives a queue or rejects the job, and falls back if none does. */
static Route
RunChain(Router *router)
{
	const List *rules = router->tree->rules;
	StringInfo reason = router->explain ? makeStringInfo() : NULL;
	Route route = {.who = router->who};
	RuleResult result = RESULT_MISS;

	for (int i = 0; result == RESULT_MISS && i < Max(list_length(rules), 1); i++)
	{
		const QueueRule *rule = rules != NIL ? list_nth(rules, i) : &implicit_rule;

		CHECK_FOR_INTERRUPTS();
		result = TryRule(router, rule);
		route.rule = queue_rule_names[rule->kind];
		if (reason)
			appendStringInfo(reason, "%srule %d (%s): %s", i > 0 ? "; " : "", rule->position, route.rule,
			                 router->why);
	}
	if (result == RESULT_MISS)
	{
		result = FallBack(router);
		route.rule = result != RESULT_PATH ? NULL : router->forced ? "recovery" : "default";
		if (reason)
			appendStringInfo(reason, "; fallback: %s", router->why);
	}
	if (result == RESULT_PATH)
		route.queue = QueueReach(router->tree, QueuePathFold(router->path));
	route.reason = reason ? reason->data : NULL;
	return route;
}

static bool
IsForcedByAttribute(const Jsonb *attributes)
{
	JsonbValue value;

	return JsonGet(attributes, FORCE_ATTRIBUTE, &value) && pg_strcasecmp(JsonToText(&value), "true") == 0;
}

Route
QueueRoute(QueueTree *overlay, const Applicant *job, bool explain)
{
	Router router = {.tree = overlay,
	                 .job = job,
	                 .who = IdentityOf(job->user, job->groups),
	                 .forced = job->forced || IsForcedByAttribute(job->attributes),
	                 .explain = explain};

	if (*job->user == '\0' && !router.forced)
		return (Route){.reason = "the job has no user"};
	if (*job->user == '\0')
		router.who = IdentityOf("nobody", list_make1("nogroup"));
	else if (job->groups != NIL && !PrincipalIsValid(PRINCIPAL_USER, job->user))
		return (Route){.reason = psprintf("\"%s\" is not a valid user name", Excerpt(job->user))};

	Route route = RunChain(&router);

	return route.queue || explain ? route : QueueRoute(overlay, job, true);
}

static void
RefuseAttribute(const char *key, const char *form)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid value for attribute \"%s\"", key), errdetail("It has the form %s.", form));
}

/* The amounts are in the units that YuniKorn stores, so vcore is in thousandths. */
static const Resources *
ReadQuotaAttribute(const Jsonb *attributes, const char *key)
{
	static const char form[] = "{\"resources\": {\"vcore\": {\"value\": 700}}}";
	JsonbValue value;
	List *pairs = NIL;
	ListCell *cell;

	if (!JsonGet(attributes, key, &value))
		return NULL;
	if (!JsonGet(DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(JsonToText(&value)))),
	             "resources", &value) ||
	    !JsonIsObject(&value))
		RefuseAttribute(key, form);
	foreach (cell, JsonMembers(&value))
	{
		JsonMember *member = lfirst(cell);
		bool is_vcore = strcmp(member->key, "vcore") == 0;
		JsonbValue amount;

		if (!JsonIsObject(&member->value))
			RefuseAttribute(key, form);
		if (!JsonGet(JsonbValueToJsonb(&member->value), "value", &amount))
			amount = JsonInteger(0);
		pairs = JsonAppend(pairs, is_vcore ? "cpu" : member->key,
		                   JsonString(psprintf("%s%s", JsonToText(&amount), is_vcore ? "m" : "")));
	}
	value = JsonOf(JsonBuildObject(pairs));

	const Resources *map = ResourcesFromJson(&value);

	return ResourcesAreZero(map) ? NULL : map;
}

static bool
SameSetting(const Resources *a, const Resources *b)
{
	return a && b ? VARSIZE(a) == VARSIZE(b) && memcmp(a, b, VARSIZE(a)) == 0 : a == b;
}

bool
AttributesSetQuota(const Jsonb *attributes)
{
	JsonbValue value;

	return JsonGet(attributes, QUOTA_ATTRIBUTE, &value) || JsonGet(attributes, GUARANTEE_ATTRIBUTE, &value) ||
	       JsonGet(attributes, MAX_JOBS_ATTRIBUTE, &value);
}

bool
QueueSettingsFromAttributes(QueueSettings *settings, const Jsonb *attributes)
{
	const Resources *max = ReadQuotaAttribute(attributes, QUOTA_ATTRIBUTE);
	const Resources *guaranteed = ReadQuotaAttribute(attributes, GUARANTEE_ATTRIBUTE);
	QueueSettings before = *settings;
	JsonbValue value;

	if (max || guaranteed)
	{
		settings->max = max;
		settings->guaranteed = guaranteed;
	}
	if (JsonGet(attributes, MAX_JOBS_ATTRIBUTE, &value))
	{
		char *end;

		errno = 0;

		int count = strtoint(JsonToText(&value), &end, 10);

		if (errno != 0 || *end != '\0' || count < 0)
			RefuseAttribute(MAX_JOBS_ATTRIBUTE, "of a whole number");
		if (count > 0)
			settings->max_jobs = count;
	}
	return settings->max_jobs != before.max_jobs || !SameSetting(settings->max, before.max) ||
	       !SameSetting(settings->guaranteed, before.guaranteed);
}
