-- Takes the least loaded host that fits and that no other client has locked. The first claim only warms the caches.
\set request random(1, :requests)
\if :n = 0
BEGIN;
\endif
WITH chosen AS MATERIALIZED (
    SELECT r.cpu, r.mem, r.gpu, (
        SELECT h.id FROM hosts h
        WHERE h.cpu - h.cpu_used >= r.cpu AND h.mem - h.mem_used >= r.mem AND h.gpu - h.gpu_used >= r.gpu
          AND 'gpu' = ANY (h.tags) AND 'P100' <> ALL (h.tags)
        ORDER BY 'T4' = ANY (h.tags) DESC, h.load, h.id
        LIMIT 1 FOR UPDATE SKIP LOCKED
    ) AS host
    FROM requests r WHERE r.id = :request
), claimed AS (
    UPDATE hosts h
    SET cpu_used = h.cpu_used + c.cpu, mem_used = h.mem_used + c.mem, gpu_used = h.gpu_used + c.gpu
    FROM chosen c WHERE h.id = c.host
    RETURNING h.id, c.cpu, c.mem, c.gpu
)
INSERT INTO allocations (host, cpu, mem, gpu) SELECT * FROM claimed RETURNING host;
\if :n = 0
ROLLBACK;
SELECT wait_for_all(:clients);
\endif
\set n :n + 1
