-- The limits of one value do not apply to a fleet or a queue.
BEGIN;
\ir cycle_helpers.psql
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity)
SELECT 'h' || n, format('cpu=8, volume-%s=%s', n, CASE n WHEN 300 THEN 1 ELSE 4 END)::sched_resources FROM generate_series(1, 300) n;
INSERT INTO sched_queues (path, max, submit_acl)
VALUES ('root', NULL, '*'), ('root.a', 'cpu=100, volume-99=1', NULL), ('root.b', NULL, NULL);

SELECT is(count(*), 280::bigint, 'claims under a quota use 280 names')
FROM generate_series(1, 280) n, sched_submit('v' || n, sched_resources('volume-' || n, 1), queue => 'root.a');
SELECT FROM generate_series(281, 300) n, sched_submit('v' || n, sched_resources('volume-' || n, 1), queue => 'root.a', mode => 'batch');
SELECT FROM sched_submit('other', 'cpu=1', queue => 'root.b', mode => 'batch');
SELECT is(count(*), 21::bigint, 'and a cycle adds more') FROM sched_run();
SELECT throws_ok($$SELECT sched_submit('again', 'volume-99=1', queue => 'root.a')$$, 'SP003', NULL, 'the quota still holds');

SELECT is(count(*), 303::bigint, 'the overview has a line for each name') FROM sched_overview;
SELECT is(detail, '1 of 4', 'with its figures') FROM sched_overview WHERE item = 'volume-299';
SELECT results_eq($$SELECT count(*) FROM sched_queue_usage, jsonb_object_keys(used::jsonb) WHERE path = 'root.a'$$,
	'VALUES (256::bigint)', 'a queue shows as many names as a value can');
SELECT is(used -> 'volume-99', 1::numeric, 'among them those that it limits') FROM sched_queue_usage WHERE path = 'root.a';
SELECT is(share, 1::float8, 'and its share counts those that are not shown') FROM sched_queue_usage WHERE path = 'root';

UPDATE sched_queues SET max = 'volume-7=1' WHERE path = 'root.a';
SELECT throws_ok($$SELECT sched_submit('again', 'volume-7=1', queue => 'root.a')$$, 'SP003', NULL,
	'a new limit counts what was in use before it');
SELECT is_empty('SELECT * FROM sched_check()');

SELECT pg_temp.fleet('cpu=8');
SELECT FROM generate_series(1, 112) n, sched_submit('vast-' || n, 'memory=8Pi', count => 1000000, queue => 'root.a', mode => 'batch');
SELECT FROM sched_submit('small', 'cpu=1', queue => 'root.b', mode => 'batch');
SELECT is(pg_temp.run(), 'small@h1', 'pending work that sums to more than 10^24 holds up no other');
SELECT is(pending -> 'memory', 1e24, 'and is shown as 10^24') FROM sched_queue_usage WHERE path = 'root.a';

SELECT * FROM finish();
ROLLBACK;
