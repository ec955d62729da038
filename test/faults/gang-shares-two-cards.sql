-- A gang asking 0.4, 0.4 and four times 0.3 of a GPU starts on two idle cards, as 0.4+0.3+0.3 on each.
INSERT INTO sched_hosts (name, capacity) VALUES ('oak', 'cpu=64');
INSERT INTO sched_devices (host, name, resource) VALUES ('oak', 'g0', 'gpu'), ('oak', 'g1', 'gpu');
SELECT FROM sched_submit('big', 'gpu=0.4', count => 2, gang => 'g', gang_size => 2, mode => 'batch');
SELECT FROM sched_submit('small', 'gpu=0.3', count => 4, gang => 'g', gang_size => 2, mode => 'batch');
SELECT FROM sched_run();
SELECT count(*) = 6 FROM sched_placements;
