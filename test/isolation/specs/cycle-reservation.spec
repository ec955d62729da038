# The reservation's row is deleted while a cycle starts its target. A plugin holds the cycle at that point.

setup
{
	INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=4');
	CREATE FUNCTION pause(host jsonb, server jsonb) RETURNS boolean STABLE
		RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL;
	SELECT FROM sched_register_predicate('pause', 'pause');
	SELECT FROM sched_register_provider('pause', ARRAY['pause'], ARRAY[]::text[]);
	SELECT FROM sched_submit('running', 'cpu=1');
	SELECT FROM sched_submit('target', 'cpu=4', provider => 'pause', mode => 'batch');
	SELECT FROM sched_run();
	SELECT sched_release('running');
}

session deleter
step pause { SELECT pg_advisory_lock(1); }
step delete { DELETE FROM sched_reservation_rows RETURNING job; }
step resume { SELECT pg_advisory_unlock(1); }

session cycle
step run { SELECT * FROM sched_run(); }
step check { SELECT * FROM sched_check(); }

permutation pause run delete resume check
