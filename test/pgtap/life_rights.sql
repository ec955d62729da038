-- Who may send heartbeats, report, alter and requeue.
BEGIN;
SELECT no_plan();
\ir life.psql

CREATE ROLE rack;
CREATE ROLE reader IN ROLE rack;
CREATE ROLE agent_a IN ROLE rack;
CREATE ROLE agent_b;
CREATE ROLE ann;
CREATE ROLE bob;
CREATE ROLE boss;
CREATE TABLE roles (n serial, name text, level text);
INSERT INTO roles (name, level) VALUES
    ('reader', 'read'), ('agent_a', 'agent'), ('agent_b', 'agent'), ('ann', 'submit'), ('bob', 'submit'), ('boss', 'operate');
SELECT count(sched_grant(name::regrole, level)) FROM roles \gset

-- The outcome of a statement for a role. Nothing is kept.
CREATE FUNCTION tried(role text, statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM set_config('role', role, true);
    result := outcome(statement);
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN result;
END $$;

-- The roles that are not denied, each with its error if it gets another.
CREATE FUNCTION allowed(statement text) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(concat(name, ':' || nullif(result, 'ok')), ' ' ORDER BY n), '')
        FROM roles, tried(name, statement) AS result WHERE result <> '42501');

CALL scene(8, 8, 8, 8, 8, 8);
UPDATE sched_hosts SET attributes = jsonb_build_object('agent', agent)
FROM (VALUES ('a', 'rack'), ('b', 'agent_b'), ('d', 'bob'), ('e', 'no_such_role'), ('f', 'public')) AS agents (host, agent) WHERE name = host;
CALL given($$sched_submit('anns', 'cpu=1', owner => 'ann', hosts => '{a}')$$,
           $$sched_submit('agents', 'cpu=1', owner => 'agent_b', hosts => '{c}')$$,
           $$sched_submit('moving', 'cpu=1', owner => 'ann', hosts => '{a, b}', prefer_tags => '{x}')$$, $$sched_move('moving')$$,
           $$sched_submit('g1', 'cpu=1', owner => 'ann', gang => 'g', gang_size => 2, mode => 'wait', hosts => '{c}')$$,
           $$sched_submit('g2', 'cpu=1', owner => 'bob', gang => 'g', gang_size => 2, mode => 'wait', hosts => '{c}')$$);

SELECT is(allowed(statement), expected, statement) FROM (VALUES
    ($$SELECT sched_heartbeat('a')$$, 'agent_a boss'),
    ($$SELECT sched_heartbeat('a', '0')$$, 'agent_a boss'),
    ($$SELECT sched_heartbeat('b')$$, 'agent_b boss'),
    ($$SELECT sched_heartbeat('c')$$, 'boss'),
    ($$SELECT sched_heartbeat('d')$$, 'bob boss'),
    ($$SELECT sched_heartbeat('e')$$, 'boss'),
    ($$SELECT sched_heartbeat('f')$$, 'boss'),
    ($$SELECT report('anns', 'running')$$, 'agent_a ann boss'),
    ($$SELECT report('anns', 'confirmed')$$, 'agent_a ann boss'),
    ($$SELECT report('anns', 'done')$$, 'agent_a ann boss'),
    ($$SELECT report('anns', 'failed')$$, 'agent_a ann boss'),
    ($$SELECT report('anns', 'interrupted')$$, 'agent_a ann boss'),
    ($$SELECT report('agents', 'done')$$, 'boss'),
    ($$SELECT sched_report(id, 'confirmed') FROM sched_placements WHERE job = 'moving' AND host = 'b'$$, 'agent_b ann boss'),
    ($$SELECT sched_report(id, 'failed') FROM sched_placements WHERE job = 'moving' AND host = 'a'$$, 'agent_a ann boss'),
    ($$SELECT sched_alter('anns', time_limit => '1 h')$$, 'ann boss'),
    ($$SELECT sched_alter('agents', gated => true)$$, 'boss'),
    ($$SELECT sched_requeue('anns')$$, 'ann boss'),
    ($$SELECT sched_requeue('g1')$$, 'boss'),
    ($$SELECT sched_submit('new', 'cpu=1')$$, 'ann bob boss'),
    ($$SELECT sched_release('agents')$$, 'boss'),
    ($$UPDATE sched_hosts SET attributes = '{"agent": "agent_a"}'$$, ''),
    ($$SELECT FROM sched_history, sched_requests, sched_heartbeats$$, 'reader agent_a agent_b ann bob boss'),
    ($$DELETE FROM sched_history_rows$$, ''),
    ($$DELETE FROM sched_heartbeat_rows$$, ''),
    ($$DELETE FROM sched_gang_rows$$, ''),
    ($$SELECT sched_submit('new', 'cpu=1', options => '{"preemptible": false}')$$, 'boss'),
    ($$SELECT sched_submit('new', 'cpu=1', options => '{" Preemptible": "no"}')$$, 'boss'),
    ($$SELECT sched_submit('new', 'cpu=1', options => '{"evict_others": true}')$$, 'boss'),
    ($$SELECT sched_submit('new', 'cpu=1', options => '{"preemptible": true, "evict_others": false}')$$, 'ann bob boss'),
    ($$SELECT sched_alter('anns', options => '{"preemptible": false}')$$, 'boss'),
    ($$SELECT sched_alter('anns', options => '{"evict_others": true}')$$, 'boss'),
    ($$SELECT sched_alter('anns', options => '{"evict_others": false}')$$, 'ann boss'),
    ($$SET LOCAL schedpg.clock = ''$$, ''),
    ($$SET LOCAL schedpg.stop_grace = 0$$, ''),
    ($$SET LOCAL schedpg.history_keep = -1$$, ''),
    ($$SET LOCAL schedpg.evacuate_after = 1$$, ''),
    ($$SET LOCAL schedpg.evacuate_max_share = 1$$, '')
) AS cases (statement, expected);

CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$);
INSERT INTO vms VALUES (1, 'cpu=1', 'b');
SELECT is(allowed($$SELECT report('vms/1', 'done')$$), 'agent_b boss', 'an agent needs no right to an attached table');

REVOKE rack FROM agent_a;
SELECT is(allowed($$SELECT sched_heartbeat('a')$$), 'boss', 'a role that leaves the group loses its hosts');
CALL given($$sched_grant('agent_b', 'read')$$);
SELECT is(allowed($$SELECT sched_heartbeat('b')$$), 'boss', 'and so does one that loses the level');

SELECT * FROM finish();
ROLLBACK;
