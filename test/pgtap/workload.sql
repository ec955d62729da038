-- Elektron's workload and policy files.
BEGIN;
\ir cycle_helpers.psql
SET LOCAL client_min_messages = error;
SELECT no_plan();
SELECT pg_temp.fleet('cpu=64, memory=64Gi');

SELECT is(sched_load_workload('[
	{"name": "b", "cpu": 0.5, "ram": 1536, "watts": 7.25, "image": "i", "cmd": "c", "inst": 3.0},
	{"name": "none", "cpu": 1, "ram": 1, "inst": 0},
	{"Name": "a", " CPU ": 1e0, "RAM": 0.5, "inst": null, "host": "", "note": "ignored"}]'), 2,
	'a task with no instances makes no job');
SELECT results_eq('SELECT name, state, count, resources::text, attributes FROM sched_jobs ORDER BY name',
	$$VALUES ('a' COLLATE "C", 'pending', 1, 'cpu=1, memory=512Ki', '{"watts": 0}'::jsonb),
	         ('b', 'pending', 3, 'cpu=500m, memory=1.5Gi', '{"watts": 7.25, "image": "i", "cmd": "c"}')$$,
	'ram is MiB, inst is 1 if missing, and keys match in any case');
SELECT is(pg_temp.run('first-fit'), 'b@h1 b@h1 b@h1 a@h1', 'the queue is the order of the array');
SELECT is(sched_load_workload('[]'), 0);

SELECT pg_temp.fleet('cpu=64, memory=64Gi');
SELECT throws_ok(format('SELECT sched_load_workload(%L, true, true)',
                        format('[{"name": "ok", "cpu": 1, "ram": 1}, %s]', task)), code, message, message)
FROM (VALUES
	('7', '22023', 'task 2: must be a JSON object, not 7'),
	('{"cpu": 1, "ram": 1}', '22023', 'task 2: "name" is missing'),
	('{"name": "", "cpu": 1, "ram": 1}', '22023', 'task 2: "name" cannot be empty'),
	('{"name": "a b", "cpu": 1, "ram": 1}', '22023', 'task 2: "name" cannot hold blanks, and is "a b"'),
	('{"name": "t", "cpu": 1, "CPU": 2}', '22023', 'task 2: "cpu" is given twice'),
	('{"name": 5, "cpu": 1, "ram": 1}', '22023', 'task 2: "name" must be a string, not 5'),
	('{"name": "ok", "cpu": 1, "ram": 1}', '22023', 'task 2 ("ok"): task 1 has the same name')
) bad (task, code, message);

SELECT throws_ok(format('SELECT sched_load_workload(%L, true, true)',
                        jsonb_build_array('{"name": "ok", "cpu": 1, "ram": 1}'::jsonb,
                                          '{"name": "t", "cpu": 1, "ram": 1}' || change::jsonb)),
                 code, 'task 2 ("t"): ' || message, message)
FROM (VALUES
	('{"cpu": 0}', '22023', '"cpu" must be above 0'),
	('{"ram": 0}', '22023', '"ram" must be above 0'),
	('{"ram": null}', '22023', '"ram" is missing'),
	('{"cpu": "1,5"}', '22023', '"cpu" must be a number, not the string "1,5"'),
	('{"cpu": 0.0005}', '22023', '"cpu" must be a multiple of 0.001, and is 0.0005'),
	('{"ram": 0.1}', '22023', '"ram" must be a whole number of bytes, and is 0.1'),
	('{"ram": 1e30}', '22003', '"ram" is out of range'),
	('{"watts": -1}', '22023', '"watts" cannot be negative, and is -1'),
	('{"inst": -1}', '22023', '"inst" cannot be negative, and is -1'),
	('{"inst": 1.5}', '22023', '"inst" must be a whole number, and is 1.5'),
	('{"inst": 1e10}', '22003', '"inst" is out of range'),
	('{"image": ""}', '22023', '"image" cannot be empty'),
	('{"host": ["h1"]}', '22023', '"host" must be a string, not ["h1"]'),
	('{"class_to_watts": [1]}', '22023', '"class_to_watts" must be a JSON object, not [1]'),
	('{"class_to_watts": {"A": -2}}', '22023', '"class_to_watts.A" cannot be negative, and is -2')
) bad (change, code, message);

SELECT throws_ok($$SELECT sched_load_workload('{"name": "t"}')$$, '22023',
	'workload: must be a JSON array of tasks, not {"name": "t"}');
SELECT throws_ok($$SELECT sched_load_workload(NULL)$$, '22023');
SELECT throws_ok($$SELECT sched_load_workload('[{"name": "ok", "cpu": 1, "ram": 1},
                                                {"name": "t", "cpu": 1, "ram": 1, "host": "h"}]')$$, '42704');
SELECT is_empty('SELECT FROM sched_jobs', 'a bad workload submits nothing');

SELECT is(sched_load_policies('{"Max-Min": {"TaskDist": 0.5, "varCpuShare": 2}, "first-fit": {"taskDist": 0}}'), 1);
SELECT throws_ok(format('SELECT sched_load_policies(%L)', config), '22023', message, message)
FROM (VALUES
	('[]', 'policy file: must be a JSON object keyed by policy, not []'),
	('{}', 'policy file: no policy has a "taskDist" above 0'),
	('{"best-fit": {"taskDist": 1}}', 'unrecognized policy "best-fit"'),
	('{"max-min": 1}', 'policy "max-min": must be a JSON object, not 1'),
	('{"max-min": {"taskDist": "1"}}', 'policy "max-min": "taskDist" must be a number, not the string "1"'),
	('{"max-min": {"taskDist": -1}}', 'policy "max-min": "taskDist" cannot be negative, and is -1'),
	('{"max-min": {"dist": 1}}', 'policy "max-min": key "dist" is neither "taskDist" nor "varCpuShare"'),
	('{"max-min": {"taskDist": 1}, "MAX-MIN": {"taskDist": 2}}', 'policy "max-min" is given twice')
) bad (config, message);
SELECT is((SELECT array_agg(p::text) FROM sched_policies p), '{"(max-min,0.5,2,f)"}',
	'a bad policy file changes nothing');

-- Elektron's own samples, where they are at hand.
\set tasks `cat "$SCHEDPG_DATA/elektron/workload_sample.json" 2>/dev/null || true`
\set config `cat "$SCHEDPG_DATA/elektron/schedPolConfig.json" 2>/dev/null || true`

CREATE FUNCTION pg_temp.run_to_the_end(workload jsonb, policy text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	started integer := 0;
BEGIN
	PERFORM pg_temp.fleet(VARIADIC array_fill('cpu=12, memory=16Gi, watts=250'::text, '{4}'));
	UPDATE sched_hosts SET tags = ARRAY[translate(name, '1234h', 'ABCD')];
	PERFORM sched_load_workload(workload, watts_as_resource => true, class_map => true);
	FOR turn IN 1..20 LOOP
		started := started + count(*) FROM sched_run(policy) WHERE action = 'placed';
		PERFORM sched_release(job, instance) FROM sched_placements;
	END LOOP;
	RETURN format('%s started, %s jobs left', started, (SELECT count(*) FROM sched_jobs));
END $$;

SELECT :'tasks' <> '' AS have_samples \gset
\if :have_samples
SELECT is(sched_load_policies(:'config'), 3, 'the sample policy file loads');
SELECT is(pg_temp.run_to_the_end(:'tasks', policy), '20 started, 0 jobs left', 'the sample runs under ' || policy)
FROM unnest('{score, first-fit, bin-packing, max-min, max-greedymins, taskDist, round-robin,
              rev-round-robin}'::text[]) policy;
\else
SELECT skip('SCHEDPG_DATA has no elektron');
\endif

SELECT * FROM finish();
ROLLBACK;
