-- Conditions

CREATE FUNCTION sched_eval(condition text, input jsonb DEFAULT NULL) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

COMMENT ON FUNCTION sched_eval(text, jsonb) IS 'whether a condition holds for a JSON object';

GRANT EXECUTE ON FUNCTION sched_eval(text, jsonb) TO PUBLIC;

