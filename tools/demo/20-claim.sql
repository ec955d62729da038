-- 2. CLAIMING ROOM
--
-- Choose and claim in one step. Each instance sees the ones before it.
SELECT job, instance, host
FROM sched_submit('web', 'cpu=8, memory=32Gi', count => 3);

SELECT host, used, free FROM sched_host_usage WHERE instances > 0 ORDER BY host;

-- Or attach a table of your own, and each new row gets a host.
CREATE TABLE vms (name text PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('vms');
INSERT INTO vms
VALUES ('mail', 'cpu=4, memory=16Gi'), ('wiki', 'cpu=2, memory=8Gi')
RETURNING *;

-- Draining a host disables it, and claims another for everything on it.
SELECT job, to_host
FROM sched_drain((SELECT host FROM vms WHERE name = 'mail'));

-- Both hosts are held until you have migrated the VM, and confirm.
SELECT job, host, state FROM sched_confirm('vms/mail');
