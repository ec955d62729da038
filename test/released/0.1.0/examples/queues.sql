CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=32'), ('h2', 'cpu=32');

INSERT INTO sched_queues (path, guaranteed, max, submit_acl) VALUES
    ('root',         NULL,     NULL,     NULL),
    ('root.eng',     NULL,     'cpu=24', NULL),
    ('root.eng.ml',  'cpu=12', 'cpu=16', ' ml'),
    ('root.eng.web', 'cpu=8',  'cpu=16', ' web');

SELECT job, instance, host
FROM sched_submit('train', 'cpu=8', count => 2, queue => 'root.eng.ml', owner => 'ann', owner_groups => '{ml}');

-- Example
SELECT * FROM sched_submit('shop', 'cpu=12', queue => 'root.eng.web', owner => 'bo', owner_groups => '{web}');

-- Example
SELECT count(*)
FROM sched_submit('shop', 'cpu=12', queue => 'root.eng.web', owner => 'bo', owner_groups => '{web}', mode => 'wait');

SELECT path, used, pending, max, round(share::numeric, 2) AS share, jobs FROM sched_queue_usage;

-- Example
INSERT INTO sched_queues (path, leaf, submit_acl, template)
VALUES ('root.users', false, '*', '{"resources": {"max": "cpu=2"}}');

INSERT INTO sched_queue_rules (position, rule, create_queue, parent) VALUES
    (1, 'provided', false, NULL),
    (2, 'user',     true,  '{"name": "fixed", "value": "root.users"}');

SELECT queue, string_to_table(reason, '; ') AS reason FROM sched_route('cy', '{sales}', 'root.eng.ml');

-- Example
SELECT sched_load_queues('
partitions:
  - queues:
      - name: batch
        resources:
          guaranteed: {vcore: 8}
          max: {vcore: 4}');

-- Example
SELECT sched_load_queues('
partitions:
  - preemption: {enabled: true}
    placementrules:
      - {name: provided, filter: {type: Deny, users: [guest]}}
    queues:
      - {name: batch, submitacl: "ann, bo", resources: {max: {vcore: 0}}}');

