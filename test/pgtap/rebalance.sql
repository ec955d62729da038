-- What all goals of sched_rebalance share: arguments, rights, options, waves, and the tests that every move passes.
BEGIN;
SELECT no_plan();
\ir life.psql
\ir calendar.psql
SET LOCAL client_min_messages = error;

-- A plan as "1:job.1 a>b".
CREATE FUNCTION planned(arguments text) RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT format('%%s:%%s.%%s %%s>%%s', wave, job, instance, from_host, to_host)
                       FROM sched_rebalance(%s) ORDER BY wave, job, instance$$, arguments));

-- How many moves each wave has, as "1:2 2:1".
CREATE FUNCTION waves(arguments text) RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT wave || ':' || count(*) FROM sched_rebalance(%s) GROUP BY wave ORDER BY wave$$, arguments));

-- Work that is adopted on a host is free to leave it.
CREATE PROCEDURE put(job text, host text, arguments text) LANGUAGE sql
AS $$CALL given(format('sched_submit(%L, %s, hosts => ARRAY[%L], force => true)', job, arguments, host))$$;

CREATE PROCEDURE pin(job text, host text, arguments text) LANGUAGE sql
AS $$CALL given(format('sched_submit(%L, %s, hosts => ARRAY[%L])', job, arguments, host))$$;

-- The value of an expression after some statements. Nothing is kept.
CREATE FUNCTION after(statements text, expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE statements;
    EXECUTE 'SELECT ' || expression INTO result;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN result;
END $$;

-- In this scene each goal moves the job j from a to b, and nothing else can move.
CALL calendar(4, 16);
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name);
CALL pin('anchor', 'b', $$'cpu=1'$$);

CREATE FUNCTION plan_of(goal text, more text DEFAULT '') RETURNS text LANGUAGE sql
RETURN after(CASE goal WHEN 'repair' THEN $$UPDATE sched_hosts SET enabled = false WHERE name = 'a'$$
                       WHEN 'fit' THEN $$SELECT sched_submit('big', 'cpu=4', hosts => '{a}', mode => 'batch')$$
                       ELSE 'SELECT' END,
             format('planned(%L)', quote_literal(goal) || CASE goal WHEN 'fit' THEN $$, job => 'big'$$ ELSE '' END || more));

-- The plan on which all goals agree, or else each of their plans.
CREATE FUNCTION all_goals(more text DEFAULT '') RETURNS text LANGUAGE sql
RETURN (SELECT CASE count(DISTINCT plan) WHEN 1 THEN min(plan) ELSE string_agg(goal || '=' || plan, ', ') END
        FROM unnest('{pack, spread, fit, repair}'::text[]) AS goal, plan_of(goal, more) AS plan);

CREATE FUNCTION with_options(options jsonb) RETURNS text LANGUAGE sql RETURN all_goals(format(', options => %L', options));

-- What stops a move

CREATE TABLE closed (host text);
CREATE FUNCTION is_open(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN host ->> 'name' NOT IN (TABLE closed);
CALL given($$sched_register_predicate('is-open', 'is_open')$$, $$sched_register_provider('careful', '{is-open}', '{}')$$);
INSERT INTO sched_placement_groups (name, policy, topology, strict) VALUES
    ('apart', 'apart', NULL, true), ('together', 'together', 'rack', true), ('even', 'balanced', 'rack', true),
    ('rather-apart', 'apart', NULL, false), ('rather-together', 'together', 'rack', false);

-- Each obstacle is also taken away again, which shows that nothing else kept the job.
CREATE TABLE obstacles (what text, fleet text, request text, obstacle text, relief text);
INSERT INTO obstacles VALUES
    ('room', '', $$'cpu=3'$$, $$CALL pin('filler', 'b', '''cpu=13''')$$, $$SELECT sched_release('filler')$$),
    ('a disabled host', '', $$'cpu=3'$$, $$UPDATE sched_hosts SET enabled = false WHERE name = 'b'$$,
     'UPDATE sched_hosts SET enabled = true'),
    ('a required tag', $$UPDATE sched_hosts SET tags = '{ssd}' WHERE name = 'a'$$, $$'cpu=3', require_tags => '{ssd}'$$, '',
     $$UPDATE sched_hosts SET tags = '{ssd}'$$),
    ('a tag that is excluded by default', $$UPDATE sched_hosts SET tags = '{private}' WHERE name = 'b'$$, $$'cpu=3'$$,
     $$INSERT INTO sched_tags (name, default_strategy) VALUES ('private', 'exclude')$$, 'DELETE FROM sched_tags'),
    ('a condition', '', $$'cpu=3', condition => 'host.rack == "a"'$$, '', $$UPDATE sched_hosts SET attributes = '{"rack": "a"}'$$),
    ('a condition on use', '', $$'cpu=3', condition => 'host.name == "a" || host.instances < 2'$$,
     $$CALL pin('filler', 'b', '''''')$$, $$SELECT sched_release('filler')$$),
    ('devices with room only in sum',
     $$INSERT INTO sched_devices (host, name, resource) VALUES ('a', 'g0', 'gpu'), ('b', 'g0', 'gpu'), ('b', 'g1', 'gpu')$$,
     $$'cpu=3, gpu=0.7'$$, $$CALL pin('filler', 'b', '''gpu=0.6'', count => 2')$$, $$SELECT sched_release('filler')$$),
    ('a part',
     $$INSERT INTO sched_devices VALUES ('a', 'd0', 'disk', 10), ('b', 'd0', 'disk', 100);
       INSERT INTO sched_device_traits (host, device, tags) VALUES ('a', 'd0', '{nvme}')$$,
     $$'cpu=3', options => '{"parts": [{"resources": "disk=5", "require_tags": ["nvme"]}]}'$$, '',
     $$INSERT INTO sched_device_traits (host, device, tags) VALUES ('b', 'd0', '{nvme}')$$),
    ('a pool, which is charged for both ends', $$INSERT INTO sched_pools (name, resource, capacity) VALUES ('p', 'watts', 5)$$,
     $$'cpu=3, watts=3'$$, '', 'UPDATE sched_pools SET capacity = 6'),
    ('a full sticky pool, only by its reach',
     $$INSERT INTO sched_pools (name, resource, capacity, topology, domain, sticky)
       VALUES ('pa', 'ip', 1, 'rack', 'a', true), ('pb', 'ip', 9, 'rack', 'b', true)$$,
     $$'cpu=3, ip=1'$$, '', $$UPDATE sched_hosts SET attributes = '{"rack": "a"}'$$),
    ('a quota, where an override takes more',
     $$INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root.q', '*', 'cpu=3'), ('root.default', '*', NULL);
       UPDATE sched_hosts SET tags = '{slow}' WHERE name = 'b'$$,
     $$'cpu=3', queue => 'root.q', options => '{"overrides": {"slow": "cpu=4"}}'$$, '',
     $$UPDATE sched_queues SET max = 'cpu=4' WHERE path = 'root.q'$$),
    ('an apart group', '', $$'cpu=3', placement_groups => '{apart}'$$,
     $$CALL pin('peer', 'b', 'placement_groups => ''{apart}''')$$, $$SELECT sched_release('peer')$$),
    ('a together group', '', $$'cpu=3', placement_groups => '{together}'$$,
     $$CALL pin('peer', 'a', 'placement_groups => ''{together}''')$$, $$SELECT sched_release('peer')$$),
    ('a balanced group', $$INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('c', '', '{"rack": "c"}')$$,
     $$'cpu=3', placement_groups => '{even}'$$,
     $$CALL pin('peer', 'b', 'placement_groups => ''{even}''')$$, $$SELECT sched_release('peer')$$),
    ('a plugin', '', $$'cpu=3', provider => 'careful'$$, $$INSERT INTO closed VALUES ('b')$$, 'DELETE FROM closed'),
    ('a reservation', '', $$'cpu=3'$$, $$SELECT sched_submit('wide', 'cpu=16', mode => 'batch'); SELECT sched_run()$$,
     $$SELECT sched_release('wide')$$),
    ('a window that begins before the work ends', '', $$'cpu=3', duration => '100 s'$$,
     $$INSERT INTO sched_windows (name, during, hosts) VALUES ('w', span(50, 200), '{b}')$$,
     'UPDATE sched_windows SET during = span(100, 200)'),
    ('a hold', '', $$'cpu=3', hold => '1 hour'$$, '', $$SELECT sched_confirm('j')$$);

SELECT is(after(scene, 'all_goals()'), '', what || ' stops a move') || E'\n' ||
       is(after(scene || relief, 'all_goals('', apply => true'')'), '1:j.1 a>b', 'and only that')
FROM obstacles, format('%s; CALL put(%L, %L, %L); %s;', fleet, 'j', 'a', request, obstacle) AS scene;

SELECT is(after($$CALL pin('j', 'a', '''cpu=3''')$$, 'all_goals()'), '', 'a job stays on the hosts that it named');
SELECT is(after($$CALL put('j', 'a', '''cpu=3'''); SELECT sched_requeue('j')$$, 'all_goals()'), '', 'an instance that is stopping stays');

SELECT is(after(scene, format('plan_of(%L)', goal)), '', format('%s: %s', goal, what))
FROM (VALUES ('rather-apart', 'b', 'a soft apart group is not worsened'),
             ('rather-together', 'a', 'a soft together group is not worsened')) AS groups (name, peer_host, what),
     format($$CALL put('j', 'a', %L); CALL pin('peer', %L, %L)$$, format($$'cpu=3', placement_groups => '{%s}'$$, name), peer_host,
            format($$placement_groups => '{%s}'$$, name)) AS scene,
     unnest('{pack, spread, fit}'::text[]) AS goal;

CALL put('j', 'a', $$'cpu=3', attributes => '{"tier": "web"}', owner => 'ann'$$);

-- Arguments

SELECT is(all_goals(), '1:j.1 a>b', 'each goal finds the move');
SELECT is(planned($$' Pack '$$), '1:j.1 a>b', 'a goal may be untidy');
SELECT is(with_options('{" Max_Per_Host ": " 2 ", "MOVABLE": " ", "destination": null}'), '1:j.1 a>b', 'and so may options');
SELECT is(planned($$'pack', NULL, NULL, NULL, NULL, NULL$$), '1:j.1 a>b', 'NULL means not given');
SELECT is(all_goals(', max_moves => 0'), '', 'max_moves may be 0');
SELECT is(all_goals(', max_moves => 2147483647'), '1:j.1 a>b', 'or huge');
SELECT is(all_goals($$, hosts => '{a, a}'$$), '1:j.1 a>b', 'a host that is listed is relieved');
SELECT is(all_goals($$, hosts => '{b}'$$), '', 'one that is not listed is not');
SELECT is(all_goals($$, hosts => '{}'$$), '', 'an empty list relieves none');
SELECT is(after('SET LOCAL schedpg.fleet_copy = off', 'all_goals()'), '1:j.1 a>b', 'the fleet copy makes no difference');
SELECT is(after('SELECT sched_release(name) FROM sched_jobs; DELETE FROM sched_hosts',
                $$planned('''pack''') || planned('''spread''') || planned('''repair''')$$), '',
          'a fleet may have no hosts');

SELECT throws_ok(format('SELECT sched_rebalance(%s)', arguments), state, message, arguments)
FROM (VALUES
    ($$'tidy'$$, '22023', 'unrecognized goal "tidy"'),
    ('NULL', '22023', 'argument "goal" cannot be null'),
    ($$'pack', -1$$, '22023', '"max_moves" must be at least 0, not -1'),
    ($$'pack', hosts => '{a, nowhere}'$$, '42704', 'host "nowhere" does not exist'),
    ($$'pack', hosts => '{NULL}'$$, '22023', 'host name cannot be null'),
    ($$'pack', job => 'j'$$, '22023', 'goal "pack" takes no job'),
    ($$'fit'$$, '22023', 'goal "fit" needs a pending job'),
    ($$'fit', job => 'nobody'$$, '42704', 'job "nobody" does not exist'),
    ($$'pack', options => '{"moveable": "true"}'$$, '22023', 'unrecognized option "moveable"'),
    ($$'pack', options => '{"max_per_host": 0}'$$, '22023', 'option "max_per_host" must be a whole number above zero'),
    ($$'pack', options => '{"max_per_group": 1.5}'$$, '22023', 'option "max_per_group" must be a whole number above zero'),
    ($$'pack', options => '{"max_per_group": 1e30}'$$, '22023', 'option "max_per_group" must be a whole number above zero'),
    ($$'pack', options => '{"max_per_host": [1]}'$$, '22023', 'option "max_per_host" must be a whole number above zero'),
    ($$'pack', options => '{"movable": "host.rack == 1"}'$$, '22023', 'option "movable" can read only "server"'),
    ($$'pack', options => '{"movable": "source.rack == 1"}'$$, '22023', 'option "movable" can read only "server"'),
    ($$'pack', options => '{"destination": "host.rack =="}'$$, '42601', NULL),
    ($$'pack', options => '[]'$$, '22023', NULL)
) AS cases (arguments, state, message);
SELECT throws_like($$SELECT sched_rebalance('fit', job => 'j')$$, '%"j"%', 'fit names a job that is not pending');

-- The options movable and destination

SELECT is(with_options(options), expected, options::text)
FROM (VALUES
    ('{"movable": "server.tier == \"web\""}'::jsonb, '1:j.1 a>b'),
    ('{"movable": "server.tier != \"web\""}', ''),
    ('{"movable": "server.name == \"j\" && server.owner == \"ann\" && server.resources.cpu == 3"}', '1:j.1 a>b'),
    ('{"movable": "server.missing > 1"}', ''),
    ('{"movable": false}', ''),
    ('{"destination": "host.rack == source.rack"}', ''),
    ('{"destination": "source.rack == \"a\" && host.rack == \"b\" && server.tier == \"web\""}', '1:j.1 a>b'),
    ('{"destination": "host.free.cpu == 15 && source.free.cpu == 1"}', '1:j.1 a>b'),
    ('{"destination": "host.missing > 1"}', '')
) AS cases (options, expected);
SELECT is(submit($$'k', condition => 'source.rack == "a"'$$), 'SP002', 'no other condition sees a source');

-- Applying

SELECT is(planned($$'pack'$$) || ' ' || all_placements(), '1:j.1 a>b anchor.1@b j.1@a', 'a plan changes nothing');
SELECT is(after('SET LOCAL transaction_read_only = on', $$planned('''pack''')$$), '1:j.1 a>b', 'so it works in a read-only transaction');
SELECT is(after('SET LOCAL transaction_read_only = on', $$planned('''pack'', apply => true')$$), '25006', 'unlike apply');
SELECT is(after($$SELECT sched_rebalance('pack', apply => true)$$, 'all_placements()'), 'anchor.1@b j.1@a/leaving j.1@b/arriving',
          'apply holds both ends');
SELECT is(after($$SELECT sched_rebalance('pack', apply => true)$$, 'all_goals()'), '', 'an open move stays, and counts as done');
SELECT is(after($$SELECT sched_rebalance('pack', apply => true); SELECT sched_revert('j')$$, 'all_goals()'), '1:j.1 a>b',
          'a move that is reverted is planned again');
SELECT is(after($$SELECT sched_confirm(job, instance) FROM sched_rebalance('pack', apply => true)$$,
                $$all_placements() || planned('''pack''')$$), 'anchor.1@b j.1@b', 'once it is confirmed, no rows are left');

-- Rights

CREATE ROLE submitter;
CREATE ROLE operator;
CALL given($$sched_grant('submitter', 'submit')$$, $$sched_grant('operator', 'operate')$$);
SELECT is(after('SET LOCAL ROLE operator', $$planned('''pack'', apply => true')$$), '1:j.1 a>b', 'an operator moves the work of others');
SELECT is(after('SET LOCAL ROLE submitter', $$planned('''pack''')$$), '42501', 'a submitter may not even plan');
SELECT is(after('GRANT EXECUTE ON FUNCTION sched_rebalance TO submitter; SET LOCAL ROLE submitter', $$planned('''pack''')$$), '42501',
          'even with the right to call the function');
SELECT is(after('ALTER TABLE sched_hosts ENABLE ROW LEVEL SECURITY; SET LOCAL ROLE operator', $$planned('''pack''')$$), '42501',
          'nor a role from which a policy may hide hosts');

-- Plugins that raise, or that rebalance

CREATE FUNCTION fragile(host jsonb, server jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE coalesce(server ->> 'runs', 'SELECT');
    RETURN true;
END $$;
CALL given($$sched_register_predicate('fragile', 'fragile')$$, $$sched_register_provider('fragile', '{fragile}', '{}')$$);

CREATE PROCEDURE put_fragile(job text, statement text) LANGUAGE sql
AS $$CALL put(job, 'c', format($a$'cpu=10m', provider => 'fragile', attributes => %L$a$, jsonb_build_object('runs', statement)))$$;
INSERT INTO sched_hosts (name, capacity, enabled) VALUES ('c', 'cpu=1', false);
UPDATE sched_hosts SET enabled = false WHERE name = 'a';

SELECT is(after($$CALL put_fragile('k', 'SELECT 1 / 0')$$, $$planned('''repair'', apply => true')$$), '1:j.1 a>b',
          'a job whose plugin raises stays, and the others move');
SELECT is(after($$DO 'BEGIN FOR i IN 1..17 LOOP CALL put_fragile(''k'' || i, ''SELECT 1 / 0''); END LOOP; END'$$, $$planned('''repair''')$$),
          '22012', 'if many do, the call fails');
SELECT is(after($$CALL put_fragile('k', 'SELECT sched_rebalance(''pack'', 0)')$$, $$planned('''repair'', apply => true')$$),
          '1:j.1 a>b 1:k.1 c>b', 'a plugin may plan');
SELECT is(after($$CALL put_fragile('k', 'SELECT sched_rebalance(''pack'', 0, apply => true)')$$, $$planned('''repair''')$$),
          '1:j.1 a>b', 'but fails if it applies');
SELECT is(planned($$'repair'$$) || ' ' || cpus(), '1:j.1 a>b a=3 b=1', 'those errors have left nothing on trial');

-- Waves

CALL scene(4, 4, 16);
CALL put('x', 'a', $$'cpu=1', count => 2$$);
CALL put('y', 'b', $$'cpu=1', count => 2$$);
UPDATE sched_hosts SET enabled = name = 'c';
SELECT is(waves($$'repair'$$), '1:4', 'moves that fit at once are one wave');
SELECT is(waves($$'repair', 3$$), '1:3', 'max_moves bounds the plan');
SELECT is(waves($$'repair', options => '{"max_per_host": 3}'$$), '1:3 2:1', 'max_per_host counts the moves to a host');
SELECT is(after($$INSERT INTO sched_hosts VALUES ('d', 'cpu=16')$$,
                $$waves('''repair'', hosts => ''{a}'', options => ''{"max_per_host": 1}''')$$), '1:1 2:1', 'and those from it');
SELECT is(waves($$'repair', apply => true, options => '{"max_per_host": 2}'$$), '1:2 2:2', 'apply returns the whole plan');
SELECT is((SELECT count(*) FROM sched_placements WHERE state = 'arriving'), 2::bigint, 'and starts its first wave');
SELECT is(waves($$'repair', options => '{"max_per_host": 3}'$$), '1:1 2:1', 'open moves count towards the limit');
SELECT is(waves($$'repair', apply => true, options => '{"max_per_host": 2}'$$), '2:2', 'so a plan may begin at wave 2');
SELECT is((SELECT count(*) FROM sched_placements WHERE state = 'arriving'), 2::bigint, 'and then nothing starts');

SELECT is(after(format($$CALL scene(4, 4, 4, 4, 4, 4); UPDATE sched_hosts SET attributes = '{"rack": 1}';
                         SELECT sched_submit('g', 'cpu=4', count => 3, %s);
                         UPDATE sched_hosts SET enabled = name NOT IN (SELECT host FROM sched_placements)$$, membership),
                format('waves(%L)', format($$'repair', options => %L$$, options))), expected, membership || ' with ' || options)
FROM (VALUES
    ($$placement_groups => '{apart}'$$, '{}', '1:1 2:1 3:1'),
    ($$placement_groups => '{apart}'$$, '{"max_per_group": 2}', '1:2 2:1'),
    ($$placement_groups => '{even}'$$, '{}', '1:1 2:1 3:1'),
    ($$placement_groups => '{rather-apart}'$$, '{}', '1:1 2:1 3:1'),
    ($$options => '{"groups": [{"policy": "apart"}]}'$$, '{}', '1:1 2:1 3:1'),
    ($$placement_groups => '{together}'$$, '{}', '1:3')
) AS cases (membership, options, expected);

-- Only b has room for x, and only once y has left it.
CALL scene(4, 4, 3);
CALL put('x', 'a', $$'cpu=4'$$);
CALL put('y', 'b', $$'cpu=3'$$);
UPDATE sched_hosts SET enabled = false WHERE name = 'a';
SELECT is(planned($$'repair'$$), '1:y.1 b>c 2:x.1 a>b', 'a move waits for the old end that is in its way');
CALL given($$sched_move('y')$$);
SELECT is(planned($$'repair', apply => true$$), '2:x.1 a>b', 'or for that of an open move');
CALL given($$sched_confirm('y')$$);
SELECT is(planned($$'repair', apply => true$$), '1:x.1 a>b', 'and is first once that is confirmed');

-- Convoys and attached rows

CALL scene(4, 4, 4, 4, 8);
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', CASE WHEN name < 'c' THEN 1 ELSE 2 END), enabled = name < 'c';
CALL given($$sched_submit('ring', 'cpu=4', count => 2, placement_groups => '{together}')$$);
UPDATE sched_hosts SET enabled = name <> 'a';
SELECT is(planned($$'repair'$$), '', 'a together group is not moved whole');
CALL given($$sched_drain('a')$$, $$sched_confirm('ring', 1)$$);
SELECT is(planned($$'repair'$$) || planned($$'pack'$$) || planned($$'spread'$$), '', 'a convoy stays as it is, also where it is confirmed');

CALL scene(4, 8);
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$);
INSERT INTO vms VALUES (1, 'cpu=1', 'a'), (2, 'cpu=5', 'b');
SELECT is(planned($$'pack', apply => true$$) || ' ' || (SELECT host FROM vms WHERE id = 1), '1:vms/1.1 a>b a',
          'an attached row keeps its host while it moves');
CALL given($$sched_confirm('vms/1')$$);
SELECT is((SELECT host FROM vms WHERE id = 1), 'b', 'and gets the new one when that is confirmed');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
