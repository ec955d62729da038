
-- Scheduling on insert

-- A regclass whose binary form is the table's name. An oid would mean nothing to a subscriber.
CREATE TYPE sched_relation;
CREATE FUNCTION sched_relation_in(cstring) RETURNS sched_relation AS 'regclassin' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_in IS 'internal: text input';
CREATE FUNCTION sched_relation_out(sched_relation) RETURNS cstring AS 'regclassout' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_out IS 'internal: text output';
CREATE FUNCTION sched_relation_recv(internal) RETURNS sched_relation AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_recv IS 'internal: binary input';
CREATE FUNCTION sched_relation_send(sched_relation) RETURNS bytea AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_relation_send IS 'internal: binary output';
CREATE TYPE sched_relation (INPUT = sched_relation_in, OUTPUT = sched_relation_out, RECEIVE = sched_relation_recv,
                            SEND = sched_relation_send, LIKE = regclass);
COMMENT ON TYPE sched_relation IS 'internal: a table, which keeps its identity in a dump and on a subscriber';
CREATE CAST (sched_relation AS regclass) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (sched_relation AS regclass) IS 'internal: the same oid';
CREATE CAST (regclass AS sched_relation) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON CAST (regclass AS sched_relation) IS 'internal: the same oid';

CREATE TABLE sched_attachment_rows (
	prefix text COLLATE "C" PRIMARY KEY,
	relation sched_relation NOT NULL,
	mode text NOT NULL,
	search_path text NOT NULL,
	request text,
	request_search_path text
);
COMMENT ON TABLE sched_attachment_rows IS 'internal: attached tables; see sched_attachments';
SELECT pg_catalog.pg_extension_config_dump('sched_attachment_rows', '');

CREATE VIEW sched_attachments AS
	SELECT relation::regclass, prefix, request, mode FROM sched_attachment_rows, (SELECT) AS read_only;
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
