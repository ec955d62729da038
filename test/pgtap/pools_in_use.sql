-- Pools that work draws on: the changes that they refuse, and what the views, heartbeats and sched_check say of them.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('a', 'cpu=8, power=400', '{"rack": "r1", "row": "x"}'), ('b', 'cpu=8, power=400', '{"rack": "r2", "row": "x"}');
INSERT INTO sched_devices VALUES ('a', 'sda', 'space', 100);
INSERT INTO sched_device_traits VALUES ('a', 'sda', '{local}');
INSERT INTO sched_pools (name, resource, capacity, topology, domain) VALUES
    ('r1', 'power', 500, 'rack', 'r1'), ('r2', 'power', 500, 'rack', 'r2'), ('ceph', 'space', 1000, NULL, NULL),
    ('net', 'ip', 10, NULL, NULL);
SELECT FROM sched_submit('vm', 'cpu=2, power=100.5', hosts => '{a}', options => '{"parts": [
    {"resources": "space=60", "require_tags": ["local"]}, {"resources": "space=300"}, {"resources": "ip=1"}]}');

-- What is shown

SELECT results_eq($$SELECT concat_ws(' ', part, resource, amount, device, pool) COLLATE "default" FROM sched_parts ORDER BY part$$,
                  ARRAY['0 power 100.5 r1', '1 space 60 sda', '2 space 300 ceph', '3 ip 1 net']);
SELECT is(string_agg(pool || '=' || used, ' ' ORDER BY pool), 'ceph=300 net=1 r1=100.5 r2=0') FROM sched_pool_usage;
SELECT is(used, 60.0, 'a device counts its parts') FROM sched_device_usage;
SELECT is(parts, '[{"part": 0, "resource": "power", "amount": 100.5, "pool": "r1"}, {"part": 1, "resource": "space", "amount": 60, "device": "sda"},
                   {"part": 2, "resource": "space", "amount": 300, "pool": "ceph"}, {"part": 3, "resource": "ip", "amount": 1, "pool": "net"}]',
          'a heartbeat lists the parts') FROM sched_heartbeat('a');
SELECT results_eq($$SELECT used::text, free::text FROM sched_host_usage WHERE host = 'a'$$,
                  $$VALUES ('cpu=2, ip=1, power=100.5, space=360', 'cpu=6, power=299.5, space=40')$$,
                  'a host uses all that its work has, and has left what is its own');
SELECT results_eq($$SELECT (item || ': ' || detail) COLLATE "default" FROM sched_overview WHERE percent IS NOT NULL$$,
                  ARRAY['cpu: 2 of 16', 'ip in pools: 1 of 10', 'power: 100.5 of 800', 'power in pools: 100.5 of 1000',
                        'space: 60 of 100', 'space in pools: 300 of 1000']);
SELECT is_empty('SELECT * FROM sched_check()', 'what comes from a pool overbooks no host');

-- Changes to a pool

SELECT throws_ok(change, '23503', 'pool "r1" is in use', change) FROM unnest(ARRAY[
    $$DELETE FROM sched_pools WHERE name = 'r1'$$,
    $$UPDATE sched_pools SET name = 'other' WHERE name = 'r1'$$,
    $$UPDATE sched_pools SET resource = 'heat' WHERE name = 'r1'$$,
    $$UPDATE sched_pools SET domain = 'r2' WHERE name = 'r1'$$,
    $$UPDATE sched_pools SET topology = 'row' WHERE name = 'r1'$$,
    $$INSERT INTO sched_pools VALUES ('r1', 'power', 1) ON CONFLICT (name) DO UPDATE SET domain = 'r9'$$]) change;
SELECT throws_ok('TRUNCATE sched_pools', '23503');
SELECT lives_ok(change, change) FROM unnest(ARRAY[
    $$DELETE FROM sched_pools WHERE name = 'r2'$$,
    $$UPDATE sched_pools SET topology = 'row', domain = 'x' WHERE name = 'r1'$$,
    $$UPDATE sched_pools SET topology = 'rack', domain = 'r1' WHERE name = 'r1'$$,
    $$INSERT INTO sched_pools VALUES ('spare', 'power', 100)$$,
    $$DELETE FROM sched_pools WHERE name = 'spare'$$,
    $$WITH old AS (DELETE FROM sched_pools RETURNING *) INSERT INTO sched_pools SELECT * FROM old$$,
    $$INSERT INTO sched_devices VALUES ('a', '10.0.0.1', 'ip')$$]) change;
SELECT is_empty('SELECT * FROM sched_check()');

UPDATE sched_pools SET capacity = 200 WHERE name = 'ceph';
SELECT results_eq($$SELECT concat_ws(': ', problem, object, detail) COLLATE "default" FROM sched_check()$$,
                  ARRAY['overbooked: ceph: pool has space=300 in use, and a capacity of 200'], 'a capacity may fall below the use');
UPDATE sched_pools SET capacity = 1000 WHERE name = 'ceph';

-- Changes to a host

SELECT throws_ok(change, '23503', 'host "a" cannot leave the reach of pool "r1"', change) FROM unnest(ARRAY[
    $$UPDATE sched_hosts SET attributes = '{"rack": "r2"}'$$,
    $$UPDATE sched_hosts SET attributes = NULL$$,
    $$UPDATE sched_hosts SET attributes = '{"rack": null}', enabled = false$$]) change;
SELECT lives_ok($$UPDATE sched_hosts SET attributes = attributes || '{"row": "y", "load": 1}'$$, 'other attributes may change');

-- Repair

SET LOCAL session_replication_role = replica;
UPDATE sched_pools SET domain = 'r2' WHERE name = 'r1';
UPDATE sched_pools SET resource = 'other' WHERE name = 'ceph';
DELETE FROM sched_pools WHERE name = 'net';
RESET session_replication_role;
SELECT results_eq($$SELECT (object || ' ' || split_part(detail, ',', 1)) COLLATE "default" FROM sched_check() WHERE problem = 'pool'$$,
                  ARRAY['r1 does not reach host "a"', 'ceph does not supply "space"', 'net does not exist']);
UPDATE sched_pools SET domain = 'r1' WHERE name = 'r1';
UPDATE sched_pools SET resource = 'space' WHERE name = 'ceph';
INSERT INTO sched_pools VALUES ('net', 'ip', 10);
SELECT is_empty('SELECT * FROM sched_check()', 'the pools can be put back under their work');

UPDATE sched_host_totals SET marks = '';
SELECT ok(EXISTS (SELECT FROM sched_check() WHERE detail = 'total of ceph is 300 too low'), 'a wrong total of a pool is found');
SELECT sched_rebuild();
SELECT is_empty('SELECT * FROM sched_check()', 'and rebuilt');

SELECT sched_release('vm');
SELECT is(resources, 'cpu=2, ip=1, power=100.5, space=360', 'history counts parts and pools') FROM sched_history;
SELECT lives_ok('TRUNCATE sched_pools', 'idle pools may go');

-- Rights

CREATE ROLE pools_reader;
CREATE ROLE pools_admin;
SELECT sched_grant('pools_reader', 'read'), sched_grant('pools_admin', 'admin');
SET LOCAL ROLE pools_admin;
SELECT lives_ok($$INSERT INTO sched_pools VALUES ('p', 'x', 1); UPDATE sched_device_traits SET tags = '{}'$$, 'admin writes pools and traits');
SET LOCAL ROLE pools_reader;
SELECT lives_ok('SELECT FROM sched_pools, sched_device_traits, sched_pool_usage, sched_parts, sched_overview', 'read reads them');
SELECT throws_ok('DELETE FROM sched_pools', '42501');
SELECT throws_ok('DELETE FROM sched_device_traits', '42501');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
