/*
 * config.h
 *	  The tables of tags, tag rules, plugins and providers.
 */
#ifndef SCHEDPG_STORE_CONFIG_H
#define SCHEDPG_STORE_CONFIG_H

#include "engine/config.h"
#include "store/copy/copy.h"

/* Its value is the fleet's Config. */
extern const Section config_section;

/* Raises unless a new row of one of the tag tables can be loaded. */
extern void ConfigCheckRow(Relation relation, HeapTuple tuple);

/* Changes to the registry take turns, so that none can remove what another is starting to use. */
extern void RegistryLock(void);
extern const Config *ConfigLatest(void);
extern void PluginStore(PluginKind kind, const UserPlugin *plugin);
extern void PluginRemove(PluginKind kind, const char *name);
extern void ProviderStore(const Provider *provider);
extern void ProviderRemove(const char *name);
extern char *ProviderThatUses(PluginKind kind, const char *name); /* NULL if none */

#endif
