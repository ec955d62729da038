/*
 * config.c
 *	  The tables of tags, tag rules, plugins and providers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "engine/rules/registry.h"
#include "store/config.h"
#include "store/access/locks.h"
#include "store/pools.h"
#include "store/windows.h"
#include "utils/rel.h"

enum
{
	TAG_NAME,
	TAG_DEFAULT_STRATEGY,
	TAG_ID
};

/* Dynamic tags have "enabled" where policies have their strategy. */
enum
{
	RULE_NAME,
	RULE_TAG,
	RULE_CONDITION,
	POLICY_STRATEGY,
	POLICY_ENABLED,
	DYNAMIC_ENABLED = POLICY_STRATEGY
};

enum
{
	PLUGIN_NAME,
	PLUGIN_KIND,
	PLUGIN_WEIGHT,
	PLUGIN_FUNCTION,
	PLUGIN_PRE,
	PLUGIN_REDUCE,
	PLUGIN_SEARCH_PATHS
};

enum
{
	PROVIDER_NAME,
	PROVIDER_PLUGINS, /* one column for each PluginKind */
	PROVIDER_WEIGHTS = PROVIDER_PLUGINS + 2
};

static Table tags_table = {"sched_tags", "ttt"};
static Table dynamic_tags_table = {"sched_dynamic_tags", "tttb"};
static Table policies_table = {"sched_tag_policies", "ttttb"};
static Table plugins_table = {"sched_plugin_rows", "ttitttttt", {"sched_plugin_rows_pkey"}};
static Table providers_table = {"sched_provider_rows", "tTTj", {"sched_provider_rows_pkey"}};

static TagDefinition *
Define(Config *config, const char *name)
{
	NameCheck(name, "tag");

	ByteMapEntry *entry = NameMapEnter(config->tags, name);

	if (!entry->value)
	{
		entry->value = palloc0(sizeof(TagDefinition));
		((TagDefinition *) entry->value)->name = entry->key.data;
	}
	return entry->value;
}

static void
AddTag(Config *config, const Row *row)
{
	TagDefinition *tag = Define(config, RowText(row, TAG_NAME));
	const char *strategy = RowText(row, TAG_DEFAULT_STRATEGY);
	const char *id = RowText(row, TAG_ID);

	if (strategy && TrimBlanks(strategy)[0])
	{
		tag->default_strategies = 1 << KeywordParse(strategy, strategy_names, "strategy");
		config->defaulted = lappend(config->defaulted, tag);
	}
	if (id)
		NameMapEnter(config->tag_ids, id)->value = tag;
}

/* A rule may name its tag by id, as a request may. */
static const char *
TagOfRule(const Config *config, const Row *row, const char *what)
{
	NameCheck(RowText(row, RULE_NAME), what);
	NameCheck(RowText(row, RULE_TAG), "tag");
	return TagResolve(config, RowText(row, RULE_TAG));
}

static void
AddDynamicTag(Config *config, const Row *row)
{
	DynamicTag *dynamic = palloc(sizeof(DynamicTag));

	*dynamic = (DynamicTag){RowText(row, RULE_NAME), TagOfRule(config, row, "dynamic tag"),
	                        RuleCompile(RowText(row, RULE_CONDITION))};

	TagDefinition *tag = Define(config, dynamic->tag);

	if (!DatumGetBool(row->values[DYNAMIC_ENABLED]))
		return;
	tag->dynamic = lappend(tag->dynamic, dynamic);
	config->dynamic_tags = lappend(config->dynamic_tags, dynamic);
}

static void
AddPolicy(Config *config, const Row *row)
{
	TagPolicy *policy = palloc(sizeof(TagPolicy));

	*policy = (TagPolicy){RowText(row, RULE_NAME), TagOfRule(config, row, "tag policy"),
	                      RuleCompile(RowText(row, RULE_CONDITION)),
	                      KeywordParse(RowText(row, POLICY_STRATEGY), strategy_names, "strategy")};
	if (DatumGetBool(row->values[POLICY_ENABLED]))
		config->policies = lappend(config->policies, policy);
}

static PluginKind
KindOfRow(const Row *row)
{
	return strcmp(RowText(row, PLUGIN_KIND), plugin_kind_names[PLUGIN_PREDICATE]) == 0 ? PLUGIN_PREDICATE
	                                                                                   : PLUGIN_PRIORITY;
}

static void
AddPlugin(Config *config, const Row *row)
{
	UserPlugin *plugin = palloc(sizeof(UserPlugin));

	plugin->name = RowText(row, PLUGIN_NAME);
	plugin->weight = DatumGetInt32(row->values[PLUGIN_WEIGHT]);
	plugin->function = RowText(row, PLUGIN_FUNCTION);
	plugin->pre = RowText(row, PLUGIN_PRE);
	plugin->reduce = RowText(row, PLUGIN_REDUCE);
	for (int i = 0; i < (int) lengthof(plugin->search_paths); i++)
		plugin->search_paths[i] = RowText(row, PLUGIN_SEARCH_PATHS + i);
	NameMapEnter(config->plugins[KindOfRow(row)], plugin->name)->value = plugin;
	config->user_plugins = lappend(config->user_plugins, plugin);
}

static void
AddProvider(Config *config, const Row *row)
{
	Provider *provider = palloc(sizeof(Provider));

	*provider = (Provider){RowText(row, PROVIDER_NAME),
	                       {RowNames(row, PROVIDER_PLUGINS), RowNames(row, PROVIDER_PLUGINS + 1)},
	                       RowVarlena(row, PROVIDER_WEIGHTS)};
	NameMapEnter(config->providers, provider->name)->value = provider;
}

/* In loading order. */
static const struct
{
	Table *table;
	void (*add)(Config *config, const Row *row);
} sources[] = {
    {&tags_table, AddTag},       {&dynamic_tags_table, AddDynamicTag}, {&policies_table, AddPolicy},
    {&plugins_table, AddPlugin}, {&providers_table, AddProvider},
};

static Config *
ConfigCreate(void)
{
	static uint64 generation;
	Config *config = palloc0(sizeof(Config));

	config->generation = ++generation;
	config->tags = ByteMapCreate(CurrentMemoryContext);
	config->tag_ids = ByteMapCreate(CurrentMemoryContext);
	config->plugins[PLUGIN_PREDICATE] = ByteMapCreate(CurrentMemoryContext);
	config->plugins[PLUGIN_PRIORITY] = ByteMapCreate(CurrentMemoryContext);
	config->providers = ByteMapCreate(CurrentMemoryContext);
	return config;
}

/* Both kinds of rule begin with their name. */
static int
CompareRules(const ListCell *a, const ListCell *b)
{
	return strcmp(*(const char **) lfirst(a), *(const char **) lfirst(b));
}

static void *
LoadConfig(Fleet *fleet, Snapshot snapshot)
{
	Config *config = ConfigCreate();
	RowScan scan;

	for (int i = 0; i < (int) lengthof(sources); i++)
		for (ScanAll(&scan, sources[i].table, snapshot); ScanNext(&scan);)
			sources[i].add(config, &scan.row);
	list_sort(config->dynamic_tags, CompareRules);
	list_sort(config->policies, CompareRules);
	config->windows = WindowsRead(snapshot);
	config->pools = fleet ? PoolsRead(fleet, snapshot) : NULL;
	return config;
}

const Section config_section = {"config", LoadConfig};

const Config *
ConfigLatest(void)
{
	return LoadConfig(NULL, SnapshotSelf);
}

void
ConfigCheckRow(Relation relation, HeapTuple tuple)
{
	Row row;

	for (int i = 0; i < (int) lengthof(sources); i++)
		if (RelationGetRelid(relation) == TableOid(sources[i].table))
		{
			RowFromTuple(&row, sources[i].table, relation, tuple);
			sources[i].add(ConfigCreate(), &row);
			return;
		}
}

void
RegistryLock(void)
{
	NameLock(&providers_table, "registry", ExclusiveLock, true);
}

/*
 * Deletes the plugin of that name and kind, or the provider if the kind is NULL. The caller has locked the
 * registry, so this goes by the latest rows.
 */
static void
Remove(Table *table, const char *name, const char *kind)
{
	RowScan scan;

	CommandCounterIncrement();
	for (ScanName(&scan, table, 0, 0, SnapshotSelf, name); ScanNext(&scan);)
		if (!kind || strcmp(RowText(&scan.row, PLUGIN_KIND), kind) == 0)
			RowDelete(table, &scan.row.tid);
	SectionChanged(&config_section);
}

void
PluginRemove(PluginKind kind, const char *name)
{
	Remove(&plugins_table, name, plugin_kind_names[kind]);
}

void
ProviderRemove(const char *name)
{
	Remove(&providers_table, name, NULL);
}

void
PluginStore(PluginKind kind, const UserPlugin *plugin)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, PLUGIN_NAME, plugin->name);
	RowSetText(&row, PLUGIN_KIND, plugin_kind_names[kind]);
	if (kind == PLUGIN_PRIORITY)
		RowSet(&row, PLUGIN_WEIGHT, Int32GetDatum(plugin->weight));
	RowSetText(&row, PLUGIN_FUNCTION, plugin->function);
	RowSetText(&row, PLUGIN_PRE, plugin->pre);
	RowSetText(&row, PLUGIN_REDUCE, plugin->reduce);
	for (int i = 0; i < (int) lengthof(plugin->search_paths); i++)
		RowSetText(&row, PLUGIN_SEARCH_PATHS + i, plugin->search_paths[i]);
	RowUpsert(&plugins_table, &row);
	SectionChanged(&config_section);
}

void
ProviderStore(const Provider *provider)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, PROVIDER_NAME, provider->name);
	for (int kind = PLUGIN_PREDICATE; kind <= PLUGIN_PRIORITY; kind++)
		RowSet(&row, PROVIDER_PLUGINS + kind, NamesToArray(provider->plugins[kind]));
	RowSetVarlena(&row, PROVIDER_WEIGHTS, provider->weights);
	RowUpsert(&providers_table, &row);
	SectionChanged(&config_section);
}

char *
ProviderThatUses(PluginKind kind, const char *name)
{
	char *user = NULL;
	RowScan scan;

	for (ScanIndex(&scan, &providers_table, 0, SnapshotSelf, 0, NULL); ScanNext(&scan);)
		if (!user && NamesContain(RowNames(&scan.row, PROVIDER_PLUGINS + (int) kind), name))
			user = RowText(&scan.row, PROVIDER_NAME);
	return user;
}
