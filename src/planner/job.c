/*
 * job.c
 *	  A job: a request, how many instances it wants, and on what terms.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/own_groups.h"
#include "engine/kept.h"
#include "engine/options.h"
#include "engine/parts.h"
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

void
JobSetSize(Job *job, JobSizing size)
{
	NullableDatum arguments[REQUEST_ARGUMENTS];

	memcpy(arguments, job->arguments, sizeof(arguments));
	arguments[ARG_RESOURCES] = (NullableDatum){.value = PointerGetDatum(size.resources)};
	if (size.options != job->request.options)
		arguments[ARG_OPTIONS] =
		    (NullableDatum){.value = PointerGetDatum(OptionsWithParts(job->request.options, size.options))};
	JobSetRequest(job, arguments);
	job->kept = KeptWithin(job->kept, &job->request);
}

List *
JobKept(const Job *job)
{
	if (list_length(job->kept) <= JobPending(job))
		return job->kept;
	return list_truncate(list_copy(job->kept), JobPending(job));
}

bool
JobInheritsAdoption(const Job *job)
{
	return job->former_job && job->former_job->forced && PartsHaveNames(job->former_job->request.parts);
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
	request->kept = JobKept(job);
	request->unkept = JobPending(job) - list_length(request->kept);

	/* A forced job named the host, devices and pools that it was adopted on. They do not bind its moves. */
	if (job->forced && JobIsStored(job))
	{
		request->only_named_hosts = request->skips_default_tags = false;
		request->hosts = NIL;
		request->parts = PartsWithoutNames(request->parts, request->parts);
	}
	else if (JobInheritsAdoption(job))
		request->parts = PartsWithoutNames(request->parts, job->former_job->request.parts);

	/* A row that claims anew on its host stays on its devices and pools. */
	if (job->predecessor && job->predecessor->shares && NameEquals(job->predecessor->host, job->first_host))
		request->kept = list_make1(KeptInPlace(job->predecessor));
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
	const char *texts[] = {job->kept ? job->name : NULL, job->queue, job->owner, job->gang, job->first_host};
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
	if (job->kept)
		KeyAddText(&key, ResourcesToText(KeptAmounts(job->kept)));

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
