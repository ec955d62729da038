-- A table of its own, so that the index cannot change the scan's plan.
CREATE TABLE indexed_hosts WITH (fillfactor = 85) AS SELECT * FROM hosts ORDER BY id;
-- The trailing keys test the fit without a visit to the heap.
CREATE INDEX ON indexed_hosts (load, id, (cpu - cpu_used), (mem - mem_used), (gpu - gpu_used));
VACUUM (FREEZE, ANALYZE) indexed_hosts;
