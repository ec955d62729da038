-- Hosts of one size and unlike tags straddle the edge of a block. Laying them out must come to an end.
INSERT INTO sched_hosts (name, capacity, tags)
SELECT format('h%s-%s', class, n), sched_resources('cpu', cpus), ARRAY['tag-' || class]
FROM unnest('{4, 4, 2, 1, 1, 4, 2, 1, 3, 3, 3}'::integer[], '{1, 12, 12, 12, 3, 3, 8, 2, 12, 2, 8}'::integer[]) WITH ORDINALITY AS classes (cpus, hosts, class),
     generate_series(1, hosts) n
ORDER BY class;
SELECT count(*) = 75 FROM sched_place('cpu=1', top => 0);
