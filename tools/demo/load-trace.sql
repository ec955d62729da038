-- Reads the node list of Alibaba's 2023 GPU trace from standard input.
CREATE TEMP TABLE nodes (
    sn         text PRIMARY KEY,
    cpu_milli  bigint NOT NULL,
    memory_mib bigint NOT NULL,
    gpu        integer NOT NULL,
    model      text
);
\copy nodes FROM pstdin WITH (FORMAT csv, HEADER)

-- The trace has no racks, so every 40 nodes make one.
INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT trim(sn),
       concat('cpu=', cpu_milli, 'm, memory=', memory_mib, 'Mi', ', gpu=' || nullif(gpu, 0))::sched_resources,
       CASE WHEN gpu > 0 THEN array_remove(ARRAY['gpu', nullif(trim(model), '')], NULL) ELSE '{cpu-only}' END,
       jsonb_build_object('rack', (row_number() OVER (ORDER BY sn) - 1) / 40)
FROM nodes;
