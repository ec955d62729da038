
-- Rights

DROP PROCEDURE pg_temp.sched_track, pg_temp.sched_derive, pg_temp.sched_add_trigger;

-- PUBLIC keeps the type and sched_eval.
CREATE VIEW sched_guarded_objects AS
	SELECT pg_catalog.format('TABLE %s', c.oid::regclass) AS object, c.relowner AS owner, c.relacl AS acl
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass::oid, e.oid, 'e')
	JOIN pg_class c ON (d.classid, d.objid) = ('pg_class'::regclass::oid, c.oid)
	WHERE e.extname = 'schedpg' AND c.relkind IN ('r', 'v', 'S')
	UNION ALL
	SELECT pg_catalog.format('ROUTINE %s', f.oid::regprocedure), f.proowner, f.proacl
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass::oid, e.oid, 'e')
	JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass::oid, f.oid)
	WHERE e.extname = 'schedpg' AND f.provolatile <> 'i' AND f.proname::text NOT LIKE 'sched\_resources%';
COMMENT ON VIEW sched_guarded_objects IS 'internal: the objects on which only sched_grant gives privileges';

CREATE FUNCTION sched_grant(role regrole, level text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	levels CONSTANT text[] := '{none, read, agent, submit, operate, admin}';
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

	-- Tables that admin writes, views, and functions. What is not listed is the owner's alone.
	FOR privilege IN
		WITH tables AS (
			SELECT '{sched_hosts, sched_devices, sched_tags, sched_dynamic_tags, sched_tag_policies, sched_shapes,
			         sched_placement_groups, sched_queues, sched_queue_rules, sched_policies, sched_windows,
			         sched_pools, sched_device_traits}'::name[] AS names
		), grants (level, kind, names) AS (
			SELECT 'read', 'SELECT', names FROM tables
			UNION ALL
			SELECT 'admin', 'INSERT, UPDATE, DELETE, TRUNCATE', names FROM tables
			UNION ALL
			VALUES ('read', 'SELECT',
			        '{sched_host_usage, sched_device_usage, sched_queue_usage, sched_jobs, sched_placements, sched_plugins,
			          sched_providers, sched_attachments, sched_reservations, sched_events, sched_cycles,
			          sched_overview, sched_pool_usage, sched_parts, sched_heartbeats, sched_requests, sched_history}'::name[]),
			       ('read', 'EXECUTE',
			        '{sched_place, sched_explain, sched_explain_job, sched_check, sched_route, sched_dump_queues,
			          sched_next_policy, sched_copy_stats, sched_usage_of_host, sched_usage_of_queues,
			          sched_builtin_plugins, sched_builtin_providers, sched_forecast}'),
			       ('agent', 'EXECUTE', '{sched_heartbeat, sched_report}'),
			       ('submit', 'EXECUTE',
			        '{sched_submit, sched_release, sched_resize, sched_move, sched_confirm, sched_revert,
			          sched_alter, sched_requeue, sched_load_workload}'),
			       ('operate', 'EXECUTE',
			        '{sched_drain, sched_run, sched_start_worker, sched_stop_worker, sched_attach, sched_detach,
			          sched_attached_trigger, sched_rebalance}'),
			       ('admin', 'EXECUTE',
			        '{sched_register_predicate, sched_register_priority, sched_register_provider, sched_unregister,
			          sched_load_queues, sched_sweep_queues, sched_load_policies, sched_rebuild}')
		)
		SELECT g.level, g.kind, coalesce('TABLE ' || c.oid::regclass::text, 'FUNCTION ' || f.oid::regprocedure::text) AS object
		FROM pg_depend d
		LEFT JOIN pg_class c ON (d.classid, d.objid) = ('pg_class'::regclass, c.oid)
		LEFT JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass, f.oid)
		JOIN grants g ON coalesce(c.relname, f.proname) = ANY (g.names)
		WHERE (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, extension.oid, 'e')
	LOOP
		CONTINUE WHEN wanted < array_position(levels, privilege.level);
		EXECUTE format('GRANT %s ON %s TO %s', privilege.kind, privilege.object, role);
	END LOOP;
	IF wanted > 1 AND NOT has_schema_privilege(role, extension.extnamespace, 'USAGE') THEN
		EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', extension.extnamespace::regnamespace, role);
	END IF;
END $$;
COMMENT ON FUNCTION sched_grant IS 'sets what a role may do: none, read, agent, submit, operate or admin';

-- ALTER DEFAULT PRIVILEGES may have given any role anything.
DO $$
DECLARE
	guarded record;
	grantee text;
BEGIN
	FOR guarded IN SELECT * FROM sched_guarded_objects LOOP
		FOR grantee IN
			SELECT a.grantee::regrole::text FROM pg_catalog.aclexplode(guarded.acl) a
			WHERE a.grantee <> 0::oid AND a.grantee <> guarded.owner
			UNION SELECT 'PUBLIC'
		LOOP
			EXECUTE pg_catalog.format('REVOKE ALL ON %s FROM %s', guarded.object, grantee);
		END LOOP;
	END LOOP;
END $$;
