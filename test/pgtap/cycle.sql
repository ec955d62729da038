-- sched_run under the policy "score": order, reasons, what wakes a job, errors and the record.
BEGIN;
\ir cycle_helpers.psql
SET LOCAL schedpg.reservation_min_wait = '1d';
SELECT no_plan();

-- Order

SELECT pg_temp.fleet('cpu=3');
SELECT pg_temp.queue('huge', 'cpu=9', priority => 9), pg_temp.queue('z', 'cpu=1'), pg_temp.queue('y', 'cpu=1'),
       pg_temp.queue('x', 'cpu=1'), pg_temp.queue('urgent', 'cpu=1', priority => 1);
SELECT is(pg_temp.run(max_jobs => 1), 'urgent@h1', 'max_jobs counts the jobs that start');
SELECT is(pg_temp.run(), 'z@h1 y@h1', 'priority, then arrival; what fits nowhere blocks nothing');
SELECT matches(pg_temp.reason('huge'), 'fits nowhere.*capacity');
SELECT matches(pg_temp.reason('x'), '^no room.*capacity');
SELECT is(pg_temp.reason('z'), NULL, 'a placed job has no reason');
UPDATE sched_hosts SET enabled = false;
SELECT pg_temp.run();
SELECT matches(pg_temp.reason('x'), 'enabled', 'each cycle renews the reason');

SELECT pg_temp.fleet('cpu=4', 'cpu=8');
SELECT pg_temp.queue('spread', 'cpu=1'), sched_submit('packed', 'cpu=2', provider => 'pack', mode => 'batch');
SELECT is(pg_temp.run(), 'spread@h2 packed@h1', 'each job''s provider picks its host');

SELECT pg_temp.fleet('cpu=4');
SELECT sched_submit(job, 'cpu=1', condition => 'server.name == "b"', mode => 'batch')
FROM unnest('{a, b, c}'::text[]) job;
SELECT is(pg_temp.run(), 'b@h1', 'jobs that differ only in name are told apart where a condition reads it');

SELECT pg_temp.fleet('cpu=9');
UPDATE sched_hosts SET attributes = '{"hypervisor": "kvm", "resource_type": "shared"}';
SELECT sched_submit(job, 'cpu=1', attributes => attributes::jsonb, condition => 'server.ok', mode => 'batch')
FROM (VALUES ('a', '{"ok": true, "hypervisor": "xen"}'), ('b', '{"ok": true, "resource_type": "whole"}'),
             ('c', '{"ok": false}'), ('d', '{"ok": true}')) jobs (job, attributes);
SELECT is(pg_temp.run(), 'd@h1', 'and so are those that differ in an attribute that something reads');

-- A submit under "wait" keeps its place in line

SELECT pg_temp.fleet('cpu=4', 'gpu=1');
SELECT sched_submit('running', 'cpu=4');
SELECT count(*) FROM sched_submit('first', 'cpu=3', mode => 'wait');
SELECT sched_release('running');
SELECT is_empty($$SELECT * FROM sched_submit('second', 'cpu=2', mode => 'wait')$$, 'it leaves room to an earlier job');
SELECT matches(pg_temp.reason('second'), '"first"');
SELECT isnt_empty($$SELECT * FROM sched_submit('elsewhere', 'gpu=1', mode => 'wait')$$, 'but not room of no use to it');
SELECT isnt_empty($$SELECT * FROM sched_submit('urgent', 'cpu=1', mode => 'wait', priority => 1)$$,
	'and goes ahead of a lower priority');
SELECT is(pg_temp.run(), 'first@h1');
SELECT pg_temp.fleet('cpu=4'), pg_temp.queue('huge', 'cpu=9');
SELECT isnt_empty($$SELECT * FROM sched_submit('small', 'cpu=1', mode => 'wait')$$, 'and of a job that cannot start');

SELECT sched_submit(job, 'cpu=1', require_tags => tags::text[], mode => 'batch')
FROM (VALUES ('picky-1', '{a}'), ('picky-2', '{b}'), ('easy', '{}'), ('picky-3', '{c}'), ('easy-too', '{}')) jobs (job, tags);
SELECT sched_submit('last', 'cpu=1', mode => 'wait');
SELECT matches(pg_temp.reason('last'), '^job "easy" comes first', 'but not of one among others of its size that can');

-- No change that makes room is missed

CREATE FUNCTION pg_temp.starts_after(change text, expected text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_temp.fleet('cpu=1', 'cpu=1', 'cpu=1');
	UPDATE sched_hosts SET enabled = name <> 'h2', tags = CASE name WHEN 'h3' THEN '{old}'::text[] END;
	PERFORM sched_submit('running', 'cpu=1', hosts => '{h1}');
	PERFORM sched_submit('job', 'cpu=1', exclude_tags => '{old}', mode => 'wait');
	RETURN NEXT is(pg_temp.run(), '', 'blocked');
	EXECUTE change;
	RETURN NEXT is(pg_temp.run(), expected, change);
END $$;
SELECT pg_temp.starts_after(change, expected)
FROM (VALUES ($$SELECT sched_release('running')$$, 'job@h1'),
             ($$SELECT sched_resize('running', 'cpu=0')$$, 'job@h1'),
             ($$INSERT INTO sched_hosts (name, capacity) VALUES ('h4', 'cpu=1')$$, 'job@h4'),
             ($$UPDATE sched_hosts SET enabled = true$$, 'job@h2'),
             ($$UPDATE sched_hosts SET tags = '{}'$$, 'job@h3'),
             ($$UPDATE sched_hosts SET overcommit = '{"cpu": 2}'$$, 'job@h1')) changes (change, expected);

SELECT pg_temp.fleet('cpu=1');
SELECT sched_submit('held', 'cpu=1', hold => '5ms');
SELECT sched_submit('next', 'cpu=1', hold => '1h', mode => 'batch');
SELECT pg_sleep(0.01);
SELECT is(pg_temp.run(), 'expired:held@h1 next@h1', 'a lapsed hold is ended, and its room used');
SELECT is((SELECT state FROM sched_placements), 'held', 'a hold counts from placement');
SELECT lives_ok($$SELECT sched_confirm('next')$$);

-- One job's error is that job's reason

CREATE FUNCTION fragile(host jsonb, server jsonb) RETURNS boolean STABLE
RETURN 1 / (server->>'divisor')::integer > 0;
SELECT sched_register_predicate('fragile', 'fragile'), sched_register_provider('fragile', '{fragile}', '{}');
SELECT pg_temp.fleet('cpu=9'), pg_temp.queue('before', 'cpu=1');
SELECT sched_submit('by-' || n, 'cpu=1', attributes => jsonb_build_object('divisor', n), provider => 'fragile',
                    mode => 'batch')
FROM generate_series(0, 1) n;
SAVEPOINT fragile;
SELECT pg_temp.run('first-fit') AS first_fit \gset
ROLLBACK TO fragile;
SELECT is(pg_temp.run(), 'before@h1 by-1@h1', 'a plugin that raises holds up only its job');
SELECT is(:'first_fit'::text, 'before@h1 by-1@h1', 'under any policy');
SELECT is(pg_temp.reason('by-0'), 'error: division by zero');

-- Attached tables

SELECT pg_temp.fleet('cpu=0');
CREATE TABLE tasks (id integer PRIMARY KEY, resources sched_resources, host text,
                    CONSTRAINT unlucky CHECK (id <> 2 OR host IS NULL));
SELECT sched_attach('tasks', mode => 'wait');
INSERT INTO tasks SELECT n, 'cpu=1' FROM generate_series(1, 4) n;
UPDATE sched_hosts SET capacity = 'cpu=2';
SELECT is(pg_temp.run(), 'tasks/1@h1 tasks/3@h1', 'a row that refuses its host gives the room to the next');
SELECT is((SELECT array_agg(host ORDER BY id) FROM tasks), '{h1, NULL, h1, NULL}', 'waiting rows are filled in');
SELECT matches(pg_temp.reason('tasks/2'), '^error: .*unlucky');
DROP TABLE tasks;

-- Queues

CREATE FUNCTION pg_temp.enqueue(job text, queue text, count integer, min_count integer DEFAULT 1,
                                mode text DEFAULT 'batch', gang text DEFAULT NULL) RETURNS bigint
RETURN (SELECT count(*) FROM sched_submit(job, 'cpu=1', count => count, min_count => min_count, queue => queue,
                                          mode => mode, gang => gang, gang_size => CASE WHEN gang <> '' THEN 2 END));

SELECT pg_temp.fleet('cpu=6');
INSERT INTO sched_queues (path, submit_acl, guaranteed, max, max_jobs) VALUES
	('root', '*', NULL, NULL, NULL), ('root.a', NULL, 'cpu=4', NULL, NULL), ('root.b', NULL, 'cpu=2', NULL, NULL),
	('root.small', NULL, NULL, 'cpu=2', NULL), ('root.single', NULL, NULL, NULL, 1);
SELECT pg_temp.enqueue('a', 'root.a', 9), pg_temp.enqueue('b', 'root.b', 9);
SELECT is(pg_temp.run(), 'a@h1 b@h1 a@h1 b@h1 a@h1 a@h1', 'queues take turns by share, instance by instance');
SELECT sched_release('b', 1);
SELECT is(pg_temp.run(), 'b@h1', 'and what they hold already counts');
SELECT sched_release('b');
SELECT is(pg_temp.enqueue('b', 'root.b', 1, mode => 'wait'), 1::bigint, 'under wait, a lower share goes first');
SELECT is(pg_temp.enqueue('a2', 'root.a', 1, mode => 'wait'), 0::bigint);

RESET schedpg.reservation_min_wait;
CREATE FUNCTION pg_temp.quotas(policy text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_temp.fleet('cpu=9');
	UPDATE sched_queues SET max = 'cpu=2' WHERE path = 'root.small';
	PERFORM pg_temp.enqueue('g1', 'root.small', 2, 2, gang => 'g'), pg_temp.enqueue('g2', 'root.small', 1, gang => 'g'),
	        pg_temp.enqueue('part', 'root.small', 3), pg_temp.enqueue('one', 'root.single', 1),
	        pg_temp.enqueue('two', 'root.single', 1);
	PERFORM sched_run(policy);
	RETURN NEXT is(string_agg(name || placed, ' ' ORDER BY name), 'g10 g20 one1 part2 two0', policy || ': quotas hold')
	FROM sched_jobs;
	RETURN NEXT matches(pg_temp.reason('g1') || pg_temp.reason('two'), 'over quota.*root.small.*over quota.*root.single');
	RETURN NEXT is(pg_temp.reserved(), 'two', 'a job that its quota could pay for reserves that, and no host');
	UPDATE sched_queues SET max = 'cpu=6' WHERE path = 'root.small';
	RETURN NEXT is(count(*), 4::bigint, 'raising the quota starts it') FROM sched_run(policy);
	RETURN NEXT is_empty('SELECT * FROM sched_check()');
END $$;
SELECT pg_temp.quotas('score');
SELECT pg_temp.quotas('bin-packing');
SELECT pg_temp.fleet('cpu=1');
DELETE FROM sched_queues;

-- The record

SELECT pg_temp.fleet('cpu=4, memory=4Gi');
SELECT max(id) AS cursor FROM sched_events \gset
SELECT pg_temp.queue('a', 'cpu=1', 2), pg_temp.queue('b', 'cpu=9', 3);
SAVEPOINT what_if;
SELECT pg_temp.run();
ROLLBACK TO what_if;
SELECT pg_temp.run();
SELECT is((SELECT array_agg((id - :cursor, action, job, instance, host)::text ORDER BY id)
           FROM sched_events WHERE id > :cursor),
	'{"(1,placed,a,1,h1)", "(2,placed,a,2,h1)"}', 'a rollback leaves no gap among the events');
SELECT is((SELECT (policy, task_distribution, placed, pending)::text FROM sched_cycles ORDER BY id DESC LIMIT 1),
	'(score,,2,3)');
SELECT is((SELECT array_agg(concat_ws(' ', item, bar, detail)) FROM sched_overview),
	ARRAY['cpu ##########.......... 2 of 4', 'memory .................... 0 of 4Gi',
	      'pending 3 instances of 1 job', 'reserved nothing'], 'the overview');

SET LOCAL schedpg.event_history = 3;
SELECT pg_temp.queue('c', 'memory=1', 5), pg_temp.run();
SELECT is((SELECT array_agg(id - :cursor ORDER BY id) FROM sched_events), '{5, 6, 7}', 'old events are dropped');
SELECT count(pg_temp.run()) FROM generate_series(1, 1001);
SELECT is((SELECT count(*) FROM sched_cycles), 1000::bigint, 'and so are old cycles');

SELECT throws_ok($$SELECT sched_run('best')$$, '22023', 'unrecognized policy "best"');
SELECT throws_ok($$SELECT sched_run(max_jobs => -1)$$, '22023');
SELECT lives_ok($$SELECT sched_run(NULL)$$, 'NULL is the default policy');
SELECT is_empty('SELECT * FROM sched_check()');

SELECT * FROM finish();
ROLLBACK;
