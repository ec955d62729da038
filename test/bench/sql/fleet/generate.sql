-- Stands in for the trace, with a similar mix of GPU models.
INSERT INTO trace_nodes (cpu, mem, gpu, model)
SELECT cores * 1000, gib * 1024, gpu, model
FROM (VALUES (20, 32, 256, 0, NULL), (36, 96, 384, 8, 'G2'), (27, 104, 512, 2, 'T4'),
             (9, 64, 256, 2, 'P100'), (8, 96, 768, 8, 'V100M32')) kinds (percent, cores, gib, gpu, model),
     generate_series(1, percent) i
ORDER BY i, model;

INSERT INTO trace_pods (cpu, mem, gpu)
SELECT 1000 * (1 + n % 19), 2048 * (1 + n % 31),
       CASE WHEN n % 200 = 0 THEN 8 WHEN n % 100 = 0 THEN 2 WHEN n % 8 = 0 THEN 0 ELSE 1 END
FROM generate_series(1, 8000) n;
