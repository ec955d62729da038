CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('small', 'cpu=32, memory=128Gi', '{"model": "T4"}'),
    ('large', 'cpu=96, memory=768Gi', '{"model": "A100"}');
INSERT INTO sched_devices (host, name, resource)
SELECT host, 'gpu' || i, 'gpu'
FROM (VALUES ('small', 2), ('large', 4)) AS fitted (host, gpus), generate_series(0, gpus - 1) AS i;

SELECT instance, host, devices FROM sched_submit('infer', 'cpu=2, gpu=0.4', count => 3, provider => 'gpu');

-- Example
SELECT host, devices FROM sched_submit('train', 'cpu=64, gpu=4', provider => 'gpu');

-- Example
SELECT device, capacity, used FROM sched_device_usage WHERE host = 'small' ORDER BY device;

-- Example
SELECT host, reason FROM sched_explain('gpu=0.7');

-- Example
INSERT INTO sched_shapes (resources, condition, weight) VALUES
    ('cpu=2, gpu=0.4', NULL, 20),
    ('cpu=64, gpu=4', 'host.model == "A100"', 1);

