/*
 * device_choices.h
 *	  The different ways in which a host's devices can serve an instance, for the search to try.
 */
#ifndef SCHEDPG_ENGINE_RULES_DEVICE_CHOICES_H
#define SCHEDPG_ENGINE_RULES_DEVICE_CHOICES_H

#include "engine/rules/devices.h"

/*
 * A list of lists of DeviceShare, of which no two leave the host the same. On a host without devices it has
 * one element, NIL. Sets *cut_short if there were too many to list.
 */
extern List *DeviceChoices(Decision *decision, int slot, bool *cut_short);

/* Whether every such choice leaves room for as many more like instances as any other. */
extern bool DeviceChoicesAreEven(Decision *decision, int slot);

#endif
