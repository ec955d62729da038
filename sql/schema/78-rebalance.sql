
-- Rebalancing

CREATE TYPE sched_planned_move AS (
	wave integer, job text COLLATE "C", instance integer, from_host text COLLATE "C", to_host text COLLATE "C", reason text);
COMMENT ON TYPE sched_planned_move IS 'a row of sched_rebalance';

CREATE FUNCTION sched_rebalance(goal text, max_moves integer DEFAULT 50, hosts text[] DEFAULT NULL, job text DEFAULT NULL,
                                apply boolean DEFAULT false, options jsonb DEFAULT NULL) RETURNS SETOF sched_planned_move
	AS 'MODULE_PATHNAME' LANGUAGE C ROWS 50;
COMMENT ON FUNCTION sched_rebalance IS 'plans moves that pack, spread, fit a job or repair; with apply, starts the first wave';
