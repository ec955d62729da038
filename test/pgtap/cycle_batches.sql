-- A cycle works in batches of 5,000 jobs, and each batch reads the queues that rules have made.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=1');
INSERT INTO sched_queues (path, leaf, submit_acl) VALUES ('root', false, '*');
INSERT INTO sched_queue_rules (position, rule, create_queue) VALUES (1, 'user', true);

CREATE FUNCTION queue_reads() RETURNS bigint
RETURN (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = 'sched_queues'::regclass);

-- Runs one cycle over that many jobs that cannot start, and undoes it.
CREATE FUNCTION cycle_over(jobs integer, OUT reads bigint, OUT explained bigint) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM sched_submit('first', 'cpu=1', owner => 'ann');
	PERFORM FROM generate_series(1, jobs) AS n, sched_submit('j' || n, 'cpu=1', owner => 'ann', mode => 'batch');
	reads := queue_reads();
	PERFORM sched_run();
	reads := queue_reads() - reads;
	explained := count(*) FROM sched_jobs WHERE state = 'pending' AND reason NOT LIKE 'waiting for the next cycle%';
	RAISE SQLSTATE 'U0001';
EXCEPTION WHEN SQLSTATE 'U0001' THEN
END $$;

CREATE TABLE cycles AS SELECT jobs, reads, explained FROM generate_series(4999, 5001) AS jobs, cycle_over(jobs);

SELECT is(explained, jobs::bigint, format('all of %s jobs get a reason', jobs)) FROM cycles;
SELECT is(filled.reads, short.reads, 'a batch that ends with the line is the last')
FROM cycles AS short, cycles AS filled WHERE (short.jobs, filled.jobs) = (4999, 5000);
SELECT cmp_ok(spilled.reads, '>', filled.reads, 'one more job takes another batch')
FROM cycles AS filled, cycles AS spilled WHERE (filled.jobs, spilled.jobs) = (5000, 5001);

SELECT * FROM finish();
ROLLBACK;
