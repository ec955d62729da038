/*
 * attachments.c
 *	  Which tables are attached, and the triggers that make them so.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "base/names.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "store/attachments.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

enum
{
	ATTACHMENT_PREFIX,
	ATTACHMENT_RELATION,
	ATTACHMENT_MODE,
	ATTACHMENT_SEARCH_PATH,
	ATTACHMENT_REQUEST,
	ATTACHMENT_REQUEST_SEARCH_PATH
};

/* Its column list follows renames and restores, and keeps the columns from being dropped. */
#define COLUMNS_TRIGGER "sched_columns"

/* The first sorts after the table's own triggers, which may still change the row or skip it. */
static const struct
{
	const char *name;
	const char *events;
	const char *level;
} triggers[] = {
    {"~sched_claim", "BEFORE INSERT OR UPDATE", "ROW"},
    {"sched_settle", "AFTER INSERT OR UPDATE OR DELETE", "ROW"},
    {"sched_sweep", "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE", "STATEMENT"},
    {COLUMNS_TRIGGER, NULL, "STATEMENT"},
};

static Table attachments_table = {"sched_attachment_rows", "tctttt", {"sched_attachment_rows_pkey"}};

/*
 * All attachments. Attaching locks the table, so the latest rows are right for every snapshot that can write
 * to it.
 */
static List *
ReadAttachments(void)
{
	List *attachments = NIL;
	RowScan scan;

	for (ScanAll(&scan, &attachments_table, SnapshotSelf); ScanNext(&scan);)
	{
		Attachment *attachment = palloc(sizeof(Attachment));

		*attachment = (Attachment){
		    RowText(&scan.row, ATTACHMENT_PREFIX),
		    DatumGetObjectId(scan.row.values[ATTACHMENT_RELATION]),
		    KeywordParse(RowText(&scan.row, ATTACHMENT_MODE), mode_names, "mode"),
		    RowText(&scan.row, ATTACHMENT_SEARCH_PATH),
		    RowText(&scan.row, ATTACHMENT_REQUEST),
		    RowText(&scan.row, ATTACHMENT_REQUEST_SEARCH_PATH),
		};
		attachments = lappend(attachments, attachment);
	}
	return attachments;
}

Attachment *
AttachmentOfPrefix(const char *prefix)
{
	ListCell *cell;

	foreach (cell, ReadAttachments())
		if (strcmp(((Attachment *) lfirst(cell))->prefix, prefix) == 0)
			return lfirst(cell);
	return NULL;
}

Attachment *
AttachmentOfRelation(Oid relation)
{
	ListCell *cell;

	foreach (cell, ReadAttachments())
		if (((Attachment *) lfirst(cell))->relation == relation)
			return lfirst(cell);
	return NULL;
}

/* Whether the current command dropped the relation. Only an sql_drop event trigger may call this. */
static bool
CommandDropped(Oid relation)
{
	SPI_connect();
	SPI_execute_with_args("SELECT FROM pg_catalog.pg_event_trigger_dropped_objects() "
	                      "WHERE classid OPERATOR(pg_catalog.=) $1 AND objid OPERATOR(pg_catalog.=) $2",
	                      2, (Oid[]){OIDOID, OIDOID},
	                      (Datum[]){ObjectIdGetDatum(RelationRelationId), ObjectIdGetDatum(relation)}, NULL,
	                      true, 1);

	bool dropped = SPI_processed > 0;

	SPI_finish();
	return dropped;
}

/*
 * The attachments whose tables the current command dropped. An unknown oid does not prove that: it may come
 * from a publisher, while the table has another oid here.
 */
List *
AttachmentsOfDroppedTables(void)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach (cell, ReadAttachments())
	{
		Oid relation = ((Attachment *) lfirst(cell))->relation;

		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation)) && CommandDropped(relation))
			dropped = lappend(dropped, lfirst(cell));
	}
	return dropped;
}

UserSignature
RequestSignature(Relation relation)
{
	return (UserSignature){"request", 1, {relation->rd_rel->reltype}, {JSONBOID}, .may_be_volatile = true};
}

/* Describes a table whose rows could come and go without a trigger firing. NULL for any other. */
static const char *
UnsuitableKind(Relation relation)
{
	const FormData_pg_class *form = relation->rd_rel;
	const char *kind = NULL;

	if (form->relkind == RELKIND_PARTITIONED_TABLE || form->relispartition)
		kind = "partitioned";
	else if (form->relkind != RELKIND_RELATION)
		kind = "not an ordinary table";
	else if (form->relpersistence != RELPERSISTENCE_PERMANENT)
		kind = "temporary or unlogged";
	else if (has_superclass(form->oid) || find_inheritance_children(form->oid, NoLock))
		kind = "part of an inheritance tree";
	return kind;
}

static bool
FindKey(AttachedTable *table)
{
	Relation relation = table->relation;
	Oid type = InvalidOid;

	list_free(RelationGetIndexList(relation));
	table->key_index = relation->rd_pkindex;
	if (OidIsValid(table->key_index))
	{
		Relation index = index_open(table->key_index, AccessShareLock);

		table->key_column = index->rd_index->indkey.values[0];
		if (index->rd_index->indnkeyatts == 1 && index->rd_index->indimmediate)
			type = getBaseType(TupleDescAttr(RelationGetDescr(relation), table->key_column - 1)->atttypid);
		index_close(index, NoLock);
	}
	return type == INT2OID || type == INT4OID || type == INT8OID || type == TEXTOID || type == VARCHAROID ||
	       type == UUIDOID;
}

AttachedTable *
AttachedTableDescribe(const Attachment *attachment, Relation relation)
{
	AttachedTable *table = palloc0(sizeof(AttachedTable));

	*table = (AttachedTable){attachment, relation, .context = CurrentMemoryContext};
	for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &relation->trigdesc->triggers[i];

		if (strcmp(trigger->tgname, COLUMNS_TRIGGER) == 0 &&
		    trigger->tgnattr == (attachment->request ? 1 : 2))
		{
			table->host_column = trigger->tgattr[0];
			table->resources_column = trigger->tgattr[trigger->tgnattr - 1];
		}
	}

	const char *kind = UnsuitableKind(relation);

	if (table->host_column == InvalidAttrNumber)
		table->fault = "has lost its trigger \"" COLUMNS_TRIGGER "\"";
	else if (!FindKey(table))
		table->fault = "has lost its primary key";
	else if (kind)
		table->fault = psprintf("is now %s", kind);
	return table;
}

static void
RequireColumn(Relation relation, const char *name, const char *hint)
{
	if (get_attnum(RelationGetRelid(relation), name) <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("table \"%s\" has no column \"%s\"", RelationGetRelationName(relation), name),
		        errhint("%s", hint));
}

static void
CheckColumns(const Attachment *attachment, Relation relation, const char *host_column)
{
	AttachedTable table = {attachment, relation};

	if (!FindKey(&table))
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("table \"%s\" has no primary key that can name a job", RelationGetRelationName(relation)),
		    errdetail("The key must be one column of an integer, text or uuid type, and not deferrable."));
	RequireColumn(relation, host_column, "Name the column for the host in \"host_column\".");
	if (!attachment->request)
		RequireColumn(relation, "resources", "Add one, or name a function in \"request\".");

	AttrNumber host = get_attnum(RelationGetRelid(relation), host_column);

	if (host == table.key_column || TupleDescAttr(RelationGetDescr(relation), host - 1)->attgenerated ||
	    (!attachment->request && strcmp(host_column, "resources") == 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("column \"%s\" cannot hold the host", host_column),
		        errdetail("It is the key or the request, or it is generated."));
}

static char *
ChoosePrefix(Relation relation)
{
	char *prefix = pstrdup(RelationGetRelationName(relation));

	if (AttachmentOfPrefix(prefix))
		prefix = psprintf("%s.%s", get_namespace_name(RelationGetNamespace(relation)), prefix);
	if (AttachmentOfPrefix(prefix))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("job names that begin with \"%s/\" are in use", prefix),
		        errdetail("Another table had this name when it was attached."));
	return prefix;
}

static void
Execute(const char *command)
{
	SPI_connect();
	SPI_execute(command, false, 0);
	SPI_finish();
}

static char *
QualifiedName(Oid relation)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
	                                  get_rel_name(relation));
}

void
AttachmentCreate(Attachment *attachment, Relation relation, const char *host_column)
{
	const char *kind = UnsuitableKind(relation);
	Row row;

	if (kind)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot schedule the rows of \"%s\"", RelationGetRelationName(relation)),
		        errdetail("It is %s, so its rows could come and go unseen.", kind));
	if (AttachmentOfRelation(attachment->relation))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg("table \"%s\" is already attached", RelationGetRelationName(relation)));
	CheckColumns(attachment, relation, host_column);
	attachment->prefix = ChoosePrefix(relation);

	RowClear(&row);
	RowSetText(&row, ATTACHMENT_PREFIX, attachment->prefix);
	RowSet(&row, ATTACHMENT_RELATION, ObjectIdGetDatum(attachment->relation));
	RowSetText(&row, ATTACHMENT_MODE, mode_names[attachment->mode]);
	RowSetText(&row, ATTACHMENT_SEARCH_PATH, attachment->search_path);
	RowSetText(&row, ATTACHMENT_REQUEST, attachment->request);
	RowSetText(&row, ATTACHMENT_REQUEST_SEARCH_PATH, attachment->request_search_path);
	RowInsert(&attachments_table, &row);

	const char *columns = psprintf("BEFORE UPDATE OF %s%s", quote_identifier(host_column),
	                               attachment->request ? "" : ", resources");

	for (int i = 0; i < (int) lengthof(triggers); i++)
		Execute(psprintf(
		    "CREATE OR REPLACE TRIGGER %s %s ON %s FOR EACH %s EXECUTE FUNCTION %s()",
		    quote_identifier(triggers[i].name), triggers[i].events ? triggers[i].events : columns,
		    QualifiedName(attachment->relation), triggers[i].level, ExtensionName("sched_attached_trigger")));
	CommandCounterIncrement();
}

void
AttachmentRemove(const Attachment *attachment)
{
	RowScan scan;

	for (ScanName(&scan, &attachments_table, 0, ATTACHMENT_PREFIX, SnapshotSelf, attachment->prefix);
	     ScanNext(&scan);)
		RowDelete(&attachments_table, &scan.row.tid);
	for (int i = 0; get_rel_name(attachment->relation) && i < (int) lengthof(triggers); i++)
		Execute(psprintf("DROP TRIGGER IF EXISTS %s ON %s", quote_identifier(triggers[i].name),
		                 QualifiedName(attachment->relation)));
	CommandCounterIncrement();
}
