-- :hosts idle hosts, and one pool of addresses that reaches them all.
INSERT INTO sched_hosts (name, capacity)
SELECT 'h' || n, format('cpu=%sm, memory=%sMi', 80000 + n * 7919 % 16001, 700000 + n * 10007 % 65521)
FROM generate_series(0, :hosts - 1) n;
INSERT INTO sched_pools (name, resource, capacity) VALUES ('subnet', 'ipv4', 4096);

CREATE TABLE requests (kind text, size integer, resources sched_resources, options jsonb, PRIMARY KEY (kind, size));
INSERT INTO requests
SELECT kind, size, format('cpu=%s, memory=%sGi%s', size, 4 * size, address)::sched_resources, '{}'
FROM generate_series(1, 16) size, (VALUES ('plain', ''), ('pools', ', ipv4=1')) kinds (kind, address);
CREATE SEQUENCE job_numbers;
VACUUM (FREEZE, ANALYZE);
