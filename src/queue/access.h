/*
 * access.h
 *	  The names of queues, users and groups, and access lists.
 */
#ifndef SCHEDPG_QUEUE_ACCESS_H
#define SCHEDPG_QUEUE_ACCESS_H

#include "queue/document.h"

#define QUEUE_NAME_MAX_BYTES 64
#define QUEUE_MAX_DEPTH 32
#define QUEUE_NAME_FORM "1 to 64 letters, digits and _ : # / @ -"

/* Lists of users and of groups come in pairs, indexed by this. */
typedef enum Principal
{
	PRINCIPAL_USER,
	PRINCIPAL_GROUP,
	PRINCIPAL_KINDS
} Principal;

extern const char *const principal_names[]; /* "user", "group" */
extern const char *const principal_keys[];  /* "users", "groups" */

/* Whose job it is. */
typedef struct Identity
{
	const char *user;
	const List *groups;
} Identity;

typedef struct AccessList
{
	const char *text; /* NULL if there is no list */
	bool everyone;
	List *names[PRINCIPAL_KINDS];
	const char *ignored; /* the first entry that can match nobody */
} AccessList;

extern bool QueueNameIsValid(const char *name);
extern bool QueuePathIsValid(const char *path); /* every segment is a valid name */
extern int QueuePathDepth(const char *path);    /* "root" has 1 */
extern char *QueuePathFold(const char *path);
extern char *QueuePathParent(const char *path); /* NULL for one segment */
extern bool PrincipalIsValid(Principal kind, const char *name);

/* A user who has no groups is in one of the same name. */
extern Identity IdentityOf(const char *user, const List *groups);

extern AccessList AccessListRead(const Doc *doc);
extern bool AccessListGrants(const AccessList *list, const Identity *who);

#endif
