-- Hosts with eight GPUs each, in racks of 20 and three zones, partly and unevenly used.
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || lpad(i::text, 7, '0'), format('cpu=%s, memory=%sGi', 64 + 32 * (i % 3), 512 + 256 * (i % 2)),
       jsonb_build_object('rack', i / 20, 'zone', i / 20 % 3)
FROM generate_series(0, :hosts - 1) i;
INSERT INTO sched_devices (host, name, resource) SELECT name, 'gpu' || i, 'gpu' FROM sched_hosts, generate_series(0, 7) i;

SELECT count(*)
FROM sched_hosts h, generate_series(0, hashtext(h.name) & 3) k,
     sched_submit(h.name || '/' || k,
                  format('cpu=%s, memory=16Gi, gpu=%s', 1 + (hashtext(h.name || k) & 7),
                         (ARRAY[0.25, 0.6, 1, 2])[1 + (hashtext(k || h.name) & 3)])::sched_resources,
                  hosts => ARRAY[h.name]);

INSERT INTO sched_placement_groups (name, policy, topology, strict) VALUES
    ('apart-hosts', 'apart', NULL, true),
    ('apart-racks', 'apart', 'rack', true),
    ('together-zone', 'together', 'zone', true),
    ('balanced-zones', 'balanced', 'zone', true),
    ('soft-racks', 'apart', 'rack', false);
SELECT count(*)
FROM sched_placement_groups g, sched_submit(g.name, 'cpu=1', placement_groups => ARRAY[g.name], count => 50);
