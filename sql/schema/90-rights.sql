
-- Rights

DROP PROCEDURE sched_track, sched_derive, sched_add_trigger;

-- PUBLIC keeps the type and sched_eval.
CREATE VIEW sched_guarded_objects AS
	SELECT format('TABLE %s', c.oid::regclass) AS object, c.relowner AS owner, c.relacl AS acl
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, e.oid, 'e')
	JOIN pg_class c ON (d.classid, d.objid) = ('pg_class'::regclass, c.oid)
	WHERE e.extname = 'schedpg' AND c.relkind IN ('r', 'v', 'S')
	UNION ALL
	SELECT format('ROUTINE %s', f.oid::regprocedure), f.proowner, f.proacl
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, e.oid, 'e')
	JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass, f.oid)
	WHERE e.extname = 'schedpg' AND f.provolatile <> 'i' AND f.proname NOT LIKE 'sched\_resources%';
COMMENT ON VIEW sched_guarded_objects IS 'internal: the objects on which only sched_grant gives privileges';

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

	-- GRANT ALL ON ALL TABLES IN SCHEMA, for one, reaches the internal tables too.
	FOR privilege IN EXECUTE format('SELECT * FROM %s.sched_guarded_objects', extension.extnamespace::regnamespace) LOOP
		CONTINUE WHEN privilege.owner = role;
		EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', privilege.object, role);
	END LOOP;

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
		CONTINUE WHEN wanted < array_position(levels, privilege.level);
		EXECUTE format('GRANT %s ON %s TO %s', privilege.kind, privilege.object, role);
	END LOOP;
	IF wanted > 1 AND NOT has_schema_privilege(role, extension.extnamespace, 'USAGE') THEN
		EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', extension.extnamespace::regnamespace, role);
	END IF;
END $$;
COMMENT ON FUNCTION sched_grant IS 'sets what a role may do: none, read, submit, operate or admin';

-- ALTER DEFAULT PRIVILEGES may have given any role anything.
DO $$
DECLARE
	guarded record;
BEGIN
	FOR guarded IN
		SELECT object, ARRAY(SELECT DISTINCT grantee::regrole::text FROM aclexplode(acl) WHERE grantee NOT IN (0, owner)) AS roles
		FROM sched_guarded_objects
	LOOP
		EXECUTE format('REVOKE ALL ON %s FROM %s', guarded.object, array_to_string(guarded.roles || 'PUBLIC'::text, ', '));
	END LOOP;
END $$;
