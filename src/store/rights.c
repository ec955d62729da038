/*
 * rights.c
 *	  The level that the calling role has been granted.
 *
 * A level is nothing but a set of ordinary privileges, so it is inherited, dumped and dropped as they are.
 * One privilege of each set stands for it here.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/json.h"
#include "base/names.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "store/hosts.h"
#include "store/rights.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

static const char *const level_names[] = {"read", "agent", "submit", "operate"};

static bool
MayExecute(const char *name, const Oid *types, int count)
{
	Oid function =
	    GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
	                    PointerGetDatum(buildoidvector(types, count)), ObjectIdGetDatum(ExtensionSchema()));

	return FunctionAclCheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
}

bool
CallerHas(Level level)
{
	if (superuser())
		return true;
	if (level == LEVEL_READ)
		return pg_class_aclcheck(TableOid(&hosts_table), GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	if (level == LEVEL_AGENT)
		return MayExecute("sched_report", (Oid[]){INT8OID, TEXTOID, TEXTOID}, 3);
	if (level == LEVEL_SUBMIT)
		return MayExecute("sched_release", (Oid[]){TEXTOID, INT4OID}, 2);
	return MayExecute("sched_drain", (Oid[]){TEXTOID, BOOLOID}, 2);
}

void
CallerNeeds(Level level, const char *action)
{
	if (!CallerHas(level))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("permission denied to %s", action),
		        errdetail("That needs the level \"%s\".", level_names[level]),
		        errhint("The extension's owner can give it with sched_grant."));

	/* The copy holds every host, and would show the caller those that a policy hides. */
	if (!superuser() && check_enable_rls(TableOid(&hosts_table), InvalidOid, false) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("permission denied to %s", action),
		        errdetail("Row-level security on \"sched_hosts\" applies to this role, and scheduling cannot "
		                  "follow it."));
}

bool
CallerSpeaksFor(const Jsonb *attributes)
{
	JsonbValue agent;

	if (CallerHas(LEVEL_OPERATE))
		return true;
	if (!JsonGet(attributes, "agent", &agent) || agent.type != jbvString)
		return false;

	/* A longer name would be cut short, and could then pass for another. */
	const char *name = TrimBlanks(JsonToText(&agent));
	Oid role = strlen(name) < NAMEDATALEN ? get_role_oid(name, true) : InvalidOid;

	return OidIsValid(role) && is_member_of_role(GetUserId(), role);
}

List *
CallerGroups(void)
{
	List *roles = list_make1_oid(GetUserId());
	List *names = NIL;

	for (int i = 0; i < list_length(roles); i++)
	{
		CatCList *memberships = SearchSysCacheList1(AUTHMEMMEMROLE, ObjectIdGetDatum(list_nth_oid(roles, i)));

		for (int j = 0; j < memberships->n_members; j++)
			roles = list_append_unique_oid(
			    roles, ((Form_pg_auth_members) GETSTRUCT(&memberships->members[j]->tuple))->roleid);
		ReleaseSysCacheList(memberships);
		if (i > 0)
			names = lappend(names, GetUserNameFromId(list_nth_oid(roles, i), false));
	}
	return names;
}
