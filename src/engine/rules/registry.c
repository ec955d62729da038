/*
 * registry.c
 *	  The built-in providers, and finding plugins and providers by name.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/rules/registry.h"
#include "utils/memutils.h"

const char *const plugin_kind_names[] = {"predicate", "priority", "provider", NULL};

#define MOST_PLUGINS 3

static const struct
{
	const char *name;
	const char *alias;
	char *plugins[2][MOST_PLUGINS];
} provider_table[] = {
    {DEFAULT_PROVIDER,
     "DefaultProvider",
     {{"hypervisor", "resource-type"}, {"avoid-same-host", "creating", "least-allocated"}}},
    {"baremetal", "BaremetalProvider", {{"resource-type", "whole-host"}, {NULL}}},
    {"pack", NULL, {{"hypervisor", "resource-type"}, {"most-allocated"}}},
    {"gpu", NULL, {{"hypervisor", "resource-type"}, {"least-fragmentation"}}},
};

List *
BuiltinProviders(void)
{
	static List *providers;

	if (providers)
		return providers;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	List *built = NIL;

	for (int i = 0; i < (int) lengthof(provider_table); i++)
	{
		Provider *provider = palloc0(sizeof(Provider));

		provider->name = provider_table[i].name;
		for (int kind = PLUGIN_PREDICATE; kind <= PLUGIN_PRIORITY; kind++)
			for (int j = 0; j < MOST_PLUGINS && provider_table[i].plugins[kind][j]; j++)
				provider->plugins[kind] =
				    lappend(provider->plugins[kind], provider_table[i].plugins[kind][j]);
		built = lappend(built, provider);
	}
	MemoryContextSwitchTo(caller);
	providers = built;
	return providers;
}

const Provider *
BuiltinProviderFind(const char *name)
{
	for (int i = 0; i < (int) lengthof(provider_table); i++)
		if (pg_strcasecmp(name, provider_table[i].name) == 0 ||
		    (provider_table[i].alias && pg_strcasecmp(name, provider_table[i].alias) == 0))
			return list_nth(BuiltinProviders(), i);
	return NULL;
}

const Provider *
ProviderFind(const Config *config, const char *name)
{
	const Provider *provider = BuiltinProviderFind(name);

	return provider ? provider : NameMapGet(config->providers, name);
}

const Provider *
ProviderRequire(const Config *config, const char *name)
{
	const Provider *provider = ProviderFind(config, name);

	if (!provider)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("provider \"%s\" does not exist", name),
		        errhint("The view sched_providers lists them."));
	return provider;
}

bool
IsBuiltinPlugin(PluginKind kind, const char *name)
{
	for (int i = 0; kind == PLUGIN_PREDICATE && builtin_predicates[i].name; i++)
		if (strcmp(name, builtin_predicates[i].name) == 0)
			return !builtin_predicates[i].shares_name;
	for (int i = 0; kind == PLUGIN_PRIORITY && builtin_priorities[i].name; i++)
		if (strcmp(name, builtin_priorities[i].name) == 0)
			return true;
	return false;
}

const UserPlugin *
UserPluginRequire(const Config *config, PluginKind kind, const char *name)
{
	const UserPlugin *plugin = NameMapGet(config->plugins[kind], name);

	if (!plugin)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("%s \"%s\" does not exist", plugin_kind_names[kind], name),
		        errhint("The view sched_plugins lists them."));
	return plugin;
}

void
PluginNameCheck(const char *name, const char *what)
{
	Size length = strlen(name);

	NameCheck(name, what);
	if (length < 2 || name[0] == '-' || name[length - 1] == '-' ||
	    strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-") != length)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid %s name \"%s\"", what, name),
		        errdetail(
		            "A name has two or more ASCII letters, digits or hyphens, and no hyphen at either end."));
}
