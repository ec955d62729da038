/*
 * restore.c
 *	  Recognising rows that arrive from a dump or a publisher.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "store/access/restore.h"
#include "utils/guc.h"
#include "utils/rls.h"

/*
 * PostgreSQL has no flag for a restore, so this goes by what pg_dump and pg_restore set. Migration scripts
 * turn check_function_bodies off too. A dump also empties search_path and turns row_security off. Either of
 * those will do, since people edit out the first, and --enable-row-security leaves out the second.
 */
bool
SessionRunsDump(void)
{
	return !check_function_bodies && (namespace_search_path[0] == '\0' || !row_security);
}

bool
SessionIsReplica(void)
{
	return SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
}

bool
IsRestoring(void)
{
	return SessionRunsDump() || SessionIsReplica();
}

/* Whether the write comes from a publisher or from a dump. A dump only inserts. */
bool
WriteIsReplayed(TriggerEvent event)
{
	return SessionIsReplica() || (TRIGGER_FIRED_BY_INSERT(event) && SessionRunsDump());
}
