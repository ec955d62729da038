-- The floor: one update and one insert, with no choosing. Fit is not tested, so that every claim writes.
\set request random(1, :requests)
\set host random(1, :hosts)
\if :n = 0
SELECT wait_for_all(:clients);
\else
WITH chosen AS MATERIALIZED (
    SELECT r.cpu, r.mem, r.gpu, :host::int AS host
    FROM requests r WHERE r.id = :request
), claimed AS (
    UPDATE hosts h
    SET cpu_used = h.cpu_used + c.cpu, mem_used = h.mem_used + c.mem, gpu_used = h.gpu_used + c.gpu
    FROM chosen c WHERE h.id = c.host
    RETURNING h.id, c.cpu, c.mem, c.gpu
)
INSERT INTO allocations (host, cpu, mem, gpu) SELECT * FROM claimed RETURNING host;
\endif
\set n :n + 1
