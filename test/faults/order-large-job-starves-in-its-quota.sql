-- A job that needs its queue's whole quota starts as the small jobs end, though more of them keep coming.
INSERT INTO sched_hosts (name, capacity) VALUES ('wide', 'cpu=64');
INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.team', 'cpu=4', '*');
SELECT FROM generate_series(1, 4) n, sched_submit('small' || n, 'cpu=1', queue => 'root.team');
SELECT FROM sched_submit('large', 'cpu=4', queue => 'root.team', mode => 'batch');
DO $$ BEGIN
	FOR turn IN 1..4 LOOP
		PERFORM sched_release('small' || turn);
		PERFORM sched_submit('small' || turn + 4, 'cpu=1', queue => 'root.team', mode => 'batch');
		PERFORM sched_run();
	END LOOP;
END $$;
SELECT array_agg(job) = '{large}' FROM sched_placements;
