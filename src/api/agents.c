/*
 * agents.c
 *	  The two functions that an agent calls: sched_heartbeat and sched_report.
 *
 * A heartbeat needs no copy of the fleet, so a connection for each agent costs little.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/json.h"
#include "base/names.h"
#include "store/hosts.h"
#include "store/jobs.h"
#include "store/leases.h"
#include "store/placements.h"
#include "store/rights.h"
#include "utils/timestamp.h"
#include "verbs/verbs.h"

enum
{
	DUTY_PLACEMENT,
	DUTY_JOB,
	DUTY_INSTANCE,
	DUTY_STATE,
	DUTY_STARTED_AT,
	DUTY_STOP_BY,
	DUTY_PEER,
	DUTY_OWNER,
	DUTY_RESOURCES,
	DUTY_DEVICES,
	DUTY_PARTS,
	DUTY_ATTRIBUTES
};

static void
CheckRightToHost(const char *host)
{
	const Jsonb *attributes = HostAttributesRead(host, SnapshotPushFresh());

	PopActiveSnapshot();
	if (!attributes)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("host \"%s\" does not exist", host));
	if (!CallerSpeaksFor(attributes))
		ereport(
		    ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		    errmsg("permission denied to speak for host \"%s\"", host),
		    errdetail(
		        "That needs the role that the host's attribute \"agent\" names, or the level \"operate\"."));
}

static void
CheckOptions(const Jsonb *options)
{
	JsonbValue object = JsonOf(options);

	JsonCheckObject(options, "options");
	foreach_ptr (JsonMember, member, JsonMembers(&object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("unrecognized option \"%s\"", member->key), errdetail("A heartbeat has no options."));
}

static const char *
PeerOf(const Placement *placement, Snapshot snapshot)
{
	if (placement->state != PLACEMENT_LEAVING)
		return placement->from;
	return ((Placement *) llast(PlacementsOfJob(placement->job, placement->instance, snapshot)))->host;
}

/* A hold has no work to take over. An agent that confirmed its move would also confirm the hold. */
static PlacementState
StateForAgent(const Placement *placement)
{
	return placement->state == PLACEMENT_ARRIVING && placement->held_until != NEVER ? PLACEMENT_HELD
	                                                                                : placement->state;
}

static int
CompareIds(const ListCell *a, const ListCell *b)
{
	return ((Placement *) lfirst(a))->id < ((Placement *) lfirst(b))->id ? -1 : 1;
}

static void
AddDuty(FunctionCallInfo fcinfo, const Placement *placement, Snapshot snapshot)
{
	Row row;

	RowClear(&row);
	RowSet(&row, DUTY_PLACEMENT, Int64GetDatum(placement->id));
	RowSetText(&row, DUTY_JOB, placement->job);
	RowSet(&row, DUTY_INSTANCE, Int32GetDatum(placement->instance));
	RowSetText(&row, DUTY_STATE, placement_state_names[StateForAgent(placement)]);
	RowSetTime(&row, DUTY_STARTED_AT, placement->started_at, NEVER);
	RowSetTime(&row, DUTY_STOP_BY, placement->state == PLACEMENT_STOPPING ? placement->deadline : NEVER,
	           NEVER);
	RowSetText(&row, DUTY_PEER, PeerOf(placement, snapshot));
	RowSetVarlena(&row, DUTY_RESOURCES, placement->resources);
	RowSet(&row, DUTY_DEVICES, NamesToArray(PlacementDeviceNames(placement)));
	RowSetVarlena(&row, DUTY_PARTS, SharesToJsonb(placement->shares, false));

	JobLabels labels = JobLabelsRead(placement->job, snapshot);

	RowSetText(&row, DUTY_OWNER, labels.owner);
	RowSetVarlena(&row, DUTY_ATTRIBUTES, labels.attributes);
	ResultsAdd(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(sched_heartbeat);
Datum
sched_heartbeat(PG_FUNCTION_ARGS)
{
	const char *host = RequiredText(fcinfo, 0, "host");
	const Interval *ttl = OptionalInterval(fcinfo, 1, "ttl");

	VerbBegin("sched_heartbeat()");
	CallerNeeds(LEVEL_AGENT, "send a heartbeat");
	if (!PG_ARGISNULL(2))
		CheckOptions(PG_GETARG_JSONB_P(2));
	CheckRightToHost(host);
	LeaseRenew(host, ttl ? ttl : &(Interval){.time = USECS_PER_MINUTE});
	ResultsBegin(fcinfo);

	/* Taken after the lease, which an evacuation may have made us wait for. */
	Snapshot snapshot = SnapshotPushFresh();
	List *placements = PlacementsOnHost(host, snapshot);

	list_sort(placements, CompareIds);
	foreach_ptr (Placement, placement, placements)
		AddDuty(fcinfo, placement, snapshot);
	PopActiveSnapshot();
	return 0;
}

PG_FUNCTION_INFO_V1(sched_report);
Datum
sched_report(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_report()");
	CallerNeeds(LEVEL_AGENT, "report on a placement");
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"placement\" cannot be null"));
	PG_RETURN_BOOL(Report(PG_GETARG_INT64(0), RequiredText(fcinfo, 1, "status"), OptionalText(fcinfo, 2)));
}
