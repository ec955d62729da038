/*
 * registry.h
 *	  The predicates, priorities and providers that are built in, and finding them by name.
 */
#ifndef SCHEDPG_REGISTRY_H
#define SCHEDPG_REGISTRY_H

#include "base/user_function.h"
#include "engine/decision.h"

#define DEFAULT_PROVIDER "default"

/* In running order, each ended by an entry with no name. */
extern const Predicate builtin_predicates[];
extern const Priority builtin_priorities[];

extern const char *const plugin_kind_names[];

extern List *BuiltinProviders(void);
extern const Provider *BuiltinProviderFind(const char *name);
extern bool IsBuiltinPlugin(PluginKind kind, const char *name);
extern const Provider *ProviderFind(const Config *config, const char *name); /* NULL if there is none */
extern const Provider *ProviderRequire(const Config *config, const char *name);
extern const UserPlugin *UserPluginRequire(const Config *config, PluginKind kind, const char *name);
extern void PluginNameCheck(const char *name, const char *what);

/* user_plugins.c. Preparing returns the state, or NULL to opt out. */
extern const UserSignature fits_signature;
extern const UserSignature map_signature;
extern const UserSignature pre_signature;
extern const UserSignature reduce_signature;
extern const Predicate user_predicate;
extern const Priority user_priority;

extern void *UserPluginPrepare(Decision *decision, PluginKind kind, const UserPlugin *plugin);
extern bool UserPredicateAdmitsWhenEmpty(Decision *decision, void *state, int slot);

#endif
