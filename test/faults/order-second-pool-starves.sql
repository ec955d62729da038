-- A job that needs a whole host of one pool starts as the small jobs there end, while older jobs wait for another pool.
INSERT INTO sched_hosts (name, capacity, tags) VALUES ('east', 'gpu=4', '{east}'), ('west', 'gpu=4', '{west}');
SELECT FROM sched_submit('service', 'gpu=1', require_tags => '{east}');
SELECT FROM generate_series(1, 4) n, sched_submit('small' || n, 'gpu=1', require_tags => '{west}');
SELECT FROM generate_series(1, 2) n, sched_submit('stuck' || n, 'gpu=4', require_tags => '{east}', mode => 'batch');
SELECT FROM sched_submit('large', 'gpu=4', require_tags => '{west}', mode => 'batch');
DO $$ BEGIN
	FOR turn IN 1..4 LOOP
		PERFORM sched_release('small' || turn);
		PERFORM sched_submit('small' || turn + 4, 'gpu=1', require_tags => '{west}', mode => 'batch');
		PERFORM sched_run();
	END LOOP;
END $$;
SELECT array_agg(job) = '{large}' FROM sched_placements WHERE host = 'west';
