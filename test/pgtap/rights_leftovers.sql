-- A level is all that a role has on the extension's objects, whatever it was given before.
BEGIN;
SELECT no_plan();

CREATE ROLE leftover_app;
CREATE ROLE leftover_member IN ROLE leftover_app;
CREATE ROLE leftover_clean;

CREATE FUNCTION pg_temp.rights(role name) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT relname || ' ' || privilege
    FROM pg_class, unnest('{SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER}'::text[]) AS privilege
    WHERE relname LIKE 'sched\_%' AND relkind IN ('r', 'v', 'S') AND has_table_privilege(role, oid, privilege)
    UNION ALL
    SELECT relname || ' a column' FROM pg_class
    WHERE relname LIKE 'sched\_%' AND relkind = 'r' AND has_any_column_privilege(role, oid, 'UPDATE')
    UNION ALL
    SELECT proname FROM pg_proc WHERE proname LIKE 'sched\_%' AND has_function_privilege(role, oid, 'EXECUTE')
$$;
CREATE TEMP TABLE of_public AS SELECT pg_temp.rights('leftover_clean');

CREATE FUNCTION pg_temp.after_grant_all(level text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    GRANT ALL ON ALL TABLES IN SCHEMA public TO leftover_app;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO leftover_app;
    GRANT ALL ON ALL FUNCTIONS IN SCHEMA public TO leftover_app;
    GRANT UPDATE (used) ON sched_host_totals TO leftover_app;
    PERFORM sched_grant('leftover_app', level), sched_grant('leftover_clean', level);
    RETURN set_eq($q$SELECT pg_temp.rights('leftover_app')$q$, $q$SELECT pg_temp.rights('leftover_clean')$q$,
                  level || ' replaces GRANT ALL');
END $$;
SELECT pg_temp.after_grant_all(level) FROM unnest('{none, read, admin, submit}'::text[]) AS level;

CREATE TEMP TABLE of_admin AS SELECT pg_temp.rights('leftover_clean') AS privilege FROM sched_grant('leftover_clean', 'admin');
SELECT is_empty($$
    SELECT relname FROM pg_class WHERE relname LIKE 'sched\_%' AND relkind IN ('r', 'v') AND obj_description(oid, 'pg_class') NOT LIKE 'internal:%'
    UNION
    SELECT proname FROM pg_proc WHERE proname LIKE 'sched\_%' AND proname <> 'sched_grant' AND obj_description(oid, 'pg_proc') NOT LIKE 'internal:%'
    EXCEPT SELECT split_part(privilege, ' ', 1) FROM of_admin
$$, 'every object that is meant for users belongs to a level');
COMMENT ON TABLE sched_job_rows IS 'jobs';
COMMENT ON TABLE sched_hosts IS NULL;
COMMENT ON FUNCTION sched_submit IS 'internal: ours';
COMMENT ON FUNCTION sched_hosts_trigger IS 'checks hosts';
SELECT FROM sched_grant('leftover_clean', 'admin');
SELECT set_eq($$SELECT pg_temp.rights('leftover_clean')$$, 'TABLE of_admin', 'comments have no say in a level');
SELECT FROM sched_grant('leftover_clean', 'none');

INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1');
DO $$ BEGIN PERFORM sched_grant('leftover_member', 'none'); END $$;
SET ROLE leftover_member;
SELECT host FROM sched_submit('j', 'cpu=1') \gset
RESET ROLE;
SELECT is(:'host'::text, 'a', 'a member keeps the level of its group');

SET client_min_messages = warning;
DROP EXTENSION schedpg CASCADE;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO leftover_app, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO leftover_app, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO leftover_app;
CREATE EXTENSION schedpg;
SELECT set_eq($$SELECT pg_temp.rights('leftover_app')$$, 'TABLE of_public', 'default privileges give nothing at install');

SELECT * FROM finish();
ROLLBACK;
