\echo Use "CREATE EXTENSION schedpg" to load this file. \quit

-- The type sched_resources: a map from resource name to exact amount.

CREATE TYPE sched_resources;

CREATE FUNCTION sched_resources_in(cstring) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_in(cstring) IS 'text input';

CREATE FUNCTION sched_resources_out(sched_resources) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_out(sched_resources) IS 'text output';

-- The binary form depends on the client encoding.
CREATE FUNCTION sched_resources_recv(internal) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_recv(internal) IS 'binary input';

CREATE FUNCTION sched_resources_send(sched_resources) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_send(sched_resources) IS 'binary output';

CREATE TYPE sched_resources (
    INPUT = sched_resources_in,
    OUTPUT = sched_resources_out,
    RECEIVE = sched_resources_recv,
    SEND = sched_resources_send,
    INTERNALLENGTH = VARIABLE,
    ALIGNMENT = double,
    STORAGE = extended
);
COMMENT ON TYPE sched_resources IS 'exact amounts by resource name, such as cpu=4, memory=16Gi';

CREATE FUNCTION sched_resources(name text, amount numeric) RETURNS sched_resources
    AS 'MODULE_PATHNAME', 'sched_resources_of_one' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources(name text, amount numeric) IS 'an amount of one resource';

-- Casts

CREATE FUNCTION sched_resources_from_jsonb(jsonb) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_from_jsonb(jsonb) IS 'cast from jsonb';

CREATE FUNCTION sched_resources_to_jsonb(sched_resources) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_to_jsonb(sched_resources) IS 'cast to jsonb';

CREATE CAST (text AS sched_resources) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (text AS sched_resources) IS 'reads either input form';

CREATE CAST (varchar AS sched_resources) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (varchar AS sched_resources) IS 'reads either input form';

CREATE CAST (jsonb AS sched_resources) WITH FUNCTION sched_resources_from_jsonb(jsonb) AS ASSIGNMENT;
COMMENT ON CAST (jsonb AS sched_resources) IS 'reads an object, or a string in either input form';

CREATE CAST (sched_resources AS jsonb) WITH FUNCTION sched_resources_to_jsonb(sched_resources) AS ASSIGNMENT;
COMMENT ON CAST (sched_resources AS jsonb) IS 'an object of plain numbers';

-- Arithmetic

CREATE FUNCTION sched_resources_get(sched_resources, text) RETURNS numeric
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_get(sched_resources, text) IS 'implements ->';

CREATE OPERATOR -> (
    LEFTARG = sched_resources, RIGHTARG = text, FUNCTION = sched_resources_get
);
COMMENT ON OPERATOR -> (sched_resources, text) IS 'the amount of one resource, 0 if absent';

CREATE FUNCTION sched_resources_add(sched_resources, sched_resources) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_add(sched_resources, sched_resources) IS 'implements +';

CREATE OPERATOR + (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_add,
    COMMUTATOR = +
);
COMMENT ON OPERATOR + (sched_resources, sched_resources) IS 'add';

CREATE FUNCTION sched_resources_subtract(sched_resources, sched_resources) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_subtract(sched_resources, sched_resources) IS 'implements -';

CREATE OPERATOR - (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_subtract
);
COMMENT ON OPERATOR - (sched_resources, sched_resources) IS 'subtract, stopping at 0';

CREATE FUNCTION sched_resources_multiply(sched_resources, numeric) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_multiply(sched_resources, numeric) IS 'implements *';

CREATE OPERATOR * (
    LEFTARG = sched_resources, RIGHTARG = numeric, FUNCTION = sched_resources_multiply,
    COMMUTATOR = *
);
COMMENT ON OPERATOR * (sched_resources, numeric) IS 'multiply, rounding down';

CREATE FUNCTION sched_resources_multiply_left(numeric, sched_resources) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_multiply_left(numeric, sched_resources) IS 'implements *';

CREATE OPERATOR * (
    LEFTARG = numeric, RIGHTARG = sched_resources, FUNCTION = sched_resources_multiply_left,
    COMMUTATOR = *
);
COMMENT ON OPERATOR * (numeric, sched_resources) IS 'multiply, rounding down';

CREATE AGGREGATE sum(sched_resources) (
    SFUNC = sched_resources_add, STYPE = sched_resources, COMBINEFUNC = sched_resources_add, PARALLEL = SAFE
);
COMMENT ON AGGREGATE sum(sched_resources) IS 'the total of each resource';

-- Comparison

CREATE FUNCTION sched_resources_fit_in(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_fit_in(sched_resources, sched_resources) IS 'implements <@';

CREATE OPERATOR <@ (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_fit_in,
    COMMUTATOR = @>, RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR <@ (sched_resources, sched_resources) IS 'fits in';

CREATE FUNCTION sched_resources_hold(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_hold(sched_resources, sched_resources) IS 'implements @>';

CREATE OPERATOR @> (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_hold,
    COMMUTATOR = <@, RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR @> (sched_resources, sched_resources) IS 'has room for';

CREATE FUNCTION sched_resources_eq(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_eq(sched_resources, sched_resources) IS 'implements =';

CREATE OPERATOR = (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR = (sched_resources, sched_resources) IS 'equal';

CREATE FUNCTION sched_resources_ne(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_ne(sched_resources, sched_resources) IS 'implements <>';

CREATE OPERATOR <> (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR <> (sched_resources, sched_resources) IS 'not equal';

CREATE FUNCTION sched_resources_lt(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_lt(sched_resources, sched_resources) IS 'implements <';

CREATE OPERATOR < (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_lt,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR < (sched_resources, sched_resources) IS 'sorts before';

CREATE FUNCTION sched_resources_le(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_le(sched_resources, sched_resources) IS 'implements <=';

CREATE OPERATOR <= (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_le,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR <= (sched_resources, sched_resources) IS 'sorts before or equal';

CREATE FUNCTION sched_resources_gt(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_gt(sched_resources, sched_resources) IS 'implements >';

CREATE OPERATOR > (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_gt,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR > (sched_resources, sched_resources) IS 'sorts after';

CREATE FUNCTION sched_resources_ge(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_ge(sched_resources, sched_resources) IS 'implements >=';

CREATE OPERATOR >= (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_ge,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR >= (sched_resources, sched_resources) IS 'sorts after or equal';

-- Sorting and hashing

CREATE FUNCTION sched_resources_cmp(sched_resources, sched_resources) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_cmp(sched_resources, sched_resources) IS 'sort order';

CREATE FUNCTION sched_resources_hash(sched_resources) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_hash(sched_resources) IS 'hash';

CREATE FUNCTION sched_resources_hash_extended(sched_resources, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_hash_extended(sched_resources, bigint) IS 'seeded hash';

CREATE OPERATOR CLASS sched_resources_ops DEFAULT FOR TYPE sched_resources USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 sched_resources_cmp(sched_resources, sched_resources);
COMMENT ON OPERATOR CLASS sched_resources_ops USING btree IS 'orders by the first resource that differs';
COMMENT ON OPERATOR FAMILY sched_resources_ops USING btree IS 'holds the operator class of this name';

CREATE OPERATOR CLASS sched_resources_ops DEFAULT FOR TYPE sched_resources USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 sched_resources_hash(sched_resources),
    FUNCTION 2 sched_resources_hash_extended(sched_resources, bigint);
COMMENT ON OPERATOR CLASS sched_resources_ops USING hash IS 'hashes the amounts above zero';
COMMENT ON OPERATOR FAMILY sched_resources_ops USING hash IS 'holds the operator class of this name';

-- Conditions

CREATE FUNCTION sched_eval(condition text, input jsonb DEFAULT NULL) RETURNS boolean
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

COMMENT ON FUNCTION sched_eval(text, jsonb) IS 'whether a condition holds for a JSON object';

GRANT EXECUTE ON FUNCTION sched_eval(text, jsonb) TO PUBLIC;


-- The change log, and the triggers that report to it

CREATE TABLE sched_change_log (
	xid bigint,
	part integer,
	changes bytea NOT NULL,
	PRIMARY KEY (xid, part)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
ALTER TABLE sched_change_log ALTER changes SET STORAGE PLAIN;
COMMENT ON TABLE sched_change_log IS 'internal: what recent transactions changed, for the fleet copies';

CREATE FUNCTION sched_statement_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_statement_trigger() IS 'internal: reports a statement that is under way, and TRUNCATE';

CREATE FUNCTION sched_section_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_section_trigger() IS 'internal: reports a change to a section of the configuration';

CREATE FUNCTION sched_discard_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_discard_trigger() IS 'internal: discards derived rows that a publisher sends';

-- TriggerProperFiring (store/triggers.c) must know of every trigger on our tables that is not to fire ALWAYS.
CREATE FUNCTION sched_enable_trigger() RETURNS event_trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_enable_trigger() IS 'internal: gives our triggers their firing modes back';
CREATE EVENT TRIGGER sched_enable ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION sched_enable_trigger();
ALTER EVENT TRIGGER sched_enable ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER sched_enable IS 'makes ENABLE TRIGGER on a table of schedpg undo DISABLE TRIGGER';

-- These three serve this script alone, and are dropped at its end. ALWAYS makes a trigger fire on a subscriber too.
CREATE PROCEDURE sched_add_trigger(relation regclass, name text, events text, level text, function text,
                                   firing text DEFAULT 'ALWAYS')
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TRIGGER %I %s ON %s FOR EACH %s EXECUTE FUNCTION %s', name, events, relation, level, function);
	EXECUTE format('ALTER TABLE %s ENABLE %s TRIGGER %I', relation, firing, name);
END $$;

-- For a table that the fleet copy reads. Without a section, the table needs a row trigger of its own.
CREATE PROCEDURE sched_track(relation regclass, section text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL sched_add_trigger(relation, 'sched_begin', 'BEFORE INSERT OR UPDATE OR DELETE', 'STATEMENT',
	                       'sched_statement_trigger()');
	CALL sched_add_trigger(relation, 'sched_end', 'AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
	                       'sched_statement_trigger()');
	IF section IS NOT NULL THEN
		CALL sched_add_trigger(relation, 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
		                       format('sched_section_trigger(%L)', section));
	END IF;
END $$;

-- For a table that is not dumped, and that a subscriber makes for itself.
CREATE PROCEDURE sched_derive(relation regclass)
LANGUAGE plpgsql AS $$
BEGIN
	CALL sched_add_trigger(relation, 'sched_discard', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW',
	                       'sched_discard_trigger()', 'REPLICA');
END $$;

CALL sched_derive('sched_change_log');
CALL sched_add_trigger('sched_change_log', 'sched_end', 'AFTER TRUNCATE', 'STATEMENT', 'sched_statement_trigger()');

CREATE TYPE sched_copy_statistics AS (reloads bigint, catch_ups bigint, bytes bigint);
COMMENT ON TYPE sched_copy_statistics IS 'the row of sched_copy_stats';

CREATE FUNCTION sched_copy_stats() RETURNS sched_copy_statistics
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_copy_stats() IS 'how this backend has kept its copy of the fleet, and the memory that it takes';

-- Hosts and tags
--
-- No table has a foreign key: a parallel restore loads an extension's tables in any order. Triggers stand in.

CREATE TABLE sched_hosts (
	name text COLLATE "C" PRIMARY KEY,
	capacity sched_resources NOT NULL,
	tags text[] DEFAULT '{}',
	attributes jsonb DEFAULT '{}',
	enabled boolean NOT NULL DEFAULT true,
	reserved sched_resources,
	overcommit jsonb
) WITH (fillfactor = 90);
COMMENT ON TABLE sched_hosts IS 'the machines that work can be placed on';
COMMENT ON COLUMN sched_hosts.name IS 'how placements and requests name the host';
COMMENT ON COLUMN sched_hosts.capacity IS 'what the host has';
COMMENT ON COLUMN sched_hosts.tags IS 'its static tags';
COMMENT ON COLUMN sched_hosts.attributes IS 'facts for conditions, plugins and placement groups';
COMMENT ON COLUMN sched_hosts.enabled IS 'a disabled host gains nothing';
COMMENT ON COLUMN sched_hosts.reserved IS 'kept back, after overcommit';
COMMENT ON COLUMN sched_hosts.overcommit IS 'ratios that multiply the capacity, as in {"cpu": 4}';
SELECT pg_extension_config_dump('sched_hosts', '');

CREATE FUNCTION sched_hosts_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_hosts_trigger() IS 'internal: checks a host, and guards it against claims';
CALL sched_track('sched_hosts');
CALL sched_add_trigger('sched_hosts', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'sched_hosts_trigger()');
CALL sched_add_trigger('sched_hosts', 'sched_truncate', 'AFTER TRUNCATE', 'STATEMENT', 'sched_hosts_trigger()');

CREATE TABLE sched_host_totals (
	host text COLLATE "C" PRIMARY KEY,
	version bigint NOT NULL,
	instances integer NOT NULL,
	used sched_resources NOT NULL,
	marks bytea NOT NULL
) WITH (fillfactor = 50);
COMMENT ON TABLE sched_host_totals IS 'internal: the sum of each host''s placements, and the row that a claim locks';

CREATE FUNCTION sched_totals_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_totals_trigger() IS 'internal: reports totals that were written through SQL';
CALL sched_track('sched_host_totals');
CALL sched_derive('sched_host_totals');
CALL sched_add_trigger('sched_host_totals', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                       'sched_totals_trigger()');

CREATE FUNCTION sched_usage_of_host(host text, OUT allocatable sched_resources, OUT used sched_resources,
                                    OUT free sched_resources, OUT instances integer)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION sched_usage_of_host(text) IS 'internal: one row of sched_host_usage';

CREATE VIEW sched_host_usage AS
	SELECT h.name AS host, h.enabled, u.allocatable, u.used, u.free, u.instances
	FROM sched_hosts h, sched_usage_of_host(h.name) u;
COMMENT ON VIEW sched_host_usage IS 'what each host can give, has given and has left';

CREATE FUNCTION sched_config_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_config_trigger() IS 'internal: checks a tag or a tag rule';

CREATE TABLE sched_tags (
	name text COLLATE "C" PRIMARY KEY,
	default_strategy text,
	id text COLLATE "C" UNIQUE,
	description text
);
COMMENT ON TABLE sched_tags IS 'tags that have a default strategy or an id';
COMMENT ON COLUMN sched_tags.name IS 'the tag';
COMMENT ON COLUMN sched_tags.default_strategy IS 'require, exclude, prefer or avoid, for requests that do not mention it';
COMMENT ON COLUMN sched_tags.id IS 'another name by which a request may mention it';
COMMENT ON COLUMN sched_tags.description IS 'for people';
SELECT pg_extension_config_dump('sched_tags', '');
CALL sched_track('sched_tags', 'config');
CALL sched_add_trigger('sched_tags', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_config_trigger()');

CREATE TABLE sched_dynamic_tags (
	name text COLLATE "C" PRIMARY KEY,
	tag text COLLATE "C" NOT NULL,
	condition text NOT NULL,
	enabled boolean NOT NULL DEFAULT true
);
COMMENT ON TABLE sched_dynamic_tags IS 'rules that add a tag to hosts';
COMMENT ON COLUMN sched_dynamic_tags.name IS 'the rule';
COMMENT ON COLUMN sched_dynamic_tags.tag IS 'the tag to add';
COMMENT ON COLUMN sched_dynamic_tags.condition IS 'over host and server';
COMMENT ON COLUMN sched_dynamic_tags.enabled IS 'a disabled rule adds nothing';
SELECT pg_extension_config_dump('sched_dynamic_tags', '');
CALL sched_track('sched_dynamic_tags', 'config');
CALL sched_add_trigger('sched_dynamic_tags', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_config_trigger()');

CREATE TABLE sched_tag_policies (
	name text COLLATE "C" PRIMARY KEY,
	tag text COLLATE "C" NOT NULL,
	condition text NOT NULL,
	strategy text NOT NULL,
	enabled boolean NOT NULL DEFAULT true
);
COMMENT ON TABLE sched_tag_policies IS 'rules that set a tag''s strategy over the request''s own';
COMMENT ON COLUMN sched_tag_policies.name IS 'the rule; rules apply in name order';
COMMENT ON COLUMN sched_tag_policies.tag IS 'the tag whose strategy it sets';
COMMENT ON COLUMN sched_tag_policies.condition IS 'over server';
COMMENT ON COLUMN sched_tag_policies.strategy IS 'require, exclude, prefer or avoid';
COMMENT ON COLUMN sched_tag_policies.enabled IS 'a disabled rule sets nothing';
SELECT pg_extension_config_dump('sched_tag_policies', '');
CALL sched_track('sched_tag_policies', 'config');
CALL sched_add_trigger('sched_tag_policies', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_config_trigger()');

-- Plugins and providers

-- Functions are stored by name, since pg_upgrade refuses regprocedure.
CREATE TABLE sched_plugin_rows (
	name text COLLATE "C",
	kind text COLLATE "C",
	weight integer CHECK (weight >= 0),
	function text NOT NULL,
	pre text,
	reduce text,
	function_search_path text NOT NULL,
	pre_search_path text,
	reduce_search_path text,
	PRIMARY KEY (name, kind)
);
COMMENT ON TABLE sched_plugin_rows IS 'internal: registered plugins; see sched_plugins';
SELECT pg_extension_config_dump('sched_plugin_rows', '');
CALL sched_track('sched_plugin_rows', 'config');

CREATE TABLE sched_provider_rows (
	name text COLLATE "C" PRIMARY KEY,
	predicates text[] NOT NULL,
	priorities text[] NOT NULL,
	weights jsonb
);
COMMENT ON TABLE sched_provider_rows IS 'internal: registered providers; see sched_providers';
SELECT pg_extension_config_dump('sched_provider_rows', '');
CALL sched_track('sched_provider_rows', 'config');

CREATE FUNCTION sched_builtin_plugins(OUT kind text, OUT name text, OUT description text, OUT weight integer)
	RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE ROWS 20;
COMMENT ON FUNCTION sched_builtin_plugins() IS 'internal: the built-in rows of sched_plugins';

CREATE FUNCTION sched_builtin_providers(OUT name text, OUT predicates text[], OUT priorities text[]) RETURNS SETOF record
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE ROWS 4;
COMMENT ON FUNCTION sched_builtin_providers() IS 'internal: the built-in rows of sched_providers';

CREATE VIEW sched_plugins AS
	SELECT kind, name, weight, true AS builtin, description
	FROM sched_builtin_plugins()
	UNION ALL
	SELECT kind, name, weight, false, 'calls ' || function FROM sched_plugin_rows;
COMMENT ON VIEW sched_plugins IS 'the predicates and priorities that a provider can name';

CREATE VIEW sched_providers AS
	SELECT name, predicates, priorities, true AS builtin, NULL::jsonb AS weights FROM sched_builtin_providers()
	UNION ALL
	SELECT name, predicates, priorities, false, weights FROM sched_provider_rows;
COMMENT ON VIEW sched_providers IS 'the sets of predicates and priorities that a request can name';

CREATE FUNCTION sched_register_predicate(name text, fits text, pre text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_register_predicate IS 'makes a function of yours a filter on hosts';

CREATE FUNCTION sched_register_priority(name text, map text, weight integer DEFAULT 1, pre text DEFAULT NULL,
                                        reduce text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_register_priority IS 'makes a function of yours a score for hosts';

CREATE FUNCTION sched_register_provider(name text, predicates text[], priorities text[], weights jsonb DEFAULT NULL)
	RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_register_provider IS 'names a set of predicates and priorities';

CREATE FUNCTION sched_unregister(kind text, name text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_unregister IS 'removes a predicate, priority or provider';

-- Asking where work could go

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
) RETURNS SETOF sched_candidate AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 10;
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
) RETURNS SETOF sched_explanation AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_explain IS 'the verdict on every host for a request';

CREATE FUNCTION sched_explain_job(job text) RETURNS SETOF sched_explanation
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_explain_job IS 'the verdict on every host for the next instance of a job';

-- Jobs and their placements

CREATE SEQUENCE sched_ids;
COMMENT ON SEQUENCE sched_ids IS 'internal: numbers placements, and jobs as they arrive';
SELECT pg_extension_config_dump('sched_ids', '');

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
	waiting bigint, -- while instances are pending: a hash of what one needs

	forced boolean NOT NULL, skips_default_tags boolean NOT NULL,
	first_host text COLLATE "C", attachment text COLLATE "C",
	asked_queue text, asked_resources sched_resources, asked_count integer NOT NULL, asked_min_count integer NOT NULL,
	default_provider text,
	waiting_kind bigint -- and one of all else that decides whether it can start
);
CREATE INDEX sched_job_rows_waiting ON sched_job_rows (waiting, waiting_kind, arrival) WHERE waiting IS NOT NULL;
CREATE INDEX sched_job_rows_queue ON sched_job_rows (queue) WHERE queue IS NOT NULL;
CREATE INDEX sched_job_rows_gang ON sched_job_rows (gang) WHERE gang IS NOT NULL;
COMMENT ON TABLE sched_job_rows IS 'internal: jobs; see sched_jobs';
SELECT pg_extension_config_dump('sched_job_rows', '');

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
	PRIMARY KEY (job, instance, id)
);
CREATE INDEX sched_placement_rows_host ON sched_placement_rows (host);
CREATE INDEX sched_placement_rows_held ON sched_placement_rows (held_until) WHERE held_until IS NOT NULL;
COMMENT ON TABLE sched_placement_rows IS 'internal: placements; see sched_placements';
SELECT pg_extension_config_dump('sched_placement_rows', '');

CREATE FUNCTION sched_placements_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_placements_trigger() IS 'internal: adds restored and replicated placements to the totals';
CALL sched_add_trigger('sched_placement_rows', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                       'sched_placements_trigger()');
CALL sched_add_trigger('sched_placement_rows', 'sched_truncate', 'AFTER TRUNCATE', 'STATEMENT',
                       'sched_placements_trigger()');

-- The subqueries keep these views from being updatable: work changes through the verbs.
CREATE VIEW sched_placements AS
	SELECT id, job, instance, host, devices, resources, state, placed_at, held_until
	FROM sched_placement_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_placements IS 'where each instance is: active, held, or leaving and arriving during a move';

CREATE VIEW sched_jobs AS
	SELECT name, CASE WHEN placed = 0 THEN 'pending' WHEN placed < count THEN 'partial' ELSE 'placed' END AS state,
	       count, placed, resources, attributes, priority, queue, owner, reason, submitted_at
	FROM sched_job_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_jobs IS 'every job: pending, partial or placed';

CREATE FUNCTION sched_rebuild() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_rebuild IS 'computes the totals again from the placements';

-- Devices, and the requests that the gpu provider keeps them free for

CREATE TABLE sched_devices (
	host text COLLATE "C",
	name text COLLATE "C",
	resource text COLLATE "C" NOT NULL,
	capacity numeric NOT NULL DEFAULT 1,
	enabled boolean NOT NULL DEFAULT true,
	PRIMARY KEY (host, name)
);
COMMENT ON TABLE sched_devices IS 'the pieces in which hosts supply a resource: GPUs, disks, addresses';
COMMENT ON COLUMN sched_devices.host IS 'the host that has it';
COMMENT ON COLUMN sched_devices.name IS 'how placements name the device';
COMMENT ON COLUMN sched_devices.resource IS 'what it supplies; the host''s capacity must not list that too';
COMMENT ON COLUMN sched_devices.capacity IS 'how much it holds';
COMMENT ON COLUMN sched_devices.enabled IS 'a disabled device gains nothing';
SELECT pg_extension_config_dump('sched_devices', '');

CREATE FUNCTION sched_device_check_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_device_check_trigger() IS 'internal: checks a device by itself, and TRUNCATE';
CREATE FUNCTION sched_devices_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_devices_trigger() IS 'internal: checks devices against their host, and guards it against claims';
CALL sched_track('sched_devices');
CALL sched_add_trigger('sched_devices', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_device_check_trigger()');
CALL sched_add_trigger('sched_devices', 'sched_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'sched_device_check_trigger()');
CALL sched_add_trigger('sched_devices', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'sched_devices_trigger()');

-- Triggers fire in name order, so the host's own have guarded it by the time that these do.
CREATE FUNCTION sched_host_devices_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_host_devices_trigger() IS 'internal: checks a host against its devices, and takes them along';
CALL sched_add_trigger('sched_hosts', 'sched_devices', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'sched_host_devices_trigger()');
CALL sched_add_trigger('sched_hosts', 'sched_truncate_devices', 'AFTER TRUNCATE', 'STATEMENT', 'sched_host_devices_trigger()');

CREATE VIEW sched_device_usage AS
	SELECT d.host, d.name AS device, d.resource, d.capacity, trim_scale(coalesce(u.amount, 0) * 0.001) AS used, d.enabled
	FROM sched_devices d LEFT JOIN (
		SELECT p.host, s.name COLLATE "C" AS name, sum(s.amount) AS amount
		FROM sched_placement_rows p, unnest(p.devices, p.device_amounts) AS s (name, amount)
		WHERE p.device_amounts IS NOT NULL
		GROUP BY 1, 2) u ON u.host = d.host AND u.name = d.name;
COMMENT ON VIEW sched_device_usage IS 'how much of each device is in use';

CREATE TABLE sched_shapes (
	resources sched_resources NOT NULL,
	condition text,
	weight float8 NOT NULL DEFAULT 1
);
ALTER TABLE sched_shapes REPLICA IDENTITY FULL;
COMMENT ON TABLE sched_shapes IS 'typical requests, for the gpu provider; while there are none, placed jobs stand in';
COMMENT ON COLUMN sched_shapes.resources IS 'what one instance needs';
COMMENT ON COLUMN sched_shapes.condition IS 'over host: where it can run';
COMMENT ON COLUMN sched_shapes.weight IS 'how common it is, relative to the others';
SELECT pg_extension_config_dump('sched_shapes', '');

CREATE FUNCTION sched_shapes_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_shapes_trigger() IS 'internal: checks a shape';
CALL sched_track('sched_shapes', 'shapes');
CALL sched_add_trigger('sched_shapes', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_shapes_trigger()');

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

-- Placement groups

-- A claim replaces the row of each strict group that it joins, so pages keep room for that.
CREATE TABLE sched_placement_groups (
	name text COLLATE "C" PRIMARY KEY,
	policy text NOT NULL,
	topology text,
	strict boolean NOT NULL DEFAULT true,
	max_per_domain integer DEFAULT 1,
	max_skew integer DEFAULT 1
) WITH (fillfactor = 70);
COMMENT ON TABLE sched_placement_groups IS 'rules that keep instances together, apart or balanced';
COMMENT ON COLUMN sched_placement_groups.name IS 'how requests name the group';
COMMENT ON COLUMN sched_placement_groups.policy IS 'together, apart or balanced';
COMMENT ON COLUMN sched_placement_groups.topology IS 'the host attribute that makes a domain; NULL for the host itself';
COMMENT ON COLUMN sched_placement_groups.strict IS 'a group that is not strict scores and never filters';
COMMENT ON COLUMN sched_placement_groups.max_per_domain IS 'under apart, the most members in one domain';
COMMENT ON COLUMN sched_placement_groups.max_skew IS 'under balanced, the most by which two domains may differ';
SELECT pg_extension_config_dump('sched_placement_groups', '');

CREATE FUNCTION sched_groups_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_groups_trigger() IS 'internal: checks a placement group, by itself and against its members';
CALL sched_add_trigger('sched_placement_groups', 'sched_check', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                       'sched_groups_trigger()');
CALL sched_add_trigger('sched_placement_groups', 'sched_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'sched_groups_trigger()');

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
SELECT pg_extension_config_dump('sched_attachment_rows', '');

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

-- Queues and placement rules

CREATE TABLE sched_queues (
	path text COLLATE "C" PRIMARY KEY,
	guaranteed sched_resources,
	max sched_resources,
	max_jobs integer,
	submit_acl text,
	admin_acl text,
	properties jsonb,
	limits jsonb,
	template jsonb,
	leaf boolean,
	dynamic boolean NOT NULL DEFAULT false,
	draining boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE sched_queues IS 'the tree of queues; while it is empty, jobs have none';
COMMENT ON COLUMN sched_queues.path IS 'root, then names after dots, in lower case';
COMMENT ON COLUMN sched_queues.guaranteed IS 'its fair share, which orders pending jobs and reserves nothing';
COMMENT ON COLUMN sched_queues.max IS 'the most that the jobs in and below it may hold; 0 forbids a resource';
COMMENT ON COLUMN sched_queues.max_jobs IS 'the most jobs that may be placed in and below it; NULL or 0 for any number';
COMMENT ON COLUMN sched_queues.submit_acl IS 'who may submit here and below: "user,user group,group", or "*"';
COMMENT ON COLUMN sched_queues.admin_acl IS 'a second list, which also lets its members submit';
COMMENT ON COLUMN sched_queues.properties IS 'sort policy and priority, as in {"application.sort.policy": "fair"}';
COMMENT ON COLUMN sched_queues.limits IS 'limits on users and groups, as in [{"users": ["*"], "maxresources": "cpu=8"}]';
COMMENT ON COLUMN sched_queues.template IS 'what dynamic leaves below it get, as in {"resources": {"max": "cpu=8"}}';
COMMENT ON COLUMN sched_queues.leaf IS 'whether it takes jobs rather than children; NULL means "if it has no children"';
COMMENT ON COLUMN sched_queues.dynamic IS 'a rule created it, and it is swept away when empty';
COMMENT ON COLUMN sched_queues.draining IS 'it takes no new jobs, and is swept away when empty';
SELECT pg_extension_config_dump('sched_queues', '');

CREATE TABLE sched_queue_rules (
	position integer PRIMARY KEY,
	rule text NOT NULL,
	value text,
	create_queue boolean NOT NULL DEFAULT false,
	filter jsonb,
	parent jsonb
);
COMMENT ON TABLE sched_queue_rules IS 'the rules that choose a job''s queue';
COMMENT ON COLUMN sched_queue_rules.position IS 'rules are tried from the lowest up';
COMMENT ON COLUMN sched_queue_rules.rule IS 'provided, user, fixed or tag';
COMMENT ON COLUMN sched_queue_rules.value IS 'the queue of a fixed rule, or the attribute that a tag rule reads';
COMMENT ON COLUMN sched_queue_rules.create_queue IS 'whether a queue that does not exist is created';
COMMENT ON COLUMN sched_queue_rules.filter IS 'whom it applies to, as in {"type": "allow", "groups": ["ml"]}';
COMMENT ON COLUMN sched_queue_rules.parent IS 'a rule that gives the parent queue, as in {"name": "fixed", "value": "root.users"}';
SELECT pg_extension_config_dump('sched_queue_rules', '');

CREATE FUNCTION sched_queues_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_queues_trigger() IS 'internal: checks a queue';

CREATE FUNCTION sched_queue_rules_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_queue_rules_trigger() IS 'internal: checks a placement rule';

CREATE FUNCTION sched_queue_tree_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_queue_tree_trigger() IS 'internal: locks the queues for a statement, and checks them after it';

CALL sched_track('sched_queues', 'queues');
CALL sched_add_trigger('sched_queues', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_queues_trigger()');
CALL sched_add_trigger('sched_queues', 'sched_remove', 'AFTER UPDATE OF path OR DELETE', 'ROW', 'sched_queues_trigger()');
CALL sched_add_trigger('sched_queues', 'sched_lock', 'BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
                       'sched_queue_tree_trigger()');
CALL sched_add_trigger('sched_queues', 'sched_validate', 'AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
                       'sched_queue_tree_trigger()');

CALL sched_track('sched_queue_rules', 'queues');
CALL sched_add_trigger('sched_queue_rules', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_queue_rules_trigger()');
CALL sched_add_trigger('sched_queue_rules', 'sched_lock', 'BEFORE INSERT OR UPDATE OR DELETE', 'STATEMENT',
                       'sched_queue_tree_trigger()');
CALL sched_add_trigger('sched_queue_rules', 'sched_validate', 'AFTER INSERT OR UPDATE OR DELETE', 'STATEMENT',
                       'sched_queue_tree_trigger()');

CREATE FUNCTION sched_load_queues(config text, partition text DEFAULT 'default') RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_load_queues IS 'replaces the queues and rules by those of YuniKorn''s queues.yaml';

CREATE FUNCTION sched_dump_queues() RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_dump_queues IS 'the configured queues and rules, as queues.yaml';

CREATE FUNCTION sched_sweep_queues() RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_sweep_queues IS 'removes the dynamic and draining queues that are empty, and counts them';

CREATE TYPE sched_routing AS (queue text COLLATE "C", rule text, reason text);
COMMENT ON TYPE sched_routing IS 'the row of sched_route';

CREATE FUNCTION sched_route(owner text DEFAULT NULL, owner_groups text[] DEFAULT NULL, queue text DEFAULT NULL,
                            attributes jsonb DEFAULT NULL, force boolean DEFAULT false)
	RETURNS sched_routing AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_route IS 'the queue that a job would go to, the rule that decides, and why';

CREATE TABLE sched_queue_accounts (
	key text COLLATE "C" PRIMARY KEY,
	used sched_resources NOT NULL,
	jobs bigint NOT NULL
) WITH (fillfactor = 20);
COMMENT ON TABLE sched_queue_accounts IS 'internal: what is used of each limit, and the row that a claim locks';
CALL sched_derive('sched_queue_accounts');

CREATE FUNCTION sched_usage_of_queues(OUT path text, OUT used sched_resources, OUT pending sched_resources,
                                      OUT guaranteed sched_resources, OUT max sched_resources, OUT share float8,
                                      OUT jobs integer, OUT pending_jobs integer)
	RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION sched_usage_of_queues() IS 'internal: the rows of sched_queue_usage';

CREATE VIEW sched_queue_usage AS
	SELECT path COLLATE "C" AS path, used, pending, guaranteed, max, share, jobs, pending_jobs
	FROM sched_usage_of_queues();
COMMENT ON VIEW sched_queue_usage IS 'what the jobs in and below each queue hold and wait for';
-- The cycle: policies, reservations, the record of what was done, and the worker

CREATE TABLE sched_policies (
	name text COLLATE "C" PRIMARY KEY,
	task_dist float8 NOT NULL,
	var_cpu_share float8,
	current boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE sched_policies IS 'the policies that taskDist, round-robin and rev-round-robin switch among';
COMMENT ON COLUMN sched_policies.name IS 'first-fit, bin-packing, max-min or max-greedymins';
COMMENT ON COLUMN sched_policies.task_dist IS 'the light instances per heavy one that it suits; 0 leaves it out';
COMMENT ON COLUMN sched_policies.var_cpu_share IS 'kept from a policy file, and not used';
COMMENT ON COLUMN sched_policies.current IS 'whether it was the last one used; marking one unmarks the rest';
SELECT pg_extension_config_dump('sched_policies', '');

CREATE FUNCTION sched_policies_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_policies_trigger() IS 'internal: checks a policy, and keeps only one current';
CALL sched_add_trigger('sched_policies', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_policies_trigger()');
CALL sched_add_trigger('sched_policies', 'sched_change', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_policies_trigger()', '');

CREATE TABLE sched_reservation_rows (
	arrival bigint PRIMARY KEY, -- of the job
	job text COLLATE "C" NOT NULL,
	gang text COLLATE "C",
	since timestamptz NOT NULL,
	starts_at timestamptz NOT NULL,
	hosts text[] COLLATE "C",
	timed_out_at timestamptz -- NULL for the one in force
);
COMMENT ON TABLE sched_reservation_rows IS 'internal: the target, and jobs that sit out after a time-out';
SELECT pg_extension_config_dump('sched_reservation_rows', '');
CALL sched_track('sched_reservation_rows', 'reservation');

CREATE VIEW sched_reservations AS
	SELECT r.job, host, r.since, r.starts_at AS backfill_until
	FROM sched_reservation_rows r
	JOIN sched_job_rows j ON (j.name, j.arrival) = (r.job, r.arrival)
	LEFT JOIN unnest(r.hosts) AS host ON true
	WHERE r.timed_out_at IS NULL;
COMMENT ON VIEW sched_reservations IS 'the hosts that are being drained for a waiting job';

CREATE TABLE sched_event_rows (
	id bigint PRIMARY KEY,
	at timestamptz NOT NULL,
	action text NOT NULL,
	job text COLLATE "C" NOT NULL,
	instance integer,
	host text COLLATE "C"
);
COMMENT ON TABLE sched_event_rows IS 'internal: events; see sched_events';
SELECT pg_extension_config_dump('sched_event_rows', '');

CREATE VIEW sched_events AS SELECT id, at, action, job, instance, host FROM sched_event_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_events IS 'what recent cycles did; ids rise in commit order with no gaps';

CREATE TABLE sched_cycle_rows (
	id bigint PRIMARY KEY,
	started_at timestamptz NOT NULL,
	duration interval NOT NULL,
	policy text NOT NULL,
	task_distribution float8,
	placed bigint NOT NULL,
	pending bigint NOT NULL
);
COMMENT ON TABLE sched_cycle_rows IS 'internal: cycles; see sched_cycles';
SELECT pg_extension_config_dump('sched_cycle_rows', '');

CREATE VIEW sched_cycles AS
	SELECT id, started_at, duration, policy, task_distribution, placed, pending
	FROM sched_cycle_rows, (SELECT) AS read_only;
COMMENT ON VIEW sched_cycles IS 'the last 1,000 cycles, or windows where policies switch';

CREATE TYPE sched_action AS (action text, job text COLLATE "C", instance integer, host text COLLATE "C");
COMMENT ON TYPE sched_action IS 'a row of sched_run';

CREATE FUNCTION sched_run(policy text DEFAULT 'score', window_size integer DEFAULT NULL, max_jobs integer DEFAULT NULL)
	RETURNS SETOF sched_action AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_run IS 'ends lapsed holds, places pending work, and reserves hosts for what still waits';

CREATE TYPE sched_policy_choice AS (policy text, task_distribution float8, window_size integer);
COMMENT ON TYPE sched_policy_choice IS 'the row of sched_next_policy';

CREATE FUNCTION sched_next_policy(criterion text DEFAULT 'taskDist', window_size integer DEFAULT NULL)
	RETURNS sched_policy_choice AS 'MODULE_PATHNAME' LANGUAGE C STABLE;
COMMENT ON FUNCTION sched_next_policy IS 'the policy that switching would choose for the next window';

CREATE FUNCTION sched_load_policies(config jsonb) RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_load_policies IS 'replaces sched_policies from an Elektron policy file, and counts them';

CREATE FUNCTION sched_load_workload(workload jsonb, watts_as_resource boolean DEFAULT false,
                                    class_map boolean DEFAULT false)
	RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_load_workload IS 'submits the tasks of an Elektron workload file as batch jobs, and counts them';

CREATE TABLE sched_worker_rows (policy text COLLATE "C" PRIMARY KEY);
COMMENT ON TABLE sched_worker_rows IS 'internal: one row while a worker is wanted';
SELECT pg_extension_config_dump('sched_worker_rows', '');

CREATE FUNCTION sched_start_worker(policy text DEFAULT 'score') RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_start_worker IS 'runs the cycle in the background, and returns the process id';

CREATE FUNCTION sched_stop_worker() RETURNS boolean AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_stop_worker IS 'stops the worker at commit, and tells whether there was one';

CREATE VIEW sched_overview AS
	WITH fleet AS (
		SELECT sum(allocatable) FILTER (WHERE enabled) AS offered, sum(used) FILTER (WHERE enabled) AS used
		FROM sched_host_usage
	), amounts AS (
		SELECT name COLLATE "C", offered -> name AS offered, used -> name AS used
		FROM fleet, jsonb_object_keys(offered::jsonb) AS name
	)
	SELECT item, rpad(repeat('#', CASE WHEN share > 1 THEN 20 ELSE round(share * 20) END::integer), 20, '.') AS bar,
	       round(share * 100)::bigint AS percent, detail
	FROM (
		SELECT 1 AS part, name AS item, used / offered AS share,
		       split_part(sched_resources(name, used)::text, '=', 2) || ' of ' ||
		       split_part(sched_resources(name, offered)::text, '=', 2) AS detail
		FROM amounts WHERE offered > 0
		UNION ALL
		SELECT 2, 'pending', NULL,
		       format('%s instance%s of %s job%s', coalesce(sum(count - placed), 0),
		              CASE sum(count - placed) WHEN 1 THEN '' ELSE 's' END,
		              count(*), CASE count(*) WHEN 1 THEN '' ELSE 's' END)
		FROM sched_job_rows WHERE waiting IS NOT NULL
		UNION ALL
		SELECT 3, 'reserved', NULL,
		       coalesce(count(host) || CASE count(host) WHEN 1 THEN ' host for ' ELSE ' hosts for ' END || min(job),
		                'nothing')
		FROM sched_reservations
	) lines
	ORDER BY part, item;
COMMENT ON VIEW sched_overview IS 'the use of each resource on enabled hosts, pending work and the reservation, for \watch';

-- Rights

DROP PROCEDURE sched_track, sched_derive, sched_add_trigger;

-- PUBLIC keeps the type and sched_eval.
CREATE VIEW sched_guarded_objects AS
	SELECT format('TABLE %s', c.oid::regclass) AS object, c.relowner AS owner, c.relacl AS acl
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, e.oid, 'e')
	JOIN pg_class c ON (d.classid, d.objid) = ('pg_class'::regclass, c.oid)
	WHERE e.extname = 'schedpg' AND c.relkind IN ('r', 'v', 'S')
	UNION ALL
	SELECT format('ROUTINE %s', f.oid::regprocedure), f.proowner, f.proacl
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, e.oid, 'e')
	JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass, f.oid)
	WHERE e.extname = 'schedpg' AND f.provolatile <> 'i' AND f.proname NOT LIKE 'sched\_resources%';
COMMENT ON VIEW sched_guarded_objects IS 'internal: the objects on which only sched_grant gives privileges';

CREATE FUNCTION sched_grant(role regrole, level text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	levels CONSTANT text[] := '{none, read, submit, operate, admin}';
	wanted CONSTANT integer := array_position(levels, lower(btrim(level, E' \t\r\n')));
	extension CONSTANT pg_extension := e FROM pg_extension e WHERE e.extname = 'schedpg';
	privilege record;
BEGIN
	IF NOT pg_has_role(extension.extowner, 'USAGE') THEN
		RAISE insufficient_privilege USING MESSAGE = 'must be owner of extension "schedpg" to grant a level';
	ELSIF role IS NULL OR NOT EXISTS (SELECT FROM pg_roles WHERE oid = role) THEN
		RAISE invalid_parameter_value USING MESSAGE = 'argument "role" must be a role';
	ELSIF wanted IS NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = format('unrecognized level "%s"', level),
		      HINT = format('Use one of: %s.', array_to_string(levels, ', '));
	END IF;

	-- GRANT ALL ON ALL TABLES IN SCHEMA, for one, reaches the internal tables too.
	FOR privilege IN EXECUTE format('SELECT * FROM %s.sched_guarded_objects', extension.extnamespace::regnamespace) LOOP
		CONTINUE WHEN privilege.owner = role;
		EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', privilege.object, role);
	END LOOP;

	-- What users configure is a table and what they read is a view or a function that changes nothing. The rest of
	-- the tables are marked internal.
	FOR privilege IN
		SELECT p.kind, format('TABLE %s', c.oid::regclass) AS object, p.level
		FROM pg_depend d
		JOIN pg_class c ON (d.classid, d.objid) = ('pg_class'::regclass, c.oid)
		JOIN (VALUES ('v', 'SELECT', 'read'), ('r', 'SELECT', 'read'), ('r', 'INSERT, UPDATE, DELETE, TRUNCATE', 'admin'))
		     AS p (relkind, kind, level) ON p.relkind = c.relkind::text
		WHERE (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, extension.oid, 'e')
		  AND obj_description(c.oid, 'pg_class') NOT LIKE 'internal:%'
		UNION ALL
		SELECT 'EXECUTE', format('FUNCTION %s', f.oid::regprocedure), CASE
			WHEN f.provolatile <> 'v' OR f.proname IN ('sched_copy_stats') THEN 'read'
			WHEN f.proname IN ('sched_submit', 'sched_release', 'sched_resize', 'sched_move', 'sched_confirm',
			                   'sched_revert', 'sched_load_workload') THEN 'submit'
			WHEN f.proname IN ('sched_drain', 'sched_run', 'sched_start_worker', 'sched_stop_worker', 'sched_attach',
			                   'sched_detach', 'sched_attached_trigger') THEN 'operate'
			ELSE 'admin' END
		FROM pg_depend d
		JOIN pg_proc f ON (d.classid, d.objid) = ('pg_proc'::regclass, f.oid)
		WHERE (d.refclassid, d.refobjid, d.deptype) = ('pg_extension'::regclass, extension.oid, 'e')
		  AND f.provolatile <> 'i' AND f.proname NOT LIKE 'sched\_resources%' AND f.proname <> 'sched_grant'
		  AND (f.provolatile <> 'v' OR obj_description(f.oid, 'pg_proc') NOT LIKE 'internal:%'
		       OR f.proname = 'sched_attached_trigger')
	LOOP
		CONTINUE WHEN wanted < array_position(levels, privilege.level);
		EXECUTE format('GRANT %s ON %s TO %s', privilege.kind, privilege.object, role);
	END LOOP;
	IF wanted > 1 AND NOT has_schema_privilege(role, extension.extnamespace, 'USAGE') THEN
		EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', extension.extnamespace::regnamespace, role);
	END IF;
END $$;
COMMENT ON FUNCTION sched_grant IS 'sets what a role may do: none, read, submit, operate or admin';

-- ALTER DEFAULT PRIVILEGES may have given any role anything.
DO $$
DECLARE
	guarded record;
BEGIN
	FOR guarded IN
		SELECT object, ARRAY(SELECT DISTINCT grantee::regrole::text FROM aclexplode(acl) WHERE grantee NOT IN (0, owner)) AS roles
		FROM sched_guarded_objects
	LOOP
		EXECUTE format('REVOKE ALL ON %s FROM %s', guarded.object, array_to_string(guarded.roles || 'PUBLIC'::text, ', '));
	END LOOP;
END $$;
