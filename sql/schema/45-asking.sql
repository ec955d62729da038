
-- Asking where work could go
--
-- These call users' plugins, which may do what no parallel query allows.

CREATE TYPE sched_candidate AS (
	rank integer, host text COLLATE "C", preference integer, score float8, fits bigint, free sched_resources
);
COMMENT ON TYPE sched_candidate IS 'a row of sched_place';

CREATE FUNCTION sched_place(
	resources sched_resources DEFAULT NULL,
	require_tags text[] DEFAULT NULL, exclude_tags text[] DEFAULT NULL,
	prefer_tags text[] DEFAULT NULL, avoid_tags text[] DEFAULT NULL,
	condition text DEFAULT NULL, attributes jsonb DEFAULT NULL,
	hosts text[] DEFAULT NULL, exclude_hosts text[] DEFAULT NULL,
	placement_groups text[] DEFAULT NULL, provider text DEFAULT NULL, options jsonb DEFAULT NULL,
	top integer DEFAULT 10
) RETURNS SETOF sched_candidate AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL UNSAFE ROWS 10;
COMMENT ON FUNCTION sched_place IS 'the best hosts for a request';

CREATE TYPE sched_explanation AS (
	host text COLLATE "C", ok boolean, predicate text, reason text, permanent boolean,
	preference integer, score float8, scores jsonb, tags text[], warnings text[]
);
COMMENT ON TYPE sched_explanation IS 'a row of sched_explain and sched_explain_job';

CREATE FUNCTION sched_explain(
	resources sched_resources DEFAULT NULL,
	require_tags text[] DEFAULT NULL, exclude_tags text[] DEFAULT NULL,
	prefer_tags text[] DEFAULT NULL, avoid_tags text[] DEFAULT NULL,
	condition text DEFAULT NULL, attributes jsonb DEFAULT NULL,
	hosts text[] DEFAULT NULL, exclude_hosts text[] DEFAULT NULL,
	placement_groups text[] DEFAULT NULL, provider text DEFAULT NULL, options jsonb DEFAULT NULL
) RETURNS SETOF sched_explanation AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION sched_explain IS 'the verdict on every host for a request';

CREATE FUNCTION sched_explain_job(job text) RETURNS SETOF sched_explanation
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION sched_explain_job IS 'the verdict on every host for the next instance of a job';
