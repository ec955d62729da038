-- What users do to the extension's tables: indexes, columns, triggers, renames, and writes from a plugin.
BEGIN;
SELECT no_plan();
\ir claims.psql

CREATE FUNCTION reloads_by(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := (sched_copy_stats()).reloads;
BEGIN
    EXECUTE statement;
    RETURN (sched_copy_stats()).reloads - before;
END $$;

CREATE FUNCTION firing_modes() RETURNS text[] LANGUAGE sql RETURN ARRAY(
    SELECT concat_ws(' ', tgrelid::regclass, tgname, tgenabled) FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'sched\_%' ORDER BY 1);

CREATE PROCEDURE alter_every_table(action text) LANGUAGE plpgsql AS $$
DECLARE
    relation regclass;
BEGIN
    FOR relation IN SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'sched\_%' LOOP
        EXECUTE format('ALTER TABLE %s %s', relation, action);
    END LOOP;
END $$;

-- Triggers that are disabled and enabled again

CALL fleet(8, 8);
CREATE TABLE noted (host text, role text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO noted VALUES (NEW.name, current_user); RETURN NULL; END $$;
CREATE TRIGGER sched_users_own AFTER UPDATE ON sched_hosts FOR EACH ROW EXECUTE FUNCTION note();
CREATE TABLE installed AS SELECT firing_modes() AS modes;

CALL alter_every_table('DISABLE TRIGGER ALL');
SELECT is(answer($$SELECT detail FROM sched_check() WHERE problem = 'trigger' AND object = 'sched_change_log' ORDER BY 1$$),
          'needs ENABLE ALWAYS TRIGGER sched_end needs ENABLE REPLICA TRIGGER sched_discard', 'sched_check lists disabled triggers');
CALL alter_every_table('ENABLE TRIGGER ALL');
SELECT is(firing_modes(), modes, 'ENABLE TRIGGER ALL gives ours their modes back, and leaves a user''s alone') FROM installed;
CALL given($$sched_place('cpu=1')$$);
SELECT is(reloads_by($$SELECT sched_place('cpu=1')$$), 0::bigint, 'so the copy is kept');

ALTER EVENT TRIGGER sched_enable DISABLE;
CALL alter_every_table('ENABLE TRIGGER ALL');
CALL given($$sched_place('cpu=1')$$);
SET session_replication_role = replica;
UPDATE sched_hosts SET enabled = false WHERE name = 'a';
RESET session_replication_role;
SELECT is(answer($$SELECT host FROM sched_place('cpu=1')$$), 'b', 'with a wrong mode, a write in the replica role is still seen');
SELECT isnt_empty($$SELECT FROM sched_check() WHERE problem = 'trigger'$$, 'sched_check lists it');
CREATE ROLE tables_admin;
CREATE ROLE tables_operator;
DO $$ BEGIN PERFORM sched_grant('tables_admin', 'admin'), sched_grant('tables_operator', 'operate'); END $$;
SET ROLE tables_admin;
CALL given('sched_rebuild()');
RESET ROLE;
SELECT is(firing_modes(), modes, 'and sched_rebuild mends it') FROM installed;
ALTER EVENT TRIGGER sched_enable ENABLE ALWAYS;

-- The view of usage, where the copy is not kept

CALL fleet(8, 8, 8, 8, 8, 8);
INSERT INTO sched_devices VALUES ('a', 'g0', 'gpu'), ('a', 'g1', 'gpu');
CALL given($$sched_submit('j', 'cpu=1, gpu=0.5')$$, $$sched_place('cpu=1')$$);
CREATE TABLE from_copy AS TABLE sched_host_usage;
SET schedpg.fleet_copy = off;
SELECT pg_stat_get_xact_numscans('sched_hosts'::regclass) AS scans \gset
SELECT set_eq('TABLE sched_host_usage', 'TABLE from_copy', 'usage is the same without the copy');
SELECT cmp_ok(pg_stat_get_xact_numscans('sched_hosts'::regclass) - :scans, '<=', 1::bigint, 'and the fleet is not read for each row');
RESET schedpg.fleet_copy;
ALTER TABLE sched_hosts DISABLE TRIGGER sched_change;
SELECT cmp_ok(reloads_by('SELECT count(free) FROM sched_host_usage'), '<=', 1::bigint, 'nor with a trigger disabled');
ALTER TABLE sched_hosts ENABLE TRIGGER sched_change;

-- Renames that would hand work to another machine

SELECT is(outcome($$UPDATE sched_hosts SET name = CASE name WHEN 'a' THEN 'z' ELSE 'a' END WHERE name IN ('a', 'b')$$),
          '23503', 'a host in use cannot be renamed while another takes its name');
SELECT is(outcome($$WITH gone AS (DELETE FROM sched_hosts WHERE name = 'a' RETURNING name)
                    UPDATE sched_hosts SET name = gone.name FROM gone WHERE sched_hosts.name = 'b'$$),
          '23503', 'or deleted while another does');
SELECT is(outcome($$UPDATE sched_devices SET name = CASE name WHEN 'g0' THEN 'old' ELSE 'g0' END$$), '23503', 'nor can a device');
UPDATE sched_hosts SET name = CASE name WHEN 'c' THEN 'z' ELSE 'c' END WHERE name IN ('c', 'd');
SELECT is(answer($$SELECT host FROM sched_place('cpu=1') ORDER BY host$$), 'a b c e f z', 'idle hosts can');
SELECT books_balance();

-- A statement's checks wait for its end, whatever a user's trigger does meanwhile

CREATE FUNCTION fails_inside() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        INSERT INTO sched_tags (name) VALUES ('undone');
        INSERT INTO sched_tags (name) VALUES ('undone');
    EXCEPTION WHEN unique_violation THEN
    END;
    RETURN NULL;
END $$;
CREATE TRIGGER zz AFTER DELETE ON sched_hosts FOR EACH ROW EXECUTE FUNCTION fails_inside();
SELECT is(outcome($$DELETE FROM sched_hosts WHERE name = 'z'$$), 'ok', 'a nested statement may fail');
SELECT is(answer($$SELECT count(*) FROM sched_host_totals WHERE host = 'z'$$), '0', 'and the outer one''s work is done');
CALL given($$sched_place('cpu=1')$$);
SELECT pg_stat_get_xact_numscans('sched_hosts'::regclass) AS scans \gset
CALL given($$sched_place('cpu=1')$$);
SELECT is(pg_stat_get_xact_numscans('sched_hosts'::regclass) - :scans, 0::bigint, 'after which the copy serves again');
DROP TRIGGER zz ON sched_hosts;

-- A drain is an ordinary update of sched_hosts

CALL fleet(8, 8, 8);
ALTER TABLE sched_hosts ADD off boolean GENERATED ALWAYS AS (NOT enabled) STORED;
CREATE INDEX ON sched_hosts (name) WHERE enabled;
CREATE INDEX ON sched_hosts ((attributes ->> 'rack'));
TRUNCATE noted;
GRANT INSERT ON noted TO tables_admin;
SET ROLE tables_operator;
SELECT outcome($$SELECT sched_drain('a')$$) AS by_operator \gset
SET ROLE tables_admin;
SELECT outcome($$SELECT sched_drain('b')$$) AS by_admin \gset
RESET ROLE;
SELECT is(:'by_operator' || :'by_admin', 'okok', 'it keeps partial and expression indexes');
SELECT is(answer('SELECT name FROM sched_hosts WHERE off ORDER BY name'), 'a b', 'and generated columns');
SELECT results_eq('TABLE noted', $$VALUES ('a', current_user::text COLLATE "default"), ('b', 'tables_admin')$$,
                  'and fires triggers, as the owner only for a caller who may not update');
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE UPDATE ON sched_hosts FOR EACH ROW EXECUTE FUNCTION skip();
SELECT is(outcome($$SELECT sched_drain('c')$$), '09000', 'a trigger that keeps the host enabled stops the drain');
DROP TRIGGER skip ON sched_hosts;

-- Such indexes on tables that are written without SQL

CALL fleet(8, 8);
CREATE INDEX upper_hosts ON sched_devices (upper(host)) WHERE enabled;
CREATE INDEX ON sched_job_rows ((attributes ->> 'team'));
INSERT INTO sched_devices VALUES ('b', 'on', 'gpu', 1, true), ('b', 'off', 'gpu', 1, false);
SELECT is(outcome($$UPDATE sched_hosts SET name = 'y' WHERE name = 'b'$$), 'ok', 'devices follow their host');
SELECT is(submit($$'j', 'cpu=1', attributes => '{"team": "x"}'$$), '1:a', 'a job is stored');
SET enable_seqscan = off;
SELECT is(answer($$SELECT name FROM sched_devices WHERE upper(host) = 'Y' AND enabled$$), 'on', 'and the indexes find them');
SELECT is(answer($$SELECT name FROM sched_job_rows WHERE attributes ->> 'team' = 'x'$$), 'j', 'both');
RESET enable_seqscan;

-- A plugin that writes what the decision relies on

CREATE FUNCTION run(statement text) RETURNS boolean LANGUAGE plpgsql VOLATILE AS 'BEGIN EXECUTE statement; RETURN true; END';
CREATE FUNCTION writes(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN run(current_setting('test.statement'));
CALL given($$sched_register_predicate('writes', 'writes')$$, $$sched_register_provider('writes', '{writes}', '{}')$$);
INSERT INTO sched_placement_groups (name, policy) VALUES ('g', 'apart');
CREATE FUNCTION submit_writing(statement text) RETURNS text LANGUAGE sql
RETURN left(set_config('test.statement', statement, true), 0)
       || submit($$'k', 'cpu=1', provider => 'writes', placement_groups => '{g}'$$);
SET statement_timeout = '30s';
SELECT is(left(set_config('schedpg.fleet_copy', copy, true), 0) || submit_writing(statement), '0A000',
          format('fleet_copy = %s: %s', copy, statement))
FROM unnest('{on, off}'::text[]) AS copy,
     unnest(ARRAY['UPDATE sched_hosts SET enabled = true', 'UPDATE sched_devices SET capacity = capacity',
                  'UPDATE sched_placement_groups SET strict = strict', 'DELETE FROM sched_tags',
                  $$SELECT sched_release('j')$$]) AS statement;
RESET schedpg.fleet_copy;
SELECT matches(submit_writing('DELETE FROM noted'), '^1:', 'its own tables it may write');

-- A rewrite after a cursor of the same transaction was opened

DECLARE earlier CURSOR FOR SELECT count(*) FROM sched_place('cpu=1');
ALTER TABLE sched_hosts ADD id serial;
MOVE earlier;
SELECT is(answer($$SELECT count(*) FROM sched_place('cpu=1')$$), '2', 'what the cursor saw is not kept');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
