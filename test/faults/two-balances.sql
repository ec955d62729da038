-- Seven replicas asked for at once, balanced over zones and over hosts, fit as 2+2 in the two-host zone and 3 in the one-host zone.
INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('a1', 'cpu=16', '{"zone": "a"}'), ('a2', 'cpu=16', '{"zone": "a"}'), ('b1', 'cpu=16', '{"zone": "b"}');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('zones', 'balanced', 'zone'), ('boxes', 'balanced', NULL);
SELECT FROM sched_submit('web', 'cpu=1', count => 7, placement_groups => '{zones, boxes}', mode => 'batch');
SELECT FROM sched_run();
SELECT count(*) = 7 FROM sched_placements;
