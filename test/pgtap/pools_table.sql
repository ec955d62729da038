-- The table sched_pools: what it refuses, and how it is kept in agreement with hosts and their work.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('a', 'cpu=8, power=400', '{"rack": "r1"}'), ('b', 'cpu=8, power=400', '{"rack": 2}'), ('c', 'cpu=8, power=400', NULL);

CREATE FUNCTION pg_temp.added(name text, resource text, capacity numeric, topology text DEFAULT NULL, domain text DEFAULT NULL)
RETURNS text LANGUAGE sql
RETURN format('INSERT INTO sched_pools VALUES (%L, %L, %L, %L, %L)', name, resource, capacity, topology, domain);

-- A pool by itself

SELECT throws_ok(pg_temp.added('p', 'power', 1, 'rack'), '22023', 'pool "p" has a topology and no domain');
SELECT throws_ok(pg_temp.added('p', 'power', 1, NULL, 'r1'), '22023', 'pool "p" has a domain and no topology');
SELECT throws_ok(pg_temp.added('p', 'power', 1, '', 'r1'), '22023', 'topology name cannot be empty');
SELECT throws_ok(pg_temp.added(' ', 'power', 1), '22023', 'pool name cannot be empty');
SELECT throws_ok(pg_temp.added(repeat('p', 256), 'power', 1), '54000');
SELECT throws_ok(pg_temp.added('p', 'power', 0), '22023', 'capacity of pool "p" must be above 0');
SELECT throws_ok(pg_temp.added('p', 'power', -1), '22003');
SELECT throws_like(pg_temp.added('p', 'power', 'NaN'), '%power%');
SELECT throws_ok(pg_temp.added('p', 'power', 1e17), '22003');
SELECT throws_ok(pg_temp.added('p', NULL, 1), '23502');
SELECT throws_like(pg_temp.added('p', 'a=b', 1), '%resource name%');
SELECT throws_ok($$INSERT INTO sched_pools (name, resource, capacity, attributes) VALUES ('p', 'x', 1, '3')$$, '22023');
SELECT throws_ok($$INSERT INTO sched_pools (name, resource, capacity, tags) VALUES ('p', 'x', 1, ARRAY(SELECT generate_series(0, 1024)::text))$$,
                 '54000', 'pool has too many tags');

-- Limits

SELECT throws_ok($$INSERT INTO sched_pools SELECT n, 'x', 1 FROM generate_series(0, 1024) n$$,
                 '54000', 'too many pools of "x" could reach one host');
SELECT throws_ok($$INSERT INTO sched_pools SELECT n, 'x', 1, 't' || n % 2, 'd' FROM generate_series(0, 1024) n$$,
                 '54000', 'too many pools of "x" could reach one host');
SELECT throws_ok($$INSERT INTO sched_pools SELECT n, 'x', 1, n, 'd' FROM generate_series(0, 64) n$$, '54000', 'pools have too many topologies');
SELECT lives_ok($$INSERT INTO sched_pools SELECT n, 'x', 1, 'rack', n FROM generate_series(0, 1024) n$$, 'those of other domains do not count');
DELETE FROM sched_pools;

-- A first pool for what is in use

SELECT FROM sched_submit('early', 'power=100', hosts => '{b}');
SELECT throws_ok(pg_temp.added('all', 'power', 500), '22023', 'pool "all" would reach host "b", which has "power" in use on no pool');
SELECT throws_ok(pg_temp.added('r2', 'power', 500, 'rack', '2'), '22023', NULL, 'a domain may be a number');
SELECT lives_ok(pg_temp.added('r1', ' Power ', 500, 'rack', 'r1'), 'use outside its reach does not matter');
SELECT is(resource, 'power', 'the resource is stored as requests spell it') FROM sched_pools;
SELECT throws_ok($$UPDATE sched_pools SET domain = '2'$$, '22023', NULL, 'a pool cannot be pointed at such use');
SELECT throws_ok($$UPDATE sched_hosts SET attributes = '{"rack": "r1"}' WHERE name = 'b'$$,
                 '22023', 'pool "r1" would reach host "b", which has "power" in use on no pool');
SELECT lives_ok($$UPDATE sched_hosts SET attributes = '{"rack": "r1"}' WHERE name = 'c'$$, 'an idle host may enter its reach');
SELECT lives_ok($$UPDATE sched_hosts SET attributes = NULL WHERE name = 'c'$$, 'and leave it');

INSERT INTO sched_devices VALUES ('c', 'sda', 'space', 100);
SELECT FROM sched_submit('local', 'space=60');
SELECT lives_ok(pg_temp.added('ceph', 'space', 1000), 'what is in use on devices does not keep a pool out');
SELECT is_empty('SELECT * FROM sched_check()');
SELECT results_eq('SELECT job, part, resource, amount, device, pool FROM sched_parts',
                  $$VALUES ('local' COLLATE "C", 0, 'space' COLLATE "C", 60.0, 'sda' COLLATE "C", NULL COLLATE "C")$$,
                  'what resources take from a device is part 0');

SET LOCAL session_replication_role = replica;
INSERT INTO sched_pools VALUES ('r2', 'power', 500, 'rack', '2');
RESET session_replication_role;
SELECT results_eq('SELECT detail FROM sched_check()', ARRAY['reaches host "b", where instance 1 of job "early" has power=100 on no pool'],
                  'a replayed pool is not checked, but audited');
DELETE FROM sched_pools WHERE name = 'r2';

SELECT * FROM finish();
ROLLBACK;
