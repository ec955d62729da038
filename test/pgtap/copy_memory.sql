-- What a request leaves behind in the backend's copy of the fleet.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, 'cpu=8', jsonb_build_object('serial', n, 'rack', n / 40) FROM generate_series(1, 4000) n;
INSERT INTO sched_pools (name, resource, capacity, topology, domain) VALUES ('power', 'watts', 500, 'rack', '7');
SELECT count(*) FROM sched_place('cpu=1');
SELECT bytes AS before FROM sched_copy_stats() \gset

SELECT is(count(*), 10::bigint) FROM sched_place('cpu=1, watts=100');
SELECT cmp_ok((bytes - :before) / 4000, '<', 300::bigint, 'a column keeps nothing of what it took to make another')
FROM sched_copy_stats();

SELECT * FROM finish();
ROLLBACK;
