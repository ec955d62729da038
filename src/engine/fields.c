/*
 * fields.c
 *	  Comparing and spelling out fields by their type.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/resources.h"
#include "engine/fields.h"
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"

#define MemberOf(type, holder, field) (*(type const *) ((const char *) (holder) + (field)->offset))

/* Compares two values that are held by reference, and are both present. */
static bool
ValuesEqual(char type, void *a, void *b)
{
	switch (type)
	{
		case 'R':
			return ResourcesCompare(a, b) == 0;
		case 'T':
			return NamesEqual(a, b);
		case 'j':
			return compareJsonbContainers(&((Jsonb *) a)->root, &((Jsonb *) b)->root) == 0;
		case 'v':
			return DatumGetBool(DirectFunctionCall2(interval_eq, PointerGetDatum(a), PointerGetDatum(b)));
		default:
			Assert(type == 't');
			return strcmp(a, b) == 0;
	}
}

static bool
FieldIsEqual(const Field *field, const void *a, const void *b)
{
	if (*field->type == 'i')
		return MemberOf(int32, a, field) == MemberOf(int32, b, field);
	if (*field->type == 'b')
		return MemberOf(bool, a, field) == MemberOf(bool, b, field);

	void *left = MemberOf(void *, a, field);
	void *right = MemberOf(void *, b, field);

	return left == right || (left && right && ValuesEqual(*field->type, left, right));
}

int
FieldsCompare(const Field *fields, int count, const void *a, const void *b)
{
	int roles = 0;

	for (const Field *field = fields; field < fields + count; field++)
		if ((field->role & ~roles) && !FieldIsEqual(field, a, b))
			roles |= field->role;
	return roles;
}

void
KeyAddBytes(StringInfo key, const void *bytes, int length)
{
	appendBinaryStringInfo(key, (const char *) &length, sizeof(length));
	if (length > 0)
		appendBinaryStringInfo(key, bytes, length);
}

void
KeyAddText(StringInfo key, const char *text)
{
	appendStringInfoCharMacro(key, text ? 't' : 'n');
	if (text)
		appendBinaryStringInfo(key, text, (int) strlen(text) + 1);
}

void
KeyAddNames(StringInfo key, const List *names)
{
	foreach_ptr (char, name, names)
		KeyAddText(key, name);
	KeyAddText(key, NULL);
}

void
FieldAddToKey(StringInfo key, const Field *field, const void *holder)
{
	const void *value = MemberOf(void *, holder, field);

	Assert(strchr("RTtj", *field->type));
	if (!value || *field->type == 't')
		KeyAddText(key, value);
	else if (*field->type == 'T')
		KeyAddNames(key, value);
	else
	{
		appendStringInfoCharMacro(key, 'v');
		KeyAddBytes(key, value, (int) VARSIZE(value));
	}
}
