/*
 * user_function.c
 *	  Running a user's code with its owner's rights and no more.
 *
 * The code runs under a search_path that was fixed when it was registered. Otherwise any caller could put
 * objects of their own in its way, and have them run as the owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "base/names.h"
#include "base/user_code.h"
#include "base/user_function.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

Sandbox
SandboxEnter(Oid role, const char *search_path)
{
	Sandbox sandbox;

	GetUserIdAndSecContext(&sandbox.user, &sandbox.security_context);
	SetUserIdAndSecContext(role, sandbox.security_context | SECURITY_LOCAL_USERID_CHANGE |
	                                 SECURITY_RESTRICTED_OPERATION);
	sandbox.guc_level = NewGUCNestLevel();
	set_config_option("search_path", search_path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
	                  false);
	return sandbox;
}

void
SandboxLeave(Sandbox sandbox)
{
	AtEOXact_GUC(false, sandbox.guc_level);
	SetUserIdAndSecContext(sandbox.user, sandbox.security_context);
}

static char *
QuotedSchema(Oid schema)
{
	return unconstify(char *, quote_identifier(get_namespace_name(schema)));
}

char *
SearchPathFreeze(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, fetch_search_path(false))
		if (!isAnyTempNamespace(lfirst_oid(cell)))
			names = lappend(names, QuotedSchema(lfirst_oid(cell)));
	return NamesJoin(lappend(names, "pg_temp"), ", ");
}

static char *
DescribeSignature(const UserSignature *signature)
{
	List *arguments = NIL;

	for (int i = 0; i < signature->argument_count; i++)
		arguments = lappend(arguments, format_type_be(signature->arguments[i]));
	return psprintf("A %s function takes (%s) and returns %s%s%s.", signature->purpose,
	                NamesJoin(arguments, ", "), format_type_be(signature->results[0]),
	                signature->results[1] ? " or " : "",
	                signature->results[1] ? format_type_be(signature->results[1]) : "");
}

/* Stored names are looked up without regard to the caller's rights, since the caller does not run them. */
static Oid
LookUp(const char *name, const UserSignature *signature, bool stored)
{
	List *parts = stringToQualifiedNameListCompat(name);

	if (stored && list_length(parts) == 2)
		return GetSysCacheOid3(
		    PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(strVal(lsecond(parts))),
		    PointerGetDatum(buildoidvector(signature->arguments, signature->argument_count)),
		    ObjectIdGetDatum(get_namespace_oid(strVal(linitial(parts)), true)));

	Oid function = LookupFuncName(parts, signature->argument_count, signature->arguments, true);

	if (!OidIsValid(function) && FuncnameGetCandidates(parts, -1, NIL, false, false, false, true))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("function \"%s\" takes the wrong arguments", name),
		        errdetail("%s", DescribeSignature(signature)));
	return function;
}

/* Looks a user's function up, checks its result type and volatility, and prepares it for calling. */
static UserFunction *
Resolve(const char *name, const UserSignature *signature, bool stored)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(LookUp(name, signature, stored)));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("function \"%s\" does not exist", name),
		        errdetail("%s", DescribeSignature(signature)));

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	UserFunction *function = palloc0(sizeof(UserFunction));

	if (form->prokind != PROKIND_FUNCTION || form->proretset ||
	    (form->prorettype != signature->results[0] && form->prorettype != signature->results[1]))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("function \"%s\" returns the wrong type", name),
		        errdetail("%s", DescribeSignature(signature)));
	if (form->provolatile == PROVOLATILE_VOLATILE && !signature->may_be_volatile)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("function \"%s\" is VOLATILE", name),
		        errdetail("A %s function must give the same answer for the same tables.", signature->purpose),
		        errhint("Declare it STABLE or IMMUTABLE."));

	function->name =
	    quote_qualified_identifier(get_namespace_name(form->pronamespace), NameStr(form->proname));
	function->schema = form->pronamespace;
	function->owner = form->proowner;
	function->result_type = form->prorettype;
	fmgr_info(form->oid, &function->call);
	ReleaseSysCache(tuple);
	return function;
}

UserFunction *
UserFunctionAdopt(const char *name, const UserSignature *signature)
{
	/* People often paste the name with its argument list, which the signature already tells us. */
	char *bare = TrimBlanks(name);
	char *arguments = strrchr(bare, '(');

	if (arguments && bare[strlen(bare) - 1] == ')')
		*arguments = '\0';

	UserFunction *function = Resolve(bare, signature, false);

	if (FunctionAclCheck(function->call.fn_oid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, function->name);
	if (isAnyTempNamespace(function->schema))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("function \"%s\" is temporary", name),
		        errdetail("Other sessions could not call it."));

	/* Choosing a function's search_path is as good as being its owner. */
	function->search_path = has_privs_of_role(GetUserId(), function->owner)
	                            ? SearchPathFreeze()
	                            : psprintf("%s, pg_temp", QuotedSchema(function->schema));
	return function;
}

UserFunction *
UserFunctionFind(const char *name, const char *search_path, const UserSignature *signature)
{
	UserFunction *function = Resolve(name, signature, true);

	function->search_path = search_path;
	return function;
}

bool
UserFunctionExists(const char *name, const UserSignature *signature)
{
	return OidIsValid(LookUp(name, signature, true));
}

typedef struct Invocation
{
	FunctionCallInfo call;
	Datum result;
} Invocation;

static void
Invoke(void *arg)
{
	Invocation *invocation = arg;

	invocation->result = FunctionCallInvoke(invocation->call);
}

NullableDatum
UserFunctionCall(UserFunction *function, Datum first, Datum second)
{
	LOCAL_FCINFO(call, 2);

	InitFunctionCallInfoData(*call, &function->call, function->call.fn_nargs, DEFAULT_COLLATION_OID, NULL,
	                         NULL);
	call->args[0] = (NullableDatum){first, false};
	call->args[1] = (NullableDatum){second, false};

	Invocation invocation = {call};

	UserCodeRun(Invoke, &invocation);
	return (NullableDatum){invocation.result, call->isnull};
}
