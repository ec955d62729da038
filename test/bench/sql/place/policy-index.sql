-- Top 10 by current load, which ignores the size of the request but can be read from the index.
\set request random(1, :requests)
SELECT best.id
FROM requests r, LATERAL (
    SELECT h.id FROM indexed_hosts h
    WHERE h.cpu - h.cpu_used >= r.cpu AND h.mem - h.mem_used >= r.mem AND h.gpu - h.gpu_used >= r.gpu
      AND 'gpu' = ANY (h.tags) AND 'P100' <> ALL (h.tags)
    ORDER BY 'T4' = ANY (h.tags) DESC, h.load, h.id LIMIT 10
) best
WHERE r.id = :request;
