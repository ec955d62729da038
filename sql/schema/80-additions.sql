
-- What users add to our tables. store/access/additions.c lists what this script makes, to tell the two apart.

CREATE FUNCTION sched_addition_trigger() RETURNS event_trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_addition_trigger() IS 'internal: warns of an addition to one of our tables';
CREATE EVENT TRIGGER sched_addition ON ddl_command_end
	WHEN TAG IN ('ALTER TABLE', 'CREATE INDEX', 'CREATE TRIGGER', 'CREATE POLICY', 'CREATE RULE')
	EXECUTE FUNCTION sched_addition_trigger();
COMMENT ON EVENT TRIGGER sched_addition IS 'warns that a dump leaves out what is added to a table of schedpg';
