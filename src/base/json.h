/*
 * json.h
 *	  Short forms for reading and building jsonb.
 */
#ifndef SCHEDPG_JSON_H
#define SCHEDPG_JSON_H

#include "base/compat.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#define ATTRIBUTES_MAX_BYTES (1024 * 1024)

/* One member of an object, or one element of an array, which has no key. */
typedef struct JsonMember
{
	char *key;
	JsonbValue value;
} JsonMember;

extern JsonbValue JsonOf(const Jsonb *json);
extern JsonbValue JsonString(const char *string);
extern JsonbValue JsonNumber(Numeric number);
extern JsonbValue JsonInteger(int64 number);

extern bool JsonIsObject(const JsonbValue *value);
extern bool JsonIsArray(const JsonbValue *value);

/* False where the object is NULL, or the key is absent or holds a JSON null. */
extern bool JsonGet(const Jsonb *object, const char *key, JsonbValue *value);
extern List *JsonMembers(const JsonbValue *container);

/* A string as it is, anything else as JSON text. */
extern char *JsonToText(const JsonbValue *value);

/* False unless the value is an integer, or a string that has one. */
extern bool JsonToInteger(const JsonbValue *value, int32 *result);

/* Builds from a list of JsonMember. Of two members with one key, the later wins. */
extern List *JsonAppend(List *members, const char *key, JsonbValue value);
extern Jsonb *JsonBuildObject(const List *members);
extern Jsonb *JsonBuildNames(const List *names);

/* Raises unless the value is an object of a size that we accept. "what" names it in the message. */
extern void JsonCheckObject(const Jsonb *json, const char *what);

/* Stored values that have the same type and bytes cannot be told apart. */
extern const char *JsonBytes(const JsonbValue *value, int *length);

#endif
