-- Gangs of one job and of several.
BEGIN;
\ir cycle_helpers.psql
SET LOCAL schedpg.reservation_min_wait = '1d';
SELECT no_plan();

SELECT pg_temp.fleet('cpu=1', 'cpu=1', 'cpu=1', 'cpu=1');
SELECT pg_temp.queue('first', 'cpu=1', 4), pg_temp.queue('second', 'cpu=1', 4);
SELECT is(pg_temp.run(), 'first@h1 first@h2 first@h3 first@h4', 'of two gangs that each need all, one gets all');
SELECT sched_release('first', 1), sched_release('first', 2);
SELECT is(pg_temp.run(), '', 'the other does not start in part');
SELECT sched_release('first');
SELECT is(pg_temp.run(), 'second@h1 second@h2 second@h3 second@h4', 'and starts when the first ends');

SELECT pg_temp.fleet('cpu=1', 'cpu=1', 'cpu=1'), pg_temp.queue('elastic', 'cpu=1', 5, 2);
SELECT is(pg_temp.run(), 'elastic@h1 elastic@h2 elastic@h3', 'instances beyond the minimum take what there is');
INSERT INTO sched_hosts (name, capacity) VALUES ('h4', 'cpu=1');
SELECT is(pg_temp.run(), 'elastic@h4', 'and come singly later');
SELECT is((SELECT state || placed FROM sched_jobs), 'partial4');

SELECT pg_temp.fleet('cpu=4'), pg_temp.queue('elastic', 'cpu=1', 9, 1), pg_temp.queue('later', 'cpu=1', 2);
SELECT is(pg_temp.run(), 'elastic@h1 elastic@h1 elastic@h1 elastic@h1', 'and keep their place in line');

CREATE FUNCTION pg_temp.join(job text, resources sched_resources, count integer, mode text DEFAULT 'batch',
                             size integer DEFAULT 2) RETURNS bigint
RETURN (SELECT count(*) FROM sched_submit(job, resources, count => count, mode => mode, gang => 'g', gang_size => size));

SELECT pg_temp.fleet('cpu=4', 'cpu=4', 'cpu=2'), pg_temp.join('launcher', 'cpu=1', 1);
SELECT is(pg_temp.run(), '', 'a gang waits for its members');
SELECT is(pg_temp.reason('launcher'), 'gang "g" has 1 of 2 jobs');
SELECT throws_ok($$SELECT pg_temp.join('other', 'cpu=1', 1, size => 3)$$, '22023', NULL, 'members agree on the size');
SELECT pg_temp.join('workers', 'cpu=4', 2);
SELECT is(pg_temp.run(), 'workers@h1 workers@h2 launcher@h3', 'the largest goes first, or it would not fit');

SELECT pg_temp.fleet('cpu=4', 'cpu=4');
SELECT pg_temp.join('launcher', 'cpu=1', 1), pg_temp.join('workers', 'cpu=4', 2), pg_temp.queue('behind', 'cpu=1');
SELECT is(pg_temp.run(), 'behind@h1', 'a gang that does not fit takes nothing and blocks nothing');
SELECT matches(pg_temp.reason('launcher'), '^gang "g" fits nowhere.*job "workers": 1 of 2', 'its members name the one in the way');
SELECT is(pg_temp.run(max_jobs => 1), '');
INSERT INTO sched_hosts (name, capacity) VALUES ('h3', 'cpu=4');
SELECT is(pg_temp.run(max_jobs => 1), 'workers@h2 workers@h3 launcher@h1', 'max_jobs does not split a gang');

SELECT sched_drain('h1', lost => true), sched_release('behind');
SELECT is((SELECT state FROM sched_jobs WHERE name = 'launcher'), 'pending', 'a member loses its host');
UPDATE sched_hosts SET enabled = true;
SELECT is(pg_temp.run(), 'launcher@h1', 'and returns to a gang that runs');

SELECT pg_temp.fleet('cpu=4', 'cpu=5');
SELECT is(pg_temp.join('launcher', 'cpu=1', 1, 'wait'), 0::bigint, 'under wait, the first member is pending');
SELECT is(pg_temp.join('workers', 'cpu=4', 2, 'wait'), 2::bigint, 'and the last starts the gang');
SELECT is((SELECT array_agg(state) FROM sched_jobs), '{placed, placed}');

SELECT pg_temp.fleet('cpu=4', 'cpu=5');
SELECT sched_submit('in-the-way', 'cpu=2');
SELECT is(pg_temp.join('launcher', 'cpu=1', 1, 'now'), 0::bigint, 'under now too, the first member is pending');
SELECT is(pg_temp.join('launcher', 'cpu=1', 1, 'now'), 0::bigint, 'and its call can be repeated');
SELECT throws_ok($$SELECT pg_temp.join('workers', 'cpu=4', 2, 'now')$$, 'SP001', 'gang "g" cannot start');
SELECT throws_ok($$SELECT pg_temp.join('workers', 'cpu=4', 3, 'now')$$, 'SP002');
SELECT is(pg_temp.join('workers', 'cpu=4', 2, 'try'), 0::bigint);
SELECT is((SELECT array_agg(name ORDER BY name) FROM sched_jobs), '{in-the-way, launcher}', 'a refused member is not stored');
SELECT sched_release('in-the-way');
SELECT is(pg_temp.join('workers', 'cpu=4', 2, 'now'), 2::bigint);

SELECT pg_temp.fleet('cpu=4', 'cpu=4');
SELECT sched_submit('lapsed-' || n, 'cpu=4', hosts => ARRAY['h' || n], hold => '1ms') FROM generate_series(1, 2) n;
SELECT pg_sleep(0.01), pg_temp.join('launcher', 'cpu=3', 1, 'now');
SELECT is(pg_temp.join('workers', 'cpu=3', 1, 'now'), 1::bigint, 'a gang ends the lapsed holds in its way');

SELECT pg_temp.fleet('cpu=3');
SELECT sched_submit('elastic', 'cpu=1', count => 5, min_count => 1, gang => 'g', gang_size => 2);
SELECT pg_temp.join('launcher', 'cpu=1', 1, 'now');
SELECT is((SELECT state || count FROM sched_jobs WHERE name = 'elastic'), 'placed2',
	'under now, every member drops the instances that do not fit');

SELECT sched_release('launcher'), pg_temp.join('too-large', 'cpu=99', 1), pg_temp.join('late', 'cpu=1', 1);
SELECT is(pg_temp.run(), 'late@h1', 'late jobs of a gang that runs do not wait for each other');

SELECT pg_temp.fleet('cpu=100');
SELECT count(pg_temp.join('member-' || n, 'cpu=1', 1, size => 100)) FROM generate_series(1, 99) n;
SELECT is(pg_temp.run(), '', 'a large gang waits for its last member');
SELECT is(pg_temp.reason('member-99'), 'gang "g" has 99 of 100 jobs');
SELECT pg_temp.join('member-100', 'cpu=1', 1, size => 100);
SELECT is((SELECT count(*) FROM sched_run('first-fit')), 100::bigint);

-- Groups and devices

SELECT pg_temp.fleet('cpu=8', 'cpu=4', 'cpu=4', 'cpu=1');
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name > 'h1');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'rack'), ('even', 'balanced', 'rack');
SELECT count(*) FROM (VALUES ('launcher', 'cpu=1', 1), ('workers', 'cpu=4', 2)) jobs (job, need, count),
	sched_submit(job, need::sched_resources, count => count, placement_groups => '{near}', gang => 'g', gang_size => 2,
	             mode => 'batch');
SAVEPOINT together;
SELECT pg_temp.run('bin-packing') AS packed \gset
ROLLBACK TO together;
SELECT is(pg_temp.run(), 'workers@h2 workers@h3 launcher@h4', 'a gang tries each domain until all its jobs fit');
SELECT is(:'packed'::text, 'workers@h2 workers@h3 launcher@h4', 'under any policy');

SELECT sched_release('launcher'), sched_release('workers');
SELECT sched_submit('even', 'cpu=1', count => 6, min_count => 1, placement_groups => '{even}', mode => 'batch');
SELECT is(pg_temp.run('bin-packing'), 'even@h1 even@h2 even@h2 even@h1 even@h1 even@h2',
	'a host is offered again once a group has come to allow it');

SELECT pg_temp.fleet('cpu=8');
INSERT INTO sched_devices (host, name, resource) VALUES ('h1', 'a', 'gpu'), ('h1', 'b', 'gpu');
SELECT pg_temp.queue('halves', 'gpu=0.5', 2), pg_temp.queue('whole', 'gpu=1', 2, 1), pg_temp.run('first-fit');
SELECT is((SELECT string_agg(job || devices::text, ' ' ORDER BY id) FROM sched_placements), 'halves{a} halves{a} whole{b}');

SELECT is_empty('SELECT * FROM sched_check()');
SELECT * FROM finish();
ROLLBACK;
