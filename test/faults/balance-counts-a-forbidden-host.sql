-- Six replicas balanced over hosts go two to each worker; a control host that they may never use does not hold the minimum at zero.
INSERT INTO sched_hosts (name, capacity, tags) VALUES
    ('w1', 'cpu=16', '{}'), ('w2', 'cpu=16', '{}'), ('w3', 'cpu=16', '{}'), ('ctl', 'cpu=16', '{control}');
INSERT INTO sched_tags (name, default_strategy) VALUES ('control', 'exclude');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('even', 'balanced', NULL);
SELECT FROM sched_submit('web', 'cpu=1', count => 6, placement_groups => '{even}', mode => 'batch');
SELECT FROM sched_run();
SELECT count(*) = 6 FROM sched_placements;
