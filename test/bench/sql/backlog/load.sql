-- 500 unlike hosts with :jobs unlike jobs running and as many pending, in four queues with limits.
-- However many jobs run, they leave each host about 8 cpus. The pending jobs need more, and have the provider :provider.
CREATE EXTENSION schedpg;
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, format('cpu=%sm, memory=%sMi', 64000 + 100 * n, 300000 + n * 10007 % 65521), jsonb_build_object('rack', n / 20)
FROM generate_series(0, 499) n;
\ir ../plugin.sql

INSERT INTO sched_queues (path, guaranteed, max, submit_acl, properties) VALUES
    ('root',      NULL,       NULL,        '*',  '{}'),
    ('root.a',    'cpu=20000', 'cpu=40000', NULL, '{}'),
    ('root.a.q0', 'cpu=12000', 'cpu=30000', NULL, '{}'),
    ('root.a.q1', 'cpu=8000',  'cpu=30000', NULL, '{"application.sort.policy": "fair"}'),
    ('root.b',    'cpu=10000', NULL,        NULL, '{}'),
    ('root.b.q2', 'cpu=5000',  'cpu=30000', NULL, '{}'),
    ('root.b.q3', NULL,        NULL,        NULL, '{}');
CREATE FUNCTION queue_of(n bigint) RETURNS text
RETURN (ARRAY['root.a.q0', 'root.a.q1', 'root.b.q2', 'root.b.q3'])[1 + (hashint8(n) & 3)];

SELECT count(*)
FROM generate_series(0, :jobs - 1) n,
     sched_submit('running-' || n,
                  format('cpu=%sm, memory=%sKi', (56000 + 100 * (n % 500)) / (:jobs / 500), 1000000 + n)::sched_resources,
                  hosts => ARRAY['h' || n % 500], queue => queue_of(n), owner => 'user' || n % 10);

-- This host has room for exactly one of the pending jobs, once its own is released.
INSERT INTO sched_hosts (name, capacity) VALUES ('spare', 'cpu=40, memory=256Gi');
INSERT INTO inventory VALUES ('spare', 1, NULL);
SELECT count(*) FROM sched_submit('on-spare', 'cpu=40', hosts => '{spare}', queue => queue_of(0));

SELECT count(*)
FROM generate_series(0, :jobs - 1) n,
     sched_submit('pending-' || n, format('cpu=%sm, memory=%sMi', 21000 + n * 7919 % 19001, 1000 + n)::sched_resources,
                  queue => queue_of(n), owner => 'user' || n % 10, priority => n % 3, provider => :'provider', mode => 'batch');
CREATE SEQUENCE job_numbers;
VACUUM (FREEZE, ANALYZE);
