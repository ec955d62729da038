-- Three CPU-only workers go to the plain host and the learner to the only GPU host, so the gang starts on the empty fleet.
INSERT INTO sched_hosts (name, capacity) VALUES ('accel', 'cpu=16, memory=32Gi, gpu=8'), ('plain', 'cpu=32, memory=128Gi');
SELECT FROM sched_submit('learn', 'cpu=8, memory=4Gi, gpu=1', gang => 'g', gang_size => 2, mode => 'batch');
SELECT FROM sched_submit('roll', 'cpu=8, memory=32Gi', count => 3, gang => 'g', gang_size => 2, mode => 'batch');
SELECT FROM sched_run();
SELECT count(*) = 4 FROM sched_placements;
