CREATE EXTENSION schedpg;
-- Example
CREATE TABLE vms (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name       text NOT NULL,
    cores      integer NOT NULL,
    memory_gib integer NOT NULL,
    node       text,
    deleted_at timestamptz
);
INSERT INTO vms (name, cores, memory_gib, node, deleted_at) VALUES
    ('mail', 4, 16, 'h1', NULL), ('wiki', 2, 8, 'h2', NULL), ('old', 8, 32, 'h1', '2024-03-01');

-- Example
INSERT INTO sched_hosts (name, capacity) VALUES
    ('h1', 'cpu=16, memory=64Gi'), ('h2', 'cpu=16, memory=64Gi'), ('h3', 'cpu=8, memory=32Gi');

CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('resources', format('cpu=%s, memory=%sGi', vm.cores, vm.memory_gib))
    WHERE vm.deleted_at IS NULL
$$;

-- Example
SELECT sched_attach('vms', host_column => 'node', request => 'vm_request');

SELECT host, used, instances FROM sched_host_usage ORDER BY host;

-- Example
INSERT INTO vms (name, cores, memory_gib) VALUES ('shop', 6, 24) RETURNING name, node;

-- Example
UPDATE vms SET cores = 6 WHERE name = 'mail';
UPDATE vms SET deleted_at = now() WHERE name = 'wiki';

-- Example
SELECT vms.name, d.to_host FROM sched_drain('h1') AS d JOIN vms ON d.job = 'vms/' || vms.id;

-- Example
SELECT p.host, p.state FROM vms, sched_confirm('vms/' || id) AS p WHERE name = 'mail';

SELECT name, node FROM vms WHERE deleted_at IS NULL ORDER BY name;

