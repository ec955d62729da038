-- When the host of a two-instance same-host job fails, both instances restart on the one host that holds both.
INSERT INTO sched_hosts (name, capacity) VALUES ('old', 'cpu=8');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('pair', 'together', NULL);
SELECT FROM sched_submit('app', 'cpu=4', count => 2, placement_groups => '{pair}');
INSERT INTO sched_hosts (name, capacity) VALUES ('small', 'cpu=6'), ('large', 'cpu=32');
SELECT FROM sched_submit('other', 'cpu=22');
SELECT FROM sched_drain('old', lost => true);
SELECT FROM sched_run();
SELECT count(*) = 2 FROM sched_placements WHERE job = 'app';
