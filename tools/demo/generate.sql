-- 5,000 hosts of five kinds, with the tags that load-trace.sql gives.
INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT 'node-' || to_char(n, 'FM0000'), capacity::sched_resources, tags::text[],
       jsonb_build_object('rack', n / 40)
FROM generate_series(0, 4999) n
JOIN (VALUES (0, 'cpu=32, memory=256Gi', '{cpu-only}'),
             (1, 'cpu=64, memory=256Gi, gpu=2', '{gpu, P100}'),
             (2, 'cpu=96, memory=384Gi, gpu=4', '{gpu, T4}'),
             (3, 'cpu=104, memory=512Gi, gpu=2', '{gpu, T4}'),
             (4, 'cpu=96, memory=768Gi, gpu=8', '{gpu, V100M32}')) kinds (kind, capacity, tags)
  ON kind = n % 5;
