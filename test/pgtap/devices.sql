-- The table sched_devices, and the rule by which instances get devices.
BEGIN;
SELECT no_plan();
\ir submitted.psql

INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=64'), ('store', 'cpu=8'), ('plain', 'cpu=8, fpga=2');
INSERT INTO sched_devices (host, name, resource) SELECT 'a', 'g' || i, 'gpu' FROM generate_series(0, 3) i;
INSERT INTO sched_devices (host, name, resource, capacity) VALUES
    ('store', 'small', 'disk', 100), ('store', 'medium', 'disk', 200), ('store', 'large', 'disk', 400);
INSERT INTO sched_devices (host, name, resource) VALUES ('store', '10.0.0.1', 'ip'), ('store', '10.0.0.2', 'ip');

CREATE FUNCTION pg_temp.gets(job text, amounts text, rest text DEFAULT '') RETURNS text LANGUAGE sql
RETURN pg_temp.submitted(job, quote_literal(amounts) || rest, 'devices');

CREATE FUNCTION pg_temp.used(of_host text DEFAULT 'a') RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(used::text, ' ' ORDER BY device) FROM sched_device_usage WHERE host = of_host);

CREATE FUNCTION pg_temp.why(amounts sched_resources, of_host text DEFAULT 'a') RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(': ', predicate, reason, permanent) FROM sched_explain(amounts) WHERE host = of_host);

CREATE FUNCTION pg_temp.resized(name text, amounts sched_resources) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(devices::text, ' ' ORDER BY instance) FROM sched_resize(name, amounts));
EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' THEN
    RETURN 'refused';
END $$;

-- Shares and whole devices

SELECT is(allocatable, 'cpu=64, gpu=4', 'devices add up to the allocatable') FROM sched_host_usage WHERE host = 'a';
SELECT is(array_agg((SELECT fits FROM sched_place(amounts::sched_resources))), '{12,4,4,2,2,1,1,NULL}', 'fits follows the rule')
FROM unnest('{gpu=0.3,gpu=0.6,gpu=1,gpu=1.5,gpu=2,gpu=3,gpu=4,gpu=4.001}'::text[]) amounts;

SELECT is(pg_temp.gets('none', 'cpu=1, gpu=0', $$, hosts => '{a}'$$), '{}', 'an amount of zero takes no device');
SELECT is(pg_temp.gets('half', 'gpu=0.5'), '{g0}', 'a fraction comes from one device');
SELECT is(pg_temp.gets('most', 'gpu=0.7'), '{g1}', 'and is never split');
SELECT is(pg_temp.gets('bit', 'gpu=0.2'), '{g1}', 'it goes to the fullest device with room');
SELECT is(pg_temp.why('gpu=2.5'), 'devices: needs gpu=2.5 in whole devices, has 2 in idle ones: f',
          'shared devices do not count towards a larger amount');
SELECT is(pg_temp.gets('odd', 'gpu=1.5'), '{g2,g3}', 'a larger amount takes whole idle devices');
SELECT is(pg_temp.used(), '0.5 0.9 1 1', 'and all of each');
SELECT is(free -> 'gpu', 0.6, 'so the part it does not need is not free') FROM sched_host_usage WHERE host = 'a';
SELECT is(free -> 'gpu', 0.6, 'sched_place says the same') FROM sched_place(hosts => '{a}');
SELECT is(pg_temp.why('gpu=0.6'), 'devices: needs gpu=0.6 on one device, has at most 0.5 free on one: f',
          'the reason gives the figures');
SELECT is(pg_temp.gets('more', 'gpu=0.6'), 'SP001', 'scattered room is no room');
SELECT is(pg_temp.gets('huge', 'gpu=5'), 'SP002', 'more than any host has never fits');
SELECT pg_temp.release_all();
SELECT is(pg_temp.used(), '0 0 0 0', 'release frees the devices');
SELECT is(pg_temp.gets('many', 'gpu=0.4', ', count => 5'), '{g0} {g0} {g1} {g1} {g2}', 'later instances see earlier ones');
SELECT pg_temp.release_all();

-- Devices of different sizes

SELECT is(pg_temp.gets('vm', 'disk=150, ip=1'), '{10.0.0.1,medium}', 'one instance may need several kinds');
SELECT is(pg_temp.gets('big', 'disk=450'), '{large,small}', 'whole devices are chosen to leave little over');
SELECT pg_temp.release_all();
SELECT is(pg_temp.gets('big', 'disk=400'), '{large}', 'an amount that a device can hold takes one');
SELECT is(pg_temp.gets('split', 'disk=300'), 'SP001', 'and waits for it, though smaller ones add up');
SELECT is(pg_temp.gets('ips', 'ip=1', ', count => 3, min_count => 1'), '{10.0.0.1} {10.0.0.2}', 'an address is given once');
SELECT pg_temp.release_all();

-- Disabled devices

SELECT is(pg_temp.gets('old', 'gpu=0.5'), '{g0}');
UPDATE sched_devices SET enabled = false WHERE name = 'g0';
SELECT is((allocatable -> 'gpu', free -> 'gpu'), (3.0, 3.0), 'a disabled device is neither allocatable nor free')
FROM sched_host_usage WHERE host = 'a';
SELECT is(pg_temp.gets('new', 'gpu=0.5'), '{g1}', 'it gains nothing');
SELECT is(pg_temp.resized('old', 'gpu=0.6'), 'refused', 'not by a resize either');
SELECT is(pg_temp.resized('old', 'cpu=1, gpu=0.4'), '{g0}', 'but what is on it may shrink');
SELECT sched_release('new');
SELECT is(pg_temp.gets('rest', 'gpu=3'), '{g1,g2,g3}', 'what runs on it takes nothing from the others');
SELECT is_empty('SELECT * FROM sched_check()', 'and overbooks nothing');
UPDATE sched_devices SET enabled = true;
SELECT pg_temp.release_all();

-- Resize, move and force

SELECT is(pg_temp.gets('x', 'gpu=1', ', count => 2'), '{g0} {g1}');
SELECT is(pg_temp.gets('y', 'gpu=0.5'), '{g2}');
SELECT sched_release('x');
SELECT is(pg_temp.resized('y', 'cpu=2, gpu=0.5'), '{g2}', 'a resize keeps the device');
SELECT is(pg_temp.resized('y', 'gpu=2'), '{g0,g2}', 'and adds to it');
SELECT is(pg_temp.resized('y', 'gpu=0.5'), '{g0}', 'or gives some back');
SELECT is(pg_temp.gets('z', 'gpu=0.4'), '{g0}');
SELECT is(pg_temp.resized('y', 'gpu=0.7'), 'refused', 'it does not hop to another device');
SELECT is(pg_temp.resized('y', 'gpu=2'), 'refused', 'nor take a shared one whole');
SELECT is(pg_temp.used(), '0.9 0 0 0', 'and a refusal changes nothing');
SELECT is(pg_temp.resized('z', 'cpu=1'), '{}', 'a resize can drop the device');

INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=64');
INSERT INTO sched_devices (host, name, resource) VALUES ('b', 'only', 'GPU ');
SELECT is(string_agg(host || devices::text, ' ' ORDER BY host), 'a{g0} b{only}', 'a move holds a device at both ends')
FROM sched_move('y');
SELECT count(*) FROM sched_confirm('y');
SELECT is(pg_temp.used() || ' / ' || pg_temp.used('b'), '0 0 0 0 / 0.5', 'until it is confirmed');
SELECT is_empty('SELECT * FROM sched_check()', 'the totals are right');

SELECT is(pg_temp.gets('adopted', 'gpu=1', $$, hosts => '{b}', force => true$$), '{only}', 'force names a device too');
SELECT is(pg_temp.used('b'), '1.5', 'even one that has no room');
SELECT ok(EXISTS (SELECT FROM sched_check() WHERE object = 'b' AND detail LIKE '%"only"%'), 'which the audit lists');
SELECT sched_release('adopted');
UPDATE sched_devices SET enabled = false WHERE name = 'only';
SELECT is(pg_temp.gets('adopted', 'gpu=0.5', $$, hosts => '{b}', force => true$$), '{only}', 'or is disabled');
UPDATE sched_devices SET enabled = true WHERE name = 'only';
SELECT is(pg_temp.used('b'), '1', 'so that it is not given away once it is back');
SELECT sched_release('adopted');

-- What is refused when written

SELECT throws_like(statement, message, what) FROM (VALUES
    ($$INSERT INTO sched_devices VALUES ('plain', 'f0', 'FPGA')$$,
        '%"plain" lists "fpga" in its capacity%', 'a resource that the host lists'),
    ($$UPDATE sched_hosts SET capacity = 'gpu=4' WHERE name = 'a'$$, '%"a" lists "gpu" in its capacity%',
        'the same from the host''s side'),
    ($$UPDATE sched_hosts SET reserved = 'gpu=1' WHERE name = 'a'$$, '%"gpu" in its reserved%', 'a reserve of devices'),
    ($$UPDATE sched_hosts SET overcommit = '{"GPU": 2}' WHERE name = 'a'$$, '%"gpu" in its overcommit%', 'a ratio for devices'),
    ($$INSERT INTO sched_devices VALUES ('nowhere', 'g', 'gpu')$$, '%"nowhere"%', 'an unknown host'),
    ($$INSERT INTO sched_devices VALUES ('a', 'g0', 'disk')$$, '%duplicate key%', 'a name used twice'),
    ($$INSERT INTO sched_devices VALUES ('a', '', 'gpu')$$, '%device name%', 'an empty name'),
    ($$INSERT INTO sched_devices VALUES ('a', 'g', 'gpu=1')$$, '%"gpu=1"%', 'a bad resource name'),
    ($$INSERT INTO sched_devices VALUES ('a', 'g', 'gpu', 0)$$, '%above 0%', 'no capacity'),
    ($$INSERT INTO sched_devices SELECT 'a', 'ip' || i, 'ip' FROM generate_series(1, 1021) i$$, '%too many devices%', 'too many'),
    ($$DELETE FROM sched_devices WHERE name = 'only'$$, '%"only"%in use%', 'deleting a device in use'),
    ($$UPDATE sched_devices SET name = 'other' WHERE name = 'only'$$, '%"only"%in use%', 'renaming it'),
    ($$UPDATE sched_devices SET resource = 'tpu' WHERE name = 'only'$$, '%"only"%in use%', 'changing what it supplies'),
    ($$UPDATE sched_devices SET host = 'a' WHERE name = 'only'$$, '%"only"%in use%', 'moving it'),
    ($$TRUNCATE sched_devices$$, '%in use%', 'truncating the table')
) AS cases (statement, message, what);

SELECT throws_ok(format($$INSERT INTO sched_devices VALUES ('a', 'd', 'disk', %L)$$, capacity), state::char(5), NULL,
    'a capacity of ' || capacity)
FROM (VALUES ('-1', '22003'), ('0.5', '22P02'), ('1e16', '22003'), ('1e30', '22003')) AS cases (capacity, state);
SELECT throws_ok($$INSERT INTO sched_devices VALUES ('a', 'd', 'disk', 'NaN')$$);
SELECT throws_ok($$INSERT INTO sched_devices SELECT 'a', 'd' || i, 'disk', 2 ^ 52 FROM generate_series(1, 3) i$$, '22003', NULL,
                 'a sum past the limit of a host');

SELECT is(pg_temp.submitted('counted', $$'fpga=1'$$), 'plain');
UPDATE sched_hosts SET capacity = 'cpu=8' WHERE name = 'plain';
SELECT throws_like($$INSERT INTO sched_devices VALUES ('plain', 'f0', 'fpga')$$, '%on no device%',
                   'devices cannot appear under work that names none');

SELECT lives_ok($$UPDATE sched_devices SET capacity = 0.25 WHERE name = 'only'$$, 'capacity may be lowered below what is used');
SELECT is(free -> 'gpu', 0.0, 'and then nothing is free') FROM sched_host_usage WHERE host = 'b';
SELECT pg_temp.release_all();
DELETE FROM sched_devices WHERE name = 'g3';
SELECT is(fits, 3::bigint, 'an idle device can be deleted') FROM sched_place('gpu=1');
DELETE FROM sched_hosts WHERE name = 'a';
SELECT is_empty($$SELECT * FROM sched_devices WHERE host = 'a'$$, 'devices go with their host');
TRUNCATE sched_devices;
SELECT is_empty($$SELECT * FROM sched_place('ip=1')$$, 'the table can be truncated when idle');

INSERT INTO sched_devices (host, name, resource) SELECT 'b', 'ip' || i, 'ip' FROM generate_series(1, 200) i;
SELECT count(*) FROM sched_submit('first', 'ip=1', count => 150);
SELECT count(sched_release('first', i)) FROM generate_series(3, 150, 3) i;
SELECT is(count(*), 100::bigint, 'a host with many devices gives each once')
FROM sched_submit('second', 'ip=1', count => 200, min_count => 1);
SELECT results_eq('SELECT DISTINCT used FROM sched_device_usage', 'VALUES (1.0)', 'and all are in use');

SELECT * FROM finish();
ROLLBACK;
