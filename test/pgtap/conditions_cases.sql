-- Every case of test/cases/conditions.jsonl, through sched_eval.
BEGIN;
\ir conditions_outcome.psql

-- CSV with a quote and a delimiter that JSON cannot hold reads each line as it stands.
CREATE TEMP TABLE cases (line serial, body jsonb);
\copy cases (body) FROM 'test/cases/conditions.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

SELECT plan(600);

SELECT is(
	regexp_replace(pg_temp.outcome(body->>'condition', body->'input'), '^(42601|22023)$', 'error'),
	body->>'expect',
	format('line %s: %s', line, body->'condition'))
FROM cases ORDER BY line;

SELECT * FROM finish();
ROLLBACK;
