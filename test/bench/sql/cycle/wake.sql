-- Each job waits for the one before it. Milliseconds from before a release until the next is seen placed.
SELECT count(*) AS placed
FROM generate_series(1, :backlog) n,
     sched_submit('stuck-' || n, sched_resources('cpu', 200 + n % 100), mode => 'batch') \gset
SELECT sched_start_worker() AS worker \gset
CREATE TEMP TABLE delays (ms numeric);
DO $$
DECLARE
	began timestamptz;
BEGIN
	PERFORM sched_submit('turn-0', 'cpu=96', hosts => '{h0001}');
	FOR turn IN 1..30 LOOP
		PERFORM sched_submit('turn-' || turn, 'cpu=96', hosts => '{h0001}', mode => 'wait', priority => 1);
		COMMIT;
		PERFORM pg_sleep(0.15);
		began := clock_timestamp();
		PERFORM sched_release('turn-' || turn - 1);
		COMMIT;
		WHILE NOT EXISTS (SELECT FROM sched_placements WHERE job = 'turn-' || turn) LOOP
			ASSERT clock_timestamp() < began + '10s', 'the job did not start';
			PERFORM pg_sleep(0.0005);
		END LOOP;
		INSERT INTO delays VALUES (1000 * extract(epoch FROM clock_timestamp() - began));
	END LOOP;
END $$;
SELECT sched_stop_worker() AS stopped \gset
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY ms), max(ms) FROM delays;
