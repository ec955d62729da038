-- The order in which the cycle serves queues and jobs.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity) VALUES ('h', 'cpu=1000');

CREATE PROCEDURE pg_temp.configure(queues text) LANGUAGE sql AS $$
	SELECT count(sched_release(name)) FROM sched_jobs;
	SELECT sched_load_queues(format('partitions: [{queues: [{name: root, submitacl: "*", %s}]}]', queues));
$$;

-- Jobs are written name:queue:priority:count, and every instance needs one cpu.
CREATE FUNCTION pg_temp.served(VARIADIC jobs text[]) RETURNS text LANGUAGE sql AS $$
	SELECT count(*) FROM unnest(jobs) AS job, string_to_array(job, ':') AS part,
		sched_submit(part[1], 'cpu=1', queue => 'root.' || part[2], priority => part[3]::integer,
		             count => coalesce(part[4]::integer, 1), min_count => 1, mode => 'batch');
	SELECT string_agg(job, ' ' ORDER BY ordinality) FROM sched_run() WITH ORDINALITY WHERE action = 'placed';
$$;

CALL pg_temp.configure('queues: [{name: q}]');
SELECT is(pg_temp.served('a:q:0', 'b:q:5', 'c:q:0', 'd:q:5'), 'b d a c', 'fifo: priority, then age');

CALL pg_temp.configure('properties: {application.sort.priority: Disabled}, queues: [{name: q}]');
SELECT is(pg_temp.served('a:q:0', 'b:q:5', 'c:q:0'), 'a b c', 'priority is turned off by an ancestor');

CALL pg_temp.configure('properties: {application.sort.policy: fair}, queues: [{name: q}, {name: r, properties: {application.sort.policy: Fair}}]');
SELECT is(pg_temp.served('a:q:0:3', 'b:q:0:2'), 'a b a b a', 'fair: the job that holds less');
SELECT is(pg_temp.served('c:r:0:2', 'd:r:0:2'), 'c c d d', 'a policy that is misspelt is fifo');

CALL pg_temp.configure('queues: [{name: a, resources: {guaranteed: {vcore: 10}}}, {name: b, resources: {guaranteed: {vcore: 25}}}]');
SELECT is(pg_temp.served('a1:a:0', 'a2:a:0', 'a3:a:0', 'b1:b:0', 'b2:b:0', 'b3:b:0', 'b4:b:0'), 'b1 a1 b2 b3 a2 b4 a3',
	'queues: the lower share of the guarantee, then more pending');
SELECT is(pg_temp.served('a4:a:0', 'a5:a:0', 'b5:b:0'), 'b5 a4 a5', 'what runs already counts');

CALL pg_temp.configure('queues: [{name: a, properties: {priority.offset: "10"}}, {name: b},
	{name: p, properties: {priority.policy: fence, priority.offset: "7"}, queues: [{name: x}, {name: y}]}]');
SELECT is(pg_temp.served('a:a:-5', 'b:b:8', 'x:p.x:100', 'y:p.y:200'), 'b y x a', 'offsets add, and a fence hides what is below it');
SELECT is(pg_temp.served('b2:b:2147483646', 'a2:a:2147483647'), 'a2 b2', 'a sum does not wrap');

CALL pg_temp.configure('queues: [{name: a, resources: {max: {vcore: 1}}}, {name: b, maxapplications: 1}]');
SELECT is(pg_temp.served('a1:a:9', 'a2:a:8', 'b1:b:1', 'b2:b:0'), 'a1 b1', 'a job over quota blocks nothing');
SELECT matches(reason, 'queue root.a is limited to cpu=1, uses 1', 'and has its reason') FROM sched_jobs WHERE name = 'a2';
UPDATE sched_queues SET max = 'cpu=2', max_jobs = 2 WHERE leaf;
SELECT is(pg_temp.served(VARIADIC '{}'), 'a2 b2', 'the next cycle after a quota is raised starts it');
SELECT is_empty('SELECT * FROM sched_check()', 'the cycle keeps the accounts');

-- A seeded tree against a model that sorts everything again for each job.
CALL pg_temp.configure('parent: true');
SELECT setseed(0.5) \gset
INSERT INTO sched_queues (path, max, properties)
SELECT concat('root.p', p, '.q' || q), sched_resources('cpu', CASE WHEN q IS NULL THEN 200 ELSE 100 END + floor(random() * 90)::integer),
       jsonb_build_object('priority.offset', floor(random() * 2))
FROM generate_series(1, 3) p, generate_series(1, 3) q GROUP BY p, ROLLUP (q) ORDER BY 1;

CREATE TEMP TABLE model AS
SELECT n, 'p' || 1 + floor(random() * 3) AS p, 'q' || 1 + floor(random() * 3) AS q, floor(random() * 2)::integer AS priority,
       NULL::integer AS turn
FROM generate_series(1, 120) n;

DO $$
BEGIN
	FOR step IN 1..120 LOOP
		WITH queues AS (SELECT path, max -> 'cpu' AS max, (properties ->> 'priority.offset')::integer AS shift FROM sched_queues),
		leaves AS (SELECT p, q, max(priority) FILTER (WHERE turn IS NULL) + shift AS priority, count(turn) AS used, max,
		                  count(*) - count(turn) AS pending
		           FROM model JOIN queues ON path = concat_ws('.', 'root', p, q) GROUP BY p, q, shift, max),
		parents AS (SELECT p, max(priority) + shift AS priority, sum(used) / queues.max AS share, sum(pending) AS pending
		            FROM leaves JOIN queues ON path = 'root.' || p GROUP BY p, shift, queues.max)
		UPDATE model SET turn = step WHERE n = (
			SELECT n FROM model JOIN leaves USING (p, q) JOIN parents USING (p) WHERE turn IS NULL
			ORDER BY parents.priority DESC, parents.share, parents.pending DESC, p,
			         leaves.priority DESC, leaves.used / leaves.max, leaves.pending DESC, q, model.priority DESC, n
			LIMIT 1);
	END LOOP;
END $$;

SELECT is(pg_temp.served(VARIADIC ARRAY(SELECT format('%s:%s.%s:%s', n, p, q, priority) FROM model ORDER BY n)),
	(SELECT string_agg(n::text, ' ' ORDER BY turn) FROM model), '120 jobs in two levels of queues');

SELECT * FROM finish();
ROLLBACK;
