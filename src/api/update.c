/*
 * update.c
 *	  What an update script needs, and SQL cannot do.
 */
#include "postgres.h"

#include "base/compat.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"

/*
 * PostgreSQL records what a script grants as the extension's own privileges, which pg_dump leaves out. The
 * levels of users' roles must be dumped, so they are granted through this.
 */
PG_FUNCTION_INFO_V1(sched_run_as_user);
Datum
sched_run_as_user(PG_FUNCTION_ARGS)
{
	bool was_creating = creating_extension;

	SPI_connect();
	PG_TRY();
	{
		creating_extension = false;
		if (SPI_execute(TextDatumGetCString(PG_GETARG_DATUM(0)), false, 0) < 0)
			elog(ERROR, "could not run a statement of the update");
	}
	PG_FINALLY();
	{
		creating_extension = was_creating;
	}
	PG_END_TRY();
	SPI_finish();
	PG_RETURN_VOID();
}
