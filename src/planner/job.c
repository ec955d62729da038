/*
 * job.c
 *	  A job: a request, how many instances it wants, and on what terms.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/own_groups.h"
#include "engine/placement.h"
#include "planner/job.h"

#define JOB_FIELD(identifier, name, type, member, role) {type, offsetof(Job, member), role},

static const Field job_fields[] = {JOB_FIELDS(JOB_FIELD)};

void
JobSetRequest(Job *job, const NullableDatum *arguments)
{
	memcpy(job->arguments, arguments, sizeof(job->arguments));
	RequestParse(&job->request, arguments);
	job->arguments[ARG_RESOURCES] = (NullableDatum){.value = PointerGetDatum(job->request.resources)};
}

void
JobSetResources(Job *job, const Resources *resources)
{
	ResourcesCheckHostRange(resources, "a request");
	job->request.resources = resources;
	job->arguments[ARG_RESOURCES] = (NullableDatum){.value = PointerGetDatum(resources)};
}

Request *
JobRequest(const Job *job)
{
	Request *request = palloc(sizeof(Request));

	*request = job->request;
	request->job = job->name;
	request->owner = job->owner;
	request->queue = job->queue;
	request->gang = job->gang;
	request->duration = JobDuration(job);
	request->priority = job->priority;
	request->arrival = JobIsStored(job) && JobPending(job) > 0 ? job->arrival : 0;
	request->submitted_at = job->submitted_at;
	if (!request->provider)
		request->provider = job->default_provider;
	request->held = job->hold && (job->confirmed == 0 || job->confirmed < JobPending(job));
	request->stored = JobIsStored(job);
	request->skips_default_tags = job->skips_default_tags && (request->only_named_hosts || job->first_host);
	request->target = job->first_host;
	if (request->own_groups)
		OwnGroupsBind(request, job->owner);

	/* A forced job named the host that it was adopted on, which is not to bind its moves. */
	if (job->forced && JobIsStored(job))
	{
		request->only_named_hosts = request->skips_default_tags = false;
		request->hosts = NIL;
	}
	return request;
}

int
JobsCompare(const Job *a, const Job *b)
{
	return RequestsCompare(&a->request, &b->request) | FieldsCompare(job_fields, lengthof(job_fields), a, b) |
	       (NameEquals(a->attachment, b->attachment) ? 0 : ROLE_CLAIM);
}

uint64
JobKind(const Job *job)
{
	bool has_own_members = job->request.own_groups && job->placed > 0;
	const char *texts[] = {job->queue, job->owner, job->gang, job->first_host};
	int32 figures[] = {job->priority, job->min_count,         job->placed, job->stopping, job->gated,
	                   job->forced,   job->skips_default_tags};
	const Jsonb *attributes = job->request.attributes;
	StringInfoData key;

	initStringInfo(&key);
	RequestAddToKey(&key, &job->request);
	KeyAddBytes(&key, attributes, attributes ? (int) VARSIZE(attributes) : 0);
	KeyAddBytes(&key, JobDuration(job), JobDuration(job) ? sizeof(Interval) : 0);
	KeyAddBytes(&key, figures, sizeof(figures));
	KeyAddNames(&key, job->owner_groups);
	for (int i = 0; i < (int) lengthof(texts); i++)
		KeyAddText(&key, texts[i]);
	if (has_own_members)
		KeyAddText(&key, job->name);

	uint64 kind = hash_bytes_extended((const unsigned char *) key.data, key.len, 0);

	pfree(key.data);
	return kind;
}

void
JobSetTimes(const Job *job, Placement *placement)
{
	if (placement->state == PLACEMENT_STOPPING)
		return;
	placement->ends_at = TimeAfter(placement->since, JobDuration(job));
	placement->deadline = TimeAfter(placement->since, job->time_limit);
}
