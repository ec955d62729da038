-- The provider gpu, and the table sched_shapes.
BEGIN;
SELECT no_plan();
\ir submitted.psql

CREATE FUNCTION pg_temp.fleet(VARIADIC hosts text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_temp.release_all();
    DELETE FROM sched_shapes;
    DELETE FROM sched_hosts;
    -- Each is name/capacity/devices/model.
    INSERT INTO sched_hosts (name, capacity, attributes)
    SELECT split_part(h, '/', 1), split_part(h, '/', 2), jsonb_build_object('model', split_part(h, '/', 4)) FROM unnest(hosts) h;
    INSERT INTO sched_devices (host, name, resource)
    SELECT split_part(h, '/', 1), 'd' || i, 'vendor.com/card'
    FROM unnest(hosts) h, generate_series(1, split_part(h, '/', 3)::int) i;
END $$;

CREATE FUNCTION pg_temp.amounts(short text) RETURNS sched_resources LANGUAGE sql
RETURN replace(short, 'card', 'vendor.com/card')::sched_resources;

CREATE FUNCTION pg_temp.packed(job text, short text, rest text DEFAULT '') RETURNS text LANGUAGE sql
RETURN pg_temp.submitted(job, format($$%L, provider => 'gpu'%s$$, pg_temp.amounts(short), rest), 'host || devices::text');

CREATE FUNCTION pg_temp.best(short text) RETURNS text LANGUAGE sql
RETURN (SELECT host FROM sched_place(pg_temp.amounts(short), provider => 'gpu', top => 1));

SELECT is(priorities, '{least-fragmentation}', 'the provider is built in') FROM sched_providers WHERE name = 'gpu';

SELECT pg_temp.fleet('a/cpu=64/4', 'b/cpu=64/2');
SELECT is(pg_temp.packed('j', 'cpu=1, card=0.5', ', count => 3'), 'b{d1} b{d1} b{d2}',
          'with nothing to go by, shares are packed and the large host stays whole');

SELECT pg_temp.release_all();
SELECT is(pg_temp.packed('j', 'card=0.34', ', count => 4'), 'b{d1} b{d1} b{d2} b{d2}', 'even where that leaves slivers');

SELECT pg_temp.fleet('a/cpu=64/2');
INSERT INTO sched_shapes (resources) VALUES (pg_temp.amounts('card=0.5'));
SELECT is(pg_temp.packed('j', 'card=0.5') || pg_temp.packed('k', 'card=0.7'), 'a{d1}a{d2}');
SELECT sched_release('k');
SELECT is(pg_temp.packed('k', 'card=0.2'), 'a{d2}', 'a share avoids the fullest device if that keeps room for a typical request');

SELECT pg_temp.fleet('a/cpu=16, memory=64/2', 'b/cpu=64, memory=64/2');
INSERT INTO sched_shapes (resources) VALUES (pg_temp.amounts('cpu=8, memory=8, card=1'));
SELECT is(pg_temp.best('cpu=8'), 'b', 'work without a device goes where it strands none for lack of cpu');
SELECT pg_temp.fleet('a/cpu=64, memory=16/2', 'b/cpu=64, memory=64/2');
INSERT INTO sched_shapes (resources) VALUES (pg_temp.amounts('cpu=8, memory=8, card=1'));
SELECT is(pg_temp.best('memory=8'), 'b', 'or for lack of memory');

SELECT pg_temp.fleet('a/cpu=8/2/rare', 'b/cpu=8/2/common', 'c/cpu=8/2/common', 'd/cpu=8/2/common');
SELECT is(pg_temp.best('card=1'), 'a', 'equal hosts go by name');
INSERT INTO sched_shapes VALUES
    (pg_temp.amounts('card=1'), 'host.model == "rare"', 1), (pg_temp.amounts('card=1'), 'host.model == "common"', 2);
SELECT is(pg_temp.best('card=1'), 'b', 'hosts that are scarce for their demand are spared');
UPDATE sched_shapes SET weight = 4 WHERE weight = 2;
SELECT is(pg_temp.best('card=1'), 'a', 'weights count');
UPDATE sched_hosts SET enabled = false WHERE name = 'd';
UPDATE sched_shapes SET weight = 2.5 WHERE weight = 4;
SELECT is(pg_temp.best('card=1'), 'a', 'disabled hosts are no supply');

SELECT pg_temp.fleet('a/cpu=8/2/rare', 'b/cpu=8/2/common', 'c/cpu=8/2/rare');
SELECT is(pg_temp.packed('picky', 'card=1', $$, condition => 'host.model == "rare"', count => 2$$), 'a{d1} a{d2}');
UPDATE sched_hosts SET name = 'z' WHERE name = 'b';
SELECT is(pg_temp.best('card=1'), 'z', 'while sched_shapes is empty, placed jobs stand in for it');
SELECT sched_release('picky');
SELECT is(pg_temp.best('card=1'), 'a', 'and only while they are placed');

SELECT pg_temp.fleet('a/cpu=64, gpu=8/0', 'b/cpu=64, gpu=2/0');
SELECT is(pg_temp.best('gpu=1'), 'b', 'a fleet without devices is packed');

SELECT throws_ok(format('INSERT INTO sched_shapes VALUES (%s)', row), state::char(5), NULL, what) FROM (VALUES
    ($$'gpu=1', 'host.model =='$$, '42601', 'a condition that does not parse'),
    ($$'gpu=1', NULL, -1$$, '22023', 'a negative weight'),
    ($$'gpu=1', NULL, 'NaN'$$, '22023', 'a weight that is no number'),
    ($$'gpu=1', NULL, 'Infinity'$$, '22023', 'an infinite weight'),
    ($$'memory=50E'$$, '22003', 'more than an instance may need')
) AS cases (row, state, what);

SELECT * FROM finish();
ROLLBACK;
