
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
SELECT pg_catalog.pg_extension_config_dump('sched_plugin_rows', '');
CALL pg_temp.sched_track('sched_plugin_rows', 'config');

CREATE TABLE sched_provider_rows (
	name text COLLATE "C" PRIMARY KEY,
	predicates text[] NOT NULL,
	priorities text[] NOT NULL,
	weights jsonb
);
COMMENT ON TABLE sched_provider_rows IS 'internal: registered providers; see sched_providers';
SELECT pg_catalog.pg_extension_config_dump('sched_provider_rows', '');
CALL pg_temp.sched_track('sched_provider_rows', 'config');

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
