-- What each host already uses becomes one job there.
SELECT count(*)
FROM hosts h, sched_submit('on-' || h.id, amounts(cpu_used, mem_used, gpu_used), hosts => ARRAY[host_name(h.id)]);
