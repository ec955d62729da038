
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
