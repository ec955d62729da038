CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity) VALUES ('g1', 'cpu=32, gpu=8'), ('g2', 'cpu=32, gpu=8');
SELECT host FROM sched_submit('notebook', 'cpu=4, gpu=1', duration => '2h');

SELECT FROM sched_submit('launcher', 'cpu=2', gang => 'llm', gang_size => 2, mode => 'batch');
SELECT FROM sched_submit('trainer', 'cpu=24, gpu=8', count => 2, gang => 'llm', gang_size => 2, mode => 'batch');
SELECT * FROM sched_run();
SELECT * FROM sched_run();
SELECT * FROM sched_overview;

-- Example
SELECT host, predicate, reason FROM sched_explain('gpu=1');
SELECT job, host FROM sched_submit('smoke-test', 'gpu=1', duration => '10min');

-- Example
SELECT sched_release('notebook'), sched_release('smoke-test');
SELECT * FROM sched_run();

-- Example
CREATE TABLE agents (host text PRIMARY KEY, seen bigint NOT NULL DEFAULT 0);
INSERT INTO agents VALUES ('g1'), ('g2');

CREATE FUNCTION news(me text) RETURNS SETOF sched_events BEGIN ATOMIC
    WITH fresh AS (SELECT e.* FROM sched_events e, agents a WHERE a.host = me AND e.id > a.seen),
         moved AS (UPDATE agents SET seen = coalesce((SELECT max(id) FROM fresh), seen) WHERE host = me)
    SELECT * FROM fresh WHERE host = me AND action IN ('placed', 'expired') ORDER BY id;
END;

SELECT id, action, job, instance FROM news('g1');
SELECT count(*) AS news_since FROM news('g1');

-- Example
INSERT INTO sched_hosts (name, capacity, tags) VALUES ('p1', 'cpu=8, memory=8Gi, watts=200', '{A}');
SELECT sched_load_policies('{"max-min": {"taskDist": 0.4}, "bin-packing": {"taskDist": 10}}');
SELECT sched_load_workload('[
    {"name": "index", "cpu": 1, "ram": 512, "watts": 20, "inst": 2},
    {"name": "solve", "cpu": 2, "ram": 1024, "watts": 60, "inst": 2, "class_to_watts": {"A": 75}}]',
    watts_as_resource => true, class_map => true);
SELECT * FROM sched_next_policy();
SELECT * FROM sched_run('taskDist');

