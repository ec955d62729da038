-- Each level of sched_grant can do what it should, and gains no more through a plugin, a trigger or a search_path.
BEGIN;
SELECT no_plan();
\ir claims.psql

CREATE TABLE levels AS
SELECT level, n, 'as_' || level AS role FROM unnest('{none, read, submit, operate, admin}'::text[]) WITH ORDINALITY AS u (level, n);
DO $$
DECLARE
    l levels;
BEGIN
    FOR l IN TABLE levels LOOP
        EXECUTE format('CREATE ROLE %1$I; CREATE SCHEMA AUTHORIZATION %1$I', l.role);
        EXECUTE format('CREATE TABLE %1$I.vms (id integer PRIMARY KEY, resources sched_resources, host text);
                        ALTER TABLE %1$I.vms OWNER TO %1$I', l.role);
        -- Coming down from admin shows that a level replaces the one before.
        PERFORM sched_grant(l.role::regrole, 'admin'), sched_grant(l.role::regrole, l.level);
    END LOOP;
END $$;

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

CALL fleet(8, 8);
CALL given($$sched_submit('theirs', 'cpu=1', owner => 'someone')$$);
CREATE FUNCTION anywhere(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN true;
ALTER FUNCTION anywhere OWNER TO as_admin;

SELECT is((SELECT string_agg(tried(role, statement), ' ' ORDER BY n) FROM levels),
          (SELECT string_agg(CASE WHEN n >= (SELECT n FROM levels WHERE level = needs) THEN 'ok' ELSE '42501' END, ' ' ORDER BY n)
           FROM levels),
          format('%s: %s', needs, regexp_replace(statement, '\s+', ' ', 'g')))
FROM (VALUES
    ('none', $$SELECT 'cpu=1'::sched_resources + 'cpu=2', sched_eval('1 == 1', '{}')$$),
    ('read', $$SELECT sched_place('cpu=1')$$), ('read', $$SELECT sched_explain('cpu=1')$$),
    ('read', $$SELECT sched_explain_job('theirs')$$), ('read', 'SELECT sched_check()'),
    ('read', 'TABLE sched_hosts'), ('read', 'TABLE sched_host_usage'), ('read', 'TABLE sched_jobs'),
    ('read', 'TABLE sched_placements'), ('read', 'TABLE sched_plugins'), ('read', 'TABLE sched_providers'),
    ('submit', $$SELECT sched_submit('mine', 'cpu=1', hold => '1 hour'), sched_confirm('mine'), sched_resize('mine', 'cpu=2'),
                        sched_move('mine'), sched_revert('mine'), sched_release('mine')$$),
    ('operate', $$SELECT sched_release('theirs')$$), ('operate', $$SELECT sched_resize('theirs', 'cpu=2')$$),
    ('operate', $$SELECT sched_move('theirs')$$), ('operate', $$SELECT sched_confirm('theirs')$$),
    ('operate', $$SELECT sched_revert('theirs')$$), ('operate', $$SELECT sched_submit('j', owner => 'someone')$$),
    ('operate', $$SELECT sched_submit('j', owner_groups => '{staff}')$$),
    ('operate', $$SELECT sched_submit('j', hosts => '{a}', force => true)$$),
    ('operate', $$SELECT sched_submit('j', attributes => '{"namespace.resourcequota": "{}"}')$$),
    ('operate', $$SELECT sched_submit('j', attributes => '{"application.create.force": "true"}')$$),
    ('operate', $$SELECT sched_drain('a')$$),
    ('operate', $$SELECT sched_attach('vms'); INSERT INTO vms VALUES (1, 'cpu=1'); SELECT sched_detach('vms')$$),
    ('admin', $$INSERT INTO sched_hosts (name, capacity) VALUES ('c', 'cpu=1')$$),
    ('admin', $$UPDATE sched_hosts SET enabled = false$$), ('admin', $$DELETE FROM sched_hosts WHERE name = 'b'$$),
    ('admin', $$INSERT INTO sched_tags (name) VALUES ('ssd')$$), ('admin', 'TRUNCATE sched_dynamic_tags, sched_tag_policies'),
    ('admin', $$SELECT sched_register_predicate('anywhere', 'anywhere'), sched_unregister('predicate', 'anywhere')$$),
    ('admin', $$SELECT sched_register_provider('plain', '{}', '{}')$$), ('admin', 'SELECT sched_rebuild()'),
    ('nobody', $$SELECT sched_grant('as_none', 'read')$$), ('nobody', 'DELETE FROM sched_placement_rows'),
    ('nobody', $$UPDATE sched_job_rows SET owner = current_user$$), ('nobody', 'DELETE FROM sched_host_totals'),
    ('nobody', 'DELETE FROM sched_change_log'), ('nobody', 'DELETE FROM sched_plugin_rows'),
    ('nobody', $$CREATE TRIGGER spy BEFORE UPDATE ON sched_hosts EXECUTE FUNCTION suppress_redundant_updates_trigger()$$)
) AS cases (needs, statement);

SELECT is(outcome($$SELECT sched_grant('as_none', 'root')$$), '22023', 'an unknown level is refused');
CREATE ROLE member IN ROLE as_submit;
SELECT is(tried('member', $$SELECT sched_submit('j')$$), 'ok', 'a level is inherited');
SELECT is(tried('as_submit', $$SELECT sched_submit('theirs', 'cpu=1')$$), '42710', 'repeating another''s call does not adopt the job');
GRANT EXECUTE ON FUNCTION sched_place TO as_none;
SELECT is(tried('as_none', $$SELECT sched_place('cpu=1')$$), '42501', 'a copy that is already loaded still checks rights');

UPDATE sched_hosts SET tags = '{private}' WHERE name = 'b';
INSERT INTO sched_tags (name, default_strategy) VALUES ('private', 'exclude');
SELECT is(tried('as_operate', $$SELECT sched_submit('j', hosts => '{b}')$$), 'ok', 'for an operator, hosts skips defaults');
SELECT is(tried('as_submit', $$SELECT sched_submit('j', hosts => '{b}')$$), 'SP002', 'for a submitter it does not');
SELECT is(tried('as_submit', $$SELECT sched_submit('j'), sched_move('j', host => 'b')$$), 'SP002', 'nor does a move');
DELETE FROM sched_tags;

-- Users' functions

CREATE TABLE private (n integer);
CREATE FUNCTION must_run_as(role name) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_user <> role THEN
        RAISE 'running as %', current_user;
    END IF;
    RETURN true;
END $$;

SET ROLE as_admin;
CREATE FUNCTION who(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN must_run_as('as_admin');
CREATE FUNCTION reads(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE AS 'SELECT count(*) = 0 FROM public.private';
CREATE FUNCTION resets(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN set_config('role', 'none', false) <> '';
CREATE FUNCTION sets(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN set_config('search_path', 'as_admin, public', false) <> '';
SELECT count(*) AS registered FROM unnest('{who, reads, resets, sets}'::text[]) AS name,
     sched_register_predicate(name, name) AS p, sched_register_provider(name || left(p::text, 0), ARRAY[name], '{}') AS q \gset
RESET ROLE;
SELECT is(outcome($$SELECT sched_submit('j', provider => 'who')$$), 'ok', 'a superuser''s call runs a plugin as its owner');
SELECT is(tried('as_read', $$SELECT sched_place(provider => 'who')$$), 'ok', 'so does a reader''s');
SELECT is(outcome($$SELECT sched_place(provider => 'reads')$$), '42501', 'it cannot read what its owner cannot');
SELECT is(outcome($$SELECT sched_place(provider => 'resets')$$), '42501', 'nor return to the caller''s role');
CALL given($$sched_place(provider => 'sets')$$);
SELECT is(current_setting('search_path'), '"$user", public', 'nor leave a setting behind');

-- Attached tables

SET ROLE as_operate;
CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN CASE WHEN must_run_as('as_operate') THEN jsonb_build_object('resources', vm.resources::text) END;
CALL given($$sched_attach('vms', request => 'vm_request')$$);
GRANT USAGE ON SCHEMA as_operate TO as_read, as_submit;
GRANT INSERT, UPDATE, DELETE ON vms TO as_read, as_submit;
RESET ROLE;
SELECT is(outcome($$INSERT INTO as_operate.vms VALUES (1, 'cpu=1')$$), 'ok', 'a request function runs as its owner');
SELECT is(tried('as_submit', statement) || ' ' || tried('as_read', statement), expected, 'submit and read: ' || statement)
FROM (VALUES ($$INSERT INTO as_operate.vms VALUES (2, 'cpu=1')$$, 'ok 42501'),
             ($$UPDATE as_operate.vms SET resources = 'cpu=2'$$, 'ok 42501'),
             ('DELETE FROM as_operate.vms', 'ok ok')) AS cases (statement, expected);
SELECT is(tried('as_submit', $$SELECT sched_release('vms/1')$$), '42501', 'a row''s job is not a submitter''s');
CREATE FUNCTION check_writer() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM public.must_run_as('as_operate'); RETURN NEW; END $$;
CREATE TRIGGER check_writer BEFORE UPDATE ON as_operate.vms FOR EACH ROW EXECUTE FUNCTION check_writer();
SELECT is(outcome($$SELECT sched_move('vms/1'), sched_confirm('vms/1')$$), 'ok', 'the host is written back as the table''s owner');
GRANT USAGE ON SCHEMA as_admin TO as_operate;
SELECT is(tried('as_operate', $$SELECT sched_attach('as_admin.vms')$$), '42501', 'only its owner attaches a table');
GRANT USAGE ON SCHEMA as_operate TO as_admin;
SELECT is(tried('as_admin', $$SELECT sched_detach('as_operate.vms')$$), '42501', 'or detaches it');

-- A search_path whose operators and tables shadow the real ones

SET ROLE as_admin;
CREATE FUNCTION trap(text, text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'a shadowing operator ran'; END $$;
CREATE FUNCTION trap(integer, integer) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'a shadowing operator ran'; END $$;
CREATE OPERATOR = (FUNCTION = trap, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR = (FUNCTION = trap, LEFTARG = integer, RIGHTARG = integer);
CREATE TEMP TABLE sched_hosts (name text, enabled boolean);
CREATE TEMP TABLE sched_job_rows (name text);
RESET ROLE;
SELECT is(tried('as_admin', $$
    SET LOCAL search_path = pg_temp, as_admin, pg_catalog, public;
    SELECT sched_submit('shadowed', 'cpu=1'), sched_move('vms/1'), sched_confirm('vms/1'), sched_drain('a'), sched_check();
    INSERT INTO public.sched_hosts (name, capacity) VALUES ('c', 'cpu=1');
    SELECT 1 / count(*) FROM public.sched_hosts WHERE NOT enabled$$), 'ok', 'the caller''s search_path decides nothing');

SELECT * FROM finish();
ROLLBACK;
