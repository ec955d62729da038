/*
 * files.h
 *	  Reading and checking Elektron's workload and policy files.
 */
#ifndef SCHEDPG_FILES_H
#define SCHEDPG_FILES_H

#include "base/resources.h"
#include "strategy/switching.h"
#include "nodes/pg_list.h"

/* A task, as the arguments of the job that it becomes. */
typedef struct WorkloadEntry
{
	int number; /* from 1 */
	const char *name;
	int32 instances;
	const char *host;
	Resources *resources;
	Jsonb *attributes;
	Jsonb *options; /* or NULL */
} WorkloadEntry;

extern List *WorkloadParse(const Jsonb *workload, bool watts_as_resource, bool class_map);
extern Ring PolicyFileParse(const Jsonb *config);

#endif
