-- Every case of test/cases/policies.jsonl and switching.jsonl, through the loaders and the cycle.
BEGIN;

-- CSV with a quote and a delimiter that JSON cannot hold reads each line as it stands.
CREATE TEMP TABLE policy_cases (line serial, body jsonb);
CREATE TEMP TABLE switching_cases (line serial, body jsonb);
\copy policy_cases (body) FROM 'test/cases/policies.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')
\copy switching_cases (body) FROM 'test/cases/switching.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- Each case is undone by the exception that ends it.
CREATE FUNCTION pg_temp.placed(body jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	result jsonb;
BEGIN
	INSERT INTO sched_hosts (name, capacity)
	SELECT h->>'name', format('cpu=%s, memory=%sMi, watts=%s', h->'cpu', h->'ram', h->'watts')
	FROM jsonb_array_elements(body->'hosts') h;
	PERFORM sched_load_workload(body->'tasks', watts_as_resource => true);
	PERFORM sched_run(body->>'policy');
	SELECT coalesce(jsonb_object_agg(host, jobs), '{}') INTO result
	FROM (SELECT host, jsonb_object_agg(job, count) AS jobs
	      FROM (SELECT host, job, count(*) FROM sched_placements GROUP BY host, job) counts
	      GROUP BY host) hosts;
	RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
	RETURN result;
END $$;

CREATE FUNCTION pg_temp.choice(body jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	PERFORM sched_load_policies(jsonb_object_agg(key, jsonb_build_object('taskDist', value)))
	FROM jsonb_each(body->'config');
	PERFORM sched_load_workload(body->'tasks');
	SELECT concat_ws(' ', policy, round(task_distribution::numeric, 9)) INTO result
	FROM sched_next_policy('taskDist', (SELECT sum(count)::integer FROM sched_jobs));
	RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
	RETURN result;
END $$;

SELECT plan(160);

SELECT is(pg_temp.placed(body), body->'expect', format('policies, line %s: %s', line, body->>'policy'))
FROM policy_cases ORDER BY line;

SELECT is(pg_temp.choice(body),
	concat_ws(' ', body#>>'{expect, policy}', round((body#>>'{expect, task_distribution}')::numeric, 9)),
	format('switching, line %s', line))
FROM switching_cases ORDER BY line;

SELECT * FROM finish();
ROLLBACK;
