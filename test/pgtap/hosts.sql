-- The table sched_hosts.
BEGIN;
SELECT no_plan();

SELECT is_empty('SELECT * FROM sched_place()', 'an empty fleet places nothing');
SELECT is_empty('SELECT * FROM sched_explain()', 'and explains nothing');

\ir fleet.psql

SELECT columns_are('sched_hosts', ARRAY['name', 'capacity', 'tags', 'attributes', 'enabled', 'reserved', 'overcommit']);

-- Allocatable

INSERT INTO sched_hosts (name, capacity) VALUES ('d', 'cpu=10, memory=1001');
SELECT is(enabled, true, 'a host is enabled by default') FROM sched_hosts WHERE name = 'd';

CREATE FUNCTION pg_temp.allocatable(new_overcommit jsonb, new_reserved sched_resources) RETURNS sched_resources
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE sched_hosts SET overcommit = new_overcommit, reserved = new_reserved WHERE name = 'd';
    RETURN (SELECT free FROM sched_place(hosts => '{d}'));
END $$;

SELECT is(pg_temp.allocatable(overcommit::jsonb, reserved::sched_resources), expected::sched_resources, what)
FROM (VALUES
    ('{}', '', 'cpu=10, memory=1001', 'allocatable is the capacity by default'),
    ('{"cpu": 4}', '', 'cpu=40, memory=1001', 'a ratio applies to its resource only'),
    ('{"CPU": 4}', '', 'cpu=40, memory=1001', 'names in overcommit fold case'),
    ('{"cpu": 0.33339, "memory": 1.5}', '', 'cpu=3.333, memory=1501', 'the product is rounded down'),
    ('{"gpu": 2}', 'watts=5', 'cpu=10, memory=1001', 'ratios and reserves add no resource'),
    ('{}', 'cpu=2', 'cpu=8, memory=1001', 'the reserve is taken off'),
    ('{}', 'cpu=11', 'memory=1001', 'allocatable stops at 0'),
    ('{"cpu": 4}', 'cpu=2', 'cpu=38, memory=1001', 'the reserve comes off after multiplying')
) AS cases (overcommit, reserved, expected, what);

SELECT is(pg_temp.placed($$'cpu=38'$$), 'd', 'a request may take all of the allocatable');
SELECT is(pg_temp.placed($$'cpu=38.001'$$), '', 'and no more');
DELETE FROM sched_hosts WHERE name = 'd';

-- Every change is seen by the next question

SELECT is(pg_temp.placed($$'cpu=4'$$), 'c b a', 'DELETE');
UPDATE sched_hosts SET enabled = false WHERE name = 'c';
SELECT is(pg_temp.placed($$'cpu=4'$$), 'b a', 'a disabled host is out');
SELECT is(pg_temp.placed($$hosts => '{c}'$$), '', 'even when named');
UPDATE sched_hosts SET enabled = true, capacity = 'cpu=4' WHERE name = 'c';
SELECT is(pg_temp.placed($$'cpu=4'$$), 'b a c', 'UPDATE of the capacity');
UPDATE sched_hosts SET tags = '{new}', attributes = '{"zone": "north"}' WHERE name = 'b';
SELECT is(pg_temp.placed($$require_tags => '{new}', condition => 'host.zone == "north"'$$), 'b',
          'UPDATE of tags and attributes');
UPDATE sched_hosts SET name = 'z' WHERE name = 'a';
SELECT is(pg_temp.placed(''), 'b c z', 'UPDATE of the name');
INSERT INTO sched_hosts (name, capacity) VALUES ('z', 'cpu=64'), ('y', '')
ON CONFLICT (name) DO UPDATE SET capacity = excluded.capacity;
SELECT is(pg_temp.placed($$'cpu=4'$$), 'z b c', 'INSERT ON CONFLICT');
COPY sched_hosts (name, capacity) FROM stdin;
x	cpu=128
\.
SELECT is(pg_temp.placed($$'cpu=4'$$), 'x z b c', 'COPY');

SAVEPOINT what_if;
DELETE FROM sched_hosts WHERE name = 'x';
SELECT pg_temp.placed($$'cpu=4'$$) AS what_if \gset
ROLLBACK TO what_if;
SELECT is(:'what_if'::text, 'z b c', 'a what-if is seen inside its savepoint');
SELECT is(pg_temp.placed($$'cpu=4'$$), 'x z b c', 'and not after the rollback');

-- Bad input and limits

SELECT throws_ok('UPDATE sched_hosts SET ' || change || $$ WHERE name = 'b'$$, state, NULL, change)
FROM (VALUES
    ($$name = 'c'$$, '23505'),
    ($$name = ''$$, '22023'),
    ($$name = repeat('n', 256)$$, '54000'),
    ($$name = repeat('é', 128)$$, '54000'),
    ($$capacity = 'cpu=four'$$, '22P02'),
    ($$capacity = 'cpu=-1'$$, '22003'),
    ($$capacity = 'memory=9007199254740993'$$, '22003'),
    ($$capacity = 'memory=5Pi', overcommit = '{"memory": 2}'$$, '22003'),
    ($$overcommit = '{"cpu": 1e30}'$$, '22003'),
    ($$overcommit = '[4]'$$, '22023'),
    ($$overcommit = '{"cpu": "many"}'$$, '22023'),
    ($$overcommit = '{"cpu": -1}'$$, '22023'),
    ($$attributes = '[]'$$, '22023'),
    ($$attributes = jsonb_build_object('k', repeat('x', 1048577))$$, '54000'),
    ($$tags = '{ssd, NULL}'$$, '22023'),
    ($$tags = ARRAY[repeat('t', 256)]$$, '54000'),
    ($$tags = pg_temp.names(1025)$$, '54000')
) AS cases (change, state);

SELECT throws_ok($$INSERT INTO sched_hosts (name) VALUES ('n')$$, '23502', NULL, 'capacity is required');
SELECT throws_ok($$INSERT INTO sched_hosts (capacity) VALUES ('cpu=1')$$, '23502', NULL, 'name is required');

INSERT INTO sched_hosts (name, capacity, tags, attributes)
VALUES (repeat('n', 255), 'memory=8Pi', pg_temp.names(1024), jsonb_build_object('k', repeat('x', 1000000)));
SELECT is(pg_temp.placed($$'memory=8Pi', pg_temp.names(1024), condition => 'host.k.len() == 1000000'$$),
          repeat('n', 255), 'a host at every limit works');
SELECT is(pg_temp.placed($$'memory=1', hosts => ARRAY[repeat('n', 255)]$$, 'fits'), '9007199254740992',
          'fits is exact at the limit');
UPDATE sched_hosts SET reserved = 'memory=1' WHERE name = repeat('n', 255);
SELECT is(pg_temp.placed($$'memory=8Pi'$$), '', 'one byte short of 8Pi does not fit');

SET LOCAL client_min_messages = warning;
TRUNCATE sched_hosts CASCADE;
SELECT is(pg_temp.placed(''), '', 'TRUNCATE');

SELECT * FROM finish();
ROLLBACK;
