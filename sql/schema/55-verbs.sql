
-- Placing, changing and ending work

CREATE TYPE sched_placement AS (
	job text COLLATE "C", instance integer, host text COLLATE "C", devices text[], resources sched_resources, state text
);
COMMENT ON TYPE sched_placement IS 'a row of sched_submit and of the verbs that change a job';

CREATE FUNCTION sched_submit(
	job text,
	resources sched_resources DEFAULT NULL,
	require_tags text[] DEFAULT NULL, exclude_tags text[] DEFAULT NULL,
	prefer_tags text[] DEFAULT NULL, avoid_tags text[] DEFAULT NULL,
	condition text DEFAULT NULL, attributes jsonb DEFAULT NULL,
	hosts text[] DEFAULT NULL, exclude_hosts text[] DEFAULT NULL,
	placement_groups text[] DEFAULT NULL, provider text DEFAULT NULL, options jsonb DEFAULT NULL,
	count integer DEFAULT 1, min_count integer DEFAULT NULL, mode text DEFAULT 'now', priority integer DEFAULT 0,
	queue text DEFAULT NULL, owner text DEFAULT NULL, owner_groups text[] DEFAULT NULL,
	gang text DEFAULT NULL, gang_size integer DEFAULT NULL,
	duration interval DEFAULT NULL, hold interval DEFAULT NULL, force boolean DEFAULT false
) RETURNS SETOF sched_placement AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION sched_submit IS 'chooses hosts for a job and claims them, or leaves the job pending';

CREATE FUNCTION sched_release(job text, instance integer DEFAULT NULL) RETURNS integer
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_release IS 'ends a job or one of its instances, and counts the placed instances that it ended';

CREATE FUNCTION sched_resize(job text, resources sched_resources DEFAULT NULL, count integer DEFAULT NULL)
	RETURNS SETOF sched_placement AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION sched_resize IS 'changes a job''s amounts or its count, where it is';

CREATE FUNCTION sched_move(job text, instance integer DEFAULT 1, host text DEFAULT NULL,
                           exclude_hosts text[] DEFAULT NULL, resources sched_resources DEFAULT NULL)
	RETURNS SETOF sched_placement AS 'MODULE_PATHNAME' LANGUAGE C ROWS 2;
COMMENT ON FUNCTION sched_move IS 'claims another host for an instance, and holds both ends';

CREATE FUNCTION sched_confirm(job text, instance integer DEFAULT NULL) RETURNS SETOF sched_placement
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION sched_confirm IS 'keeps a job''s holds and moves';

CREATE FUNCTION sched_revert(job text, instance integer DEFAULT NULL) RETURNS SETOF sched_placement
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION sched_revert IS 'undoes a job''s holds and moves';

CREATE TYPE sched_drained AS (job text COLLATE "C", instance integer, to_host text COLLATE "C", reason text);
COMMENT ON TYPE sched_drained IS 'a row of sched_drain';

CREATE FUNCTION sched_drain(host text, lost boolean DEFAULT false) RETURNS SETOF sched_drained
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 20;
COMMENT ON FUNCTION sched_drain IS 'disables a host, and starts a move for each instance on it';

CREATE TYPE sched_problem AS (problem text, object text COLLATE "C", detail text);
COMMENT ON TYPE sched_problem IS 'a row of sched_check';

CREATE FUNCTION sched_check() RETURNS SETOF sched_problem
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION sched_check IS 'audits totals, groups, quotas and rules; no rows when all is well';
