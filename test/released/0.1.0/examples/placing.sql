CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity, tags, attributes) VALUES
    ('h1', 'cpu=8, memory=32Gi',   '{ssd}', '{"zone": "east"}'),
    ('h2', 'cpu=16, memory=64Gi',  '{}',    '{"zone": "west"}'),
    ('h3', 'cpu=32, memory=128Gi', '{}',    '{"zone": "east"}');

SELECT * FROM sched_place('cpu=4, memory=16Gi', prefer_tags => '{ssd}');

-- Example
UPDATE sched_hosts SET overcommit = '{"cpu": 4}', reserved = 'cpu=2' WHERE name = 'h2';

-- Example
SELECT host, fits FROM sched_place('cpu=4, memory=4Gi', options => '{"overrides": {"ssd": "cpu=2"}}');

-- Example
INSERT INTO sched_tags (name, default_strategy) VALUES ('ssd', 'exclude');

-- Example
INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('same-zone', 'near', 'host.zone == server.zone');

SELECT host FROM sched_place('cpu=4', require_tags => '{near}', attributes => '{"zone": "west"}');

-- Example
INSERT INTO sched_tag_policies (name, tag, condition, strategy)
VALUES ('databases-on-ssd', 'ssd', 'server.kind == "database"', 'require');

SELECT host FROM sched_place('cpu=4', attributes => '{"kind": "database"}');

-- Example
SELECT host, ok, predicate, reason FROM sched_explain('cpu=40') ORDER BY host;

