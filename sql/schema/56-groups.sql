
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
SELECT pg_catalog.pg_extension_config_dump('sched_placement_groups', '');

CREATE FUNCTION sched_groups_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_groups_trigger() IS 'internal: checks a placement group, by itself and against its members';
CALL pg_temp.sched_add_trigger('sched_placement_groups', 'sched_check', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW',
                               'sched_groups_trigger()');
CALL pg_temp.sched_add_trigger('sched_placement_groups', 'sched_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'sched_groups_trigger()');

CREATE TABLE sched_group_rows (
	name text COLLATE "C" PRIMARY KEY,
	policy text NOT NULL,
	topology text,
	strict boolean NOT NULL,
	max_per_domain integer NOT NULL,
	max_skew integer NOT NULL
) WITH (fillfactor = 70);
COMMENT ON TABLE sched_group_rows IS 'internal: the groups of the option "groups" that jobs share';
SELECT pg_catalog.pg_extension_config_dump('sched_group_rows', '');

CREATE TABLE sched_group_job_rows (name text COLLATE "C", job text COLLATE "C", PRIMARY KEY (name, job));
COMMENT ON TABLE sched_group_job_rows IS 'internal: the jobs that have each of those groups';
SELECT pg_catalog.pg_extension_config_dump('sched_group_job_rows', '');
