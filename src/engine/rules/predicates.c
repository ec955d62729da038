/*
 * predicates.c
 *	  The table of built-in predicates, in their running order.
 */
#include "postgres.h"

#include "engine/rules/devices.h"
#include "engine/rules/groups.h"
#include "engine/rules/host_filters.h"
#include "engine/rules/registry.h"
#include "engine/rules/reserved.h"
#include "engine/rules/room.h"

const Predicate builtin_predicates[] = {
    {
        .name = "enabled",
        .description = "the host is enabled",
        .always = true,
        .depends = ON_SERVICE,
        .prepare = EnabledPrepare,
        .narrow_fleet = NarrowToWords,
        .narrows_exactly = true,
        .admits = EnabledAdmits,
    },
    {
        .name = "hosts",
        .description = "the request's hosts and exclude_hosts allow the host",
        .always = true,
        .depends = ON_HOST,
        .prepare = NamedHostsPrepare,
        .narrow_fleet = NarrowToWords,
        .narrows_exactly = true,
        .admits = NamedHostsAdmit,
    },
    {
        .name = "tags",
        .description = "the host has every required tag and no excluded one",
        .always = true,
        .depends = ON_HOST,
        .prepare = TagsPrepare,
        .reads_use = TagsReadUse,
        .narrow_fleet = NarrowToWords,
        .narrows_exactly = true,
        .admits = TagsAdmit,
    },
    {
        .name = "condition",
        .description = "the request's condition holds",
        .always = true,
        .depends = ON_HOST,
        .prepare = ConditionPrepare,
        .reads_use = ConditionReadsUse,
        .narrow_fleet = ConditionNarrowFleet,
        .narrow_block = ConditionNarrowBlock,
        .narrows_exactly = true,
        .admits = ConditionAdmits,
        .sift_block = ConditionSiftBlock,
    },
    {
        .name = "hypervisor",
        .description = "the attribute hypervisor agrees, where both have it",
        .depends = ON_HOST,
        .prepare = HypervisorPrepare,
        .narrow_fleet = NarrowToWords,
        .narrows_exactly = true,
        .admits = SameAttributeAdmits,
    },
    {
        .name = "resource-type",
        .description = "the attribute resource_type agrees, where both have it",
        .depends = ON_HOST,
        .prepare = ResourceTypePrepare,
        .narrow_fleet = NarrowToWords,
        .narrows_exactly = true,
        .admits = SameAttributeAdmits,
    },
    {
        .name = "whole-host",
        .description = "the host is empty, and its cpu and memory equal the request's",
        .depends = ON_HOST | ON_ROOM,
        .prepare = WholeHostPrepare,
        .admits = WholeHostAdmits,
        .sift_block = WholeHostSiftBlock,
    },
    {
        .name = "exclusive",
        .description = "no job has taken the host whole",
        .always = true,
        .depends = ON_ROOM,
        .prepare = ExclusivePrepare,
        .narrow_fleet = ExclusiveNarrowFleet,
        .narrows_exactly = true,
        .admits = ExclusiveAdmits,
    },
    {
        .name = "capacity",
        .description = "the host has enough of every resource free",
        .always = true,
        .depends = ON_ROOM,
        .prepare = CapacityPrepare,
        .reads_use = CapacityReadsUse,
        .narrow_fleet = CapacityNarrowFleet,
        .narrow_block = CapacityNarrowBlock,
        .admits = CapacityAdmits,
        .keep_admitted = CapacityKeepAdmitted,
    },
    {
        .name = "devices",
        .description = "one device has room for the amount, or enough whole ones are idle",
        .always = true,
        .depends = ON_ROOM,
        .prepare = DevicesPrepare,
        .narrow_fleet = DevicesNarrowFleet,
        .narrow_block = DevicesNarrowBlock,
        .admits = DevicesAdmit,
        .keep_admitted = DevicesKeepAdmitted,
    },
    {
        .name = "placement-groups",
        .description = "every strict placement group allows the host's domain",
        .always = true,
        .depends = ON_PEERS,
        .prepare = GroupsPrepareStrict,
        .narrow_fleet = GroupsNarrowFleet,
        .admits = GroupsAdmit,
    },
    {
        .name = "reservation",
        .description = "the host is not being drained for a waiting job",
        .always = true,
        .depends = ON_TIME,
        .prepare = ReservedPrepare,
        .narrow_fleet = ReservedNarrowFleet,
        .narrows_exactly = true,
        .admits = ReservedAdmits,
    },
    {0},
};
