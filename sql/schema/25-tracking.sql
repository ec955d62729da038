
-- The change log, and the triggers that report to it

CREATE TABLE sched_change_log (
	xid bigint,
	part integer,
	changes bytea NOT NULL,
	PRIMARY KEY (xid, part)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
ALTER TABLE sched_change_log ALTER changes SET STORAGE PLAIN;
-- So that a publisher sends no deletes for what it prunes. The subscriber discarded those rows, and would log conflicts.
ALTER TABLE sched_change_log REPLICA IDENTITY NOTHING;
COMMENT ON TABLE sched_change_log IS 'internal: what recent transactions changed, for the fleet copies';

CREATE FUNCTION sched_statement_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_statement_trigger() IS 'internal: reports a statement that is under way, and TRUNCATE';

CREATE FUNCTION sched_section_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_section_trigger() IS 'internal: reports a change to a section of the configuration';

CREATE FUNCTION sched_discard_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_discard_trigger() IS 'internal: discards derived rows that a publisher sends';

-- TriggerProperFiring (store/access/triggers.c) must know of every trigger on our tables that is not to fire ALWAYS.
CREATE FUNCTION sched_enable_trigger() RETURNS event_trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_enable_trigger() IS 'internal: gives our triggers their firing modes back';
CREATE EVENT TRIGGER sched_enable ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION sched_enable_trigger();
ALTER EVENT TRIGGER sched_enable ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER sched_enable IS 'makes ENABLE TRIGGER on a table of schedpg undo DISABLE TRIGGER';

-- These three serve this script alone, and are dropped at its end. ALWAYS makes a trigger fire on a subscriber too.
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

-- For a table that is not dumped, and that a subscriber makes for itself.
CREATE PROCEDURE pg_temp.sched_derive(relation regclass)
LANGUAGE plpgsql AS $$
BEGIN
	CALL pg_temp.sched_add_trigger(relation, 'sched_discard', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW',
	                               'sched_discard_trigger()', 'REPLICA');
END $$;

CALL pg_temp.sched_derive('sched_change_log');
CALL pg_temp.sched_add_trigger('sched_change_log', 'sched_end', 'AFTER TRUNCATE', 'STATEMENT', 'sched_statement_trigger()');

CREATE TYPE sched_copy_statistics AS (reloads bigint, catch_ups bigint, bytes bigint);
COMMENT ON TYPE sched_copy_statistics IS 'the row of sched_copy_stats';

CREATE FUNCTION sched_copy_stats() RETURNS sched_copy_statistics
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_copy_stats() IS 'how this backend has kept its copy of the fleet, and the memory that it takes';
