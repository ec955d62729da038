-- One run of the experiment, ready to replay. Runs in the trace's directory.
CREATE TABLE nodes (name text, cpu int, mem int, gpus int, model text);
CREATE TABLE trace (n serial, name text, cpu int, mem int, gpus int, gpu_milli int, gpu_spec text,
    qos text, phase text, created int, deleted int, scheduled int);
\copy nodes FROM 'openb_node_list_gpu_node.csv' CSV HEADER
\if :constrained
\copy trace (name, cpu, mem, gpus, gpu_milli, gpu_spec, qos, phase, created, deleted, scheduled) FROM 'openb_pod_list_gpuspec33.csv' CSV HEADER
\else
\copy trace (name, cpu, mem, gpus, gpu_milli, gpu_spec, qos, phase, created, deleted, scheduled) FROM 'openb_pod_list_default.csv' CSV HEADER
\endif

CREATE TABLE pods AS
SELECT n, gpu_milli, gpus * gpu_milli AS units, gpu_spec,
       format('cpu=%sm, memory=%sMi, gpu=%sm', cpu, mem, gpus * gpu_milli)::sched_resources AS resources,
       (SELECT string_agg(DISTINCT format('host.model == "%s"', model), ' || ')
        FROM unnest(string_to_array(gpu_spec, '|')) model) AS condition
FROM trace;

-- Ties go by name, so these names are the experiment's random order of nodes.
UPDATE nodes SET name = left(md5(:seed || name), 12);
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT name, format('cpu=%sm, memory=%sMi', cpu, mem), jsonb_build_object('model', model) FROM nodes;
INSERT INTO sched_devices (host, name, resource)
SELECT name, 'gpu' || i, 'gpu' FROM nodes, generate_series(0, gpus - 1) i;

\if :declared
INSERT INTO sched_shapes (resources, condition, weight) SELECT resources, condition, count(*) FROM pods GROUP BY 1, 2;
\endif

-- The pods shuffled, then draws with replacement up to the first that would pass 130% of the GPUs.
CREATE TABLE arrivals AS
WITH drawn AS (
    SELECT row_number() OVER (ORDER BY md5(:seed || '/' || n)) AS turn, n FROM pods
    UNION ALL
    SELECT total + i, 1 + ('x' || left(md5(:seed || '+' || i), 12))::bit(48)::bigint % total
    FROM (SELECT count(*) AS total FROM pods) p, generate_series(1, total) i
), loaded AS (
    SELECT turn, pods.*, sum(units) OVER (ORDER BY turn) AS arrived, (SELECT sum(gpus) * 1000 FROM nodes) AS capacity
    FROM drawn JOIN pods USING (n)
)
SELECT * FROM loaded
WHERE turn < (SELECT min(turn) FROM loaded WHERE arrived - units + gpu_milli > 1.3 * capacity);

CREATE PROCEDURE replay() LANGUAGE plpgsql AS $$
DECLARE
    pod record;
BEGIN
    FOR pod IN SELECT turn, resources, condition FROM arrivals ORDER BY turn LOOP
        PERFORM sched_submit(pod.turn::text, pod.resources, condition => pod.condition, provider => 'gpu', mode => 'try');
        COMMIT;
    END LOOP;
END $$;
