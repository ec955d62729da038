-- Example
CREATE EXTENSION schedpg;

INSERT INTO sched_hosts (name, capacity, tags) VALUES
    ('h1', 'cpu=32, memory=128Gi', '{ssd}'),
    ('h2', 'cpu=64, memory=256Gi', '{}');

SELECT job, instance, host FROM sched_submit('web', 'cpu=4, memory=16Gi', count => 3);

-- Example
SELECT * FROM sched_place('cpu=8, memory=32Gi', prefer_tags => '{ssd}');

-- Example
SELECT host, ok, reason FROM sched_explain('cpu=48') ORDER BY host;

-- Example
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('vms');

INSERT INTO vms VALUES (1, 'cpu=8, memory=32Gi') RETURNING host;

-- Example
BEGIN;
SELECT job, instance, to_host FROM sched_drain('h1');
ROLLBACK;

