-- Counts what breaks the experiment's rules, from the placements and the trace alone.
WITH placed AS (
    SELECT p.host, p.devices, t.*
    FROM sched_placements p JOIN arrivals a ON p.job = a.turn::text JOIN trace t USING (n)
)
SELECT count(*) FROM (
    SELECT host FROM placed JOIN nodes ON nodes.name = host
    GROUP BY host, nodes.cpu, nodes.mem HAVING sum(placed.cpu) > nodes.cpu OR sum(placed.mem) > nodes.mem
    UNION ALL
    SELECT host FROM placed, unnest(devices) device GROUP BY host, device HAVING sum(gpu_milli) > 1000
    UNION ALL
    SELECT host FROM placed JOIN nodes ON nodes.name = host
    WHERE cardinality(devices) <> placed.gpus OR model <> ALL (coalesce(string_to_array(gpu_spec, '|'), ARRAY[model]))
) faults;
