
-- Jobs and their placements

CREATE SEQUENCE sched_ids;
COMMENT ON SEQUENCE sched_ids IS 'internal: numbers placements, and jobs as they arrive';
SELECT pg_catalog.pg_extension_config_dump('sched_ids', '');

CREATE TABLE sched_job_rows (
	name text COLLATE "C" PRIMARY KEY,

	resources sched_resources NOT NULL,
	require_tags text[], exclude_tags text[], prefer_tags text[], avoid_tags text[],
	condition text, attributes jsonb, hosts text[], exclude_hosts text[],
	placement_groups text[], provider text, options jsonb,

	count integer NOT NULL, min_count integer NOT NULL, placed integer NOT NULL,
	mode text NOT NULL, priority integer NOT NULL,
	queue text COLLATE "C", owner text COLLATE "C" NOT NULL, owner_groups text[],
	gang text COLLATE "C", gang_size integer,
	duration interval, hold interval,
	reason text,
	submitted_at timestamptz NOT NULL,
	arrival bigint NOT NULL,
	waiting bigint, -- not NULL while instances are pending

	forced boolean NOT NULL, skips_default_tags boolean NOT NULL,
	first_host text COLLATE "C", attachment text COLLATE "C",
	asked_queue text, asked_resources sched_resources, asked_count integer NOT NULL, asked_min_count integer NOT NULL,
	default_provider text,
	waiting_kind bigint, -- then a hash of all that decides whether it can start
	confirmed integer, -- pending instances that were confirmed before they lost their hosts
	stopping integer, time_limit interval, gated boolean, blocked_by text,
	retired_numbers integer[], returning_numbers integer[], -- the first and the last of each run; see planner/job.h
	needed integer,
	kept_shares jsonb, -- what pending instances keep of sticky pools; see engine/kept.h
	former_options jsonb, -- while its row migrates to other parts
	asked_priority integer, asked_duration interval, asked_options jsonb -- once sched_alter has changed any of the three
);
CREATE INDEX sched_job_rows_waiting ON sched_job_rows (waiting, waiting_kind, arrival) WHERE waiting IS NOT NULL;
CREATE INDEX sched_job_rows_queue ON sched_job_rows (queue) WHERE queue IS NOT NULL;
CREATE INDEX sched_job_rows_gang ON sched_job_rows (gang) WHERE gang IS NOT NULL;
COMMENT ON TABLE sched_job_rows IS 'internal: jobs; see sched_jobs';
SELECT pg_catalog.pg_extension_config_dump('sched_job_rows', '');
CALL pg_temp.sched_track('sched_job_rows', 'jobs');

CREATE TABLE sched_placement_rows (
	id bigint,
	job text COLLATE "C",
	instance integer,
	host text COLLATE "C" NOT NULL,
	devices text[] NOT NULL,
	resources sched_resources NOT NULL,
	state text NOT NULL,
	placed_at timestamptz NOT NULL,
	held_until timestamptz,
	ends_at timestamptz,
	device_amounts bigint[], -- in thousandths
	groups text[],
	project text,
	exclusive boolean NOT NULL,
	condition text, -- of an instance on devices, for its shape
	from_host text COLLATE "C", -- of an arriving instance
	balanced_in text[], -- the domains in which it kept the balance of a group when it was placed
	convoy bigint, -- the same for the instances that move as a whole
	has_arrived boolean, -- such an instance is confirmed, and waits for the others
	since timestamptz, -- when the instance was placed, if that was before placed_at
	started_at timestamptz,
	deadline timestamptz, -- its time limit or, while it is stopping, the end of its grace
	began_at timestamptz, period integer, -- of its open period of history, if that is not its first
	stop_outcome text, stop_detail text,
	shares jsonb, -- of an instance with parts or pools; see engine/shares.h
	PRIMARY KEY (job, instance, id)
);
CREATE INDEX sched_placement_rows_host ON sched_placement_rows (host);
CREATE INDEX sched_placement_rows_held ON sched_placement_rows (held_until) WHERE held_until IS NOT NULL;
CREATE INDEX sched_placement_rows_convoy ON sched_placement_rows (convoy) WHERE convoy IS NOT NULL;
CREATE INDEX sched_placement_rows_ends ON sched_placement_rows (ends_at) WHERE ends_at IS NOT NULL;
CREATE INDEX sched_placement_rows_id ON sched_placement_rows (id);
CREATE INDEX sched_placement_rows_deadline ON sched_placement_rows (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX sched_placement_rows_from ON sched_placement_rows (from_host) WHERE from_host IS NOT NULL;
COMMENT ON TABLE sched_placement_rows IS 'internal: placements; see sched_placements';
SELECT pg_catalog.pg_extension_config_dump('sched_placement_rows', '');

CREATE FUNCTION sched_placements_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_placements_trigger() IS 'internal: adds restored and replicated placements to the totals';
CALL pg_temp.sched_add_trigger('sched_placement_rows', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                               'sched_placements_trigger()');
CALL pg_temp.sched_add_trigger('sched_placement_rows', 'sched_truncate', 'AFTER TRUNCATE', 'STATEMENT',
                               'sched_placements_trigger()');

-- The subqueries keep these views from being updatable: work changes through the verbs.
CREATE VIEW sched_placements AS
	SELECT id, job, instance, host, devices, resources, state, placed_at, held_until
	FROM sched_placement_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_placements IS 'where each instance is: active, held, stopping, or leaving and arriving during a move';

CREATE VIEW sched_jobs AS
	SELECT name, CASE WHEN placed = 0 THEN 'pending' WHEN placed < count THEN 'partial' ELSE 'placed' END AS state,
	       count, placed, resources, attributes, priority, queue, owner, reason, submitted_at
	FROM sched_job_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_jobs IS 'every job: pending, partial or placed';

CREATE FUNCTION sched_rebuild() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_rebuild IS 'computes the totals again from the placements';
