-- The request, and the answer of sched_place.
BEGIN;
SELECT no_plan();
\ir fleet.psql

SELECT results_eq($$SELECT rank, host COLLATE "default", preference, score, fits, free
                    FROM sched_place('cpu=4, memory=16Gi')$$,
                  $$VALUES (1, 'c', 0, 87.5::float8, 8::bigint, 'cpu=32, memory=128Gi'::sched_resources),
                           (2, 'b', 0, 75, 4, 'cpu=16, memory=64Gi'),
                           (3, 'a', 0, 50, 2, 'cpu=8, memory=32Gi')$$, 'the rows, in order');

SELECT is(provolatile::text, 's', proname || ' is STABLE') FROM pg_proc WHERE proname IN ('sched_place', 'sched_explain');
SELECT is(proargnames[1:12],
          '{resources, require_tags, exclude_tags, prefer_tags, avoid_tags, condition, attributes, hosts,
            exclude_hosts, placement_groups, provider, options}', proname || ' takes the request in order')
FROM pg_proc WHERE proname IN ('sched_place', 'sched_explain');

SELECT is(pg_temp.placed(request, expression), expected, what)
FROM (VALUES
    ('', 'host', 'a b c', 'every argument is optional'),
    ('NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL', 'host', 'a b c', 'NULL is not given'),
    ($$''$$, 'score', '100 100 100', 'an empty request scores 100'),
    ($$''$$, 'fits', '- - -', 'and has no bound'),
    ($$'cpu=0, gpu=0'$$, 'fits', '- - -', 'nor has a request for zero'),
    ($$'cpu=4, memory=0'$$, 'score', '87.5 75 50', 'a need of zero is left out of the mean'),
    ($$'cpu=8, memory=16Gi'$$, 'score', '81.25 62.5 25', 'the score is the mean over resources'),
    ($$'cpu=3, memory=20Gi'$$, 'fits', '6 3 1', 'the scarcest resource bounds fits'),
    ($$'cpu=1m'$$, 'fits', '32000 16000 8000', 'fits is exact for fractions'),
    ($$'cpu=8.001'$$, 'host', 'c b', 'a host must have the whole amount'),
    ($$'cpu=1, gpu=1'$$, 'host', '', 'a host has none of what it does not list'),
    ($$'memory=8Pi'$$, 'host', '', 'no host, no rows'),
    ($$'{"cpu": 32}'$$, 'host', 'c', 'the JSON form'),
    ($$'cpu=1', top => 2$$, 'host', 'c b', 'top'),
    ($$'cpu=1', top => 2147483647$$, 'host', 'c b a', 'top beyond the fleet'),
    ($$'cpu=1', hosts => '{a, b, a}'$$, 'host', 'b a', 'hosts'),
    ($$'cpu=9', hosts => '{a}'$$, 'host', '', 'a named host must still have room'),
    ($$exclude_hosts => '{b}'$$, 'host', 'a c', 'exclude_hosts'),
    ($$hosts => '{a, b}', exclude_hosts => '{a}'$$, 'host', 'b', 'exclude_hosts wins over hosts'),
    ($$require_tags => '{}', exclude_hosts => '{}', options => '{}', condition => ''$$, 'host', 'a b c', 'empty arguments')
) AS cases (request, expression, expected, what);

-- What conditions see

SELECT is(pg_temp.placed(format($$'cpu=500m', condition => %L, attributes => '{"zone": "west"}'$$, condition)),
          expected, condition)
FROM (VALUES
    ('host.zone == "east"', 'c a'),
    ('host.zone == server.zone', 'b'),
    ('host.name == "a"', 'a'),
    ('host.tags.contains("fast")', 'c'),
    ('host.instances == 0 && host.used.cpu == 0', 'c b a'),
    ('host.allocatable.cpu == 16', 'b'),
    ('host.free.memory == 32 * 1024 * 1024 * 1024', 'a'),
    ('server.resources.cpu == 0.5', 'c b a'),
    ('host.rack > 0', 'b a'),
    ('!(host.rack > 0)', ''),
    ('host.zone', '')
) AS cases (condition, expected);

SELECT is(pg_temp.placed($$'cpu=1', condition => 'server.resources == 7', attributes => '{"resources": 7}'$$), 'c b a',
          'a request''s attribute wins over a built-in field');
UPDATE sched_hosts SET attributes = attributes || '{"name": "alias", "instances": 5}' WHERE name = 'b';
SELECT is(pg_temp.placed($$condition => 'host.name == "alias" && host.instances == 5'$$), 'b', 'so does a host''s');

-- Overrides

SELECT is(pg_temp.placed(format($$'cpu=4, memory=8Gi', options => %L$$, jsonb_build_object('overrides', overrides::jsonb)),
                         $$host || '=' || fits$$), expected, what)
FROM (VALUES
    ('{"fast": "cpu=32"}', 'b=4 a=2 c=1', 'an override changes need and score on tagged hosts'),
    ('{"fast": {"cpu": 32}}', 'b=4 a=2 c=1', 'it may be an object'),
    ('{"ssd": "cpu=1"}', 'c=16 a=4 b=4', 'it replaces its own resources only'),
    ('{"ssd": "cpu=0"}', 'c=16 b=4 a=4', 'it may be zero'),
    ('{"ssd": "watts=93"}', 'b=4', 'it may add a resource'),
    ('{"ssd": "memory=32Gi", "fast": "cpu=2"}', 'c=16 b=4 a=1', 'only the first tag by name applies'),
    ('{"unknown": "cpu=99"}', 'c=8 b=4 a=2', 'an unknown tag changes nothing')
) AS cases (overrides, expected, what);

SELECT is(pg_temp.placed($$'cpu=99', options => '{"overrides": {"ssd": "cpu=8"}}'$$), 'c a',
          'an override can make a request fit');
INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('west', 'west', 'host.zone == "west"');
SELECT is(pg_temp.placed($$'cpu=99', options => '{"overrides": {"west": "cpu=8"}}'$$), 'b', 'overrides follow dynamic tags');

-- Bad input

SELECT throws_ok(format('SELECT * FROM %s(%s)', function, request), state, NULL, format('%s(%s)', function, request))
FROM unnest('{sched_place, sched_explain}'::text[]) AS function, (VALUES
    ($$'memory=100m'$$, '22P02'),
    ($$'memory=50E'$$, '22003'),
    ($$'memory=9007199254740993'$$, '22003'),
    ($$condition => 'host.zone = "east"'$$, '42601'),
    ($$attributes => '[1]'$$, '22023'),
    ($$attributes => jsonb_build_object('k', repeat('x', 1048577))$$, '54000'),
    ($$hosts => '{a, unknown}'$$, '42704'),
    ($$exclude_hosts => '{unknown}'$$, '42704'),
    ($$placement_groups => '{unknown}'$$, '42704'),
    ($$provider => 'unknown'$$, '42704'),
    ($$hosts => '{a, NULL}'$$, '22023'),
    ($$require_tags => '{NULL}'$$, '22023'),
    ($$prefer_tags => pg_temp.names(1025)$$, '54000'),
    ($$avoid_tags => ARRAY[repeat('t', 256)]$$, '54000'),
    ($$options => '{"override": {}}'$$, '22023'),
    ($$options => '[]'$$, '22023'),
    ($$options => '{"overrides": "cpu=1"}'$$, '22023'),
    ($$options => '{"overrides": {"ssd": "cpu=lots"}}'$$, '22P02'),
    ($$options => '{"overrides": {"ssd": "memory=9Pi"}}'$$, '22003')
) AS cases (request, state);

SELECT throws_ok('SELECT * FROM sched_place(top => -1)', '22023', NULL, 'a negative top');

-- Order and top over a larger fleet

DELETE FROM sched_hosts;
INSERT INTO sched_hosts (name, capacity) SELECT unnest('{b, a9, B, _, a10, a}'::text[]), 'cpu=1'::sched_resources;
SELECT is(pg_temp.placed($$'cpu=1'$$), 'B _ a a10 a9 b', 'ties go by name in byte order');

INSERT INTO sched_hosts (name, capacity, tags)
SELECT 'h' || i, sched_resources('cpu', 2 + i * 7919 % 97), ARRAY['t' || i % 5] FROM generate_series(1, 3000) AS i;
SELECT is(count(*), 10::bigint, 'top is 10 by default') FROM sched_place();
SELECT is(count(*), 10::bigint, 'and when NULL') FROM sched_place(top => NULL);
SELECT is(count(*), 3006::bigint, 'top 0 is every host') FROM sched_place(top => 0);
SELECT is(pg_temp.placed(format($$'cpu=3', prefer_tags => '{t1}', avoid_tags => '{t2}', top => %s$$, top)),
          array_to_string(ARRAY(
              SELECT name FROM sched_hosts WHERE capacity @> 'cpu=3'
              ORDER BY 't1' = ANY (tags) DESC, 't2' = ANY (tags), capacity -> 'cpu' DESC, name COLLATE "C"
              LIMIT nullif(top, 0)), ' '),
          format('top %s is the best of all hosts', top))
FROM unnest('{1, 10, 65, 1000, 0}'::integer[]) AS top;

SET LOCAL transaction_read_only = on;
SELECT is(count(*), 10::bigint, 'asking needs no write') FROM sched_place('cpu=1');

SELECT * FROM finish();
ROLLBACK;
