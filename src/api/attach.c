/*
 * attach.c
 *	  Attaching and detaching a table, and the triggers that follow it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "api/calls.h"
#include "base/names.h"
#include "miscadmin.h"
#include "attach/attached.h"
#include "store/rights.h"
#include "utils/acl.h"

/* We write to the table as its owner, so only its owner may ask for that. */
static Relation
OpenOwnTable(FunctionCallInfo fcinfo, const char *verb)
{
	VerbBegin(verb);
	CallerNeeds(LEVEL_OPERATE, "attach or detach a table");
	if (PG_ARGISNULL(0))
		RequiredText(fcinfo, 0, "relation");

	Relation relation = try_relation_open(PG_GETARG_OID(0), AccessShareLock);

	if (!relation)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("relation %u does not exist", PG_GETARG_OID(0)));
	if (!has_privs_of_role(GetUserId(), relation->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(relation));
	relation_close(relation, AccessShareLock);
	return relation_open(PG_GETARG_OID(0), ShareRowExclusiveLock);
}

PG_FUNCTION_INFO_V1(sched_attach);
Datum
sched_attach(PG_FUNCTION_ARGS)
{
	Relation relation = OpenOwnTable(fcinfo, "sched_attach()");
	Attachment attachment = {.relation = RelationGetRelid(relation), .search_path = SearchPathFreeze()};

	if (!PG_ARGISNULL(2))
	{
		UserSignature signature = RequestSignature(relation);
		UserFunction *function = UserFunctionAdopt(OptionalText(fcinfo, 2), &signature);

		if (!has_privs_of_role(function->owner, relation->rd_rel->relowner) &&
		    !has_privs_of_role(GetUserId(), function->owner))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			        errmsg("permission denied to have function %s run as its owner", function->name),
			        errhint("Give the function and the table the same owner."));
		attachment.request = function->name;
		attachment.request_search_path = function->search_path;
	}
	if (!PG_ARGISNULL(3))
		attachment.mode = KeywordParse(OptionalText(fcinfo, 3), mode_names, "mode");
	AttachmentCreate(&attachment, relation, PG_ARGISNULL(1) ? "host" : NameStr(*PG_GETARG_NAME(1)));
	AttachedAdoptRows(AttachedTableDescribe(&attachment, relation));
	relation_close(relation, NoLock);
	PG_RETURN_VOID();
}

static const Attachment *
RequireAttachment(Relation relation)
{
	const Attachment *attachment = AttachmentOfRelation(RelationGetRelid(relation));

	if (!attachment)
		ereport(
		    ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		    errmsg("table \"%s\" is not attached", RelationGetRelationName(relation)),
		    errhint(
		        "A table that was restored without the extension's own tables needs sched_attach again."));
	return attachment;
}

static void
ReleaseAll(const Attachment *attachment)
{
	RowJobsRelease(attachment, JobNamesOfAttachment(attachment->prefix), OUTCOME_RELEASED);
}

PG_FUNCTION_INFO_V1(sched_detach);
Datum
sched_detach(PG_FUNCTION_ARGS)
{
	Relation relation = OpenOwnTable(fcinfo, "sched_detach()");
	const Attachment *attachment = RequireAttachment(relation);

	relation_close(relation, NoLock);
	AttachmentRemove(attachment);
	ReleaseAll(attachment);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_attached_trigger);
Datum
sched_attached_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	TriggerEvent event = trigger->tg_event;
	AttachedTable *table = fcinfo->flinfo->fn_extra;

	if (TRIGGER_FIRED_FOR_STATEMENT(event) && TRIGGER_FIRED_BEFORE(event))
		return PointerGetDatum(NULL);
	VerbBegin("a write to an attached table");
	if (!table)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		table = fcinfo->flinfo->fn_extra =
		    AttachedTableDescribe(RequireAttachment(trigger->tg_relation), trigger->tg_relation);
		MemoryContextSwitchTo(caller);
	}
	table->relation = trigger->tg_relation;
	if (table->fault)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("attached table \"%s\" %s", RelationGetRelationName(table->relation), table->fault),
		        errhint("Undo that, or detach the table."));

	if (TRIGGER_FIRED_BY_TRUNCATE(event))
		ReleaseAll(table->attachment);
	else if (TRIGGER_FIRED_FOR_STATEMENT(event))
		AttachedAfterStatement(table);
	else if (TRIGGER_FIRED_AFTER(event))
		AttachedAfterRow(table, TriggerOldRow(trigger), TriggerNewRow(trigger));
	else if (TriggerNewRow(trigger))
		return PointerGetDatum(AttachedBeforeRow(table, TriggerOldRow(trigger), TriggerNewRow(trigger)));
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_drop_trigger);
Datum
sched_drop_trigger(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	foreach (cell, AttachmentsOfDroppedTables())
	{
		AttachmentRemove(lfirst(cell));
		ReleaseAll(lfirst(cell));
	}
	PG_RETURN_VOID();
}
