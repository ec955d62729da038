/*
 * restore.c
 *	  Recognising rows that arrive from a dump or a publisher.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "store/restore.h"
#include "utils/guc.h"

/*
 * Every dump turns check_function_bodies off, for the same reason: its objects arrive before what they need.
 */
bool
IsRestoring(void)
{
	return !check_function_bodies || SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
}
