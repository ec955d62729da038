-- Input that is valid, and almost surely not what was meant.
\pset format unaligned
\pset tuples_only on

-- Mebibytes without their unit
INSERT INTO sched_hosts (name, capacity) VALUES ('big', 'cpu=64, memory=64Gi'), ('spare', 'cpu=64, memory=64Gi');
INSERT INTO sched_hosts (name, capacity) VALUES ('small', 'cpu=4, memory=512');
UPDATE sched_hosts SET capacity = 'memory=2097152' WHERE name = 'small';
UPDATE sched_hosts SET reserved = 'memory=2048' WHERE name = 'spare';
SELECT count(*) FROM sched_place('memory=512');
SELECT count(*) FROM sched_explain('disk=300');
SELECT count(*) FROM sched_place('cpu=1', options => '{"overrides": {"ssd": "memory=512"}}');
SELECT count(*) FROM sched_submit('web', 'memory=512');
SELECT count(*) FROM sched_resize('web', 'memory=1024');
SELECT count(*) FROM sched_move('web', resources => 'memory=2048');

-- Padding
INSERT INTO sched_hosts (name, capacity, tags) VALUES ('h1 ', 'cpu=1', '{ssd, " gpu"}');
\set VERBOSITY terse
INSERT INTO sched_hosts (name, capacity) VALUES (E'\xEF\xBB\xBFh2', 'cpu=1');
UPDATE sched_hosts SET tags = ARRAY[E'ssd\n'] WHERE name = 'spare';
SELECT count(*) FROM sched_place(require_tags => string_to_array('ssd, gpu', ','));
\set VERBOSITY default

-- A resource that the host lacks
UPDATE sched_hosts SET reserved = 'mem=8Gi', overcommit = '{"cpus": 2}' WHERE name = 'big';
UPDATE sched_hosts SET capacity = 'cpu=64' WHERE name = 'spare';

-- An access list that ends a block scalar
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.a', E'ann,bo\n');
DELETE FROM sched_queues;

-- Running work that no queue takes; the last is taken
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.open', '*'), ('root.shut', NULL);
SELECT count(*) FROM generate_series(1, 2) i,
    sched_submit('found' || i, hosts => '{big}', queue => 'root.shut', owner => 'ann', force => true);
SELECT count(*) FROM sched_submit('found3', hosts => '{big}', queue => 'root.open', force => true);
SELECT sum(sched_release('found' || i)) FROM generate_series(1, 3) i;
DELETE FROM sched_queues;

-- Queue properties that cannot be used
INSERT INTO sched_queues (path, properties, template) VALUES ('root.a',
    '{"application.sort.policy": "lottery", "application.sort.priority": "off", "job.modes": "wait, soon",
      "job.provider": "nobody", "preemption.delay": "-1s", "preemption.minruntime": "a while", "preemption.policy": "never",
      "priority.max": 3000000000, "priority.offset": "1.5", "priority.policy": "wall", "stop.grace": "", "time.limit": 0,
      "usage.halflife": "200 years"}', '{"properties": {"time.limit": "long"}}');
UPDATE sched_queues SET template = NULL, properties =
    '{"application.sort.policy": "Owner", "job.modes": "all", "job.provider": "pack", "preemption.delay": "1h30m",
      "preemption.minruntime": 0, "preemption.policy": "Fence", "priority.max": -1, "time.limit": "none", "usage.halflife": "168h"}';
UPDATE sched_queues SET properties = '{"preemption.minRuntime": "5m", "usage.half_life": "7d", "team.contact": "ann"}';
DELETE FROM sched_queues;

-- A file and the setting disagree on preemption
SELECT sched_load_queues('partitions: [{queues: [{name: a, properties: {preemption.delay: 5s, job.provider: nobody}}]}]');
SELECT sched_load_queues('partitions: [{queues: [{name: a, properties: {preemption.policy: disabled}}]}]');
SELECT sched_load_queues('partitions: [{preemption: {enabled: false}, queues: [{name: a, properties: {preemption.delay: 5s}}]}]');
SET schedpg.preemption = on;
SELECT sched_load_queues('partitions: [{preemption: {enabled: true}, queues: [{name: a, properties: {preemption.delay: 5s}}]}]');
SELECT sched_load_queues('partitions: [{preemption: {enabled: false, quotapreemptionenabled: true}, queues: []}]');
RESET schedpg.preemption;
SELECT sched_load_queues('partitions: []');

-- A pool that just misses its hosts; the last is for a rack that is yet to come
INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('racked', 'cpu=1', '{"rack": "a"}');
INSERT INTO sched_pools (name, resource, capacity, topology, domain) VALUES ('power', 'watts', 500, 'Rack', 'a');
UPDATE sched_pools SET topology = 'rack', domain = 'A ';
UPDATE sched_pools SET domain = 'a';
UPDATE sched_pools SET domain = 'b';

-- One warning of a kind for a statement
INSERT INTO sched_hosts (name, capacity) SELECT 'n' || i, 'memory=512' FROM generate_series(1, 100) i;
SELECT count(*) FROM generate_series(1, 100) i, sched_submit('j' || i, 'memory=1', mode => 'batch');

-- None for sound input, for what a statement leaves alone, or from a cycle
INSERT INTO sched_hosts (name, capacity, tags, reserved, overcommit)
VALUES ('rack 1', 'cpu=8, memory=1.1Gi, disk=0', '{"fast disk"}', 'memory=1Mi', '{"CPU": 2}');
SELECT count(*) FROM sched_submit('db', 'cpu=1, memory=1181116006400m');
UPDATE sched_hosts SET attributes = '{"load": 1}';
SELECT count(*) > 0 FROM sched_run();

-- A job that is left to wait, though no host could ever take it. None for one that only lacks room, or under "try".
SELECT count(*) FROM generate_series(1, 2) i, sched_submit('slip' || i, 'mem=1Gi', hosts => '{rack 1}', mode => 'wait');
SELECT count(*) FROM generate_series(1, 2) i,
    sched_submit('member' || i, 'cpu=9', hosts => '{rack 1}', gang => 'wide', gang_size => 2, mode => 'wait');
SELECT count(*) FROM generate_series(1, 2) i, sched_submit('whole' || i, 'cpu=16', hosts => '{rack 1}', mode => 'wait');
SELECT count(*) FROM sched_submit('tried', 'mem=1Gi', mode => 'try');

-- None for rows that a dump or a publisher sends
SET session_replication_role = replica;
INSERT INTO sched_hosts (name, capacity, reserved) VALUES ('old ', 'memory=512', 'mem=1');
