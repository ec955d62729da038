
-- Rights

DROP PROCEDURE sched_track, sched_derive, sched_add_trigger;

CREATE FUNCTION sched_grant(role regrole, level text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	levels CONSTANT text[] := '{none, read, submit, operate, admin}';
	wanted CONSTANT integer := array_position(levels, lower(btrim(level, E' \t\r\n')));
	extension CONSTANT pg_extension := e FROM pg_extension e WHERE e.extname = 'schedpg';
	privilege record;
BEGIN
	IF NOT pg_has_role(extension.extowner, 'USAGE') THEN
		RAISE insufficient_privilege USING MESSAGE = 'must be owner of extension "schedpg" to grant a level';
	ELSIF role IS NULL OR NOT EXISTS (SELECT FROM pg_roles WHERE oid = role) THEN
		RAISE invalid_parameter_value USING MESSAGE = 'argument "role" must be a role';
	ELSIF wanted IS NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = format('unrecognized level "%s"', level),
		      HINT = format('Use one of: %s.', array_to_string(levels, ', '));
	END IF;

	-- What users configure is a table and what they read is a view or a function that changes nothing. The rest of
	-- the tables are marked internal.
	FOR privilege IN
		SELECT p.kind, format('TABLE %s', c.oid::regclass) AS object, p.level
		FROM pg_depend d
		JOIN pg_class c ON (d.classid, d.objid) = ('pg_class'::regclass, c.oid)
		JOIN (VALUES ('v', 'SELECT', 'read'), ('r', 'SELECT', 'read'), ('r', 'INSERT, UPDATE, DELETE, TRUNCATE', 'admin'))
		     AS p (relkind, kind, level) ON p.relkind = c.relkind::text
		WHERE (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, extension.oid, 'e')
		  AND obj_description(c.oid, 'pg_class') NOT LIKE 'internal:%'
		UNION ALL
		SELECT 'EXECUTE', format('FUNCTION %s', f.oid::regprocedure), CASE
			WHEN f.provolatile <> 'v' OR f.proname IN ('sched_copy_stats') THEN 'read'
			WHEN f.proname IN ('sched_submit', 'sched_release', 'sched_resize', 'sched_move', 'sched_confirm',
			                   'sched_revert', 'sched_load_workload') THEN 'submit'
			WHEN f.proname IN ('sched_drain', 'sched_run', 'sched_start_worker', 'sched_stop_worker', 'sched_attach',
			                   'sched_detach', 'sched_attached_trigger') THEN 'operate'
			ELSE 'admin' END
		FROM pg_depend d
		JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass, f.oid)
		WHERE (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, extension.oid, 'e')
		  AND f.provolatile <> 'i' AND f.proname NOT LIKE 'sched\_resources%' AND f.proname <> 'sched_grant'
		  AND (f.provolatile <> 'v' OR obj_description(f.oid, 'pg_proc') NOT LIKE 'internal:%'
		       OR f.proname = 'sched_attached_trigger')
	LOOP
		EXECUTE format(CASE WHEN wanted >= array_position(levels, privilege.level)
		                    THEN 'GRANT %s ON %s TO %s' ELSE 'REVOKE %s ON %s FROM %s' END,
		               privilege.kind, privilege.object, role);
	END LOOP;
	IF wanted > 1 AND NOT has_schema_privilege(role, extension.extnamespace, 'USAGE') THEN
		EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', extension.extnamespace::regnamespace, role);
	END IF;
END $$;
COMMENT ON FUNCTION sched_grant IS 'sets what a role may do: none, read, submit, operate or admin';

-- PUBLIC keeps the type and sched_eval.
DO $$
DECLARE
	function regprocedure;
BEGIN
	FOR function IN
		SELECT f.oid FROM pg_depend d
		JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass, f.oid)
		JOIN pg_extension e ON (d.refclassid, d.refobjid) = ('pg_extension'::regclass, e.oid)
		WHERE e.extname = 'schedpg' AND d.deptype = 'e' AND f.provolatile <> 'i' AND f.proname NOT LIKE 'sched\_resources%'
	LOOP
		EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', function);
	END LOOP;
END $$;
