-- The nodes in their order for ties, the pods, and each arrival's pod, load in percent, share of the GPUs and fate.
SELECT json_build_array(
    (SELECT json_agg(json_build_array(cpu, mem, gpus, model) ORDER BY name COLLATE "C") FROM nodes),
    (SELECT json_agg(json_build_array(cpu, mem, gpus, gpu_milli, coalesce(string_to_array(gpu_spec, '|'), '{}')) ORDER BY n)
     FROM trace),
    (SELECT json_agg(json_build_array(n, round(100.0 * arrived / capacity), 100.0 * units / capacity, job IS NOT NULL) ORDER BY turn)
     FROM arrivals LEFT JOIN sched_placements ON job = turn::text));
