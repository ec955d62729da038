-- A tenth of size() full hosts is lost. Each ran 16 jobs, which fit nowhere else.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64, memory=256Gi' FROM generate_series(1, size()) n;
SELECT FROM generate_series(size() / 10 + 1, size()) n, sched_submit('f' || n, 'cpu=64', hosts => ARRAY['h' || n]);
SELECT FROM generate_series(1, size() / 10 * 16) n, sched_submit('j' || n, 'cpu=4');
VACUUM ANALYZE;
\connect
CALL step('drain the lost hosts', $$SELECT FROM generate_series(1, size() / 10) n, sched_drain('h' || n, lost => true)$$);
SELECT expect(count(*) = size() / 10 * 16, 'their jobs wait') FROM sched_jobs WHERE state = 'pending';
