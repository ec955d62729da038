-- Tells schedpg what each host already uses, and says what it then counts as allocatable.
UPDATE sched_hosts s SET reserved = amounts(cpu_used, mem_used, gpu_used)
FROM hosts h WHERE s.name = host_name(h.id) AND cpu_used > 0;

CREATE VIEW allocatable AS
SELECT id, cpu - cpu_used AS cpu, mem - mem_used AS mem, gpu - gpu_used AS gpu FROM hosts;
