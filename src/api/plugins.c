/*
 * plugins.c
 *	  Registering, removing and listing plugins and providers.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/json.h"
#include "base/names.h"
#include "engine/rules/registry.h"
#include "store/config.h"
#include "store/jobs.h"
#include "utils/fmgrprotos.h"

#define KIND_PROVIDER 2

/* So that no sum of weighted scores comes near the range of a double. */
#define WEIGHT_MAX PG_INT32_MAX

static void
CheckNotBuiltin(int kind, const char *name, const char *verb)
{
	if (kind == KIND_PROVIDER ? BuiltinProviderFind(name) != NULL : IsBuiltinPlugin(kind, name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot %s the built-in %s \"%s\"", verb, plugin_kind_names[kind], name));
}

static char *
NewName(FunctionCallInfo fcinfo, int kind)
{
	char *name = RequiredText(fcinfo, 0, "name");

	VerbBegin("registration");
	PluginNameCheck(name, plugin_kind_names[kind]);
	CheckNotBuiltin(kind, name, "replace");
	return name;
}

static const char *
Adopt(const char *name, const UserSignature *signature, const char **search_path)
{
	if (!name)
		return NULL;

	UserFunction *function = UserFunctionAdopt(name, signature);

	*search_path = function->search_path;
	return function->name;
}

PG_FUNCTION_INFO_V1(sched_register_predicate);
Datum
sched_register_predicate(PG_FUNCTION_ARGS)
{
	UserPlugin plugin = {.name = NewName(fcinfo, PLUGIN_PREDICATE)};

	plugin.function = Adopt(RequiredText(fcinfo, 1, "fits"), &fits_signature, &plugin.search_paths[0]);
	plugin.pre = Adopt(OptionalText(fcinfo, 2), &pre_signature, &plugin.search_paths[1]);
	RegistryLock();
	PluginStore(PLUGIN_PREDICATE, &plugin);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_register_priority);
Datum
sched_register_priority(PG_FUNCTION_ARGS)
{
	UserPlugin plugin = {.name = NewName(fcinfo, PLUGIN_PRIORITY), .weight = OptionalInteger(fcinfo, 2, 1)};

	CheckAtLeast(plugin.weight, 0, "weight");
	plugin.function = Adopt(RequiredText(fcinfo, 1, "map"), &map_signature, &plugin.search_paths[0]);
	plugin.pre = Adopt(OptionalText(fcinfo, 3), &pre_signature, &plugin.search_paths[1]);
	plugin.reduce = Adopt(OptionalText(fcinfo, 4), &reduce_signature, &plugin.search_paths[2]);
	RegistryLock();
	PluginStore(PLUGIN_PRIORITY, &plugin);
	PG_RETURN_VOID();
}

static void
CheckWeights(const Provider *provider)
{
	ListCell *cell;

	JsonCheckObject(provider->weights, "weights");

	JsonbValue weights = JsonOf(provider->weights);

	foreach (cell, JsonMembers(&weights))
	{
		const JsonMember *member = lfirst(cell);
		double weight = -1;

		if (!NamesContain(provider->plugins[PLUGIN_PRIORITY], member->key))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			        errmsg("priority \"%s\" has a weight but is not in the provider", member->key));
		if (member->value.type == jbvNumeric)
			weight = DatumGetFloat8(
			    DirectFunctionCall1(numeric_float8, NumericGetDatum(member->value.val.numeric)));
		if (weight < 0 || weight > WEIGHT_MAX)
			ereport(
			    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			    errmsg("weight of priority \"%s\" must be a number from 0 to %d", member->key, WEIGHT_MAX));
	}
}

PG_FUNCTION_INFO_V1(sched_register_provider);
Datum
sched_register_provider(PG_FUNCTION_ARGS)
{
	Provider provider = {.name = NewName(fcinfo, KIND_PROVIDER)};
	ListCell *cell;

	RegistryLock();
	for (int kind = PLUGIN_PREDICATE; kind <= PLUGIN_PRIORITY; kind++)
	{
		if (!PG_ARGISNULL(1 + kind))
			provider.plugins[kind] = NamesFromArray(PG_GETARG_DATUM(1 + kind), plugin_kind_names[kind]);
		foreach (cell, provider.plugins[kind])
			if (!IsBuiltinPlugin(kind, lfirst(cell)))
				UserPluginRequire(ConfigLatest(), kind, lfirst(cell));
	}
	if (!PG_ARGISNULL(3))
	{
		provider.weights = PG_GETARG_JSONB_P(3);
		CheckWeights(&provider);
	}
	ProviderStore(&provider);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_unregister);
Datum
sched_unregister(PG_FUNCTION_ARGS)
{
	int kind = KeywordParse(RequiredText(fcinfo, 0, "kind"), plugin_kind_names, "kind");
	const char *name = RequiredText(fcinfo, 1, "name");

	VerbBegin("sched_unregister()");
	CheckNotBuiltin(kind, name, "remove");
	RegistryLock();
	if (kind == KIND_PROVIDER)
		ProviderRequire(ConfigLatest(), name);
	else
		UserPluginRequire(ConfigLatest(), kind, name);

	const char *user = kind == KIND_PROVIDER ? JobThatUsesProvider(name) : ProviderThatUses(kind, name);

	if (user)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot remove %s \"%s\" while it is in use", plugin_kind_names[kind], name),
		        errdetail("%s \"%s\" uses it.", kind == KIND_PROVIDER ? "Job" : "Provider", user));
	if (kind == KIND_PROVIDER)
		ProviderRemove(name);
	else
		PluginRemove(kind, name);
	PG_RETURN_VOID();
}

static void
AddBuiltin(FunctionCallInfo fcinfo, PluginKind kind, const char *name, const char *description, int weight)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, 0, plugin_kind_names[kind]);
	RowSetText(&row, 1, name);
	RowSetText(&row, 2, description);
	if (kind == PLUGIN_PRIORITY)
		RowSet(&row, 3, Int32GetDatum(weight));
	ResultsAdd(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(sched_builtin_plugins);
Datum
sched_builtin_plugins(PG_FUNCTION_ARGS)
{
	ResultsBegin(fcinfo);
	for (const Predicate *predicate = builtin_predicates; predicate->name; predicate++)
		AddBuiltin(fcinfo, PLUGIN_PREDICATE, predicate->name, predicate->description, 0);
	for (const Priority *priority = builtin_priorities; priority->name; priority++)
		AddBuiltin(fcinfo, PLUGIN_PRIORITY, priority->name, priority->description, PriorityWeight(priority));
	return 0;
}

PG_FUNCTION_INFO_V1(sched_builtin_providers);
Datum
sched_builtin_providers(PG_FUNCTION_ARGS)
{
	ListCell *cell;
	Row row;

	ResultsBegin(fcinfo);
	RowClear(&row);
	foreach (cell, BuiltinProviders())
	{
		const Provider *provider = lfirst(cell);

		RowSetText(&row, 0, provider->name);
		RowSet(&row, 1, NamesToArray(provider->plugins[PLUGIN_PREDICATE]));
		RowSet(&row, 2, NamesToArray(provider->plugins[PLUGIN_PRIORITY]));
		ResultsAdd(fcinfo, &row);
	}
	return 0;
}
