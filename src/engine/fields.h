/*
 * fields.h
 *	  The one description of the fields of a request, and of the job that makes it.
 *
 * The SQL arguments, the keys of an attached row's request, the stored columns, and every test of whether two
 * requests are the same, all follow from these two lists.
 */
#ifndef SCHEDPG_ENGINE_FIELDS_H
#define SCHEDPG_ENGINE_FIELDS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

/* What it means for a job that a field has changed. */
typedef enum FieldRole
{
	ROLE_SIZE = 1 << 0,       /* it is resized */
	ROLE_TERMS = 1 << 1,      /* it stays where it is, on other terms */
	ROLE_CLAIM = 1 << 2,      /* it is charged to, or a member of, something else, and must claim anew */
	ROLE_SUBMISSION = 1 << 3, /* it only matters to tell a repeated submit from another */
	ROLE_NONE = 0
} FieldRole;

/* In the order of the SQL arguments: identifier, name, type (see Table), member of Request, role. */
/* clang-format off */
#define REQUEST_FIELDS(X) \
	X(ARG_RESOURCES,        "resources",        "R", resources,              ROLE_SIZE) \
	X(ARG_REQUIRE_TAGS,     "require_tags",     "T", tags[STRATEGY_REQUIRE], ROLE_TERMS) \
	X(ARG_EXCLUDE_TAGS,     "exclude_tags",     "T", tags[STRATEGY_EXCLUDE], ROLE_TERMS) \
	X(ARG_PREFER_TAGS,      "prefer_tags",      "T", tags[STRATEGY_PREFER],  ROLE_TERMS) \
	X(ARG_AVOID_TAGS,       "avoid_tags",       "T", tags[STRATEGY_AVOID],   ROLE_TERMS) \
	X(ARG_CONDITION,        "condition",        "t", condition,              ROLE_TERMS) \
	X(ARG_ATTRIBUTES,       "attributes",       "j", attributes,             ROLE_TERMS) \
	X(ARG_HOSTS,            "hosts",            "T", hosts,                  ROLE_TERMS) \
	X(ARG_EXCLUDE_HOSTS,    "exclude_hosts",    "T", exclude_hosts,          ROLE_TERMS) \
	X(ARG_PLACEMENT_GROUPS, "placement_groups", "T", group_names,            ROLE_CLAIM) \
	X(ARG_PROVIDER,         "provider",         "t", provider,               ROLE_CLAIM) \
	X(ARG_OPTIONS,          "options",          "j", options,                ROLE_TERMS)

/* The arguments of sched_submit that follow those, with their member of Job. */
#define JOB_FIELDS(X) \
	X(ARG_COUNT,            "count",            "i", asked_count,            ROLE_SUBMISSION) \
	X(ARG_MIN_COUNT,        "min_count",        "i", asked_min_count,        ROLE_SUBMISSION) \
	X(ARG_MODE,             "mode",             "t", mode,                   ROLE_NONE) \
	X(ARG_PRIORITY,         "priority",         "i", priority,               ROLE_TERMS) \
	X(ARG_QUEUE,            "queue",            "t", asked_queue,            ROLE_CLAIM) \
	X(ARG_OWNER,            "owner",            "t", owner,                  ROLE_CLAIM) \
	X(ARG_OWNER_GROUPS,     "owner_groups",     "T", owner_groups,           ROLE_NONE) \
	X(ARG_GANG,             "gang",             "t", gang,                   ROLE_CLAIM) \
	X(ARG_GANG_SIZE,        "gang_size",        "i", gang_size,              ROLE_CLAIM) \
	X(ARG_DURATION,         "duration",         "v", duration,               ROLE_TERMS) \
	X(ARG_HOLD,             "hold",             "v", hold,                   ROLE_TERMS) \
	X(ARG_FORCE,            "force",            "b", forced,                 ROLE_SUBMISSION)

#define FIELD_IDENTIFIER(identifier, name, type, member, role) identifier,
#define FIELD_NAME(identifier, name, type, member, role) name,
#define FIELD_TYPE(identifier, name, type, member, role) type

typedef enum Argument
{
	REQUEST_FIELDS(FIELD_IDENTIFIER)
	JOB_FIELDS(FIELD_IDENTIFIER)
	ARG_JOB, /* its name, which in SQL comes first */
	JOB_ARGUMENTS
} Argument;
/* clang-format on */

#define REQUEST_ARGUMENTS ARG_COUNT

typedef struct Field
{
	const char *type;
	Size offset;
	FieldRole role;
} Field;

/* The roles of the fields in which two structs differ. */
extern int FieldsCompare(const Field *fields, int count, const void *a, const void *b);

/* Spells a field out, so that two keys are equal only if the values are. */
extern void FieldAddToKey(StringInfo key, const Field *field, const void *holder);
extern void KeyAddBytes(StringInfo key, const void *bytes, int length);
extern void KeyAddText(StringInfo key, const char *text); /* may be NULL */
extern void KeyAddNames(StringInfo key, const List *names);

#endif
