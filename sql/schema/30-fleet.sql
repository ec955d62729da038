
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
SELECT pg_catalog.pg_extension_config_dump('sched_hosts', '');

CREATE FUNCTION sched_hosts_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_hosts_trigger() IS 'internal: checks a host, and guards it against claims';
CALL pg_temp.sched_track('sched_hosts');
CALL pg_temp.sched_add_trigger('sched_hosts', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'sched_hosts_trigger()');
CALL pg_temp.sched_add_trigger('sched_hosts', 'sched_truncate', 'AFTER TRUNCATE', 'STATEMENT', 'sched_hosts_trigger()');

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
CALL pg_temp.sched_track('sched_host_totals');
CALL pg_temp.sched_derive('sched_host_totals');
CALL pg_temp.sched_add_trigger('sched_host_totals', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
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
SELECT pg_catalog.pg_extension_config_dump('sched_tags', '');
CALL pg_temp.sched_track('sched_tags', 'config');
CALL pg_temp.sched_add_trigger('sched_tags', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_config_trigger()');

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
SELECT pg_catalog.pg_extension_config_dump('sched_dynamic_tags', '');
CALL pg_temp.sched_track('sched_dynamic_tags', 'config');
CALL pg_temp.sched_add_trigger('sched_dynamic_tags', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_config_trigger()');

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
SELECT pg_catalog.pg_extension_config_dump('sched_tag_policies', '');
CALL pg_temp.sched_track('sched_tag_policies', 'config');
CALL pg_temp.sched_add_trigger('sched_tag_policies', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_config_trigger()');
