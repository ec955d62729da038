CREATE EXTENSION schedpg;
-- Example
SELECT 'memory=1536Mi, CPU=0.5'::sched_resources AS pairs,
       '{"cpu": 4, "nvidia.com/gpu": "500m"}'::sched_resources AS json;

-- Example
SELECT sum(r) AS total, sum(r) -> 'cpu' AS cpu, sum(r) <@ 'cpu=8, memory=8Gi' AS fits
FROM unnest('{"cpu=2, memory=4Gi", "cpu=500m, memory=512Mi"}'::sched_resources[]) AS r;

