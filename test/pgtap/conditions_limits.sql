-- The limits on conditions, at their edges and past them.
BEGIN;
\ir conditions_outcome.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.series(length int) RETURNS jsonb LANGUAGE sql
RETURN (SELECT jsonb_agg(i) FROM generate_series(1, length) i);

SELECT is(pg_temp.outcome(rpad('true', 65536)), 'true', 'the longest text');
SELECT is(pg_temp.outcome(rpad('true', 65537)), '54000', 'one byte more');

SELECT is(pg_temp.outcome(repeat(opening, depth) || core || repeat(closing, depth) || tail, '{"a": [0]}'),
	CASE depth WHEN 200 THEN 'true' ELSE '54000' END, format('%s nested %s deep', opening, depth))
FROM (VALUES ('(', 'true', ')', ''), ('!', 'true', '', ''), ('-', '1', '', ' == 1'), ('a[', '0', ']', ' == 0'),
		('0 + (', '0', ')', ' == 0'), ('"x".substr(', '1', ').len()', ' == 1')) forms (opening, core, closing, tail),
	unnest('{200, 201, 3000}'::int[]) depth;

SELECT is(pg_temp.outcome('a == 1', ('{"a": ' || repeat('[', depth) || '1' || repeat(']', depth) || '}')::jsonb),
	expected, format('arrays %s deep', depth))
FROM (VALUES (200, 'true'), (201, '54000')) cases (depth, expected);
SELECT is(pg_temp.outcome('a' || repeat(' + a', 300) || ' > 0', '{"a": [1]}'), '54000', 'pairs deepen arrays too');

SELECT is(pg_temp.outcome(string_agg('host.n == ' || i, ' || '), '{"host": {"n": 2000}}'), 'true', '2,000 alternatives')
FROM generate_series(1, 2000) i;
SELECT is(pg_temp.outcome(string_agg('host.a == ' || i, ' || '), '{"host": {"a": [0, -1, 2000]}}'), 'true',
	'2,000 alternatives over an array')
FROM generate_series(1, 2000) i;
SELECT is(pg_temp.outcome('s.in(' || string_agg(format('"%s"', i), ',') || ')', '{"s": "8000"}'), 'true', '8,000 choices')
FROM generate_series(1, 8000) i;
SELECT is(pg_temp.outcome('s.in(' || repeat('t,', 30000) || 's)', '{"s": "a", "t": "b"}'), 'true', '30,000 computed choices');
SELECT is(pg_temp.outcome('a' || repeat('.b', 30000) || '.len() == 0', '{"a": []}'), 'true', '30,000 fields in a row');

-- Reading an array of 100,000 takes as many steps.
SELECT is(pg_temp.outcome(repeat('a.len() + ', 20) || tail, jsonb_build_object('a', pg_temp.series(100000), 'b', '[1]'::jsonb)),
	expected, label)
FROM (VALUES ('0 > 0', 'true', 'the whole budget'), ('b.len() > 0', '54000', 'one step more')) cases (tail, expected, label);
SELECT is(pg_temp.outcome('a == a', jsonb_build_object('a', pg_temp.series(900))), 'true', '810,000 pairs');
SELECT throws_ok($$SELECT sched_eval('a + a + a > 0', jsonb_build_object('a', pg_temp.series(1000)))$$,
	'54000', 'cannot evaluate condition: evaluation takes more than 2000000 steps', 'a billion triples');
SELECT is(pg_temp.outcome('s' || repeat(' + s', 1000) || ' == ""', jsonb_build_object('s', repeat('x', 100000))), '54000',
	'joins spend the budget');
SELECT is(pg_temp.outcome('a.contains(' || repeat('1,', 1000) || ')', jsonb_build_object('a', pg_temp.series(10000))), '54000',
	'searches spend the budget');

SELECT * FROM finish();
ROLLBACK;
