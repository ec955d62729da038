INSERT INTO requests SELECT n, cpu, mem, gpu, amounts(cpu, mem, gpu) FROM trace_pods;

-- Hosts cycle through the trace's nodes. Each gets some more cpu and memory, and uses a tenth of that for itself.
-- The moduli are prime, so no two hosts get the same. Each is then offered 0 to 3 pods, picked by hash, and keeps
-- them while they fit, so the cluster starts unevenly filled and the same on every load.
WITH cycled AS (
    SELECT h AS id, t.cpu, t.mem, t.gpu, t.model,
           10 + h * 7919::bigint % 16001 AS more_cpu, 10 + h * 104729::bigint % 65521 AS more_mem
    FROM generate_series(1, :hosts) h
    JOIN trace_nodes t ON t.n = (h - 1) % (SELECT count(*) FROM trace_nodes) + 1
), offered AS (
    SELECT c.id, sum(p.cpu) OVER w AS cpu, sum(p.mem) OVER w AS mem, sum(p.gpu) OVER w AS gpu
    FROM cycled c
    CROSS JOIN generate_series(1, hashint4(c.id) & 3) k
    JOIN trace_pods p
      ON p.n = (hashint4(c.id * 4 + k) & 2147483647) % (SELECT count(*) FROM trace_pods) + 1
    WINDOW w AS (PARTITION BY c.id ORDER BY k)
)
INSERT INTO hosts (id, cpu, mem, gpu, cpu_used, mem_used, gpu_used, tags)
SELECT c.id, c.cpu + more_cpu, c.mem + more_mem, c.gpu,
       coalesce(max(o.cpu), 0) + more_cpu / 10, coalesce(max(o.mem), 0) + more_mem / 10, coalesce(max(o.gpu), 0),
       CASE WHEN c.gpu > 0 THEN ARRAY['gpu', c.model] ELSE ARRAY['cpu-only'] END
FROM cycled c
LEFT JOIN offered o ON o.id = c.id AND o.cpu <= c.cpu AND o.mem <= c.mem AND o.gpu <= c.gpu
GROUP BY c.id, c.cpu, c.mem, c.gpu, c.model, more_cpu, more_mem
ORDER BY c.id;

-- The attribute load is spread evenly between 0 and 1.
INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT host_name(id), amounts(cpu, mem, gpu), tags,
       jsonb_build_object('serial', id, 'rack', id / 40, 'zone', id % 3, 'load', (hashint4(-id) & 16777215) / 16777216::float8)
FROM hosts ORDER BY id;
