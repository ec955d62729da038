-- Every case of test/cases/rules.jsonl: through sched_route, through sched_submit, and again after a dump.
BEGIN;
\ir queues_outcome.psql

CREATE TEMP TABLE cases (line serial, body jsonb);
\copy cases (body) FROM 'test/cases/rules.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

INSERT INTO sched_hosts (name, capacity) VALUES ('h', 'cpu=1');

CREATE FUNCTION pg_temp.outcomes(config text, job jsonb) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
	groups CONSTANT text[] := ARRAY(SELECT jsonb_array_elements_text(job->'groups'));
	forced CONSTANT boolean := job->'forced';
	found text[];
BEGIN
	BEGIN
		PERFORM sched_load_queues(config);
	EXCEPTION WHEN invalid_parameter_value THEN
		RETURN array_fill(CASE WHEN SQLERRM ~ 'at line \d+, key "' THEN 'bad_config' ELSE SQLERRM END, '{3}');
	END;
	found[1] := coalesce((sched_route(job->>'user', groups, job->>'queue', job->'tags', forced)).queue, 'rejected');
	found[2] := CASE WHEN pg_temp.survives_dump()
		THEN coalesce((sched_route(job->>'user', groups, job->>'queue', job->'tags', forced)).queue, 'rejected') END;
	BEGIN
		PERFORM sched_submit('j', hosts => '{h}', owner => job->>'user', owner_groups => groups,
		                     queue => job->>'queue', attributes => job->'tags', force => forced);
		found[3] := (SELECT q.path FROM sched_jobs j JOIN sched_queues q ON q.path = j.queue AND q.leaf);
		PERFORM sched_release('j');
	EXCEPTION WHEN SQLSTATE 'SP004' THEN
		found[3] := 'rejected';
	END;
	RETURN found;
END $$;

SELECT plan(250);

SELECT is(pg_temp.outcomes(body->>'config', body->'job'), array_fill(body->>'expect', '{3}'), format('line %s', line))
FROM cases ORDER BY line;

SELECT * FROM finish();
ROLLBACK;
