-- sched_overview counts each reserved host once, and names a job only if it is the only one.
BEGIN;
\ir life.psql
SELECT plan(2);

CREATE VIEW reserved AS SELECT detail FROM sched_overview WHERE item = 'reserved';

CALL scene(4);
SELECT FROM sched_submit('running', 'cpu=4', duration => '1h');
SELECT FROM unnest('{first, second}'::text[]) AS job, sched_submit(job, 'cpu=2', duration => '1h', mode => 'batch');
SELECT FROM cycle(0);
SELECT is(detail, '1 host for first', 'one reservation') FROM reserved;
SET LOCAL schedpg.reservation_depth = 2;
SELECT FROM cycle(1);
SELECT is(detail, '1 host for 2 jobs', 'two on one host') FROM reserved;

SELECT * FROM finish();
ROLLBACK;
