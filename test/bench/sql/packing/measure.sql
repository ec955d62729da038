-- The share of GPUs allocated, averaged over the arrivals at which the load rounds to 100% and to 130%.
WITH progress AS (
    SELECT round(100.0 * arrived / capacity) AS load,
           100.0 * sum(units) FILTER (WHERE job IS NOT NULL) OVER (ORDER BY turn) / capacity AS allocated
    FROM arrivals LEFT JOIN sched_placements ON job = turn::text
)
SELECT avg(allocated) FILTER (WHERE load = 100), avg(allocated) FILTER (WHERE load = 130) FROM progress;
