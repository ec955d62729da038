-- The orders slowdown and owner, the resources that count between parents, and fair share over time.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity) VALUES ('h', 'cpu=1000, gpu=10');

CREATE FUNCTION pg_temp.at(elapsed interval) RETURNS void LANGUAGE sql AS $$
	SELECT set_config('schedpg.clock', (timestamptz '2030-01-01 00:00+00' + elapsed)::text, true)
$$;

CREATE PROCEDURE pg_temp.configure(queues text) LANGUAGE sql AS $$
	SELECT count(sched_release(name)) FROM sched_jobs;
	SELECT sched_load_queues('partitions: []');
	SELECT count(*) FROM sched_run();
	SELECT sched_load_queues(format('partitions: [{placementrules: [{name: provided, create: true}], queues: [{name: root, submitacl: "*", %s}]}]', queues));
	SELECT pg_temp.at('0');
$$;

CREATE PROCEDURE pg_temp.put(job text, queue text DEFAULT 'q', duration interval DEFAULT NULL, priority integer DEFAULT 0,
                             owner text DEFAULT 'ann', count integer DEFAULT 1, needs sched_resources DEFAULT 'cpu=1',
                             mode text DEFAULT 'batch') LANGUAGE sql AS $$
	SELECT count(*) FROM sched_submit(job, needs, queue => 'root.' || queue, duration => duration, priority => priority,
	                                  owner => owner, count => count, min_count => 1, mode => mode)
$$;

CREATE FUNCTION pg_temp.served() RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(job, ' ' ORDER BY ordinality) FROM sched_run() WITH ORDINALITY WHERE action = 'placed';
$$;

-- slowdown

CALL pg_temp.configure('properties: {application.sort.policy: " Slowdown"}, queues: [{name: q}]');
CALL pg_temp.put('endless');
CALL pg_temp.put('long', duration => '10h');
CALL pg_temp.put('medium', duration => '1h');
SELECT pg_temp.at('50min') \gset
CALL pg_temp.put('short', duration => '5min');
CALL pg_temp.put('urgent', duration => '100h', priority => 1);
SELECT pg_temp.at('1h') \gset
CALL pg_temp.put('new', duration => '1h');
CALL pg_temp.put('instant', duration => '0');
SELECT is(pg_temp.served(), 'urgent short medium long instant new endless',
	'slowdown: priority, then wait / duration, then the shorter; no duration comes last');

CALL pg_temp.put('d1', 'made', '2h');
CALL pg_temp.put('d2', 'made', '1h');
SELECT is(pg_temp.served(), 'd2 d1', 'a dynamic queue inherits it');

-- Far more jobs than the line looks ahead, against a plain sort.
CREATE FUNCTION pg_temp.random_backlog(by_priority boolean) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	CALL pg_temp.configure(format('properties: {application.sort.policy: slowdown, application.sort.priority: %s}, queues: [{name: q}]',
	                              CASE WHEN by_priority THEN 'enabled' ELSE 'disabled' END));
	CREATE TEMP TABLE model ON COMMIT DROP AS
	SELECT n, n / 3 AS submitted, 10 * (1 + floor(random() ^ 0.3 * 40))::integer AS seconds, (random() < 0.1)::integer AS priority
	FROM generate_series(1, 700) n;
	PERFORM pg_temp.at(submitted * interval '1s'),
	        (SELECT count(*) FROM sched_submit(n::text, 'cpu=1', queue => 'root.q', duration => seconds * interval '1s', mode => 'batch',
	                                           priority => priority, owner => CASE WHEN n % 10 = 0 THEN 'bo' ELSE 'ann' END))
	FROM model;
	PERFORM pg_temp.at('600s');
	RETURN (SELECT string_agg(n::text, ' ' ORDER BY by_priority AND priority = 0, (600 - submitted)::float8 / seconds DESC, seconds, priority DESC, n)
	        FROM model);
END $$;

SELECT setseed(0.25) \gset
SELECT pg_temp.random_backlog(true) AS expected \gset
SELECT is(pg_temp.served(), :'expected', 'slowdown holds over 700 jobs');
DROP TABLE model;
SELECT pg_temp.random_backlog(false) AS expected \gset
SELECT is(pg_temp.served(), :'expected', 'and with priority second');

-- owner

CALL pg_temp.configure('queues: [{name: q, properties: {application.sort.policy: owner}}, {name: other}]');
CALL pg_temp.put('a1');
CALL pg_temp.put('a2');
CALL pg_temp.put('a3');
CALL pg_temp.put('b1', owner => 'bo');
CALL pg_temp.put('b2', owner => 'bo');
SELECT is(pg_temp.served(), 'a1 b1 a2 b2 a3', 'owner: owners take turns, the older job first');

CALL pg_temp.put('elsewhere', 'other', owner => 'cy', count => 50, mode => 'now');
CALL pg_temp.put('a4');
CALL pg_temp.put('b3', owner => 'bo');
CALL pg_temp.put('c1', owner => 'cy', count => 3);
CALL pg_temp.put('a5', priority => 1);
SELECT is(pg_temp.served(), 'a5 c1 c1 b3 c1 a4', 'priority comes first, and what runs in the queue counts');

SELECT count(sched_release(name)) FROM sched_jobs WHERE owner = 'ann' \gset
CALL pg_temp.put('b4', owner => 'bo');
CALL pg_temp.put('a6');
SELECT is(pg_temp.served(), 'a6 b4', 'what has ended does not');

CALL pg_temp.put('b5', owner => 'bo', needs => 'gpu=10');
CALL pg_temp.put('c2', owner => 'cy', needs => 'cpu=20', mode => 'now');
CALL pg_temp.put('c3', owner => 'cy', needs => 'gpu=1', mode => 'wait');
CALL pg_temp.put('a7', needs => 'gpu=1', mode => 'wait');
SELECT results_eq($$SELECT job::text COLLATE "C" FROM sched_placements WHERE job IN ('a7', 'c3')$$, $$VALUES ('a7' COLLATE "C")$$,
	'under wait a job yields to an owner who uses less, and to no other');

-- Which resources count between parents

CALL pg_temp.configure('queues: [{name: east}, {name: west, queues: [{name: etl}, {name: ml}]}]');
CALL pg_temp.put('etl', 'west.etl', needs => 'cpu=900', mode => 'now');
CALL pg_temp.put('w', 'west.ml', needs => 'gpu=1', count => 2);
CALL pg_temp.put('e', 'east', needs => 'gpu=1', count => 3);
SELECT is(pg_temp.served(), 'e w e w e', 'a parent''s use of what no sibling waits for does not count');

CALL pg_temp.put('w2', 'west.ml', needs => 'gpu=1');
CALL pg_temp.put('e2', 'east', needs => 'cpu=1', count => 2);
CALL pg_temp.put('e3', 'east', needs => 'gpu=1');
SELECT is(pg_temp.served(), 'e2 e2 w2 e3', 'it counts for just as long as a sibling does wait for it');

-- Fair share over time

CREATE VIEW pg_temp.past AS SELECT queue, round(average) / 1000 AS average, held / 1000 AS held FROM sched_past_use_rows WHERE resource = 'cpu';

-- Queue a has held 16 cpus for one half-life, and then both queues want some.
CREATE FUNCTION pg_temp.after_heavy_use(queues text, idle interval, a text DEFAULT 'a', b text DEFAULT 'b') RETURNS text LANGUAGE sql AS $$
	CALL pg_temp.configure(queues);
	CALL pg_temp.put('heavy', a, needs => 'cpu=16');
	SELECT pg_temp.served();
	SELECT pg_temp.at('1 day');
	SELECT sched_release('heavy');
	SELECT pg_temp.served();
	SELECT sched_sweep_queues();
	SELECT pg_temp.at('1 day' + idle);
	CALL pg_temp.put('a', a, count => 2, needs => 'cpu=3');
	CALL pg_temp.put('b', b, count => 4, needs => 'cpu=3');
	SELECT pg_temp.served();
$$;

\set two 'properties: {usage.halflife: 1d}, queues: [{name: a}, {name: b}]'
SELECT is(pg_temp.after_heavy_use('queues: [{name: a}, {name: b}]', '0'), 'b a b a b b', 'without a half-life the past is forgotten');
SELECT is_empty('TABLE sched_past_use_rows', 'and is not stored');
SELECT is(pg_temp.after_heavy_use(:'two', '0'), 'b b b a b a', 'with one, a counts as if it held 8');
SELECT is(pg_temp.after_heavy_use(:'two', '1 day'), 'b b a b a b', 'and as if it held 4, a half-life later');
SELECT is(pg_temp.after_heavy_use(:'two', '30 days'), 'b a b a b b', 'and in the end as nothing');
SELECT is(pg_temp.after_heavy_use('properties: {usage.halflife: 1d}, queues: [{name: p, queues: [{name: x}, {name: y}]}, {name: b}]', '0', 'p.x'),
	'b b b a b a', 'a parent has the past of its children');
SELECT is(pg_temp.after_heavy_use('parent: true, childtemplate: {properties: {usage.halflife: 1d}}', '0'), 'b b b a b a',
	'a dynamic queue keeps its past while it is gone');

CALL pg_temp.configure(:'two');
CALL pg_temp.put('claim', 'a', needs => 'cpu=16', mode => 'now');
SELECT is_empty('TABLE past', 'a claim writes no past use');
SELECT pg_temp.at('2 days') \gset
SELECT pg_temp.served() \gset
SELECT ctid AS written FROM sched_past_use_rows \gset
SELECT pg_temp.at('3 days') \gset
SELECT pg_temp.served() \gset
SELECT is(ctid, :'written', 'nor does a cycle while the use is steady') FROM sched_past_use_rows;
SELECT sched_release('claim') \gset
SELECT pg_temp.served() \gset
SELECT results_eq('SELECT average, held FROM past', 'VALUES (14::float8, 0::float8)', 'use counts from its start, however late a cycle sees it');
UPDATE sched_queues SET properties = NULL;
SELECT pg_temp.served() \gset
SELECT is_empty('TABLE past', 'the past goes with the half-life');

SELECT * FROM finish();
ROLLBACK;
