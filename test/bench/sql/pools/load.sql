-- :hosts unlike hosts in racks of 40 and three zones. Each has four disks, of which two are tagged nvme.
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, format('cpu=%sm, memory=%sMi', 80000 + n * 7919 % 16001, 700000 + n * 10007 % 65521),
       jsonb_build_object('serial', n, 'rack', n / 40, 'zone', n / 40 % 3)
FROM generate_series(0, :hosts - 1) n;
INSERT INTO sched_devices (host, name, resource, capacity)
SELECT name, 'disk' || i, 'disk', (1 + i / 2 * 3) * (2 + (hashtext(name) & 1)) * 1e12
FROM sched_hosts, generate_series(0, 3) i;
INSERT INTO sched_device_traits (host, device, tags)
SELECT name, 'disk' || i, '{nvme}' FROM sched_hosts, generate_series(0, 1) i;

-- A rack has addresses and power. One in ten has no more power than its first jobs take. A zone has two storage clusters.
INSERT INTO sched_pools (name, resource, capacity, topology, domain, sticky)
SELECT 'subnet-' || rack, 'ipv4', 250, 'rack', rack::text, true FROM generate_series(0, (:hosts - 1) / 40) rack
UNION ALL
SELECT 'power-' || rack, 'power', CASE WHEN rack % 10 = 0 THEN 8000 ELSE 20000 END, 'rack', rack::text, false
FROM generate_series(0, (:hosts - 1) / 40) rack
UNION ALL
SELECT 'storage-' || n, 'volume', :hosts * 8e10, 'zone', (n % 3)::text, true FROM generate_series(0, 5) n;

-- The first request is plain. The second adds rack power, two disks, a volume and an address.
CREATE TABLE requests (kind text, size integer, resources sched_resources, options jsonb, PRIMARY KEY (kind, size));
INSERT INTO requests
SELECT kind, size, format('cpu=%s, memory=%sGi%s', size, 4 * size, power)::sched_resources, options
FROM generate_series(1, 16) size,
     LATERAL (VALUES ('plain', '', '{}'),
                     ('pools', ', power=200', format('{"parts": [{"resources": "disk=%sG", "require_tags": ["nvme"]},
                                                                {"resources": "disk=%sG"},
                                                                {"resources": "volume=%sG"},
                                                                {"resources": "ipv4=1"}]}',
                                                     50 * size, 200 * size, 20 * size)::jsonb)) kinds (kind, power, options);
CREATE SEQUENCE job_numbers;

-- Every host runs such a job.
SELECT count(placed) AS running
FROM sched_hosts h
JOIN requests r ON r.kind = 'pools' AND r.size = 1 + (hashtext(h.name || '/') & 15),
     sched_submit('on-' || h.name, r.resources, hosts => ARRAY[h.name], options => r.options) placed \gset
VACUUM (FREEZE, ANALYZE);
