
-- Scheduling on insert

CREATE TABLE sched_attachment_rows (
	prefix text COLLATE "C" PRIMARY KEY,
	relation regclass NOT NULL,
	mode text NOT NULL,
	search_path text NOT NULL,
	request text,
	request_search_path text
);
COMMENT ON TABLE sched_attachment_rows IS 'internal: attached tables; see sched_attachments';
SELECT pg_catalog.pg_extension_config_dump('sched_attachment_rows', '');

CREATE VIEW sched_attachments AS
	SELECT relation, prefix, request, mode FROM sched_attachment_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_attachments IS 'the tables whose rows are jobs';

CREATE FUNCTION sched_attach(relation regclass, host_column name DEFAULT 'host', request text DEFAULT NULL,
                             mode text DEFAULT 'now') RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_attach IS 'makes each row of a table a job, and fills in its host';

CREATE FUNCTION sched_detach(relation regclass) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_detach IS 'undoes sched_attach, and releases the table''s jobs';

CREATE FUNCTION sched_attached_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_attached_trigger IS 'internal: keeps the jobs of an attached table as its rows say';

CREATE FUNCTION sched_drop_trigger() RETURNS event_trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_drop_trigger IS 'internal: releases the jobs of an attached table that is dropped';

CREATE EVENT TRIGGER sched_drop ON sql_drop EXECUTE FUNCTION sched_drop_trigger();
ALTER EVENT TRIGGER sched_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER sched_drop IS 'releases the jobs of an attached table that is dropped';
