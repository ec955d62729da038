/*
 * request.h
 *	  What one instance needs: the arguments that asking and placing have in common.
 */
#ifndef SCHEDPG_REQUEST_H
#define SCHEDPG_REQUEST_H

#include "base/resources.h"
#include "datatype/timestamp.h"
#include "engine/config.h"

/* In the order of the SQL arguments. */
typedef enum RequestArgument
{
	ARG_RESOURCES,
	ARG_REQUIRE_TAGS,
	ARG_EXCLUDE_TAGS,
	ARG_PREFER_TAGS,
	ARG_AVOID_TAGS,
	ARG_CONDITION,
	ARG_ATTRIBUTES,
	ARG_HOSTS,
	ARG_EXCLUDE_HOSTS,
	ARG_PLACEMENT_GROUPS,
	ARG_PROVIDER,
	ARG_OPTIONS,
	REQUEST_ARGUMENTS
} RequestArgument;

typedef struct Override
{
	const char *tag;
	const Resources *replacements;
} Override;

/* Lists of names are sorted. */
typedef struct Request
{
	const Resources *resources;
	List *tags[STRATEGY_COUNT];
	const char *condition;
	const Jsonb *attributes;
	bool only_named_hosts;
	List *hosts;
	List *exclude_hosts;
	List *group_names;
	const char *provider;
	const Jsonb *options;
	List *overrides; /* in order of tag */

	/* What the caller knows beyond the arguments. */
	const char *job;
	const char *owner;
	const char *queue;
	const char *gang;
	const Interval *duration;
	const char *leaving; /* for a move: the host that the instance is on, and still counted on */
	bool skips_default_tags;
	bool stored; /* hosts that it names may have gone since */
	bool held;   /* its instances are placed as holds */
} Request;

/* Checks all that can be checked without the fleet. */
extern Request *RequestFromArguments(const NullableDatum *arguments);

/* Warns of likely mistakes in a request that a user has just made. "job" may be NULL. */
extern void RequestWarn(const Request *request, const char *job);

/* Allows that host alone, and none if the request did not allow it. */
extern void RequestKeepToHost(Request *request, const char *host);

/* Whether two requests have the same arguments, leaving their resources aside. */
extern bool RequestsAgree(const Request *a, const Request *b);

/* All that built-in plugins read. The cycle takes jobs that differ only in others to be alike. */
extern const char *const builtin_attributes[];

/* One of those as text, or NULL where it is absent or empty. */
extern char *RequestAttribute(const Request *request, const char *name);

#endif
