-- A setting that migration scripts use does not let a device or a group that is in use be removed.
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=8');
INSERT INTO sched_devices (host, name, resource) VALUES ('h1', 'g0', 'gpu');
INSERT INTO sched_placement_groups (name, policy) VALUES ('g', 'together');
SELECT FROM sched_submit('train', 'gpu=1', placement_groups => '{g}');
SET check_function_bodies = off;
SELECT state_of('UPDATE sched_devices SET name = ''gpu0''') = '23503' AND state_of('DELETE FROM sched_placement_groups') = '23503';
