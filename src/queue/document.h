/*
 * document.h
 *	  Nested settings that remember where they were written, be it in a YAML file or in a jsonb column.
 */
#ifndef SCHEDPG_QUEUE_DOCUMENT_H
#define SCHEDPG_QUEUE_DOCUMENT_H

#include "base/json.h"

#define DOC_MAX_DEPTH 100

typedef enum DocKind
{
	DOC_NULL,
	DOC_SCALAR,
	DOC_LIST,
	DOC_MAP
} DocKind;

typedef struct Doc
{
	DocKind kind;
	const char *key; /* an element of a list has the list's */
	const char *text;
	List *items;
	bool quoted;    /* and so neither a number nor a boolean */
	bool resources; /* a scalar in the syntax of sched_resources */

	int line;            /* in a file; 0 for a table's value */
	int text_line;       /* where the text of a literal block starts; 0 for any other scalar */
	const char *subject; /* the row that a table's value belongs to */
} Doc;

#define DocIsFromFile(doc) ((doc)->line > 0)

/* Raises 22023 with the place, the key and the cause. */
#define DocRefuse(doc, ...)                                                                                  \
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),                                                 \
	        errmsg("invalid %s: %s", DocPlace(doc), psprintf(__VA_ARGS__)))

/* Raises 54000 likewise. */
#define DocRefuseSize(doc, ...)                                                                              \
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),                                                  \
	        errmsg("invalid %s: %s", DocPlace(doc), psprintf(__VA_ARGS__)))

#define DocWarn(doc, ...) ereport(WARNING, errmsg("%s: %s", DocPlace(doc), psprintf(__VA_ARGS__)))

extern char *DocPlace(const Doc *doc);

/* Reading. A NULL document is an absent one, and a value of the wrong type is refused. */
extern const Doc *DocGet(const Doc *map, const char *key); /* NULL also for a null */
extern void DocCheckKeys(const Doc *map, const char *const *keys);
extern List *DocMembers(const Doc *map);
extern List *DocElements(const Doc *list); /* without the nulls */
extern const char *DocText(const Doc *scalar);
extern List *DocTexts(const Doc *list);
extern bool DocBoolean(const Doc *scalar);
extern int DocCount(const Doc *scalar);

/* Building. Adding NULL, or an empty list or map, adds nothing. */
extern Doc *DocNew(DocKind kind);
extern Doc *DocNewText(const char *text);
extern Doc *DocNewTexts(const List *texts);
extern Doc *DocNewPlain(const char *text);
extern Doc *DocNewFlag(bool flag);  /* NULL for false */
extern Doc *DocNewCount(int count); /* NULL for 0 */
extern void DocAdd(Doc *container, const char *key, const Doc *item);

extern Doc *DocFromJsonb(const Jsonb *json, const char *subject, const char *column);
extern Jsonb *DocToJsonb(const Doc *doc);

#endif
