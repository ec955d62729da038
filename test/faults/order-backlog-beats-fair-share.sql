-- A queue that holds nothing gets the GPUs that come free, up to its guarantee, ahead of a rival's older backlog.
INSERT INTO sched_hosts (name, capacity) VALUES ('cards', 'gpu=8');
INSERT INTO sched_queues (path, guaranteed, submit_acl) VALUES ('root.first', 'gpu=2', '*'), ('root.second', 'gpu=6', '*');
SELECT FROM generate_series(1, 30) n, sched_submit('first' || n, 'gpu=1', queue => 'root.first', mode => 'batch');
SELECT FROM sched_run();
SELECT FROM generate_series(1, 30) n, sched_submit('second' || n, 'gpu=1', queue => 'root.second', mode => 'batch');
DO $$ BEGIN
	FOR turn IN 1..8 LOOP
		PERFORM sched_release('first' || turn);
		PERFORM sched_run();
	END LOOP;
END $$;
SELECT count(*) = 6 FROM sched_placements WHERE job LIKE 'second%';
