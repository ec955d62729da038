\echo Use "ALTER EXTENSION schedpg UPDATE" to load this file. \quit

-- The rules at the head of sql/schema/00-guard.sql hold here too.
--
-- A GRANT or REVOKE in this script records the object's whole ACL as the extension's own, and pg_dump then leaves
-- it out. So none may touch an object on which a role has a level.

-- What 0.1.0 has, so that the end of this script can tell what is new.
CREATE TABLE pg_temp.sched_released AS
	SELECT classid, objid FROM pg_depend
	WHERE (refclassid, deptype) = ('pg_extension'::regclass::oid, 'e')
	  AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'schedpg');

-- As in sql/schema/25-tracking.sql.
CREATE PROCEDURE pg_temp.sched_add_trigger(relation regclass, name text, events text, level text, function text,
                                           firing text DEFAULT 'ALWAYS')
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE pg_catalog.format('CREATE TRIGGER %I %s ON %s FOR EACH %s EXECUTE FUNCTION %s', name, events, relation, level, function);
	EXECUTE pg_catalog.format('ALTER TABLE %s ENABLE %s TRIGGER %I', relation, firing, name);
END $$;

-- For a table that the fleet copy reads. Without a section, the table needs a row trigger of its own.
CREATE PROCEDURE pg_temp.sched_track(relation regclass, section text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL pg_temp.sched_add_trigger(relation, 'sched_begin', 'BEFORE INSERT OR UPDATE OR DELETE', 'STATEMENT',
	                               'sched_statement_trigger()');
	CALL pg_temp.sched_add_trigger(relation, 'sched_end', 'AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
	                               'sched_statement_trigger()');
	IF section IS NOT NULL THEN
		CALL pg_temp.sched_add_trigger(relation, 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
		                               pg_catalog.format('sched_section_trigger(%L)', section));
	END IF;
END $$;

ALTER TABLE sched_job_rows
	ADD confirmed integer, ADD stopping integer, ADD time_limit interval, ADD gated boolean, ADD blocked_by text,
	ADD retired_numbers integer[], ADD returning_numbers integer[], ADD needed integer,
	ADD kept_shares jsonb, ADD former_options jsonb,
	ADD asked_priority integer, ADD asked_duration interval, ADD asked_options jsonb;
CALL pg_temp.sched_track('sched_job_rows', 'jobs');

ALTER TABLE sched_placement_rows
	ADD convoy bigint, ADD has_arrived boolean, ADD since timestamptz, ADD started_at timestamptz, ADD deadline timestamptz,
	ADD began_at timestamptz, ADD period integer, ADD stop_outcome text, ADD stop_detail text, ADD shares jsonb;
COMMENT ON VIEW sched_placements IS 'where each instance is: active, held, stopping, or leaving and arriving during a move';
CREATE INDEX sched_placement_rows_id ON sched_placement_rows (id);
CREATE INDEX sched_placement_rows_deadline ON sched_placement_rows (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX sched_placement_rows_from ON sched_placement_rows (from_host) WHERE from_host IS NOT NULL;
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

ALTER TABLE sched_reservation_rows
	ADD first_predicted timestamptz, ADD is_promise boolean, ADD room_hosts integer[], ADD room_keys text[],
	ADD room_amounts bigint[];

CREATE OR REPLACE VIEW sched_reservations AS
	SELECT r.job, host, r.since, r.starts_at AS backfill_until
	FROM sched_reservation_rows r
	JOIN sched_job_rows j ON (j.name, j.arrival) = (r.job, r.arrival)
	LEFT JOIN pg_catalog.unnest(r.hosts) AS host ON true
	WHERE r.timed_out_at IS NULL AND j.gated IS NOT TRUE;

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

-- A job's life: heartbeats, reports and history

CREATE TABLE sched_heartbeat_rows (
	host text COLLATE "C" PRIMARY KEY,
	seen_at timestamptz NOT NULL,
	ttl interval NOT NULL,
	alive_until timestamptz NOT NULL,
	era bigint NOT NULL, -- see store/leases.h
	state text -- down or evacuated; NULL while the host is up
) WITH (fillfactor = 50);
CREATE INDEX sched_heartbeat_rows_down ON sched_heartbeat_rows (state) WHERE state IS NOT NULL;
COMMENT ON TABLE sched_heartbeat_rows IS 'internal: leases; see sched_heartbeats';
SELECT pg_catalog.pg_extension_config_dump('sched_heartbeat_rows', '');

CREATE FUNCTION sched_heartbeats_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_heartbeats_trigger() IS 'internal: reports restored and replicated leases';
CALL pg_temp.sched_track('sched_heartbeat_rows');
CALL pg_temp.sched_add_trigger('sched_heartbeat_rows', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                               'sched_heartbeats_trigger()');

CREATE VIEW sched_heartbeats AS
	SELECT host, state IS NULL AS alive, seen_at, alive_until FROM sched_heartbeat_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_heartbeats IS 'the hosts that are watched, and whether a cycle has found them down';

CREATE TYPE sched_duty AS (
	placement bigint, job text COLLATE "C", instance integer, state text, started_at timestamptz, stop_by timestamptz,
	peer text COLLATE "C", owner text COLLATE "C", resources sched_resources, devices text[], parts jsonb, attributes jsonb
);
COMMENT ON TYPE sched_duty IS 'a row of sched_heartbeat';

CREATE FUNCTION sched_heartbeat(host text, ttl interval DEFAULT '1 minute', options jsonb DEFAULT NULL)
	RETURNS SETOF sched_duty AS 'MODULE_PATHNAME' LANGUAGE C ROWS 20;
COMMENT ON FUNCTION sched_heartbeat IS 'says that a host is alive, and lists its placements';

CREATE FUNCTION sched_report(placement bigint, status text, detail text DEFAULT NULL) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_report IS 'says that a placement is running, confirmed, done, failed or interrupted';

CREATE FUNCTION sched_alter(job text, priority integer DEFAULT NULL, queue text DEFAULT NULL,
                            duration interval DEFAULT NULL, time_limit interval DEFAULT NULL,
                            renew_hold interval DEFAULT NULL, gated boolean DEFAULT NULL, options jsonb DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_alter IS 'changes a job''s terms';

CREATE FUNCTION sched_requeue(job text) RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_requeue IS 'stops a job, or its whole gang, so that it waits again, and counts the instances';

CREATE VIEW sched_requests AS
	SELECT name AS job, gang, coalesce(duration, time_limit) AS duration, time_limit, gated IS TRUE AS gated, blocked_by,
	       (SELECT pg_catalog.jsonb_object_agg(key, value)
	        FROM pg_catalog.jsonb_each(pg_catalog.jsonb_build_object(
	             'resources', resources::text, 'require_tags', require_tags, 'exclude_tags', exclude_tags,
	             'prefer_tags', prefer_tags, 'avoid_tags', avoid_tags, 'condition', condition, 'attributes', attributes,
	             'hosts', hosts, 'exclude_hosts', exclude_hosts, 'placement_groups', placement_groups,
	             'provider', provider, 'options', terms.options, 'count', count, 'min_count', min_count, 'mode', mode,
	             'priority', priority, 'queue', queue, 'owner', owner, 'owner_groups', owner_groups, 'gang', gang,
	             'gang_size', gang_size, 'duration', duration, 'hold', hold, 'force', forced))
	        WHERE value <> 'null'::jsonb) AS request
	FROM sched_job_rows j,
	     -- A key may have been typed in any case, and with blanks around it.
	     LATERAL (SELECT pg_catalog.jsonb_object_agg(pg_catalog.lower(pg_catalog.btrim(key, E' \t\n\r\f\x0b') COLLATE "C"), value)
	              FROM pg_catalog.jsonb_each(j.options)) AS stored (options),
	     -- sched_alter's arguments leave the stored options as they were, so that a repeated submit is known.
	     LATERAL (SELECT nullif(coalesce(stored.options, '{}') OPERATOR(pg_catalog.||) pg_catalog.jsonb_strip_nulls(
	                  pg_catalog.jsonb_build_object(
	                      'time_limit', time_limit,
	                      'gated', CASE WHEN gated OR pg_catalog.jsonb_exists(stored.options, 'gated') THEN gated IS TRUE END)),
	                  '{}')) AS terms (options);
COMMENT ON VIEW sched_requests IS 'what each job asks for, on what terms, and what keeps it waiting';

CREATE TABLE sched_group_rows (
	name text COLLATE "C" PRIMARY KEY,
	policy text NOT NULL,
	topology text,
	strict boolean NOT NULL,
	max_per_domain integer NOT NULL,
	max_skew integer NOT NULL
) WITH (fillfactor = 70);
COMMENT ON TABLE sched_group_rows IS 'internal: the groups of the option "groups" that jobs share';
SELECT pg_catalog.pg_extension_config_dump('sched_group_rows', '');

CREATE TABLE sched_group_job_rows (name text COLLATE "C", job text COLLATE "C", PRIMARY KEY (name, job));
COMMENT ON TABLE sched_group_job_rows IS 'internal: the jobs that have each of those groups';
SELECT pg_catalog.pg_extension_config_dump('sched_group_job_rows', '');

CREATE TABLE sched_gang_rows (gang text COLLATE "C", arrival bigint, PRIMARY KEY (gang, arrival));
COMMENT ON TABLE sched_gang_rows IS 'internal: the members of gangs that are done';
SELECT pg_catalog.pg_extension_config_dump('sched_gang_rows', '');

CREATE TABLE sched_past_use_rows (
	queue text COLLATE "C",
	resource text COLLATE "C",
	sampled_at timestamptz NOT NULL,
	average float8 NOT NULL,
	held float8 NOT NULL,
	PRIMARY KEY (queue, resource)
);
COMMENT ON TABLE sched_past_use_rows IS 'internal: what the queues with a half-life have used, in thousandths';
SELECT pg_catalog.pg_extension_config_dump('sched_past_use_rows', '');

CREATE TABLE sched_history_rows (
	placement bigint,
	submitted_at timestamptz NOT NULL,
	began_at timestamptz NOT NULL,
	ended_at timestamptz,
	period integer,
	instance integer NOT NULL,
	job text COLLATE "C" NOT NULL,
	host text COLLATE "C" NOT NULL,
	devices text[] NOT NULL,
	resources sched_resources NOT NULL,
	attributes jsonb,
	queue text COLLATE "C",
	owner text COLLATE "C" NOT NULL,
	outcome text NOT NULL,
	detail text,
	PRIMARY KEY (ended_at, placement, period)
);
CREATE INDEX sched_history_rows_job ON sched_history_rows (job);
COMMENT ON TABLE sched_history_rows IS 'internal: the periods that have ended; see sched_history';
SELECT pg_catalog.pg_extension_config_dump('sched_history_rows', '');

CREATE VIEW sched_history AS
	SELECT placement, job, instance, host, devices, resources, attributes, queue, owner,
	       submitted_at, began_at, ended_at, outcome, detail
	FROM sched_history_rows
	UNION ALL
	SELECT p.id, p.job, p.instance, p.host, p.devices, p.resources, j.attributes, j.queue, j.owner,
	       j.submitted_at, coalesce(p.began_at, p.placed_at), NULL, NULL, NULL
	FROM sched_placement_rows p JOIN sched_job_rows j ON j.name = p.job
	WHERE p.state <> 'arriving'::text;
COMMENT ON VIEW sched_history IS 'what each instance has had, from when to when, and how that ended';

-- Pools and parts

CREATE TABLE sched_pools (
	name text COLLATE "C" PRIMARY KEY,
	resource text COLLATE "C" NOT NULL,
	capacity numeric NOT NULL,
	topology text COLLATE "C",
	domain text COLLATE "C",
	sticky boolean NOT NULL DEFAULT false,
	tags text[] DEFAULT '{}',
	attributes jsonb DEFAULT '{}',
	enabled boolean NOT NULL DEFAULT true
);
CREATE INDEX sched_pools_reach ON sched_pools (topology, domain) WHERE topology IS NOT NULL;
COMMENT ON TABLE sched_pools IS 'what several hosts draw on: a storage cluster, a subnet, a rack''s power, a licence';
COMMENT ON COLUMN sched_pools.name IS 'how parts name the pool';
COMMENT ON COLUMN sched_pools.resource IS 'what it supplies';
COMMENT ON COLUMN sched_pools.capacity IS 'how much it holds';
COMMENT ON COLUMN sched_pools.topology IS 'the attribute by which it reaches hosts; NULL to reach every host';
COMMENT ON COLUMN sched_pools.domain IS 'the value that this attribute has on those hosts';
COMMENT ON COLUMN sched_pools.sticky IS 'an instance keeps what it has of the pool when it moves or waits again';
COMMENT ON COLUMN sched_pools.tags IS 'for the tag lists of parts';
COMMENT ON COLUMN sched_pools.attributes IS 'for the conditions of parts, and for align';
COMMENT ON COLUMN sched_pools.enabled IS 'a disabled pool gains nothing';
SELECT pg_catalog.pg_extension_config_dump('sched_pools', '');

CREATE FUNCTION sched_pool_check_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_pool_check_trigger() IS 'internal: checks a pool by itself';
CALL pg_temp.sched_track('sched_pools', 'config');
CALL pg_temp.sched_add_trigger('sched_pools', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_pool_check_trigger()');

CREATE FUNCTION sched_pools_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_pools_trigger() IS 'internal: checks pools against the work on the hosts that they reach';
CALL pg_temp.sched_add_trigger('sched_pools', 'sched_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'sched_pools_trigger()');
CREATE TRIGGER sched_inserted AFTER INSERT ON sched_pools REFERENCING NEW TABLE new_pools
	FOR EACH STATEMENT EXECUTE FUNCTION sched_pools_trigger();
CREATE TRIGGER sched_updated AFTER UPDATE ON sched_pools REFERENCING OLD TABLE old_pools NEW TABLE new_pools
	FOR EACH STATEMENT EXECUTE FUNCTION sched_pools_trigger();
CREATE TRIGGER sched_deleted AFTER DELETE ON sched_pools REFERENCING OLD TABLE old_pools
	FOR EACH STATEMENT EXECUTE FUNCTION sched_pools_trigger();
ALTER TABLE sched_pools
	ENABLE ALWAYS TRIGGER sched_inserted, ENABLE ALWAYS TRIGGER sched_updated, ENABLE ALWAYS TRIGGER sched_deleted;

CREATE TABLE sched_pool_accounts (
	key text COLLATE "C" PRIMARY KEY, -- the pool, and the number of the stripe
	capacity bigint NOT NULL,
	free bigint NOT NULL,
	is_overdrawn boolean NOT NULL,
	promises bigint NOT NULL -- how many have been made of the pool
) WITH (fillfactor = 20);
COMMENT ON TABLE sched_pool_accounts IS 'internal: what is free of each pool, dealt over the rows that claims lock';
CALL pg_temp.sched_add_trigger('sched_pool_accounts', 'sched_discard', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW',
                               'sched_discard_trigger()', 'REPLICA');

CREATE TABLE sched_device_traits (
	host text COLLATE "C",
	device text COLLATE "C",
	tags text[] DEFAULT '{}',
	attributes jsonb DEFAULT '{}',
	PRIMARY KEY (host, device)
);
COMMENT ON TABLE sched_device_traits IS 'what parts can tell devices by';
COMMENT ON COLUMN sched_device_traits.host IS 'the host that has the device';
COMMENT ON COLUMN sched_device_traits.device IS 'its name in sched_devices';
COMMENT ON COLUMN sched_device_traits.tags IS 'for the tag lists of parts';
COMMENT ON COLUMN sched_device_traits.attributes IS 'for the conditions of parts, and for align';
SELECT pg_catalog.pg_extension_config_dump('sched_device_traits', '');

CREATE FUNCTION sched_traits_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_traits_trigger() IS 'internal: checks traits against their device, and guards its host against claims';
CALL pg_temp.sched_track('sched_device_traits');
CALL pg_temp.sched_add_trigger('sched_device_traits', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                               'sched_traits_trigger()');

-- A placement with no parts and no pools stores only its devices.
CREATE VIEW sched_parts AS
	SELECT p.id AS placement, p.job, p.instance, s.part, s.resource COLLATE "C", s.amount,
	       s.device COLLATE "C", s.pool COLLATE "C"
	FROM sched_placement_rows p,
	     pg_catalog.jsonb_to_recordset(p.shares) AS s (part integer, resource text, amount numeric, device text, pool text)
	WHERE p.shares IS NOT NULL
	UNION ALL
	SELECT p.id, p.job, p.instance, 0, d.resource, pg_catalog.trim_scale(s.amount::numeric * 0.001), d.name, NULL
	FROM sched_placement_rows p,
	     ROWS FROM (pg_catalog.unnest(p.devices), pg_catalog.unnest(p.device_amounts)) AS s (name, amount), sched_devices d
	WHERE p.shares IS NULL AND p.device_amounts IS NOT NULL AND d.host = p.host AND d.name = s.name;
COMMENT ON VIEW sched_parts IS 'what each part of a placement has, and from which device or pool';

CREATE VIEW sched_pool_usage AS
	SELECT o.name AS pool, o.resource, o.capacity, pg_catalog.trim_scale(coalesce(u.amount, 0.0)) AS used, o.enabled
	FROM sched_pools o LEFT JOIN (
		SELECT s.pool COLLATE "C", pg_catalog.sum(s.amount - coalesce(s.credit, 0.0)) AS amount
		FROM (SELECT shares FROM sched_placement_rows WHERE shares IS NOT NULL
		      UNION ALL
		      SELECT kept_shares FROM sched_job_rows WHERE waiting IS NOT NULL AND kept_shares IS NOT NULL) h,
		     pg_catalog.jsonb_to_recordset(h.shares) AS s (amount numeric, pool text, credit numeric)
		GROUP BY 1) u ON u.pool = o.name;
COMMENT ON VIEW sched_pool_usage IS 'how much of each pool is in use';

CREATE OR REPLACE VIEW sched_overview AS
	-- Name by name, since the fleet may have more of them than one value can.
	WITH alike AS (
		SELECT is_use, map, pg_catalog.count(*)::numeric AS hosts
		FROM sched_host_usage, LATERAL (VALUES (false, allocatable), (true, used)) AS maps (is_use, map)
		WHERE enabled GROUP BY is_use, map
	), totals AS (
		SELECT name COLLATE "C", pg_catalog.sum(hosts * (map -> name)) FILTER (WHERE NOT is_use) AS offered,
		       coalesce(pg_catalog.sum(hosts * (map -> name)) FILTER (WHERE is_use), 0.0) AS used
		FROM alike, pg_catalog.jsonb_object_keys(map::jsonb) AS name
		GROUP BY name
	), amounts AS (
		-- What comes from a pool counts for its host too only if that has plain capacity of the resource.
		SELECT name, offered, used - coalesce(drawn, 0.0) AS used
		FROM totals LEFT JOIN (
			SELECT s.resource COLLATE "C" AS name, pg_catalog.sum(s.amount) AS drawn
			FROM sched_placement_rows p JOIN sched_hosts h ON h.name = p.host,
			     pg_catalog.jsonb_to_recordset(p.shares) AS s (resource text, amount numeric, pool text)
			WHERE p.shares IS NOT NULL AND h.enabled AND s.pool IS NOT NULL AND coalesce(h.capacity -> s.resource, 0.0) = 0.0
			GROUP BY 1) pooled USING (name)
	), pools AS (
		SELECT resource AS name, pg_catalog.sum(capacity) AS offered, pg_catalog.sum(used) AS used
		FROM sched_pool_usage WHERE enabled GROUP BY resource
	)
	SELECT item,
	       pg_catalog.rpad(pg_catalog.repeat('#', CASE WHEN share > 1.0 THEN 20 ELSE share * 20.0 END::integer), 20, '.') AS bar,
	       (share * 100.0)::bigint AS percent, detail
	FROM (
		SELECT 1 AS part, name || suffix AS item, used / offered AS share,
		       pg_catalog.split_part(sched_resources(name, used)::text, '=', 2) || ' of ' ||
		       pg_catalog.split_part(sched_resources(name, offered)::text, '=', 2) AS detail
		FROM (SELECT *, ''::text AS suffix FROM amounts UNION ALL SELECT *, ' in pools' FROM pools) supplies
		WHERE offered > 0.0
		UNION ALL
		SELECT 2, 'pending', NULL,
		       pg_catalog.format('%s instance%s of %s job%s', instances, CASE instances WHEN 1 THEN '' ELSE 's' END,
		                         jobs, CASE jobs WHEN 1 THEN '' ELSE 's' END)
		FROM (SELECT coalesce(pg_catalog.sum(count - placed), 0) AS instances, pg_catalog.count(*) AS jobs
		      FROM sched_job_rows WHERE waiting IS NOT NULL) pending
		UNION ALL
		SELECT 3, 'reserved', NULL,
		       coalesce(hosts::text || CASE hosts WHEN 1 THEN ' host for ' ELSE ' hosts for ' END || job, 'nothing')
		FROM (SELECT pg_catalog.count(DISTINCT host) AS hosts,
		             CASE WHEN pg_catalog.count(DISTINCT job) > 1 THEN pg_catalog.count(DISTINCT job)::text || ' jobs'::text
		                  ELSE pg_catalog.min(job) END AS job
		      FROM sched_reservations) reserved
	) lines
	ORDER BY part, item;

-- The calendar

CREATE TABLE sched_windows (
	name text COLLATE "C" PRIMARY KEY,
	during tstzrange NOT NULL,
	notice interval DEFAULT '0',
	hosts text[],
	condition text,
	queue text COLLATE "C"
);
COMMENT ON TABLE sched_windows IS 'periods in which hosts take no work, or only that of one queue';
COMMENT ON COLUMN sched_windows.name IS 'the window';
COMMENT ON COLUMN sched_windows.during IS 'the period';
COMMENT ON COLUMN sched_windows.notice IS 'how long before the period work with no duration is turned away';
COMMENT ON COLUMN sched_windows.hosts IS 'the hosts, by name';
COMMENT ON COLUMN sched_windows.condition IS 'over host; where there are names too, a host must meet both';
COMMENT ON COLUMN sched_windows.queue IS 'the queue whose work is let in, with those below it; NULL for none';
SELECT pg_catalog.pg_extension_config_dump('sched_windows', '');

CREATE FUNCTION sched_windows_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_windows_trigger() IS 'internal: checks a window';
CALL pg_temp.sched_track('sched_windows', 'config');
CALL pg_temp.sched_add_trigger('sched_windows', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_windows_trigger()');

CREATE TYPE sched_prediction AS (job text COLLATE "C", rank integer, expected_start timestamptz, blocked_by text);
COMMENT ON TYPE sched_prediction IS 'a row of sched_forecast';

CREATE FUNCTION sched_forecast(job text DEFAULT NULL) RETURNS SETOF sched_prediction
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION sched_forecast IS 'when one pending job, or each, is expected to start';

-- Rebalancing

CREATE TYPE sched_planned_move AS (
	wave integer, job text COLLATE "C", instance integer, from_host text COLLATE "C", to_host text COLLATE "C", reason text);
COMMENT ON TYPE sched_planned_move IS 'a row of sched_rebalance';

CREATE FUNCTION sched_rebalance(goal text, max_moves integer DEFAULT 50, hosts text[] DEFAULT NULL, job text DEFAULT NULL,
                                apply boolean DEFAULT false, options jsonb DEFAULT NULL) RETURNS SETOF sched_planned_move
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION sched_rebalance IS 'plans moves that pack, spread, fit a job or repair; with apply, starts the first wave';

-- Rights

DO $$
DECLARE
	used record;
BEGIN
	FOR used IN
		SELECT key, pg_catalog.min(path) AS path
		FROM sched_queues,
		     LATERAL (VALUES (properties), (template -> 'properties'::text)) AS maps (map),
		     pg_catalog.unnest('{application.sort.policy, job.modes, job.provider, preemption.delay, preemption.minruntime,
		                         preemption.policy, priority.max, stop.grace, time.limit, usage.halflife}'::text[]) AS key
		WHERE map ? key AND (key <> 'application.sort.policy'::text OR (map ->> key) ~* '^[[:space:]]*(owner|slowdown)[[:space:]]*$'::text)
		GROUP BY key ORDER BY key
	LOOP
		RAISE WARNING 'queue property "%" now has a meaning, and queue "%" sets it', used.key, used.path;
	END LOOP;
END $$;

-- It runs a statement as if no script were running, so that pg_dump keeps what that grants.
CREATE FUNCTION pg_temp.sched_run_as_user(statement text) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- New objects are the owner's alone, whatever ALTER DEFAULT PRIVILEGES says. Then each role gets those of its
-- level, which is known by an object of 0.1.0 that the role has.
DO $$
DECLARE
	guarded record;
	grantee text;
BEGIN
	FOR guarded IN
		SELECT * FROM sched_guarded_objects WHERE object <> ALL (ARRAY(
			SELECT CASE classid WHEN 'pg_proc'::regclass::oid THEN pg_catalog.format('ROUTINE %s', objid::regprocedure)
			                    ELSE pg_catalog.format('TABLE %s', objid::regclass) END
			FROM pg_temp.sched_released WHERE classid IN ('pg_proc'::regclass::oid, 'pg_class'::regclass::oid)))
	LOOP
		FOR grantee IN
			SELECT a.grantee::regrole::text FROM pg_catalog.aclexplode(guarded.acl) a
			WHERE a.grantee <> 0::oid AND a.grantee <> guarded.owner
			UNION SELECT 'PUBLIC'
		LOOP
			EXECUTE pg_catalog.format('REVOKE ALL ON %s FROM %s', guarded.object, grantee);
		END LOOP;
	END LOOP;

	FOR guarded IN
		SELECT DISTINCT l.privileges, CASE a.grantee WHEN 0::oid THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS role
		FROM (VALUES (pg_catalog.format('TABLE %s', 'sched_jobs'::regclass), 'SELECT',
		              'SELECT ON sched_heartbeats, sched_requests, sched_history'),
		             (pg_catalog.format('TABLE %s', 'sched_jobs'::regclass), 'SELECT', 'SELECT ON sched_windows'),
		             (pg_catalog.format('TABLE %s', 'sched_jobs'::regclass), 'SELECT',
		              'SELECT ON sched_pools, sched_device_traits, sched_pool_usage, sched_parts'),
		             (pg_catalog.format('TABLE %s', 'sched_jobs'::regclass), 'SELECT', 'EXECUTE ON FUNCTION sched_forecast(text)'),
		             (pg_catalog.format('ROUTINE %s', 'sched_drain(text, boolean)'::regprocedure), 'EXECUTE',
		              'EXECUTE ON FUNCTION sched_rebalance(text, integer, text[], text, boolean, jsonb)'),
		             (pg_catalog.format('ROUTINE %s', 'sched_rebuild()'::regprocedure), 'EXECUTE',
		              'INSERT, UPDATE, DELETE, TRUNCATE ON sched_windows, sched_pools, sched_device_traits'),
		             (pg_catalog.format('ROUTINE %s', 'sched_release(text, integer)'::regprocedure), 'EXECUTE',
		              'EXECUTE ON FUNCTION sched_heartbeat(text, interval, jsonb), sched_report(bigint, text, text),
		                       sched_alter(text, integer, text, interval, interval, interval, boolean, jsonb),
		                       sched_requeue(text)')) AS l (marker, kind, privileges)
		JOIN sched_guarded_objects o ON o.object = l.marker, pg_catalog.aclexplode(o.acl) a
		WHERE a.privilege_type = l.kind AND a.grantee <> o.owner
	LOOP
		PERFORM pg_temp.sched_run_as_user(pg_catalog.format('GRANT %s TO %s', guarded.privileges, guarded.role));
	END LOOP;
END $$;

DROP FUNCTION pg_temp.sched_run_as_user;
DROP PROCEDURE pg_temp.sched_track, pg_temp.sched_add_trigger;
DROP TABLE pg_temp.sched_released;
