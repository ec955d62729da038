-- Pools and parts

CREATE TABLE sched_pools (
	name text COLLATE "C" PRIMARY KEY,
	resource text COLLATE "C" NOT NULL,
	capacity numeric NOT NULL,
	topology text COLLATE "C",
	domain text COLLATE "C",
	sticky boolean NOT NULL DEFAULT false,
	tags text[] DEFAULT '{}',
	attributes jsonb DEFAULT '{}',
	enabled boolean NOT NULL DEFAULT true
);
CREATE INDEX sched_pools_reach ON sched_pools (topology, domain) WHERE topology IS NOT NULL;
COMMENT ON TABLE sched_pools IS 'what several hosts draw on: a storage cluster, a subnet, a rack''s power, a licence';
COMMENT ON COLUMN sched_pools.name IS 'how parts name the pool';
COMMENT ON COLUMN sched_pools.resource IS 'what it supplies';
COMMENT ON COLUMN sched_pools.capacity IS 'how much it holds';
COMMENT ON COLUMN sched_pools.topology IS 'the attribute by which it reaches hosts; NULL to reach every host';
COMMENT ON COLUMN sched_pools.domain IS 'the value that this attribute has on those hosts';
COMMENT ON COLUMN sched_pools.sticky IS 'an instance keeps what it has of the pool when it moves or waits again';
COMMENT ON COLUMN sched_pools.tags IS 'for the tag lists of parts';
COMMENT ON COLUMN sched_pools.attributes IS 'for the conditions of parts, and for align';
COMMENT ON COLUMN sched_pools.enabled IS 'a disabled pool gains nothing';
SELECT pg_catalog.pg_extension_config_dump('sched_pools', '');

CREATE FUNCTION sched_pool_check_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_pool_check_trigger() IS 'internal: checks a pool by itself';
CALL pg_temp.sched_track('sched_pools', 'config');
CALL pg_temp.sched_add_trigger('sched_pools', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_pool_check_trigger()');

CREATE FUNCTION sched_pools_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_pools_trigger() IS 'internal: checks pools against the work on the hosts that they reach';
CALL pg_temp.sched_add_trigger('sched_pools', 'sched_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'sched_pools_trigger()');
CREATE TRIGGER sched_inserted AFTER INSERT ON sched_pools REFERENCING NEW TABLE new_pools
	FOR EACH STATEMENT EXECUTE FUNCTION sched_pools_trigger();
CREATE TRIGGER sched_updated AFTER UPDATE ON sched_pools REFERENCING OLD TABLE old_pools NEW TABLE new_pools
	FOR EACH STATEMENT EXECUTE FUNCTION sched_pools_trigger();
CREATE TRIGGER sched_deleted AFTER DELETE ON sched_pools REFERENCING OLD TABLE old_pools
	FOR EACH STATEMENT EXECUTE FUNCTION sched_pools_trigger();
ALTER TABLE sched_pools
	ENABLE ALWAYS TRIGGER sched_inserted, ENABLE ALWAYS TRIGGER sched_updated, ENABLE ALWAYS TRIGGER sched_deleted;

CREATE TABLE sched_pool_accounts (
	key text COLLATE "C" PRIMARY KEY, -- the pool, and the number of the stripe
	capacity bigint NOT NULL,
	free bigint NOT NULL,
	is_overdrawn boolean NOT NULL,
	promises bigint NOT NULL -- how many have been made of the pool
) WITH (fillfactor = 20);
COMMENT ON TABLE sched_pool_accounts IS 'internal: what is free of each pool, dealt over the rows that claims lock';
CALL pg_temp.sched_derive('sched_pool_accounts');

CREATE TABLE sched_device_traits (
	host text COLLATE "C",
	device text COLLATE "C",
	tags text[] DEFAULT '{}',
	attributes jsonb DEFAULT '{}',
	PRIMARY KEY (host, device)
);
COMMENT ON TABLE sched_device_traits IS 'what parts can tell devices by';
COMMENT ON COLUMN sched_device_traits.host IS 'the host that has the device';
COMMENT ON COLUMN sched_device_traits.device IS 'its name in sched_devices';
COMMENT ON COLUMN sched_device_traits.tags IS 'for the tag lists of parts';
COMMENT ON COLUMN sched_device_traits.attributes IS 'for the conditions of parts, and for align';
SELECT pg_catalog.pg_extension_config_dump('sched_device_traits', '');

CREATE FUNCTION sched_traits_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_traits_trigger() IS 'internal: checks traits against their device, and guards its host against claims';
CALL pg_temp.sched_track('sched_device_traits');
CALL pg_temp.sched_add_trigger('sched_device_traits', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                               'sched_traits_trigger()');

-- A placement with no parts and no pools stores only its devices.
CREATE VIEW sched_parts AS
	SELECT p.id AS placement, p.job, p.instance, s.part, s.resource COLLATE "C", s.amount,
	       s.device COLLATE "C", s.pool COLLATE "C"
	FROM sched_placement_rows p,
	     pg_catalog.jsonb_to_recordset(p.shares) AS s (part integer, resource text, amount numeric, device text, pool text)
	WHERE p.shares IS NOT NULL
	UNION ALL
	SELECT p.id, p.job, p.instance, 0, d.resource, pg_catalog.trim_scale(s.amount::numeric * 0.001), d.name, NULL
	FROM sched_placement_rows p,
	     ROWS FROM (pg_catalog.unnest(p.devices), pg_catalog.unnest(p.device_amounts)) AS s (name, amount), sched_devices d
	WHERE p.shares IS NULL AND p.device_amounts IS NOT NULL AND d.host = p.host AND d.name = s.name;
COMMENT ON VIEW sched_parts IS 'what each part of a placement has, and from which device or pool';

CREATE VIEW sched_pool_usage AS
	SELECT o.name AS pool, o.resource, o.capacity, pg_catalog.trim_scale(coalesce(u.amount, 0.0)) AS used, o.enabled
	FROM sched_pools o LEFT JOIN (
		SELECT s.pool COLLATE "C", pg_catalog.sum(s.amount - coalesce(s.credit, 0.0)) AS amount
		FROM (SELECT shares FROM sched_placement_rows WHERE shares IS NOT NULL
		      UNION ALL
		      SELECT kept_shares FROM sched_job_rows WHERE waiting IS NOT NULL AND kept_shares IS NOT NULL) h,
		     pg_catalog.jsonb_to_recordset(h.shares) AS s (amount numeric, pool text, credit numeric)
		GROUP BY 1) u ON u.pool = o.name;
COMMENT ON VIEW sched_pool_usage IS 'how much of each pool is in use';
