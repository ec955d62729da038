-- The best case for plain SQL: the request's three tags are known in advance, and built into the index.
-- The trailing keys test the fit without a visit to the heap.
CREATE INDEX ON :table (('T4' = ANY (tags)) DESC, load, id, (cpu - cpu_used), (mem - mem_used), (gpu - gpu_used))
WHERE 'gpu' = ANY (tags) AND 'P100' <> ALL (tags);
VACUUM (FREEZE, ANALYZE) :table;
