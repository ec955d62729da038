/*
 * relation_type.c
 *	  The type sched_relation: a regclass whose binary form is the table's name.
 *
 * The binary form of regclass is an oid, which on a subscriber belongs to another table or to none.
 */
#include "postgres.h"

#include "base/compat.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(sched_relation_send);
Datum
sched_relation_send(PG_FUNCTION_ARGS)
{
	Oid relation = PG_GETARG_OID(0);
	const char *name = get_rel_name(relation);

	/* Always qualified, as the receiver has a search path of its own. A table that is gone has no name. */
	const char *form =
	    name ? quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name) : "-";

	return DirectFunctionCall1(textsend, CStringGetTextDatum(form));
}

PG_FUNCTION_INFO_V1(sched_relation_recv);
Datum
sched_relation_recv(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(regclassin, DirectFunctionCall1(cstring_recv, PG_GETARG_DATUM(0)));
}
