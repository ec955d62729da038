-- From PostgreSQL 16 on, bad amounts can be reported without an error.
BEGIN;
SELECT no_plan();
SELECT current_setting('server_version_num')::integer >= 160000 AS supported \gset

\if :supported
SELECT ok(pg_input_is_valid('cpu=4, memory=1Gi', 'sched_resources'), 'good input is valid');

SELECT is(sql_error_code, sqlstate, left(input, 30))
FROM (VALUES
	('cpu', '22P02'), ('cpu=1x', '22P02'), ('cpu=-1', '22003'), ('a=1, A=2', '22P02'), ('{"cpu": ', '22P02'),
	('{"\u0000": 1}', '22P05'), (repeat('a', 201) || '=1', '54000')
) AS t (input, sqlstate), pg_input_error_info(input, 'sched_resources');

SELECT ok(message LIKE '%"100m"%' AND detail LIKE '%counts bytes%' AND hint LIKE '%"Mi"%', 'the whole report is kept')
FROM pg_input_error_info('memory=100m', 'sched_resources');

SELECT is(count(*) FILTER (WHERE pg_input_is_valid('cpu=' || n, 'sched_resources')), 1001::bigint, 'errors do not pile up')
FROM generate_series(-1000, 1000) n;

SELECT ok(NOT pg_input_is_valid('{cpu=1, cpu}', 'sched_resources[]'), 'inside an array too');
\else
SELECT skip('this server has no soft errors');
\endif

SELECT * FROM finish();
ROLLBACK;
