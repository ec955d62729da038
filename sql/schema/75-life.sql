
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

CREATE TABLE sched_gang_rows (gang text COLLATE "C", arrival bigint, PRIMARY KEY (gang, arrival));
COMMENT ON TABLE sched_gang_rows IS 'internal: the members of gangs that are done';
SELECT pg_catalog.pg_extension_config_dump('sched_gang_rows', '');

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
