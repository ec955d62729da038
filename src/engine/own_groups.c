/*
 * own_groups.c
 *	  The option "groups": placement groups that a request defines for itself.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/own_groups.h"
#include "engine/rules/groups.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

/* A bound name is this and a digest, which nobody can make equal to that of another's group. */
#define OWN_PREFIX "own:"
#define DIGEST_BYTES 16

typedef enum GroupKey
{
	GROUP_KEY_NAME,
	GROUP_KEY_POLICY,
	GROUP_KEY_TOPOLOGY,
	GROUP_KEY_STRICT,
	GROUP_KEY_MAX_PER_DOMAIN,
	GROUP_KEY_MAX_SKEW
} GroupKey;

static const char *const key_names[] = {"name",           "policy",   "topology", "strict",
                                        "max_per_domain", "max_skew", NULL};

static void
RefuseShape(const char *message)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message),
	        errhint("Write it as in {\"groups\": [{\"policy\": \"apart\", \"topology\": \"rack\"}]}."));
}

static void
RefuseValue(const JsonMember *member, const char *wanted)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("\"%s\" of a group must be %s", member->key, wanted));
}

static char *
TextOf(const JsonMember *member)
{
	if (member->value.type == jbvBinary)
		RefuseValue(member, "a single value");
	return JsonToText(&member->value);
}

static int32
LimitOf(const JsonMember *member)
{
	int32 limit;

	if (!JsonToInteger(&member->value, &limit))
		RefuseValue(member, "an integer");
	return limit;
}

static char *
PolicyInWords(const PlacementGroup *group)
{
	return psprintf("%s by %s", group_policy_names[group->policy],
	                group->topology ? group->topology : "host");
}

static PlacementGroup *
ParseGroup(const JsonbValue *object)
{
	PlacementGroup *group = palloc(sizeof(PlacementGroup));
	bool has_policy = false;

	if (!JsonIsObject(object))
		RefuseShape("option \"groups\" must be a list of JSON objects");
	*group = (PlacementGroup){.scope = SCOPE_JOB, .strict = true, .max_per_domain = 1, .max_skew = 1};
	foreach_ptr (JsonMember, member, JsonMembers(object))
	{
		GroupKey key = KeywordParse(member->key, key_names, "key of a group");

		if (member->value.type == jbvNull)
			continue;
		switch (key)
		{
			case GROUP_KEY_NAME:
				group->label = TextOf(member);
				group->scope = SCOPE_OWNER;
				NameCheck(group->label, "placement group");
				break;
			case GROUP_KEY_POLICY:
				group->policy = KeywordParse(TextOf(member), group_policy_names, "policy");
				has_policy = true;
				break;
			case GROUP_KEY_TOPOLOGY:
				group->topology = TextOf(member);
				break;
			case GROUP_KEY_STRICT:
				if (!parse_bool(TrimBlanks(TextOf(member)), &group->strict))
					RefuseValue(member, "true or false");
				break;
			case GROUP_KEY_MAX_PER_DOMAIN:
				group->max_per_domain = LimitOf(member);
				break;
			case GROUP_KEY_MAX_SKEW:
				group->max_skew = LimitOf(member);
				break;
		}
	}
	if (!has_policy)
		RefuseShape("a group needs a \"policy\"");
	if (!group->label)
		group->label = PolicyInWords(group);
	GroupCheckRule(group);
	return group;
}

static char *
RuleInWords(const PlacementGroup *group)
{
	const char *limit = group->policy == GROUP_APART ? psprintf(", max_per_domain %d", group->max_per_domain)
	                    : group->policy == GROUP_BALANCED ? psprintf(", max_skew %d", group->max_skew)
	                                                      : "";

	return psprintf("%s, %s%s", PolicyInWords(group), group->strict ? "strict" : "soft", limit);
}

void
OwnGroupCheckRule(const PlacementGroup *group, const PlacementGroup *known)
{
	if (!GroupRulesEqual(group, known))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("group \"%s\" already has another rule", group->label),
		        errdetail("It is %s. The request has %s.", RuleInWords(known), RuleInWords(group)),
		        errhint("Give the same rule, choose another name, or release the jobs that have the group."));
}

static bool
IsListed(const List *groups, const PlacementGroup *group)
{
	foreach_ptr (PlacementGroup, listed, groups)
		if (listed->scope == group->scope && strcmp(listed->label, group->label) == 0)
		{
			if (group->scope == SCOPE_OWNER)
				OwnGroupCheckRule(group, listed);
			if (GroupRulesEqual(group, listed))
				return true;
		}
	return false;
}

List *
OwnGroupsParse(const JsonbValue *option)
{
	List *groups = NIL;

	if (option->type == jbvNull)
		return NIL;
	if (!JsonIsArray(option))
		return list_make1(ParseGroup(option));
	GroupsCheckCount((int) JsonContainerSize(option->val.binary.data));
	foreach_ptr (JsonMember, element, JsonMembers(option))
	{
		PlacementGroup *group = ParseGroup(&element->value);

		if (!IsListed(groups, group))
			groups = lappend(groups, group);
	}
	return groups;
}

bool
OwnGroupsEqual(const List *a, const List *b)
{
	if (list_length(a) != list_length(b))
		return false;
	foreach_ptr (PlacementGroup, group, a)
	{
		bool is_in_both = false;

		foreach_ptr (PlacementGroup, other, b)
			is_in_both |= other->scope == group->scope && strcmp(other->label, group->label) == 0 &&
			              GroupRulesEqual(other, group);
		if (!is_in_both)
			return false;
	}
	return true;
}

/* A dump may be restored in another encoding. */
static const char *
InUtf8(const char *text)
{
	return GetDatabaseEncoding() == PG_SQL_ASCII ? text : pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}

/*
 * A group without a name is known by its rule. Placements store the result, so what goes into it must never
 * change, and must not depend on the machine.
 */
static char *
BoundName(const PlacementGroup *group, const char *holder)
{
	const char *identity =
	    group->scope == SCOPE_OWNER
	        ? group->label
	        : psprintf("%s %d %d %d %s", group_policy_names[group->policy], group->strict,
	                   group->max_per_domain, group->max_skew, group->topology ? group->topology : "");
	const char *scope = GroupScopeName(group);
	char *whole = psprintf("%s %zu %s %s", scope, strlen(InUtf8(holder)), InUtf8(holder), InUtf8(identity));
	bytea *digest = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(whole)));
	char digits[2 * DIGEST_BYTES + 1] = {0};

	hex_encode(VARDATA_ANY(digest), DIGEST_BYTES, digits);
	return psprintf(OWN_PREFIX "%s", digits);
}

void
OwnGroupsBind(Request *request, const char *owner)
{
	List *names = list_copy(request->group_names);
	List *bound = NIL;

	foreach_ptr (PlacementGroup, parsed, request->own_groups)
	{
		PlacementGroup *group = palloc(sizeof(PlacementGroup));

		*group = *parsed;
		if (group->scope == SCOPE_JOB && request->gang)
			group->scope = SCOPE_GANG;
		group->holder = group->scope == SCOPE_OWNER  ? owner
		                : group->scope == SCOPE_GANG ? request->gang
		                                             : request->job;

		/* A request that only asks has no job. */
		group->name = BoundName(group, group->holder ? group->holder : "");
		bound = lappend(bound, group);
		names = lappend(names, unconstify(char *, group->name));
	}
	request->own_groups = bound;
	request->group_names = NamesSort(names);
}

bool
IsOwnGroupName(const char *name)
{
	return strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0 &&
	       strlen(name) == strlen(OWN_PREFIX) + (Size) 2 * DIGEST_BYTES;
}
