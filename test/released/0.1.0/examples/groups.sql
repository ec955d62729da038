CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('a1', 'cpu=64', '{"rack": "a"}'), ('a2', 'cpu=64', '{"rack": "a"}'),
    ('b1', 'cpu=32', '{"rack": "b"}'), ('c1', 'cpu=16', '{"rack": "c"}');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('orders', 'apart', 'rack');

SELECT instance, host FROM sched_submit('orders-db', 'cpu=4', count => 3, placement_groups => '{orders}');

-- Example
SELECT reason FROM sched_explain('cpu=4', placement_groups => '{orders}') WHERE host = 'a2';

-- Example
SELECT instance, to_host FROM sched_drain('a1');

-- Example
SELECT count(*) FROM sched_confirm('orders-db');
UPDATE sched_hosts SET attributes = '{"rack": "b"}' WHERE name = 'c1';
SELECT object, detail FROM sched_check();

