/*
 * config.h
 *	  What administrators have set up besides the hosts: tags, rules, plugins, providers, windows and pools.
 */
#ifndef SCHEDPG_CONFIG_H
#define SCHEDPG_CONFIG_H

#include "base/bytemap.h"
#include "base/resources.h"
#include "condition/condition.h"
#include "storage/itemptr.h"

typedef enum Strategy
{
	STRATEGY_REQUIRE,
	STRATEGY_EXCLUDE,
	STRATEGY_PREFER,
	STRATEGY_AVOID,
	STRATEGY_COUNT
} Strategy;

extern const char *const strategy_names[];

/* A condition, with what it depends on worked out. */
typedef struct Rule
{
	const char *source;
	const Condition *compiled;
	bool reads_usage;
	bool reads_only_attributes; /* of the host */
} Rule;

typedef struct DynamicTag
{
	const char *name;
	const char *tag;
	const Rule *rule;
} DynamicTag;

typedef struct TagPolicy
{
	const char *name;
	const char *tag;
	const Rule *rule;
	Strategy strategy;
} TagPolicy;

/* A tag that the configuration mentions. */
typedef struct TagDefinition
{
	const char *name;
	int default_strategies; /* a bit for each Strategy */
	List *dynamic;          /* DynamicTag */
} TagDefinition;

typedef enum PluginKind
{
	PLUGIN_PREDICATE,
	PLUGIN_PRIORITY
} PluginKind;

/* Functions are kept by name, and looked up for each request. */
typedef struct UserPlugin
{
	const char *name;
	const char *function; /* fits or map */
	const char *pre;
	const char *reduce;
	const char *search_paths[3]; /* of those three */
	int weight;
} UserPlugin;

typedef struct Provider
{
	const char *name;
	List *plugins[2]; /* names in byte order, by PluginKind */
	const Jsonb *weights;
} Provider;

typedef enum GroupPolicy
{
	GROUP_TOGETHER,
	GROUP_APART,
	GROUP_BALANCED
} GroupPolicy;

extern const char *const group_policy_names[];

/* Whose a group is. */
typedef enum GroupScope
{
	SCOPE_ALL, /* it is a row of sched_placement_groups; the others come from the option "groups" */
	SCOPE_OWNER,
	SCOPE_GANG,
	SCOPE_JOB
} GroupScope;

typedef struct PlacementGroup
{
	const char *name;  /* under which its members are counted */
	const char *label; /* what messages call it */
	GroupScope scope;
	const char *holder; /* the owner, gang or job */
	GroupPolicy policy;
	const char *topology; /* NULL for the host */
	bool strict;
	int32 max_per_domain;
	int32 max_skew;
	ItemPointerData guard; /* the version of its row that this was read from; invalid if it needs none */
} PlacementGroup;

/* A typical request. Shapes with the same condition share their rule. */
typedef struct Shape
{
	const Resources *resources;
	const Rule *rule; /* NULL for any host */
	double weight;
} Shape;

typedef struct Config
{
	uint64 generation; /* differs between any two that one backend has loaded */
	ByteMap *tags;     /* TagDefinition, by name */
	ByteMap *tag_ids;  /* the same, by id */
	List *defaulted;   /* those with a default strategy */
	List *dynamic_tags;
	List *policies;      /* in name order */
	ByteMap *plugins[2]; /* UserPlugin, by PluginKind and name */
	List *user_plugins;  /* the same, of both kinds */
	ByteMap *providers;
	List *windows;             /* in order of their beginnings */
	const struct Pools *pools; /* NULL if there are none */
} Config;

#endif
