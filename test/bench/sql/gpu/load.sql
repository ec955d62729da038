-- :hosts hosts with eight GPUs and unlike cpu and memory. Each runs 2 to 6 jobs, drawn from :shapes shapes.
-- sched_shapes stays empty, so the provider learns the shapes from those jobs.
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, format('cpu=%sm, memory=%sMi', 80000 + n * 7919 % 16001, 700000 + n * 10007 % 65521),
       jsonb_build_object('serial', n)
FROM generate_series(1, :hosts) n;
INSERT INTO sched_devices (host, name, resource) SELECT name, 'gpu' || i, 'gpu' FROM sched_hosts, generate_series(0, 7) i;

CREATE FUNCTION shape(draw integer) RETURNS sched_resources
RETURN (SELECT format('cpu=%s, memory=%sMi, gpu=%s', 1 + n % 8, 1024 + 16 * n, (ARRAY[0.25, 0.5, 1, 1, 2])[1 + n % 5])
        FROM (VALUES ((hashint4(draw) & 2147483647) % :shapes)) drawn (n))::sched_resources;
CREATE SEQUENCE job_numbers;

SELECT count(placed) AS running
FROM generate_series(1, :hosts) n, generate_series(1, 2 + n % 5) k,
     sched_submit(n || '/' || k, shape(-8 * n - k), hosts => ARRAY['h' || n], mode => 'try') placed \gset
VACUUM (FREEZE, ANALYZE);
