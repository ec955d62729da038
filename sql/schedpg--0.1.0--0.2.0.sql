\echo Use "ALTER EXTENSION schedpg UPDATE" to load this file. \quit

-- The rules at the head of sql/schema/00-guard.sql hold here too.
--
-- A GRANT or REVOKE in this script records the object's whole ACL as the extension's own, and pg_dump then leaves
-- it out. So none may touch an object on which a role has a level.

ALTER TABLE sched_job_rows ADD confirmed integer;
CREATE TRIGGER sched_begin BEFORE INSERT OR UPDATE OR DELETE ON sched_job_rows
	FOR EACH STATEMENT EXECUTE FUNCTION sched_statement_trigger();
CREATE TRIGGER sched_end AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON sched_job_rows
	FOR EACH STATEMENT EXECUTE FUNCTION sched_statement_trigger();
CREATE TRIGGER sched_change AFTER INSERT OR UPDATE OR DELETE ON sched_job_rows
	FOR EACH ROW EXECUTE FUNCTION sched_section_trigger('jobs');
ALTER TABLE sched_job_rows
	ENABLE ALWAYS TRIGGER sched_begin, ENABLE ALWAYS TRIGGER sched_end, ENABLE ALWAYS TRIGGER sched_change;

ALTER TABLE sched_placement_rows ADD convoy bigint, ADD has_arrived boolean;
CREATE INDEX sched_placement_rows_convoy ON sched_placement_rows (convoy) WHERE convoy IS NOT NULL;
CREATE INDEX sched_placement_rows_ends ON sched_placement_rows (ends_at) WHERE ends_at IS NOT NULL;

ALTER FUNCTION sched_place(sched_resources, text[], text[], text[], text[], text, jsonb, text[], text[], text[], text, jsonb,
                           integer) PARALLEL UNSAFE;
ALTER FUNCTION sched_explain(sched_resources, text[], text[], text[], text[], text, jsonb, text[], text[], text[], text, jsonb)
	PARALLEL UNSAFE;
ALTER FUNCTION sched_explain_job(text) PARALLEL UNSAFE;

-- Those of 0.1.0 may have bound another role's overload.
CREATE OR REPLACE VIEW sched_device_usage AS
	SELECT d.host, d.name AS device, d.resource, d.capacity,
	       pg_catalog.trim_scale(coalesce(u.amount, 0) * 0.001) AS used, d.enabled
	FROM sched_devices d LEFT JOIN (
		SELECT p.host, s.name COLLATE "C" AS name, pg_catalog.sum(s.amount) AS amount
		FROM sched_placement_rows p,
		     ROWS FROM (pg_catalog.unnest(p.devices), pg_catalog.unnest(p.device_amounts)) AS s (name, amount)
		WHERE p.device_amounts IS NOT NULL
		GROUP BY 1, 2) u ON u.host = d.host AND u.name = d.name;

CREATE OR REPLACE VIEW sched_reservations AS
	SELECT r.job, host, r.since, r.starts_at AS backfill_until
	FROM sched_reservation_rows r
	JOIN sched_job_rows j ON (j.name, j.arrival) = (r.job, r.arrival)
	LEFT JOIN pg_catalog.unnest(r.hosts) AS host ON true
	WHERE r.timed_out_at IS NULL;

CREATE OR REPLACE VIEW sched_overview AS
	-- Name by name, since the fleet may have more of them than one value can.
	WITH alike AS (
		SELECT is_use, map, pg_catalog.count(*)::numeric AS hosts
		FROM sched_host_usage, LATERAL (VALUES (false, allocatable), (true, used)) AS maps (is_use, map)
		WHERE enabled GROUP BY is_use, map
	), amounts AS (
		SELECT name COLLATE "C", pg_catalog.sum(hosts * (map -> name)) FILTER (WHERE NOT is_use) AS offered,
		       coalesce(pg_catalog.sum(hosts * (map -> name)) FILTER (WHERE is_use), 0.0) AS used
		FROM alike, pg_catalog.jsonb_object_keys(map::jsonb) AS name
		GROUP BY name
	)
	SELECT item,
	       pg_catalog.rpad(pg_catalog.repeat('#', CASE WHEN share > 1.0 THEN 20 ELSE share * 20.0 END::integer), 20, '.') AS bar,
	       (share * 100.0)::bigint AS percent, detail
	FROM (
		SELECT 1 AS part, name AS item, used / offered AS share,
		       pg_catalog.split_part(sched_resources(name, used)::text, '=', 2) || ' of ' ||
		       pg_catalog.split_part(sched_resources(name, offered)::text, '=', 2) AS detail
		FROM amounts WHERE offered > 0.0
		UNION ALL
		SELECT 2, 'pending', NULL,
		       pg_catalog.format('%s instance%s of %s job%s', instances, CASE instances WHEN 1 THEN '' ELSE 's' END,
		                         jobs, CASE jobs WHEN 1 THEN '' ELSE 's' END)
		FROM (SELECT coalesce(pg_catalog.sum(count - placed), 0) AS instances, pg_catalog.count(*) AS jobs
		      FROM sched_job_rows WHERE waiting IS NOT NULL) pending
		UNION ALL
		SELECT 3, 'reserved', NULL,
		       coalesce(hosts::text || CASE hosts WHEN 1 THEN ' host for ' ELSE ' hosts for ' END || job, 'nothing')
		FROM (SELECT pg_catalog.count(host) AS hosts, pg_catalog.min(job) AS job FROM sched_reservations) reserved
	) lines
	ORDER BY part, item;

CREATE OR REPLACE VIEW sched_guarded_objects AS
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

CREATE OR REPLACE FUNCTION sched_grant(role regrole, level text) RETURNS void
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

	-- Tables that admin writes, views, and functions. What is not listed is the owner's alone.
	FOR privilege IN
		WITH tables AS (
			SELECT '{sched_hosts, sched_devices, sched_tags, sched_dynamic_tags, sched_tag_policies, sched_shapes,
			         sched_placement_groups, sched_queues, sched_queue_rules, sched_policies}'::name[] AS names
		), grants (level, kind, names) AS (
			SELECT 'read', 'SELECT', names FROM tables
			UNION ALL
			SELECT 'admin', 'INSERT, UPDATE, DELETE, TRUNCATE', names FROM tables
			UNION ALL
			VALUES ('read', 'SELECT',
			        '{sched_host_usage, sched_device_usage, sched_queue_usage, sched_jobs, sched_placements, sched_plugins,
			          sched_providers, sched_attachments, sched_reservations, sched_events, sched_cycles,
			          sched_overview}'::name[]),
			       ('read', 'EXECUTE',
			        '{sched_place, sched_explain, sched_explain_job, sched_check, sched_route, sched_dump_queues,
			          sched_next_policy, sched_copy_stats, sched_usage_of_host, sched_usage_of_queues,
			          sched_builtin_plugins, sched_builtin_providers}'),
			       ('submit', 'EXECUTE',
			        '{sched_submit, sched_release, sched_resize, sched_move, sched_confirm, sched_revert,
			          sched_load_workload}'),
			       ('operate', 'EXECUTE',
			        '{sched_drain, sched_run, sched_start_worker, sched_stop_worker, sched_attach, sched_detach,
			          sched_attached_trigger}'),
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

-- So that a publisher sends no deletes for what it prunes. The subscriber discarded those rows, and would log conflicts.
ALTER TABLE sched_change_log REPLICA IDENTITY NOTHING;

-- A regclass whose binary form is the table's name. An oid would mean nothing to a subscriber.
CREATE TYPE sched_relation;
CREATE FUNCTION sched_relation_in(cstring) RETURNS sched_relation AS 'regclassin' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_in IS 'internal: text input';
CREATE FUNCTION sched_relation_out(sched_relation) RETURNS cstring AS 'regclassout' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_out IS 'internal: text output';
CREATE FUNCTION sched_relation_recv(internal) RETURNS sched_relation AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_recv IS 'internal: binary input';
CREATE FUNCTION sched_relation_send(sched_relation) RETURNS bytea AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_send IS 'internal: binary output';
CREATE TYPE sched_relation (INPUT = sched_relation_in, OUTPUT = sched_relation_out, RECEIVE = sched_relation_recv,
                            SEND = sched_relation_send, LIKE = regclass);
COMMENT ON TYPE sched_relation IS 'internal: a table, which keeps its identity in a dump and on a subscriber';
CREATE CAST (sched_relation AS regclass) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (sched_relation AS regclass) IS 'internal: the same oid';
CREATE CAST (regclass AS sched_relation) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON CAST (regclass AS sched_relation) IS 'internal: the same oid';

-- The view lets go of the column while its type changes. Users' views may depend on it, so it is not dropped.
CREATE OR REPLACE VIEW sched_attachments AS
	SELECT NULL::regclass AS relation, prefix, request, mode FROM sched_attachment_rows;
ALTER TABLE sched_attachment_rows ALTER relation TYPE sched_relation;
CREATE OR REPLACE VIEW sched_attachments AS
	SELECT relation::regclass, prefix, request, mode FROM sched_attachment_rows, (SELECT) AS read_only;

CREATE FUNCTION sched_addition_trigger() RETURNS event_trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_addition_trigger() IS 'internal: warns of an addition to one of our tables';
CREATE EVENT TRIGGER sched_addition ON ddl_command_end
	WHEN TAG IN ('ALTER TABLE', 'CREATE INDEX', 'CREATE TRIGGER', 'CREATE POLICY', 'CREATE RULE')
	EXECUTE FUNCTION sched_addition_trigger();
COMMENT ON EVENT TRIGGER sched_addition IS 'warns that a dump leaves out what is added to a table of schedpg';

-- These functions are the owner's alone, whatever ALTER DEFAULT PRIVILEGES says.
DO $$
DECLARE
	guarded record;
BEGIN
	FOR guarded IN
		SELECT oid::regprocedure AS object,
		       ARRAY(SELECT DISTINCT grantee::regrole::text FROM pg_catalog.aclexplode(proacl)
		             WHERE grantee <> 0::oid AND grantee <> proowner) AS roles
		FROM pg_proc
		WHERE oid = ANY ('{sched_relation_in(cstring), sched_relation_out(sched_relation), sched_relation_recv(internal),
		                   sched_relation_send(sched_relation), sched_addition_trigger()}'::regprocedure[]::oid[])
	LOOP
		EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM %s', guarded.object,
		                          pg_catalog.array_to_string(pg_catalog.array_append(guarded.roles, 'PUBLIC'), ', '));
	END LOOP;
END $$;
