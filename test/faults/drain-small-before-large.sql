-- Draining a host with a 2-CPU and an 8-CPU VM moves both, the large one to the 8-CPU host and the small one to the 4-CPU host.
INSERT INTO sched_hosts (name, capacity) VALUES ('old', 'cpu=16');
SELECT FROM sched_submit('a-small', 'cpu=2');
SELECT FROM sched_submit('b-large', 'cpu=8');
INSERT INTO sched_hosts (name, capacity) VALUES ('oak', 'cpu=8'), ('elm', 'cpu=4');
SELECT FROM sched_drain('old');
SELECT count(*) = 2 FROM sched_placements WHERE state = 'arriving';
