-- The cycle: policies, reservations, the record of what was done, and the worker

CREATE TABLE sched_policies (
	name text COLLATE "C" PRIMARY KEY,
	task_dist float8 NOT NULL,
	var_cpu_share float8,
	current boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE sched_policies IS 'the policies that taskDist, round-robin and rev-round-robin switch among';
COMMENT ON COLUMN sched_policies.name IS 'first-fit, bin-packing, max-min or max-greedymins';
COMMENT ON COLUMN sched_policies.task_dist IS 'the light instances per heavy one that it suits; 0 leaves it out';
COMMENT ON COLUMN sched_policies.var_cpu_share IS 'kept from a policy file, and not used';
COMMENT ON COLUMN sched_policies.current IS 'whether it was the last one used; marking one unmarks the rest';
SELECT pg_catalog.pg_extension_config_dump('sched_policies', '');

CREATE FUNCTION sched_policies_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_policies_trigger() IS 'internal: checks a policy, and keeps only one current';
CALL pg_temp.sched_add_trigger('sched_policies', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_policies_trigger()');
CALL pg_temp.sched_add_trigger('sched_policies', 'sched_change', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_policies_trigger()', '');

CREATE TABLE sched_reservation_rows (
	arrival bigint PRIMARY KEY, -- of the job
	job text COLLATE "C" NOT NULL,
	gang text COLLATE "C",
	since timestamptz NOT NULL,
	starts_at timestamptz NOT NULL,
	hosts text[] COLLATE "C",
	timed_out_at timestamptz, -- NULL for one in force
	first_predicted timestamptz,
	is_promise boolean,
	-- What it needs of each resource and device, by place in "hosts". A host with no entry is needed whole.
	room_hosts integer[],
	room_keys text[],
	room_amounts bigint[]
);
COMMENT ON TABLE sched_reservation_rows IS 'internal: the target, and jobs that sit out after a time-out';
SELECT pg_catalog.pg_extension_config_dump('sched_reservation_rows', '');
CALL pg_temp.sched_track('sched_reservation_rows', 'reservation');

CREATE VIEW sched_reservations AS
	SELECT r.job, host, r.since, r.starts_at AS backfill_until
	FROM sched_reservation_rows r
	JOIN sched_job_rows j ON (j.name, j.arrival) = (r.job, r.arrival)
	LEFT JOIN pg_catalog.unnest(r.hosts) AS host ON true
	WHERE r.timed_out_at IS NULL AND j.gated IS NOT TRUE;
COMMENT ON VIEW sched_reservations IS 'the hosts that are being drained for a waiting job';

CREATE TABLE sched_event_rows (
	id bigint PRIMARY KEY,
	at timestamptz NOT NULL,
	action text NOT NULL,
	job text COLLATE "C" NOT NULL,
	instance integer,
	host text COLLATE "C"
);
COMMENT ON TABLE sched_event_rows IS 'internal: events; see sched_events';
SELECT pg_catalog.pg_extension_config_dump('sched_event_rows', '');

CREATE VIEW sched_events AS SELECT id, at, action, job, instance, host FROM sched_event_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_events IS 'what recent cycles did; ids rise in commit order with no gaps';

CREATE TABLE sched_cycle_rows (
	id bigint PRIMARY KEY,
	started_at timestamptz NOT NULL,
	duration interval NOT NULL,
	policy text NOT NULL,
	task_distribution float8,
	placed bigint NOT NULL,
	pending bigint NOT NULL
);
COMMENT ON TABLE sched_cycle_rows IS 'internal: cycles; see sched_cycles';
SELECT pg_catalog.pg_extension_config_dump('sched_cycle_rows', '');

CREATE VIEW sched_cycles AS
	SELECT id, started_at, duration, policy, task_distribution, placed, pending
	FROM sched_cycle_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_cycles IS 'the last 1,000 cycles, or windows where policies switch';

CREATE TYPE sched_action AS (action text, job text COLLATE "C", instance integer, host text COLLATE "C");
COMMENT ON TYPE sched_action IS 'a row of sched_run';

CREATE FUNCTION sched_run(policy text DEFAULT 'score', window_size integer DEFAULT NULL, max_jobs integer DEFAULT NULL)
	RETURNS SETOF sched_action AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_run IS 'ends lapsed holds, places pending work, and reserves hosts for what still waits';

CREATE TYPE sched_policy_choice AS (policy text, task_distribution float8, window_size integer);
COMMENT ON TYPE sched_policy_choice IS 'the row of sched_next_policy';

CREATE FUNCTION sched_next_policy(criterion text DEFAULT 'taskDist', window_size integer DEFAULT NULL)
	RETURNS sched_policy_choice AS 'MODULE_PATHNAME' LANGUAGE C STABLE;
COMMENT ON FUNCTION sched_next_policy IS 'the policy that switching would choose for the next window';

CREATE FUNCTION sched_load_policies(config jsonb) RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_load_policies IS 'replaces sched_policies from an Elektron policy file, and counts them';

CREATE FUNCTION sched_load_workload(workload jsonb, watts_as_resource boolean DEFAULT false,
                                    class_map boolean DEFAULT false)
	RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_load_workload IS 'submits the tasks of an Elektron workload file as batch jobs, and counts them';

CREATE TABLE sched_worker_rows (policy text COLLATE "C" PRIMARY KEY);
COMMENT ON TABLE sched_worker_rows IS 'internal: one row while a worker is wanted';
SELECT pg_catalog.pg_extension_config_dump('sched_worker_rows', '');

CREATE FUNCTION sched_start_worker(policy text DEFAULT 'score') RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_start_worker IS 'runs the cycle in the background, and returns the process id';

CREATE FUNCTION sched_stop_worker() RETURNS boolean AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_stop_worker IS 'stops the worker at commit, and tells whether there was one';

CREATE VIEW sched_overview AS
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
COMMENT ON VIEW sched_overview IS 'the use of each resource on enabled hosts, pending work and the reservation, for \watch';
