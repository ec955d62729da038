-- The tables of the hand-written SQL. cpu is in thousandths of a core, mem in MiB, gpu in whole devices.
CREATE TABLE hosts (
    id       int PRIMARY KEY,
    cpu      int NOT NULL,
    mem      int NOT NULL,
    gpu      int NOT NULL,
    cpu_used int NOT NULL,
    mem_used int NOT NULL,
    gpu_used int NOT NULL,
    -- Stored, so that an index can hold the hosts from least to most loaded.
    load     float8 NOT NULL GENERATED ALWAYS AS (
        cpu_used::float8 / cpu + mem_used::float8 / mem + gpu_used::float8 / greatest(gpu, 1)) STORED,
    tags     text[] COLLATE "C" NOT NULL
) WITH (fillfactor = 85);

-- pgbench cannot read a file, so it draws an id and each contender looks the request up.
CREATE TABLE requests (
    id        int PRIMARY KEY,
    cpu       int NOT NULL,
    mem       int NOT NULL,
    gpu       int NOT NULL,
    resources sched_resources NOT NULL
);

-- What the fleet and the requests are made from.
CREATE TABLE trace_nodes (n serial, name text, cpu int, mem int, gpu int, model text);
CREATE TABLE trace_pods (n serial, name text, cpu int, mem int, gpu int, gpu_milli int,
    gpu_spec text, qos text, phase text, created int, deleted int, scheduled int);

CREATE FUNCTION amounts(cpu int, mem int, gpu int) RETURNS sched_resources
    RETURN concat('cpu=', cpu, 'm, memory=', mem, 'Mi', ', gpu=' || nullif(gpu, 0))::sched_resources;

-- Names sort as ids do, so both sides break ties alike.
CREATE FUNCTION host_name(id int) RETURNS text RETURN 'h' || lpad(id::text, 7, '0');
