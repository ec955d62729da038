/*
 * mistakes.c
 *	  Warnings of input that is valid, and almost surely not what was meant.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/mistakes.h"
#include "base/typed_text.h"

#define PADDING_DETAIL "It is kept as written, and does not match the name without it."

bool
MistakeIsNew(Mistake kind)
{
	static TimestampTz reported_in[MISTAKE_KINDS];
	TimestampTz statement = GetCurrentStatementStartTimestamp();

	if (reported_in[kind] == statement)
		return false;
	reported_in[kind] = statement;
	return true;
}

static const char *
SubjectText(Subject subject)
{
	return subject.name ? psprintf("%s \"%s\"", subject.what, subject.name) : subject.what;
}

/* Slurm, Nomad and Nova count memory in mebibytes, so their users leave the unit out. */
void
WarnOfFewBytes(const Resources *map, int64 least, Subject subject)
{
	for (int i = 0; i < map->count; i++)
	{
		const char *name = ResourceName(map, i);
		Amount amount = ResourceAmount(map, i);

		if (amount == 0 || amount >= (Amount) least * AMOUNT_UNIT || !ResourceCountsBytes(name) ||
		    !MistakeIsNew(MISTAKE_FEW_BYTES))
			continue;

		int bytes = (int) (amount / AMOUNT_UNIT);

		ereport(WARNING,
		        errmsg_plural("%s has only %d byte of %s", "%s has only %d bytes of %s", bytes,
		                      SubjectText(subject), bytes, name),
		        errhint("An amount without a unit is in bytes. For mebibytes, write %s=%dMi.", name, bytes));
	}
}

/* What a name has at its start or end that cannot be seen, or NULL. */
static const char *
Padding(const char *name)
{
	const char *blank = BlankLength(name) > 0 ? name : TrailingBlanks(name);

	if (*blank == '\0')
		return NULL;
	return psprintf("%s with %s", blank == name ? "starts" : "ends",
	                strncmp(blank, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? "a byte order mark"
	                : *blank == '\r' || *blank == '\n'                            ? "a line end"
	                                                                              : "a blank");
}

void
WarnOfPaddedHost(const char *name)
{
	const char *padding = Padding(name);

	if (padding && MistakeIsNew(MISTAKE_PADDED_HOST))
		ereport(WARNING, errmsg("host name \"%s\" %s", name, padding), errdetail(PADDING_DETAIL));
}

void
WarnOfPaddedTags(const List *tags, Subject subject)
{
	ListCell *cell;

	foreach (cell, tags)
	{
		const char *tag = lfirst(cell);
		const char *padding = Padding(tag);

		if (padding && MistakeIsNew(MISTAKE_PADDED_TAG))
			ereport(WARNING, errmsg("tag \"%s\" of %s %s", tag, SubjectText(subject), padding),
			        errdetail(PADDING_DETAIL));
	}
}
