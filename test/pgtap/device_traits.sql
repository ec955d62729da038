-- The table sched_device_traits: what it refuses, and how it follows devices and hosts.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=4');
INSERT INTO sched_devices (host, name, resource) VALUES ('a', 'g0', 'gpu'), ('a', 'g1', 'gpu'), ('b', 'g0', 'gpu');
INSERT INTO sched_device_traits SELECT host, name, ARRAY[host || name], '{"numa": 0}' FROM sched_devices;

CREATE FUNCTION pg_temp.traits() RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(format('%s/%s:%s', host, device, tags[1]), ' ' ORDER BY host, device), '') FROM sched_device_traits);

SELECT throws_ok($$INSERT INTO sched_device_traits VALUES ('a', 'g9')$$, '42704', 'device "g9" of host "a" does not exist');
SELECT throws_ok($$INSERT INTO sched_device_traits VALUES ('nowhere', 'g0')$$, '42704', 'device "g0" of host "nowhere" does not exist');
SELECT throws_ok($$UPDATE sched_device_traits SET host = 'b' WHERE device = 'g1'$$, '42704', 'device "g1" of host "b" does not exist');
SELECT throws_ok($$INSERT INTO sched_device_traits VALUES ('a', ' ')$$, '22023', 'device name cannot be empty');
SELECT throws_ok($$UPDATE sched_device_traits SET attributes = '[1]'$$, '22023', NULL, 'attributes are an object');
SELECT throws_ok($$UPDATE sched_device_traits SET tags = '{""}'$$, '22023', 'tag name cannot be empty');
SELECT throws_ok($$UPDATE sched_device_traits SET tags = ARRAY(SELECT generate_series(0, 1024)::text)$$, '54000', 'device has too many tags');
SELECT lives_ok($$WITH device AS (INSERT INTO sched_devices VALUES ('b', 'n', 'nic'))
                  INSERT INTO sched_device_traits VALUES ('b', 'n', NULL, NULL)$$, 'one statement may add a device and its traits');

DELETE FROM sched_devices WHERE name = 'n';
SELECT is(pg_temp.traits(), 'a/g0:ag0 a/g1:ag1 b/g0:bg0', 'traits go with their device');
UPDATE sched_devices SET name = 'g2' WHERE name = 'g1';
SELECT is(pg_temp.traits(), 'a/g0:ag0 a/g2:ag1 b/g0:bg0', 'they follow it to another name');
UPDATE sched_devices SET host = 'b' WHERE name = 'g2';
SELECT is(pg_temp.traits(), 'a/g0:ag0 b/g0:bg0 b/g2:ag1', 'and to another host');
UPDATE sched_devices SET resource = 'fpga', capacity = 2 WHERE name = 'g2';
WITH old AS (DELETE FROM sched_devices WHERE host = 'a' RETURNING *) INSERT INTO sched_devices SELECT * FROM old;
SELECT is(pg_temp.traits(), 'a/g0:ag0 b/g0:bg0 b/g2:ag1', 'they stay with a device that is changed or replaced');
UPDATE sched_hosts SET name = 'c' WHERE name = 'b';
SELECT is(pg_temp.traits(), 'a/g0:ag0 c/g0:bg0 c/g2:ag1', 'they follow a host that is renamed');
DELETE FROM sched_hosts WHERE name = 'c';
SELECT is(pg_temp.traits(), 'a/g0:ag0', 'and go with one that is deleted');
SELECT is_empty('SELECT * FROM sched_check()');

SET LOCAL session_replication_role = replica;
INSERT INTO sched_device_traits VALUES ('a', 'later');
RESET session_replication_role;
SELECT results_eq('SELECT detail FROM sched_check()', ARRAY['device "later" has traits and does not exist'],
                  'replayed traits may come before their device, and sched_check reports them until it comes');

TRUNCATE sched_devices;
SELECT is(pg_temp.traits(), '', 'truncating the devices removes all traits');
INSERT INTO sched_devices VALUES ('a', 'g0', 'gpu');
INSERT INTO sched_device_traits VALUES ('a', 'g0');
TRUNCATE sched_hosts;
SELECT is(pg_temp.traits(), '', 'and so does truncating the hosts');

SELECT * FROM finish();
ROLLBACK;
