/*
 * attributes.h
 *	  The attributes of hosts, and which of them anything has read.
 */
#ifndef SCHEDPG_ATTRIBUTES_H
#define SCHEDPG_ATTRIBUTES_H

#include "engine/fleet/fleet.h"
#include "utils/jsonb.h"

/* The fleet's own copy of a value. Its address is good for as long as the derived columns are. */
extern const Attributes *AttributesShare(Fleet *fleet, const Jsonb *value);

/* Reading an attribute makes the fleet watch it on every host. HostAttribute takes a null for absent. */
extern bool HostAttribute(const Fleet *fleet, int slot, const char *key, JsonbValue *value);
extern bool HostAttributeOrNull(const Fleet *fleet, int slot, const char *key, int length, JsonbValue *value);
extern const Jsonb *HostAttributes(const Fleet *fleet, int slot);

/* Whether the value differs from the host's in an attribute that is watched. */
extern bool AttributesMatter(const Fleet *fleet, int slot, const Jsonb *value);
extern void FleetSetAttributes(Fleet *fleet, int slot, const Jsonb *value);

/* Between requests: frees the values that no host has any more, if they have piled up. */
extern void AttributesTrim(Fleet *fleet);

#endif
