-- The type sched_resources.
BEGIN;
SET LOCAL client_min_messages = error;
SELECT no_plan();

-- Input and output

SELECT is(typed::sched_resources::text, shown, format('%s is shown as %L', to_json(left(typed, 40)), shown))
FROM (VALUES
    ('', ''), (E' \t\r\n', ''), ('{}', ''),
    ('memory=16Gi,cpu=4', 'cpu=4, memory=16Gi'),
    ('{"memory": "1.5Gi", "CPU": 0.5}', 'cpu=500m, memory=1.5Gi'),
    ('{"a:b": 1e3}', 'a:b=1000'),
    (E'\t CPU = 4 ,\r\n Memory\t=\t16 Gi ,\r\n', 'cpu=4, memory=16Gi'),
    (E'cpu=4\r\nmemory=16 Gi\r\n', 'cpu=4, memory=16Gi'),
    ('cpu=4; memory=16Gi gpu = 1', 'cpu=4, gpu=1, memory=16Gi'),
    (U&'\FEFFcpu\00A0=\00A04,\00A0memory=16\202FGi', 'cpu=4, memory=16Gi'),
    (U&'{"cpu":\00A04}', 'cpu=4'),
    ('a=1,5g=2', '5g=2, a=1'),
    ('NVIDIA.com/GPU=500m', 'nvidia.com/gpu=0.5'),
    ('cpu=0', 'cpu=0'), ('cpu=-0', 'cpu=0'), ('memory=0Gi', 'memory=0'), ('cpu=0e999999999999999', 'cpu=0'),
    ('cpu=+.001', 'cpu=1m'), ('cpu=1500m', 'cpu=1.5'), ('cpu=007.', 'cpu=7'), ('watts=2Ki', 'watts=2048'),
    ('cpu=1.' || repeat('0', 500), 'cpu=1'), ('cpu=1' || repeat('0', 500) || 'e-500', 'cpu=1'),
    ('memory=1024Mi', 'memory=1Gi'), ('memory=512Mi', 'memory=512Mi'), ('disk=1152Gi', 'disk=1.125Ti'),
    ('memory=1025Mi', 'memory=1025Mi'), ('memory=500Ki', 'memory=500Ki'), ('memory=1G', 'memory=1G'),
    ('memory=1.5G', 'memory=1500M'), ('memory=1000', 'memory=1k'), ('memory=1234567', 'memory=1234567'),
    ('memory=1e24', 'memory=1000000E'), ('cpu=1e24', 'cpu=1000000000000000000000000')
) AS cases (typed, shown);

SELECT is(('memory=' || typed)::sched_resources -> 'memory', bytes, format('%s is %s bytes', typed, bytes))
FROM (VALUES
    ('1k', 1e3), ('16K', 16e3), ('1M', 1e6), ('1G', 1e9), ('1g', 1e9), ('1T', 1e12), ('1P', 1e15), ('1E', 1e18),
    ('1e3', 1e3), ('1E3', 1e3), ('1E+3', 1e3), ('10e-1', 1), ('2000m', 2), ('512 bytes', 512), ('512B', 512),
    ('1Ki', 1024), ('1mi', 1048576), ('1Gi', 1073741824), ('1.5Gi', 1610612736), ('16gi', 17179869184),
    ('16GIB', 17179869184), ('16gb', 17179869184), ('1Ti', 1099511627776), ('1PiB', 1125899906842624),
    ('8Ei', 9223372036854775808), ('50E', 5e19),
    ('0.000000000000000000867361737988403547205962240695953369140625Ei', 1)
) AS cases (typed, bytes);

SELECT is(typed::sched_resources, rounded::sched_resources, format('%s is rounded up to a whole byte', typed))
FROM (VALUES
    ('memory=1.1Gi', 'memory=1181116007'), ('memory=1181116006400m', 'memory=1181116007'),
    ('{"memory": 1181116006.4}', 'memory=1181116007'), ('disk = 0.1 gib', 'disk=107374183'),
    ('memory=0.1Ki', 'memory=103'), ('memory=1.0000001k', 'memory=1001'), ('memory=1.1MB', 'memory=1153434'),
    ('memory=999999999999999999999999.5', 'memory=1e24')
) AS cases (typed, rounded);

SELECT is(('disk=3' || unit)::sched_resources -> 'disk', pg_size_bytes('3' || unit)::numeric,
          unit || ' agrees with pg_size_bytes')
FROM unnest('{kB,MB,GB,TB,PB}'::text[]) AS unit;

SELECT throws_ok(format('SELECT %L::sched_resources', typed), '22P02', NULL, format('%L is refused', left(typed, 40)))
FROM unnest(ARRAY[
    'cpu', 'cpu=', '=1', ',', 'cpu=1,,gpu=1', 'cpu==1', 'cpu=1=2', 'cpu:1', 'my cpu=1', 'cpu=1, gpu', E'c\001=1',
    'cpu=NaN', 'cpu=Infinity', 'cpu=.', 'cpu=1.2.3', 'cpu=0x10', 'cpu=1e', 'cpu=1e+', 'cpu=4 cores', 'memory=1G i',
    'cpu=1,5', 'cpu=1,000', 'cpu=1 000', 'cpu=1, CPU=1', 'cpu=0.0001', 'cpu=0.5m', 'cpu=1e-999999999999999',
    'cpu=1.' || repeat('0', 500) || '1', 'memory=100m', 'disk=0.5', 'memory=1.5', 'memory=1500m', 'disk=0.5B', '[]', '{', '{"cpu", 1}',
    '{"cpu": 1} x', '{"cpu\', '{"cpu": 1, "cpu": 1}', '{"cpu": 1, "\u0043PU": 2}', '{"cpu": null}', '{"cpu": true}',
    '{"cpu": [1]}', '{"cpu": {"a": 1}}', '{"cpu": ""}', '{"": 1}', '{"a=b": 1}', '{"a\"b": 1}', '{"cpu": 0.0001}'
]) AS typed;

SELECT throws_ok(format('SELECT %L::sched_resources', typed), '22003', NULL, format('%L is out of range', left(typed, 40)))
FROM unnest(ARRAY[
    'cpu=-1', 'memory=-1Gi', 'cpu=-0.0001', '{"cpu": -1}', 'cpu=1000000000000000000000000.001', 'cpu=1e25',
    'memory=1000000Ei', 'memory=1000000000000000000000000.0001', 'cpu=1e99999999999999999999999', 'cpu=' || repeat('9', 500) || 'Ei', '{"cpu": 1e400}'
]) AS typed;

CREATE FUNCTION pg_temp.complaint(typed text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    RETURN typed::sched_resources;
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(' ', SQLERRM, detail, hint);
END $$;

SELECT matches(pg_temp.complaint(typed), pattern, format('the error for %L names the cause', typed))
FROM (VALUES
    ('memory=100m', '"100m".*thousandths.*"Mi"'),
    ('cpu=1,5, gpu=1', '"1,5".*decimal mark'),
    ('cpu=1,000', '"1,000".*thousands separator'),
    ('cpu=1 000', '"1 000".*groups'),
    ('memory=4Gig', '"Gig" is not a known suffix'),
    ('{"cpu": 1, "cpu": 2}', '"cpu" is given more than once')
) AS cases (typed, pattern);

-- Limits

CREATE FUNCTION pg_temp.many(n integer) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(rpad('r' || i, 200, 'x') || '=1', ', ') FROM generate_series(1, n) AS i);

SELECT is(pg_temp.many(256)::sched_resources -> rpad('r99', 200, 'x'), 1::numeric, '256 names of 200 bytes fit');
SELECT throws_ok(query, '54000', NULL, what)
FROM (VALUES
    ($$SELECT pg_temp.many(257)::sched_resources$$, '257 names'),
    ($$SELECT pg_temp.many(256)::sched_resources + 'cpu=1'$$, '257 names by addition'),
    ($$SELECT jsonb_object_agg('r' || i, 1)::sched_resources FROM generate_series(1, 257) AS i$$, '257 names in JSON'),
    ($$SELECT sched_resources(repeat('x', 201), 1)$$, 'a name of 201 bytes'),
    ($$SELECT repeat(' ', 1048577)::sched_resources$$, 'text past 1 MiB')
) AS cases (query, what);

-- Operators, with bare literals

CREATE TEMP TABLE one AS SELECT 'cpu=3, memory=5'::sched_resources AS r;

SELECT is((r -> 'CPU')::text, '3', '-> folds case and adds no trailing zeros') FROM one;
SELECT is(r -> 'gpu', 0::numeric, '-> gives 0 for an absent resource') FROM one;
SELECT is((r + 'cpu=1, gpu=2')::text, 'cpu=4, gpu=2, memory=5', '+') FROM one;
SELECT is((r - 'cpu=4, gpu=2, memory=1')::text, 'cpu=0, memory=4', '- stops at 0') FROM one;
SELECT is((r * 2)::text, 'cpu=6, memory=10', '* integer') FROM one;
SELECT is((r * 0.5)::text, 'cpu=1.5, memory=2', '* rounds bytes down') FROM one;
SELECT is((0.33333 * r)::text, 'cpu=999m, memory=1', '* rounds down, and commutes') FROM one;
SELECT is((r * ('0.' || repeat('9', 200))::numeric)::text, 'cpu=2.999, memory=4', '* never rounds up') FROM one;
SELECT ok(r = 'memory=5, gpu=0, cpu=3' AND r <> 'cpu=3', 'zero equals absent') FROM one;
SELECT ok(r <@ 'cpu=3, gpu=1, memory=5' AND NOT r <@ 'cpu=9', '<@') FROM one;
SELECT ok(r @> '' AND r @> 'cpu=3, gpu=0' AND NOT r @> 'cpu=3.001', '@>') FROM one;
SELECT ok(r > 'cpu=3' AND r >= r AND r <= r AND r < 'cpu=4', 'order') FROM one;
SELECT is(sched_resources(' GPU ', 0.5)::text, 'gpu=0.5', 'constructor');
SELECT is(('cpu=8Ei'::sched_resources + 'cpu=8Ei') -> 'cpu', 18446744073709551616, 'sums pass 64 bits');

SELECT throws_ok('SELECT ' || expression || ' FROM one', state, NULL, expression)
FROM (VALUES
    ($$r + 'cpu=1e24'$$, '22003'), ('r * 1e24', '22003'), ('r * 1e1000', '22003'), ('r * -1', '22003'),
    ($$r * 'NaN'$$, '22003'), ($$r * 'Infinity'$$, '22003'), ($$''::sched_resources * -1$$, '22003'),
    ($$sched_resources('cpu', -1)$$, '22003'), ($$sched_resources('cpu', 'Infinity')$$, '22003'),
    ($$sched_resources('cpu', 'NaN')$$, '22P02'), ($$sched_resources('memory', 0.5)$$, '22P02'),
    ($$sched_resources('', 1)$$, '22P02'), ($$'[]'::jsonb::sched_resources$$, '22P02'),
    ($$'4'::jsonb::sched_resources$$, '22P02'), ($$r = 'cpu=1'::text$$, '42883'), ($$r = '{}'::jsonb$$, '42883')
) AS cases (expression, state);

-- Casts

SELECT is('cpu=500m, memory=1Ki'::sched_resources::jsonb::text, '{"cpu": 0.5, "memory": 1024}', 'to jsonb');
CREATE TEMP TABLE assigned (r sched_resources, j jsonb);
INSERT INTO assigned VALUES
    ('cpu=1'::text, 'cpu=1'::sched_resources), ('cpu=2'::varchar, NULL),
    ('{"cpu": "3"}'::jsonb, NULL), ('"cpu=4"'::jsonb, NULL);
SELECT is(sum(r), 'cpu=10', 'text, varchar and jsonb are cast on assignment') FROM assigned;
SELECT is(sum(r), NULL, 'the sum of no rows is NULL') FROM assigned WHERE false;

-- Seeded values against numeric arithmetic

DO $$ BEGIN PERFORM setseed(0.25); END $$;
CREATE TABLE samples AS
SELECT cpu, memory, sched_resources('cpu', cpu) + sched_resources('memory', memory) AS r
FROM (SELECT floor(random() * 9)::numeric * 0.125 * 10::numeric ^ floor(random() * 20)::integer AS cpu,
             round(floor(random() * 3000)::numeric * (ARRAY[2, 10])[1 + i % 2]::numeric ^ (i % 17)) AS memory
      FROM generate_series(1, 3000) AS i) AS amounts;

SELECT is_empty($$SELECT r FROM samples WHERE r::text::sched_resources <> r OR r::jsonb::sched_resources <> r$$,
                'text and jsonb round-trip');
SELECT is_empty($$SELECT r FROM samples WHERE (r * 0.37 -> 'cpu', r * 0.37 -> 'memory')
                                           <> (trunc(cpu * 0.37, 3), floor(memory * 0.37))$$, '* agrees with numeric');
SELECT results_eq('SELECT cpu, memory FROM samples ORDER BY r', 'SELECT cpu, memory FROM samples ORDER BY 1, 2',
                  'ORDER BY compares resource by resource');

SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
CREATE FUNCTION pg_temp.plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql
AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query; END $$;
SELECT matches(string_agg(line, ' '), 'Partial Aggregate', 'sum runs in parallel')
FROM pg_temp.plan_of('SELECT sum(r) FROM samples') AS line;
CREATE TABLE totals AS SELECT sum(r) AS r, sum(cpu) AS cpu, sum(memory) AS memory FROM samples;
SELECT is(r, sched_resources('cpu', cpu) + sched_resources('memory', memory), 'sum agrees with numeric') FROM totals;

CREATE TEMP VIEW group_sizes AS
SELECT count(*) FROM unnest('{"", cpu=0, cpu=1, "cpu=1000m, gpu=0", "a=0, cpu=1", gpu=1}'::sched_resources[]) AS r
GROUP BY r;
SET LOCAL enable_sort = off;
SELECT bag_eq('TABLE group_sizes', ARRAY[2, 3, 1]::bigint[], 'GROUP BY with hashing');
SET LOCAL enable_sort = on;
SET LOCAL enable_hashagg = off;
SELECT bag_eq('TABLE group_sizes', ARRAY[2, 3, 1]::bigint[], 'GROUP BY with sorting');

CREATE TEMP TABLE keyed (r sched_resources PRIMARY KEY);
INSERT INTO keyed VALUES ('cpu=1'), (pg_temp.many(20));
SELECT throws_ok($$INSERT INTO keyed VALUES ('cpu=1, gpu=0')$$, '23505', NULL, 'a unique index sees equal maps');
SELECT is(max(r::text), pg_temp.many(20)::sched_resources::text, 'a compressed value is read back') FROM keyed;

-- The binary form

-- Reads one value through a binary COPY file in the server's data directory.
CREATE FUNCTION pg_temp.receive(value bytea) RETURNS sched_resources LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('data_directory') || '/resources.copy';
BEGIN
    EXECUTE format('COPY (SELECT %L::bytea) TO %L (FORMAT binary)', value, path);
    DELETE FROM keyed;
    EXECUTE format('COPY keyed FROM %L (FORMAT binary)', path);
    RETURN (SELECT r FROM keyed);
END $$;

SELECT is(sched_resources_send('a=1'), '\x0001 6100 00000000 00000000000003e8', 'the binary layout');
SELECT is(pg_temp.receive(sched_resources_send(r))::text, r::text, format('%L round-trips in binary', r))
FROM unnest('{"", cpu=0, "cpu=1m, memory=1e24"}'::sched_resources[]) AS r;
SELECT throws_ok(format('SELECT pg_temp.receive(%L)', value), state, NULL, 'binary input: ' || what)
FROM (VALUES
    ('\x0001 6100 0000', '08P01', 'cut short'),
    ('\x0000 00', '22P03', 'trailing bytes'),
    ('\xffff', '54000', 'too many'),
    ('\x0001 00 00000000 0000000000000001', '22P02', 'empty name'),
    ('\x0001 ff00 00000000 0000000000000001', '22021', 'bad encoding'),
    ('\x0001 6100 ffffffff ffffffffffffffff', '22003', 'out of range'),
    ('\x0001 6469736b00 00000000 0000000000000001', '22P02', 'part of a byte'),
    ('\x0002 6100 00000000 0000000000000001 4100 00000000 0000000000000001', '22P02', 'repeated name')
) AS cases (value, state, what);

SELECT * FROM finish();
ROLLBACK;
