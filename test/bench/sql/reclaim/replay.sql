-- Five teams share some of the trace's nodes, and pause in turn. Runs in the trace's directory.
CREATE EXTENSION schedpg;
SET synchronous_commit = off;
SET plan_cache_mode = auto;
SET schedpg.preemption = :preemption;
SELECT set_config('schedpg.preemption_delay', :delay || 's', false), set_config('schedpg.stop_grace', :grace || 's', false);

CREATE TABLE nodes (n serial, name text, cpu int, mem int, gpus int, model text);
CREATE TABLE trace (name text, cpu int, mem int, gpus int, gpu_milli int, gpu_spec text,
    qos text, phase text, created int, deleted int, scheduled int);
\copy nodes (name, cpu, mem, gpus, model) FROM 'openb_node_list_gpu_node.csv' CSV HEADER
\copy trace FROM 'openb_pod_list_default.csv' CSV HEADER
DELETE FROM nodes WHERE n % :stride <> 0;

INSERT INTO sched_hosts (name, capacity) SELECT name, format('cpu=%sm, memory=%sMi', cpu, mem) FROM nodes;
INSERT INTO sched_devices (host, name, resource) SELECT name, 'gpu' || i, 'gpu' FROM nodes, generate_series(0, gpus - 1) i;

-- Amounts of GPU are in thousandths.
CREATE TABLE pods AS
SELECT row_number() OVER (ORDER BY md5(name)) - 1 AS n, gpus * gpu_milli AS units, deleted - scheduled AS run,
       format('cpu=%sm, memory=%sMi, gpu=%sm', cpu, mem, gpus * gpu_milli)::sched_resources AS resources
FROM trace WHERE gpus > 0 AND deleted > scheduled;
CREATE UNIQUE INDEX ON pods (n);

CREATE TABLE teams AS
SELECT team, 'root.t' || team AS queue, total * 180 AS guarantee, total * 1300 / 4 AS demand, 0 AS drawn
FROM generate_series(0, 4) team, (SELECT sum(gpus) AS total FROM nodes) fleet;
INSERT INTO sched_queues (path, guaranteed, submit_acl, properties)
SELECT queue, format('gpu=%sm', guarantee)::sched_resources, '*', '{"priority.policy": "fence"}' FROM teams;

CREATE TABLE live (job text COLLATE "C" PRIMARY KEY, team int, units int, run int);
CREATE TABLE samples (instant int, team int, held bigint, smallest_waiting int);

CREATE PROCEDURE top_up(which int) LANGUAGE plpgsql AS $$
DECLARE
    t teams := (SELECT teams FROM teams WHERE team = which);
    asked bigint := (SELECT coalesce(sum(units), 0) FROM live WHERE team = which);
    kinds int := (SELECT max(n) + 1 FROM pods);
    pod pods;
BEGIN
    WHILE asked < t.demand LOOP
        SELECT * INTO pod FROM pods WHERE n = (which * kinds / 5 + t.drawn) % kinds;
        t.drawn := t.drawn + 1;
        INSERT INTO live VALUES (which || '-' || t.drawn, which, pod.units, pod.run);
        PERFORM sched_submit(which || '-' || t.drawn, pod.resources, queue => t.queue, priority => which,
                             provider => 'gpu', mode => 'batch');
        asked := asked + pod.units;
    END LOOP;
    UPDATE teams SET drawn = t.drawn WHERE team = which;
END $$;

CREATE PROCEDURE play(since int, until int, tick int) LANGUAGE plpgsql AS $$
BEGIN
    FOR now IN since .. until - 1 BY tick LOOP
        PERFORM set_config('schedpg.clock', to_timestamp(now)::text, false);
        DECLARE
            ended text[] := ARRAY(SELECT job FROM sched_placements JOIN live USING (job)
                                  WHERE placed_at <= to_timestamp(now - run));
        BEGIN
            PERFORM sched_release(job) FROM unnest(ended) job;
            DELETE FROM live WHERE job = ANY (ended);
        END;
        FOR team IN 0 .. 4 LOOP
            CONTINUE WHEN team = now / 3600 % 5;
            CALL top_up(team);
        END LOOP;
        PERFORM sched_run();
        INSERT INTO samples
        SELECT now, team, coalesce(held, 0), smallest
        FROM teams LEFT JOIN (SELECT team, sum(units) FILTER (WHERE host IS NOT NULL) AS held,
                                     min(units) FILTER (WHERE host IS NULL) AS smallest
                              FROM live LEFT JOIN sched_placements USING (job) GROUP BY team) sums USING (team);
        COMMIT;
    END LOOP;
END $$;

SELECT format('CALL play(%s, %s, %s)', since, since + 600, :tick),
       'VACUUM (TRUNCATE false, ANALYZE) live, teams, sched_job_rows, sched_placement_rows'
FROM generate_series(0, :hours * 3600 - 1, 600) since \gexec

-- A team is short while a waiting pod would fit into what it lacks of its guarantee.
WITH judged AS (
    SELECT widest, team, instant, (smallest_waiting <= least(guarantee - held, widest * 1000)) IS TRUE AS short
    FROM samples JOIN teams USING (team), (VALUES (1), (8)) widths (widest)
), spells AS (
    SELECT widest, count(*) * :tick AS seconds
    FROM (SELECT *, count(*) FILTER (WHERE NOT short) OVER (PARTITION BY widest, team ORDER BY instant) AS spell
          FROM judged) numbered
    WHERE short GROUP BY widest, team, spell
), periods AS (
    SELECT outcome, (resources -> 'gpu') * extract(epoch FROM coalesce(ended_at, to_timestamp(:hours * 3600)) - began_at) AS used
    FROM sched_history
)
SELECT (SELECT coalesce(max(seconds), 0) FROM spells WHERE widest = 1), (SELECT coalesce(max(seconds), 0) FROM spells),
       (SELECT 100 * min(held::numeric / guarantee) FROM samples JOIN teams USING (team)
        WHERE smallest_waiting IS NOT NULL AND instant % 3600 >= :delay + :grace),
       100 * coalesce(sum(used) FILTER (WHERE outcome = 'preempted'), 0) / sum(used),
       100 * sum(used) / (SELECT sum(gpus) * :hours * 3600 FROM nodes),
       count(*) FILTER (WHERE outcome = 'preempted'), (SELECT sum(drawn) FROM teams)
FROM periods;
