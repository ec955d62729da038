-- A stream of small jobs that would keep 8 hosts full, and a large job that needs two whole hosts every 40 ticks.
-- Durations are compared with the clock, so a tick is real time. Each job ends after its duration in ticks.
CREATE EXTENSION schedpg;
SET synchronous_commit = off;
SET schedpg.reservation_min_wait = :'min_wait';
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=16' FROM generate_series(1, 8) n;

CREATE TABLE stream (name text PRIMARY KEY, arrives int, cpu int, count int, ticks int, large boolean, started int);
INSERT INTO stream
SELECT 'small-' || n, n / 7, 1 + (hashint4(n) & 3),
       1, CASE WHEN hashint4(-n) & 7 = 0 THEN 30 ELSE 2 + (hashint4(n + 9999) & 3) END, false
FROM generate_series(0, 7 * 240 - 1) n
UNION ALL
SELECT 'large-' || n, 40 * n - 20, 16, 2, 5, true FROM generate_series(1, 5) n;
CREATE TABLE samples (tick int, used numeric);

CREATE PROCEDURE replay(declares boolean) LANGUAGE plpgsql AS $$
DECLARE
	tick CONSTANT interval := '40ms';
	began CONSTANT timestamptz := clock_timestamp();
BEGIN
	FOR now IN 0..239 LOOP
		PERFORM sched_release(name) FROM stream WHERE started + ticks = now;
		PERFORM sched_submit(name, sched_resources('cpu', cpu), count => count, priority => large::int,
		                     duration => CASE WHEN declares THEN ticks * tick END, mode => 'batch')
		FROM stream WHERE arrives = now;
		UPDATE stream SET started = now WHERE name IN (SELECT job FROM sched_run() WHERE action = 'placed');
		INSERT INTO samples SELECT now, sum(used) -> 'cpu' FROM sched_host_usage;
		COMMIT;
		PERFORM pg_sleep(extract(epoch FROM began + (now + 1) * tick - clock_timestamp()));
	END LOOP;
END $$;
CALL replay(:declares);

-- A job that never started has waited at least until the end.
SELECT count(started), count(*), avg(coalesce(started, 240) - arrives),
       (SELECT 100 * avg(used) / 128 FROM samples WHERE tick >= 20), (SELECT count(*) FROM sched_check())
FROM stream WHERE large;
