-- The option "parts", and how devices and pools are assigned to an instance.
BEGIN;
SELECT no_plan();
\ir submitted.psql

-- Replaces the fleet by hosts with 64 cpus. One whose name has a digit is in that rack.
CREATE PROCEDURE pg_temp.hosts(VARIADIC names text[]) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_temp.release_all();
    DELETE FROM sched_pools;
    DELETE FROM sched_device_traits;
    DELETE FROM sched_devices;
    DELETE FROM sched_hosts;
    INSERT INTO sched_hosts (name, capacity, attributes)
    SELECT name, 'cpu=64', jsonb_strip_nulls(jsonb_build_object('rack', substring(name FROM '\d'))) FROM unnest(names) name;
END $$;

CREATE PROCEDURE pg_temp.device(host text, name text, resource text, capacity numeric, tags text[] DEFAULT '{}',
                                attributes jsonb DEFAULT '{}') LANGUAGE sql AS $$
    INSERT INTO sched_devices (host, name, resource, capacity) VALUES (host, name, resource, capacity);
    INSERT INTO sched_device_traits (host, device, tags, attributes) VALUES (host, name, tags, attributes);
$$;

CREATE PROCEDURE pg_temp.pool(name text, resource text, capacity numeric, rack text DEFAULT NULL, tags text[] DEFAULT '{}')
LANGUAGE sql AS $$
    INSERT INTO sched_pools (name, resource, capacity, topology, domain, tags)
    VALUES (name, resource, capacity, CASE WHEN rack IS NOT NULL THEN 'rack' END, rack, tags);
$$;

CREATE FUNCTION pg_temp.options(parts jsonb) RETURNS jsonb LANGUAGE sql RETURN jsonb_build_object('parts', parts);

-- The hosts and sources that a job would get, or the code, predicate and resource of its refusal. Nothing stays.
CREATE FUNCTION pg_temp.gets(parts jsonb, amounts sched_resources DEFAULT 'cpu=1', rest text DEFAULT '') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    answer text;
    predicate text;
    resource text;
BEGIN
    EXECUTE format('SELECT count(*) FROM sched_submit(''try'', $1, options => $2 %s)', rest) USING amounts, pg_temp.options(parts);
    SELECT string_agg(p.host || ': ' || (SELECT string_agg(part || '=' || coalesce(device, pool, '-'), ' ' ORDER BY part, s.resource, device)
                                         FROM sched_parts s WHERE (s.job, s.instance) = (p.job, p.instance)), '; ' ORDER BY p.host, p.instance)
    INTO answer FROM sched_placements p WHERE job = 'try';
    PERFORM sched_release('try');
    RETURN answer;
EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' OR SQLSTATE 'SP003' THEN
    GET STACKED DIAGNOSTICS predicate = CONSTRAINT_NAME, resource = COLUMN_NAME;
    RETURN concat_ws(' ', SQLSTATE, nullif(predicate, ''), nullif(resource, ''));
END $$;

CREATE FUNCTION pg_temp.why(parts jsonb, amounts sched_resources DEFAULT 'cpu=1', of_host text DEFAULT 'a') RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(': ', predicate, reason, permanent) FROM sched_explain(amounts, options => pg_temp.options(parts)) WHERE host = of_host);

CREATE FUNCTION pg_temp.ranked(parts jsonb, amounts sched_resources DEFAULT '') RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(format('%s(%s) x%s', host, preference, fits), ' ' ORDER BY rank)
        FROM sched_place(amounts, options => pg_temp.options(parts)));

-- Mistakes

CALL pg_temp.hosts('a');
SELECT throws_ok(format('SELECT pg_temp.ranked(%L)', parts), code, message, parts) FROM (VALUES
    ('{}', '22023', 'option "parts" must be a JSON array'),
    ('[1]', '22023', 'part 1 must be a JSON object'),
    ('[{}]', '22023', 'part 1 needs "resources" with an amount above zero'),
    ('[{"resources": "ssd=1", "count": 2}, {"resources": "ssd=0"}]', '22023', 'part 3 needs "resources" with an amount above zero'),
    ('[{"resources": "ssd=1", "tags": []}]', '22023', NULL),
    ('[{"resources": "ssd=1", "count": 0}]', '22023', '"count" of part 1 must be a whole number above zero'),
    ('[{"resources": "ssd=1", "count": 1.5}]', '22023', '"count" of part 1 must be a whole number above zero'),
    ('[{"resources": "ssd=1", "count": "NaN"}]', '22023', '"count" of part 1 must be a whole number above zero'),
    ('[{"resources": "ssd=1", "distinct": 7}]', '22023', '"distinct" of part 1 must be true or false'),
    ('[{"resources": "ssd=1", "align": ["numa"]}]', '22023', '"align" of part 1 must be a string'),
    ('[{"resources": "ssd=1", "names": []}]', '22023', '"names" of part 1 must be a list of at least one device or pool'),
    ('[{"resources": "ssd=1", "prefer_tags": [null]}]', '22023', '"prefer_tags" of part 1 must be an array of names'),
    ('[{"resources": "ssd=1", "require_tags": ["x"], "exclude_tags": ["x"]}]', '22023',
     'part 1 has the tag "x" in both "require_tags" and "exclude_tags"'),
    ('[{"resources": "ssd=1", "prefer_tags": ["x"], "avoid_tags": ["x"]}]', '22023',
     'part 1 has the tag "x" in both "prefer_tags" and "avoid_tags"'),
    ('[{"resources": "ssd=1", "count": 2, "distinct": true, "names": ["x"]}]', '22023',
     'part 1 has 2 distinct copies, but "names" lists only 1'),
    ('[{"resources": "ssd=1", "condition": "device.("}]', '42601', NULL),
    ('[{"resources": "ssd=1", "count": 1e30}]', '54000', 'request has too many parts'),
    ('[{"resources": "ssd=1", "count": 256}, {"resources": "ssd=1"}]', '54000', 'request has too many parts'),
    ('[{"resources": "a=1, b=1, c=1, d=1, e=1", "count": 256}]', '54000', 'request has too many amounts in its parts'),
    ('[{"resources": "ssd=8Pi", "count": 2}]', '22003', NULL)) AS cases (parts, code, message);

-- Each key

CALL pg_temp.device('a', 'd1', 'ssd', 100, '{nvme}', '{"speed": 7}');
CALL pg_temp.device('a', 'd2', 'ssd', 100, '{nvme,worn}', '{"speed": 3}');
CALL pg_temp.device('a', 'd3', 'ssd', 400);

SELECT is(pg_temp.gets(parts::jsonb), expected, parts) FROM (VALUES
    ('[{"resources": "ssd=40", "count": 3}]', 'a: 1=d1 2=d1 3=d2'),
    ('[{" Resources ": {"ssd": 40}, "COUNT": " 3 ", "distinct": "yes", "align": null}]', 'a: 1=d1 2=d2 3=d3'),
    ('[{"resources": "ssd=40", "require_tags": ["nvme", "worn"]}]', 'a: 1=d2'),
    ('[{"resources": "ssd=40", "exclude_tags": "nvme"}]', 'a: 1=d3'),
    ('[{"resources": "ssd=40", "prefer_tags": ["worn"]}]', 'a: 1=d2'),
    ('[{"resources": "ssd=40", "avoid_tags": ["nvme"]}]', 'a: 1=d3'),
    ('[{"resources": "ssd=400", "prefer_tags": ["nvme"]}]', 'a: 1=d3'),
    ('[{"resources": "ssd=150", "require_tags": ["nvme"]}]', 'a: 1=d1 1=d2'),
    ('[{"resources": "ssd=40", "names": ["d3", "elsewhere"]}]', 'a: 1=d3'),
    ('[{"resources": "ssd=40", "condition": "device.speed < 5"}]', 'a: 1=d2'),
    ('[{"resources": "ssd=40", "condition": "device.free > 100 && device.used == 0 && device.capacity == 400"}]', 'a: 1=d3'),
    ('[{"resources": "ssd=40", "condition": "device.name == \"d2\" && device.tags.contains(\"worn\") && host.name == \"a\""}]', 'a: 1=d2'),
    ('[{"resources": "cpu=2, ssd=40"}]', 'a: 1=- 1=d1'),
    ('[{"resources": "cpu=2", "require_tags": ["fast"]}]', 'SP002 devices cpu'),
    ('[{"resources": "cpu=64"}]', 'SP002 capacity cpu'),
    ('[{"resources": "ssd=40", "count": 4, "distinct": true}]', 'SP002 devices ssd')) AS cases (parts, expected);

SELECT is(pg_temp.gets('[{"resources": "ssd=60", "names": ["d1"]}]', 'ssd=70'), 'a: 0=d2 1=d1',
          'the request''s own resources make way for a part');
SELECT is(pg_temp.gets('[{"resources": "ssd=70", "prefer_tags": ["nvme"]}, {"resources": "ssd=60", "prefer_tags": ["nvme"], "avoid_tags": ["worn"]}]'),
          'a: 1=d2 2=d1', 'the preferences of all parts count together');
SELECT is(resources, 'cpu=1, ssd=90', 'an instance has the sum of its parts')
FROM sched_submit('sum', 'cpu=1, ssd=10', options => pg_temp.options('[{"resources": "ssd=40", "count": 2}]'));
SELECT is(pg_temp.gets('[{"resources": "ssd=5", "condition": "device.used == 0"}]'), 'a: 1=d2', 'a condition sees what is in use');
SELECT throws_ok($$SELECT sched_alter('sum', options => '{"parts": []}')$$, '22023', 'cannot alter option "parts"');
SELECT is(warnings[1], 'condition of part 1, on "d1": unknown name "devic"', 'a condition that errs gives a warning')
FROM sched_explain('cpu=1', options => pg_temp.options('[{"resources": "ssd=1", "condition": "devic.speed > 1"}]'));
SELECT is(warnings, '{"condition: unknown name \"device\""}', 'only a part has a device')
FROM sched_explain('cpu=1', condition => 'device.name == "d1"');

SELECT is(pg_temp.why(parts::jsonb), expected, 'explains ' || parts) FROM (VALUES
    ('[{"resources": "ssd=20", "names": ["d1"]}]', 'devices: part 1 needs ssd=20 on one device, has at most 10 free on one: f'),
    ('[{"resources": "ssd=150", "require_tags": ["nvme"]}]', 'devices: part 1 needs ssd=150 in whole devices, has 100 in idle ones: f'),
    ('[{"resources": "ssd=1", "require_tags": ["tape"]}]',
     'devices: part 1 needs ssd=1 from a device, and allows none of 3: "d1" lacks the required tag "tape": t'),
    ('[{"resources": "ssd=1", "condition": "devic.speed > 1"}]',
     'devices: part 1 needs ssd=1 from a device, and allows none of 3: "d1" makes the condition fail: unknown name "devic": t'),
    ('[{"resources": "ssd=20", "count": 3, "distinct": true}]',
     'devices: parts 1 to 3 need ssd=20 each on a different device, has room for 2 of 3: f'),
    ('[{"resources": "ssd=300"}, {"resources": "ssd=200"}]',
     'devices: needs ssd in parts of 300, 200, which do not fit together; has free 10 in "d1", 100 in "d2", 400 in "d3": t')
    ) AS cases (parts, expected);

-- Taking the fullest device for the largest amount fails here.
CALL pg_temp.hosts('a');
CALL pg_temp.device('a', 'd1', 'ssd', 6);
CALL pg_temp.device('a', 'd2', 'ssd', 7);
SELECT is(pg_temp.gets('[{"resources": "ssd=5"}, {"resources": "ssd=3", "count": 2}, {"resources": "ssd=2"}]'),
          'a: 1=d2 2=d1 3=d1 4=d2', 'the search turns back');

CALL pg_temp.hosts('a');
CALL pg_temp.device('a', 'd1', 'ssd', 2);
CALL pg_temp.device('a', 'd2', 'ssd', 2);
CALL pg_temp.device('a', 'd3', 'ssd', 2);
SELECT is(pg_temp.ranked('[{"resources": "ssd=1", "count": 2, "distinct": true}]'), 'a(0) x3', 'fits counts the best arrangement');
SELECT is(pg_temp.gets('[{"resources": "ssd=1", "count": 2, "distinct": true}]', 'cpu=1', ', count => 3'),
          'a: 1=d1 2=d2; a: 1=d1 2=d3; a: 1=d2 2=d3', 'and the planner finds it');
SELECT is(pg_temp.gets('[{"resources": "ssd=2", "count": 4}]', 'cpu=1', ', hosts => ''{a}'', force => true'),
          'a: 1=d1 2=d2 3=d3 4=d1', 'force overbooks only when the room has run out');

-- Alignment

CALL pg_temp.hosts('a');
INSERT INTO sched_devices (host, name, resource) SELECT 'a', 'g' || i, 'gpu' FROM generate_series(0, 5) i;
INSERT INTO sched_device_traits (host, device, attributes) SELECT 'a', 'g' || i, jsonb_build_object('numa', i / 2) FROM generate_series(0, 4) i;
CALL pg_temp.device('a', 'n1', 'nic', 1, '{}', '{"numa": "1"}');
CALL pg_temp.device('a', 'n2', 'nic', 1, '{}', '{"numa": 2}');

SELECT is(pg_temp.gets('[{"resources": "gpu=2, nic=1", "align": "numa"}]'), 'a: 1=g2 1=g3 1=n1', 'all devices of a part are aligned');
SELECT is(pg_temp.gets('[{"resources": "gpu=1, nic=1", "align": "numa", "count": 2}]'), 'a: 1=g2 1=n1 2=g4 2=n2', 'each copy by itself');
SELECT is(pg_temp.ranked('[{"resources": "gpu=2", "align": "numa"}]'), 'a(0) x2', 'fits counts aligned sets');
SELECT is(pg_temp.why('[{"resources": "gpu=3", "align": "numa"}]'),
          'devices: part 1 needs gpu=3 with one value of "numa", has free 1 in "g0", 1 in "g1", 1 in "g2", 1 in "g3", 1 in "g4", 1 in "g5": t',
          'explains an alignment');
SELECT is(pg_temp.gets('[{"resources": "gpu=0.6", "count": 2}]', 'cpu=1', ', provider => ''gpu'''), 'a: 1=g0 2=g1',
          'the provider gpu serves several amounts too');

-- Pools

CALL pg_temp.hosts('a1', 'b1', 'c2', 'd');
CALL pg_temp.pool('power1', 'watts', 500, '1');
CALL pg_temp.pool('power2', 'watts', 250, '2');

SELECT is(pg_temp.ranked(NULL, 'watts=200'), 'a1(0) x2 b1(0) x2 c2(0) x1', 'a pool supplies what the host lacks');
SELECT is(pg_temp.gets(NULL, 'cpu=1, watts=200', ', count => 3'), 'a1: 0=power1; b1: 0=power1; c2: 0=power2', 'hosts share a pool');
SELECT is(pg_temp.gets(NULL, 'cpu=1, watts=200', ', count => 4'), 'SP002 pools watts', 'and cannot overdraw it');
SELECT is(pg_temp.gets(NULL, 'watts=1', ', count => 751'), 'SP002 pools watts', 'which is proved for many instances too');
SELECT is(pg_temp.why(NULL, 'watts=300', 'c2'), 'pools: needs watts=300 from one pool, has at most 250 free, in "power2": t', 'explains a pool');
SELECT is(pg_temp.why(NULL, 'watts=300', 'd'), 'capacity: needs watts=300, has 0 free: t', 'a host out of reach has only its own');

UPDATE sched_hosts SET capacity = 'cpu=64, watts=100' WHERE name IN ('a1', 'd');
SELECT is(pg_temp.ranked(NULL, 'watts=100'), 'a1(0) x1 b1(0) x5 c2(0) x2 d(0) x1', 'plain capacity is charged beside a pool');
UPDATE sched_pools SET enabled = false WHERE name = 'power1';
SELECT is(pg_temp.gets(NULL, 'watts=300'), 'SP001 pools watts', 'a disabled pool may return');
SELECT is(pg_temp.why(NULL, 'watts=1', 'b1'), 'pools: needs watts=1 from a pool, has none that is enabled: t', 'explains that');
SELECT is(pg_temp.gets(NULL, 'watts=600', ', hosts => ''{b1}'', force => true'), 'b1: 0=power1', 'force overdraws a pool');

CALL pg_temp.hosts('a1', 'b2');
CALL pg_temp.device('a1', 'local', 'ssd', 100);
CALL pg_temp.pool('slow', 'ssd', 1000);
CALL pg_temp.pool('fast', 'ssd', 300, '2', '{fast}');

SELECT is(pg_temp.gets('[{"resources": "ssd=60", "count": 2}]'), 'a1: 1=local 2=slow', 'devices come first');
SELECT is(pg_temp.gets('[{"resources": "ssd=60", "prefer_tags": ["fast"]}]'), 'b2: 1=fast', 'a preference counts for the host');
SELECT is(pg_temp.ranked('[{"resources": "ssd=200", "count": 2, "prefer_tags": ["fast"]}]'), 'b2(1) x3 a1(0) x2', 'as far as it can be met');
SELECT is(pg_temp.gets('[{"resources": "ssd=200", "prefer_tags": ["fast"]}]', 'cpu=1', ', count => 2'), 'a1: 1=slow; b2: 1=fast',
          'and no longer once the pool is full');
SELECT ok(pg_temp.paths_agree($$'cpu=1', options => '{"parts": [{"resources": "ssd=400", "avoid_tags": ["fast"]}]}'$$), 'both paths rank alike');
SELECT is(pg_temp.gets(NULL, 'ssd=1100'), 'SP002 pools ssd', 'an amount comes from one pool');
SELECT is(pg_temp.gets(NULL, 'ssd=70', ', count => 20'), 'SP002 pools ssd', 'the bounds count each pool once, and in whole amounts');
SELECT is(pg_temp.submitted('big', $$'ssd=900', hosts => '{a1}'$$), 'a1', 'work on a pool');
SELECT is(pg_temp.gets(NULL, 'ssd=100', ', hosts => ''{a1}'''), 'a1: 0=local', 'takes nothing from the devices of its host');
SELECT is(pg_temp.gets(NULL, 'ssd=400'), 'SP001 pools ssd', 'a full pool is a lack of room');

-- The first instance takes the fuller pool, which is all that the second host has.
CALL pg_temp.hosts('a1', 'b2');
CALL pg_temp.pool('shared', 'ip', 1);
CALL pg_temp.pool('near', 'ip', 5, '1');
SELECT is(pg_temp.gets(NULL, 'cpu=64, ip=1', ', count => 2'), 'a1: 0=near; b2: 0=shared', 'the search chooses among pools');

INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root', '*', NULL), ('root.default', NULL, NULL), ('root.small', NULL, 'ip=2');
SELECT is(pg_temp.gets('[{"resources": "ip=1", "count": 2}]', 'ip=1', ', queue => ''root.small'''), 'SP003 quota ip', 'a quota counts parts');

-- The cycle places parts too.
CALL pg_temp.hosts('a1');
CALL pg_temp.pool('power', 'watts', 500);
SELECT count(*) FROM generate_series(1, 3) i,
    sched_submit('batch' || i, 'cpu=1', mode => 'batch', options => pg_temp.options('[{"resources": "watts=100", "count": 2}]'));
SELECT count(*) FROM sched_run();
SELECT is(array_agg(DISTINCT job), '{batch1,batch2}', 'a cycle stops at a full pool') FROM sched_parts;

-- Past the size up to which the search is exhaustive, a failure proves nothing.
CALL pg_temp.hosts('a');
INSERT INTO sched_devices (host, name, resource, capacity) SELECT 'a', 'd' || i, 'ssd', 1000 + i FROM generate_series(1, 12) i;
SELECT is(pg_temp.gets(jsonb_agg(jsonb_build_object('resources', 'ssd=' || 600 + i))), 'SP001 devices ssd', 'giving up is not SP002')
FROM generate_series(1, 13) i;
SELECT alike(pg_temp.why(jsonb_agg(jsonb_build_object('resources', 'ssd=' || 600 + i))), '%gave up: f', 'and is not permanent')
FROM generate_series(1, 13) i;
SELECT is(pg_temp.gets('[{"resources": "ssd=600", "count": 13}]'), 'SP002 devices ssd', 'like copies are counted');

SELECT is_empty('SELECT * FROM sched_check()', 'sched_check finds nothing');
SELECT * FROM finish();
ROLLBACK;
