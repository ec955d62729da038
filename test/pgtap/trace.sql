-- sched_place against plain SQL on Alibaba's GPU trace of 2023, with GPUs as a plain amount.
\set have_trace `test -d "${SCHEDPG_DATA:-../shared/data}/alibaba-gpu-2023" && echo true || echo false`
BEGIN;
SELECT plan(4);

\if :have_trace

CREATE TEMP TABLE nodes (name text COLLATE "C", cpu_milli bigint, memory_mib bigint, gpus bigint, model text);
CREATE TEMP TABLE pods (name text, cpu_milli bigint, memory_mib bigint, gpus bigint, milli_per_gpu bigint);
\copy nodes FROM PROGRAM 'cat "${SCHEDPG_DATA:-../shared/data}/alibaba-gpu-2023/openb_node_list_all_node.csv"' CSV HEADER
\copy pods FROM PROGRAM 'cut -d, -f1-5 "${SCHEDPG_DATA:-../shared/data}/alibaba-gpu-2023/openb_pod_list_default.csv"' CSV HEADER

CREATE TEMP VIEW requests AS SELECT name, cpu_milli, gpus * milli_per_gpu AS gpu_milli, memory_mib FROM pods;

CREATE FUNCTION pg_temp.amounts(cpu_milli bigint, gpu_milli bigint, memory_mib bigint) RETURNS sched_resources
LANGUAGE sql RETURN format('cpu=%sm, gpu=%sm, memory=%sMi', cpu_milli, gpu_milli, memory_mib)::sched_resources;

CREATE FUNCTION pg_temp.share_left(free bigint, need bigint) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN CASE WHEN need > 0 THEN (free - need)::float8 / free ELSE 0 END;

INSERT INTO sched_hosts (name, capacity) SELECT name, pg_temp.amounts(cpu_milli, gpus * 1000, memory_mib) FROM nodes;

-- The shares are added in order of resource name, so the scores must agree to the last bit.
CREATE TEMP TABLE expected AS
SELECT need.*, best.*
FROM (SELECT DISTINCT cpu_milli, gpu_milli, memory_mib FROM requests) AS need,
LATERAL (
    SELECT row_number() OVER (ORDER BY score DESC, host)::integer AS rank, *
    FROM (SELECT node.name AS host,
                 (pg_temp.share_left(node.cpu_milli, need.cpu_milli)
                  + pg_temp.share_left(node.gpus * 1000, need.gpu_milli)
                  + pg_temp.share_left(node.memory_mib, need.memory_mib))
                 * 100 / (sign(need.cpu_milli) + sign(need.gpu_milli) + sign(need.memory_mib)) AS score,
                 least(node.cpu_milli / nullif(need.cpu_milli, 0), node.gpus * 1000 / nullif(need.gpu_milli, 0),
                       node.memory_mib / nullif(need.memory_mib, 0)) AS fits
          FROM nodes AS node
          WHERE node.cpu_milli >= need.cpu_milli AND node.gpus * 1000 >= need.gpu_milli
            AND node.memory_mib >= need.memory_mib
          ORDER BY score DESC, host LIMIT 10) AS top
) AS best;

CREATE TEMP TABLE answers AS
SELECT name, rank, host COLLATE "C", score, fits
FROM requests, sched_place(pg_temp.amounts(cpu_milli, gpu_milli, memory_mib));

SELECT is(count(*), 1523::bigint, 'the hosts are loaded') FROM sched_hosts;
SELECT is(count(*), 8152::bigint, 'the requests are loaded') FROM requests;
SELECT is(count(DISTINCT name), 8152::bigint, 'every request has an answer') FROM answers;
SELECT is_empty($$
    SELECT * FROM answers
    FULL JOIN (requests JOIN expected USING (cpu_milli, gpu_milli, memory_mib)) AS plain USING (name, rank)
    WHERE (answers.host, answers.score, answers.fits) IS DISTINCT FROM (plain.host, plain.score, plain.fits)
    LIMIT 10
$$, 'each top 10 has the hosts, scores and fits that plain SQL gives');

\else
SELECT skip('alibaba-gpu-2023 is not in SCHEDPG_DATA', 4);
\endif

SELECT * FROM finish();
ROLLBACK;
