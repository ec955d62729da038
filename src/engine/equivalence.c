/*
 * equivalence.c
 *	  Equivalence classes: requests that every predicate treats alike.
 */
#include "postgres.h"

#include "engine/equivalence.h"
#include "engine/fleet/documents.h"
#include "engine/kept.h"
#include "engine/parts.h"
#include "engine/rules/registry.h"
#include "engine/rules/reserved.h"
#include "engine/rules/windows.h"

bool
RequestRunsPlugins(const Fleet *fleet, const Request *request)
{
	if (!request->provider || BuiltinProviderFind(request->provider))
		return false;

	const Provider *provider = ProviderRequire(fleet->config, request->provider);

	for (PluginKind kind = PLUGIN_PREDICATE; kind <= PLUGIN_PRIORITY; kind++)
		foreach_ptr (char, name, provider->plugins[kind])
			if (!IsBuiltinPlugin(kind, name))
				return true;
	return false;
}

static int
AddRule(StringInfo key, const Rule *rule, const Request *request)
{
	RuleKeyAddRequest(key, rule, request);
	return rule->reads_usage ? ON_USE : 0;
}

int
EquivalenceKey(StringInfo key, Fleet *fleet, const Request *request)
{
	bool runs_plugins = RequestRunsPlugins(fleet, request);
	bool flags[] = {request->held, request->skips_default_tags};
	int depends = ON_MONOTONE | (runs_plugins ? ON_USE : 0) |
	              (request->group_names || RequestChoosesKept(request) ? ON_PEERS : 0);

	RequestAddToKey(key, request);
	for (int i = 0; builtin_attributes[i]; i++)
		KeyAddText(key, RequestAttribute(request, builtin_attributes[i]));
	KeyAddBytes(key, flags, sizeof(flags));
	WindowsAddToKey(key, fleet, request);
	foreach_ptr (Reservation, reservation, ReservationsAgainst(fleet, request))
		KeyAddText(key, reservation->job);
	KeyAddText(key, NULL);
	KeyAddText(key, request->target);
	KeyAddNames(key, request->avoided);
	KeyAddText(key, request->leaving);
	KeyAddBytes(key, request->within, request->within ? (int) sizeof(uint64) * FleetBlocks(fleet) : 0);
	KeptAddToKey(key, request);

	/* Work that was adopted is free of the names that its options have. */
	foreach_ptr (Part, part, request->parts)
		KeyAddNames(key, part->names);

	/* A plugin sees all of the job, so no other is in its class. */
	KeyAddText(key, runs_plugins ? request->job : NULL);
	if (request->condition)
		depends |= AddRule(key, RuleOfRequest(fleet, request), request);
	foreach_ptr (Part, part, request->parts)
		if (part->condition && AddRule(key, RuleOfPart(fleet, part->condition), request))
			depends |= ON_USE | (fleet->config->pools ? ON_PEERS : 0);
	foreach_ptr (DynamicTag, tag, fleet->config->dynamic_tags)
		depends |= AddRule(key, tag->rule, request);
	foreach_ptr (TagPolicy, policy, fleet->config->policies)
		depends |= AddRule(key, policy->rule, request);
	return depends;
}
