-- A large job that cannot fit is refused by counting, with the figure that placing its instances would give.
BEGIN;
SELECT no_plan();

-- Zones 0 to 2 have 4, 8 and 12 hosts, each with room for 64,000 instances.
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT format('h%s-%s', zone, n), 'cpu=64', jsonb_build_object('zone', zone)
FROM generate_series(0, 2) AS zone, generate_series(1, 4 * (zone + 1)) AS n;
INSERT INTO sched_placement_groups (name, policy, topology, max_per_domain, strict)
VALUES ('hosts', 'apart', NULL, 30000, true), ('zones', 'apart', 'zone', 300000, true), ('even', 'balanced', 'zone', 1, true),
       ('close', 'together', 'zone', 1, true), ('soft', 'apart', NULL, 1, false);

SELECT throws_ok(format($$SELECT sched_submit('big', 'cpu=1m', count => 1000000, placement_groups => '{%s}')$$, name),
                 'SP002', format('job "big" fits nowhere, even when the hosts are empty: %s of 1000000 instances fit', fit),
                 format('%s fit in group %s', fit, name))
FROM (VALUES ('hosts', 720000), ('zones', 856000), ('even', 768002), ('close', 768000)) AS expected (name, fit);

SELECT count(*) AS placed FROM sched_submit('other', 'cpu=60', count => 10) \gset
SELECT throws_ok(format($$SELECT sched_submit('big', 'cpu=1m', count => 1000000, placement_groups => %L)$$, groups),
                 'SP001', 'no room for job "big": 936000 of 1000000 instances fit', 'beside other work, in groups ' || groups)
FROM unnest(ARRAY['{}', '{soft}']) AS groups;

SELECT count(*) AS placed FROM sched_submit('big', 'cpu=1m', count => 1000000, mode => 'batch') \gset
SELECT count(*) AS events FROM sched_run() \gset
SELECT is(reason, 'no room for job "big": 936000 of 1000000 instances fit. '
                  'Hosts by the first predicate that refuses them: capacity: 24.', 'a cycle gives the same reason')
FROM sched_jobs WHERE name = 'big';

-- A gang of unlike jobs that its group cannot hold, although the hosts could.
SELECT count(sched_release(name)) AS released FROM sched_jobs \gset
SELECT count(*) AS placed
FROM generate_series(1, 14) AS n,
     sched_submit('m' || n, sched_resources('cpu', 40 + n), gang => 'g', gang_size => 15, placement_groups => '{even}') \gset
SELECT throws_ok($$SELECT sched_submit('m15', 'cpu=40', gang => 'g', gang_size => 15, placement_groups => '{even}')$$,
                 'SP002', 'gang "g" cannot start', 'a balance over 4, 5 and 5 hosts has no room for 15');

SELECT * FROM finish();
ROLLBACK;
