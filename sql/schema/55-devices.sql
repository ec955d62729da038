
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
SELECT pg_catalog.pg_extension_config_dump('sched_devices', '');

CREATE FUNCTION sched_device_check_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_device_check_trigger() IS 'internal: checks a device by itself, and TRUNCATE';
CREATE FUNCTION sched_devices_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_devices_trigger() IS 'internal: checks devices against their host, and guards it against claims';
CALL pg_temp.sched_track('sched_devices');
CALL pg_temp.sched_add_trigger('sched_devices', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_device_check_trigger()');
CALL pg_temp.sched_add_trigger('sched_devices', 'sched_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'sched_device_check_trigger()');
CALL pg_temp.sched_add_trigger('sched_devices', 'sched_change', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'sched_devices_trigger()');

-- Triggers fire in name order, so the host's own have guarded it by the time that these do.
CREATE FUNCTION sched_host_devices_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_host_devices_trigger() IS 'internal: checks a host against its devices, and takes them along';
CALL pg_temp.sched_add_trigger('sched_hosts', 'sched_devices', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'sched_host_devices_trigger()');
CALL pg_temp.sched_add_trigger('sched_hosts', 'sched_truncate_devices', 'AFTER TRUNCATE', 'STATEMENT', 'sched_host_devices_trigger()');

CREATE VIEW sched_device_usage AS
	SELECT d.host, d.name AS device, d.resource, d.capacity,
	       pg_catalog.trim_scale(coalesce(u.amount, 0) * 0.001) AS used, d.enabled
	FROM sched_devices d LEFT JOIN (
		SELECT p.host, s.name COLLATE "C" AS name, pg_catalog.sum(s.amount) AS amount
		FROM sched_placement_rows p,
		     ROWS FROM (pg_catalog.unnest(p.devices), pg_catalog.unnest(p.device_amounts)) AS s (name, amount)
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
SELECT pg_catalog.pg_extension_config_dump('sched_shapes', '');

CREATE FUNCTION sched_shapes_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_shapes_trigger() IS 'internal: checks a shape';
CALL pg_temp.sched_track('sched_shapes', 'shapes');
CALL pg_temp.sched_add_trigger('sched_shapes', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_shapes_trigger()');
