-- Work that goes on in the database of fill.sql. It prints no times.

-- Repeats are recognised, and a different request under the same name is not.
SELECT * FROM sched_submit('web', 'cpu=500m, memory=1Gi', count => 3, placement_groups => '{even, loose}', prefer_tags => '{ssd}',
                           condition => 'host.rack >= 0', exclude_hosts => '{h6}', priority => 5, owner => 'ann');
SELECT * FROM sched_submit('train', 'cpu=2, gpu=2', queue => 'root.teams.ml', owner => 'ann', owner_groups => '{ml}', duration => '100 years');
SELECT * FROM sched_submit('held', 'cpu=1', hold => '100 years', owner => 'bob');
SELECT * FROM sched_submit('confirmed', 'cpu=1', hold => '100 years', owner => 'bob');
SELECT * FROM sched_submit('late', 'cpu=1', mode => 'batch', owner => 'bob');
SELECT * FROM sched_submit('held', 'cpu=2', owner => 'bob');

-- A user's limit, a quota, a group and the reservation still refuse.
SELECT * FROM sched_submit('a', 'gpu=1', queue => 'root.teams.ml', owner => 'ann');
SELECT * FROM sched_submit('b', 'cpu=8', queue => 'root.teams.ml', owner => 'cy');
SELECT count(*) FROM sched_submit('c', 'cpu=1', placement_groups => '{replicas}', mode => 'try');
SELECT count(*) FROM sched_submit('d', 'tape=1', hosts => ARRAY(SELECT host FROM sched_reservations), mode => 'try');

SELECT * FROM sched_confirm('db');
SELECT * FROM sched_revert('grown');
SELECT * FROM sched_confirm('held');
SELECT * FROM sched_confirm('vms/2');
SELECT * FROM sched_submit('e', 'gpu=0.5', queue => 'root.teams.ml', owner => 'bob');
SELECT * FROM launch('f', 'cpu=1');
SELECT sched_release('train'), sched_release('backup');

SET ROLE level_submit;
SELECT sched_release('web');
SELECT sched_release('mine');
RESET ROLE;

DELETE FROM vms WHERE id = 1;
INSERT INTO vms VALUES (5, 'cpu=1');
UPDATE pods SET cores = 3 WHERE name = 'new';
UPDATE pods SET deleted = NOT deleted WHERE name IN ('old', 'gone');

-- All that waits can now start.
SELECT * FROM sched_submit('rank', 'cpu=1', mode => 'batch', owner => 'bob', gang => 'mpi', gang_size => 2);
INSERT INTO sched_hosts (name, capacity) VALUES ('h7', 'fpga=1, seat=2');
SELECT * FROM tick() ORDER BY job, instance;
SELECT name FROM waiting_jobs();

SELECT * FROM vms ORDER BY id;
SELECT * FROM pods ORDER BY name;
SELECT job, instance, host, devices, state FROM sched_placements ORDER BY job, instance;
SELECT count(*) = count(DISTINCT id) FROM sched_placements;
SELECT count(*) = max(id) FROM sched_events;
SELECT * FROM sched_queue_usage ORDER BY path;

-- A release gives back exactly what was taken, whichever version took it.
DELETE FROM vms;
DELETE FROM pods;
SELECT sum(sched_release(name)) FROM sched_jobs;
SELECT * FROM sched_host_usage WHERE used <> '' OR instances <> 0;
SELECT * FROM sched_queue_usage WHERE used <> '' OR jobs <> 0;
SELECT * FROM sched_check() WHERE problem NOT LIKE '%worker%';
