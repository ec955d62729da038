-- Which checks the settings of a dump relax, and that those of a migration script do not.
BEGIN;
SELECT no_plan();
\ir claims.psql

SET client_min_messages = error;
CALL fleet(8, 8);
INSERT INTO sched_devices (host, name, resource) VALUES ('a', 'g0', 'gpu');
INSERT INTO sched_placement_groups (name, policy) VALUES ('g', 'together');
INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root', '*', NULL), ('root.q', NULL, 'cpu=4'), ('root.q.r', NULL, 'cpu=4');
CALL given($$sched_submit('j', 'cpu=1, gpu=0.5', count => 2, placement_groups => '{g}', queue => 'root.q.r')$$);

-- Runs the statement after the settings, and undoes both.
CREATE FUNCTION outcome_under(settings text, statement text) RETURNS text LANGUAGE sql
RETURN replace(outcome(format('%s; %s; DO $$ BEGIN RAISE SQLSTATE ''OKAY0''; END $$', settings, statement)), 'OKAY0', 'ok');

CREATE TABLE sessions (session, settings) AS VALUES
    ('migration', 'SET check_function_bodies = off'),
    ('dump', $$SET check_function_bodies = off; SELECT set_config('search_path', '', false)$$),
    ('edited dump', 'SET check_function_bodies = off; SET row_security = off');

SELECT is(outcome_under(settings, statement), state, session || ': ' || statement)
FROM sessions, (VALUES
    ($$UPDATE public.sched_devices SET name = 'g1'$$, '23503'),
    ($$UPDATE public.sched_devices SET resource = 'fpga'$$, '23503'),
    ('DELETE FROM public.sched_devices', '23503'),
    ('TRUNCATE public.sched_devices', '23503'),
    ($$UPDATE public.sched_hosts SET capacity = 'cpu=8, gpu=1'$$, '22023'),
    ($$INSERT INTO public.sched_hosts (name, capacity) VALUES ('c', 'gpu=1'), ('a', 'gpu=1')
       ON CONFLICT (name) DO UPDATE SET capacity = excluded.capacity$$, '22023'),
    ($$INSERT INTO public.sched_devices VALUES ('b', 'd0', 'disk');
       INSERT INTO public.sched_devices VALUES ('b', 'd1', 'disk'), ('b', 'd0', 'cpu')
       ON CONFLICT (host, name) DO UPDATE SET resource = excluded.resource$$, '22023'),
    ('DELETE FROM public.sched_placement_groups', '23503'),
    ('TRUNCATE public.sched_placement_groups', '23503'),
    ($$UPDATE public.sched_placement_groups SET policy = 'apart'$$, '22023'),
    ($$DELETE FROM public.sched_queues WHERE path = 'root.q.r'$$, '23503'),
    ('TRUNCATE public.sched_queues', '23503'),
    ($$UPDATE public.sched_queues SET max = 'cpu=9' WHERE path = 'root.q.r'$$, '22023')
) AS writes (statement, state);

SELECT is(outcome_under(settings, statement), CASE session WHEN 'migration' THEN state ELSE 'ok' END, session || ': ' || statement)
FROM sessions, (VALUES
    ($$INSERT INTO public.sched_devices VALUES ('later', 'g0', 'gpu')$$, '42704'),
    ($$INSERT INTO public.sched_devices VALUES ('a', 'c0', 'cpu')$$, '22023'),
    ($$INSERT INTO public.sched_queues (path, max) VALUES ('root.q.s', 'cpu=9')$$, '22023')
) AS inserts (statement, state);

SELECT is(outcome_under('SET check_function_bodies = off',
                        $$INSERT INTO sched_queues (path, max) VALUES ('root.p.child', 'cpu=9');
                          INSERT INTO sched_queues (path, max) VALUES ('root.p', 'cpu=1')$$),
          '22023', 'a queue that comes before its parent is checked when that comes');

-- As a subscriber of 0.1.0 with binary = true has it.
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$);
INSERT INTO sched_queue_rules (position, rule, value) VALUES (1, 'fixed', 'root.q.r');
INSERT INTO vms VALUES (1, 'cpu=1');
UPDATE sched_attachment_rows SET relation = 4000000000::regclass;
DROP TABLE sessions;
SELECT is(job_state('vms/1'), 'placed 1/1', 'dropping another table releases nothing of an attachment with a foreign oid');

SELECT * FROM finish();
ROLLBACK;
