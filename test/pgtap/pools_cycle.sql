-- Pools in the cycle: parked jobs, reservations and preemption across hosts, and a pool that is overdrawn.
BEGIN;
\ir cycle_helpers.psql
SELECT no_plan();
SET LOCAL schedpg.clock = '2030-01-01 00:00+00';

CREATE FUNCTION pg_temp.try(job text, resources sched_resources, host text, duration interval DEFAULT NULL,
                            priority integer DEFAULT 0, options jsonb DEFAULT NULL) RETURNS text
RETURN (SELECT s.host FROM sched_submit(job, resources, hosts => ARRAY[host], duration => duration, priority => priority,
                                        mode => 'try', options => options) s);
CREATE FUNCTION pg_temp.wait(job text, resources sched_resources, host text, priority integer DEFAULT 0) RETURNS bigint
RETURN (SELECT count(*) FROM sched_submit(job, resources, hosts => ARRAY[host], priority => priority, mode => 'batch'));
CREATE FUNCTION pg_temp.running() RETURNS text
RETURN (SELECT string_agg(job || '@' || host, ' ' ORDER BY job) FROM sched_placements WHERE state = 'active');
CREATE FUNCTION pg_temp.clear() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	verdict text := is_empty('SELECT * FROM sched_check()', 'the books balance');
BEGIN
	PERFORM sched_release(name) FROM sched_jobs;
	PERFORM sched_run();
	RETURN verdict;
END $$;

SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8');
INSERT INTO sched_pools (name, resource, capacity) VALUES ('net', 'ipv4', 10);

-- Batches and parking

SET LOCAL schedpg.reservation_depth = 0;
SELECT pg_temp.queue('j' || n, 'ipv4=3') FROM generate_series(1, 4) n;
SELECT is((SELECT count(*) FROM sched_run() WHERE action = 'placed'), 3::bigint, 'one batch takes no more than the pool has');
SELECT pg_temp.clear();

SELECT pg_temp.try('a', 'cpu=1, ipv4=6', 'h1'), pg_temp.try('full', 'cpu=7', 'h1'), pg_temp.wait('b', 'cpu=4, ipv4=6', 'h2');
SELECT is(pg_temp.run() || pg_temp.run(), '', 'a job waits for a pool');
SELECT sched_release('a');
SELECT is(pg_temp.run(), 'b@h2', 'and is woken by a release on a host that could not take it');
SELECT pg_temp.wait('c', 'ipv4=6', 'h3'), pg_temp.run(), pg_temp.run();
UPDATE sched_pools SET capacity = 12;
SELECT is(pg_temp.run(), 'c@h3', 'or by more capacity');
SELECT pg_temp.clear();
RESET schedpg.reservation_depth;

-- Overdrawn

SELECT pg_temp.try('a', 'ipv4=8', 'h1'), pg_temp.try('b', 'ipv4=4', 'h2');
UPDATE sched_pools SET capacity = 10;
SELECT is(pg_temp.try('c', 'ipv4=1', 'h3'), NULL, 'a pool that has shrunk below its use gives nothing');
SELECT sched_release('b');
SELECT is(pg_temp.try('c', 'ipv4=3', 'h3'), NULL, 'a release first pays the debt');
SELECT is(pg_temp.try('c', 'ipv4=2', 'h3'), 'h3', 'and the rest is free');
UPDATE sched_pool_accounts SET free = free + 1000;
SELECT is((SELECT problem || ' ' || object FROM sched_check()), 'total net', 'an account that is wrong is found');
SELECT sched_rebuild(), sched_release('c');
SELECT pg_temp.clear();

SELECT pg_temp.try('a', 'ipv4=9', 'h1');
SELECT count(*) FROM sched_submit('forced', 'ipv4=5', hosts => '{h2}', force => true);
SELECT is((SELECT string_agg(problem || ' ' || object, ', ') FROM sched_check()), 'overbooked net', 'force overdraws a pool');
SELECT sched_release('a');
SELECT is(pg_temp.try('c', 'ipv4=5', 'h3'), 'h3', 'which has all its room again after a release');
SELECT pg_temp.clear();

-- Lapsed holds

SELECT count(*) FROM sched_submit('held', 'ipv4=9', hosts => '{h1}', hold => '1 minute');
SET LOCAL schedpg.clock = '2030-01-01 00:02+00';
SELECT is(pg_temp.try('a', 'ipv4=9', 'h2'), 'h2', 'a claim ends a lapsed hold on another host for its pool');
SELECT pg_temp.clear();
SET LOCAL schedpg.clock = '2030-01-01 00:00+00';

-- Reservations

SELECT pg_temp.try('a', 'ipv4=6', 'h1', '1 hour'), pg_temp.wait('big', 'ipv4=8', 'h2');
SELECT is(pg_temp.run(), 'reserved:big@h2', 'a job that lacks a pool gets a reservation');
SELECT is((SELECT backfill_until FROM sched_reservations), '2030-01-01 01:00+00', 'from an end on another host');
SELECT is(pg_temp.try('late', 'ipv4=3', 'h3'), NULL, 'which holds later work off the pool on any host');
SELECT is((SELECT predicate FROM sched_explain('ipv4=3') WHERE host = 'h3'), 'reservation', 'and says so');
SELECT is(pg_temp.try('beside', 'ipv4=2', 'h2'), 'h2', 'but not from what the job leaves');
SELECT is(pg_temp.try('more', 'ipv4=1', 'h3'), NULL, 'which is given out once');
SELECT is(pg_temp.try('short', 'ipv4=1', 'h3', '10 minutes'), 'h3', 'nor work that ends in time');
SELECT is(pg_temp.try('urgent', 'ipv4=1', 'h3', priority => 1), 'h3', 'or comes first');
SELECT sched_release('a'), sched_release('short'), sched_release('urgent');
SELECT is(pg_temp.run(), 'big@h2 unreserved:big@h2', 'the job starts');
SELECT pg_temp.clear();

SELECT pg_temp.try('a', 'ipv4=6', 'h1'), pg_temp.wait('big', 'ipv4=8', 'h2'), pg_temp.run();
SELECT is(pg_temp.try('beside', 'ipv4=2', 'h3'), 'h3', 'work that the job cannot run beside will have gone');
SELECT sched_release('beside'), pg_temp.wait('later', 'ipv4=3', 'h3'), pg_temp.run(), pg_temp.run();
SELECT is(pg_temp.running(), 'a@h1', 'a cycle keeps later jobs off too, behind work of unknown length');
SELECT sched_release('big'), pg_temp.run();
SELECT is(pg_temp.running(), 'a@h1 later@h3', 'the end of a reservation wakes them');
SELECT pg_temp.clear();

INSERT INTO sched_pools (name, resource, capacity) VALUES ('spare', 'ipv4', 4);
SELECT pg_temp.try('a', 'ipv4=7', 'h1', '1 hour'), pg_temp.wait('big', 'ipv4=10', 'h2'), pg_temp.run();
SELECT pg_temp.try('late', 'ipv4=3', 'h3');
SELECT is((SELECT pool FROM sched_parts WHERE job = 'late'), 'spare', 'later work takes a pool that is not reserved');
SELECT pg_temp.clear();
DELETE FROM sched_pools WHERE name = 'spare';

-- Preemption

SET LOCAL schedpg.preemption = on;
SET LOCAL schedpg.preemption_delay = 0;
SELECT pg_temp.try('idle', 'cpu=1', 'h2', priority => -5), pg_temp.try('low', 'ipv4=4', 'h1'),
       pg_temp.try('mid', 'ipv4=4', 'h3', priority => 1);
SELECT is(pg_temp.try('now', 'cpu=1, ipv4=5', 'h2', priority => 2, options => '{"evict_others": true}'), 'h2',
          'a submit evicts for a pool');
SELECT is(pg_temp.running(), 'idle@h2 mid@h3 now@h2', 'the lowest that draws on it, on whatever host');
SELECT pg_temp.clear();

SELECT pg_temp.try('local', 'cpu=8', 'h2'), pg_temp.try('far', 'ipv4=6', 'h1'), pg_temp.wait('high', 'cpu=1, ipv4=9', 'h2', 5);
SELECT pg_temp.run();
SELECT is((SELECT string_agg(job, ' ' ORDER BY job) FROM sched_placements WHERE state = 'stopping'), 'far local',
          'a cycle stops work for the host and for the pool');
SELECT is(pg_temp.try('thief', 'ipv4=2', 'h3', priority => 9), NULL, 'the promise holds everyone off the pool');
SELECT is(pg_temp.try('beside', 'ipv4=1', 'h3', priority => 9), 'h3', 'but for what it leaves');
SET LOCAL schedpg.clock = '2030-01-01 00:01+00';
SELECT pg_temp.run();
SELECT ok(pg_temp.running() LIKE '%high@h2%', 'and the job starts');
SELECT pg_temp.clear();

SELECT pg_temp.try('brief', 'cpu=8', 'h1', '1 minute', 9), pg_temp.try('weak', 'cpu=8, ipv4=6', 'h2');
SELECT count(*) FROM sched_submit('asker', 'cpu=8, ipv4=2', hosts => '{h1,h2}', priority => 5, mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:asker@h1 preempted:weak@h2 unreserved:asker@h1 reserved:asker@h2',
          'a promise tells of the hosts that it takes out of a reservation');
SELECT pg_temp.clear();

SELECT pg_temp.try('low' || n, 'ipv4=1', 'h1') FROM generate_series(1, 10) n;
SELECT is((SELECT count(*) FROM sched_submit('wide', 'ipv4=2', count => 3, hosts => '{h2,h3}', priority => 1,
                                             options => '{"evict_others": true}')), 3::bigint, 'several instances evict too');
SELECT is((SELECT used FROM sched_pool_usage), 10::numeric, 'no more than they need');
SELECT pg_temp.clear();

-- Against every subset of the running jobs: the lowest top priority, then the fewest, then the least sum of priorities.

UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name = 'h3');
INSERT INTO sched_pools (name, resource, capacity, topology, domain)
VALUES ('shared', 'power', 9, 'rack', 'false'), ('single', 'power', 6, 'rack', 'true');

CREATE TEMP TABLE lodgers (bit integer, host text, priority integer, cpu integer, ipv4 integer, power integer);
CREATE FUNCTION pg_temp.dice(most integer) RETURNS integer RETURN floor(random() * (most + 1));
CREATE FUNCTION pg_temp.amounts(cpu integer, ipv4 integer, power integer) RETURNS sched_resources
RETURN format('cpu=%s, ipv4=%s, power=%s', cpu, ipv4, power)::sched_resources;

CREATE FUNCTION pg_temp.harms(OUT chosen bigint[], OUT least_harm bigint[]) LANGUAGE plpgsql AS $$
DECLARE
	asker lodgers := (0, NULL, 9, 1 + pg_temp.dice(5), pg_temp.dice(7), pg_temp.dice(6));
	allowed text[] := ('{h1,h2,h3}'::text[])[1 + pg_temp.dice(2):];
BEGIN
	PERFORM sched_release(name) FROM sched_jobs;
	DELETE FROM lodgers;
	INSERT INTO lodgers
	SELECT 1 << n, 'h' || 1 + pg_temp.dice(2), pg_temp.dice(3), 1 + pg_temp.dice(3), pg_temp.dice(3), pg_temp.dice(3)
	FROM generate_series(0, 7) n;
	DELETE FROM lodgers
	WHERE pg_temp.try('l' || bit, pg_temp.amounts(cpu, ipv4, power), host, priority => priority) IS NULL;

	SELECT min(ARRAY[coalesce(top, -1), victims, coalesce(priorities, 0)]) INTO least_harm
	FROM (SELECT max(priority) FILTER (WHERE goes) AS top, count(*) FILTER (WHERE goes) AS victims,
	             sum(priority) FILTER (WHERE goes) AS priorities
	      FROM generate_series(0, 255) subset, unnest(allowed) site,
	           LATERAL (SELECT *, bit & subset <> 0 AS goes FROM lodgers) l
	      GROUP BY subset, site
	      HAVING asker.cpu + sum(cpu * (NOT goes AND host = site)::integer) <= 8
	         AND asker.ipv4 + sum(ipv4 * (NOT goes)::integer) <= 10
	         AND asker.power + sum(power * (NOT goes AND (host = 'h3') = (site = 'h3'))::integer)
	             <= CASE site WHEN 'h3' THEN 6 ELSE 9 END) ways;
	PERFORM sched_submit('asker', pg_temp.amounts(asker.cpu, asker.ipv4, asker.power), hosts => allowed, priority => 9,
	                     options => '{"evict_others": true}');
	SELECT ARRAY[coalesce(max(priority), -1), count(*), coalesce(sum(priority), 0)] INTO chosen
	FROM lodgers WHERE 'l' || bit NOT IN (SELECT job FROM sched_placements);
END $$;

SELECT setseed(0.16);
CREATE TEMP TABLE rounds AS SELECT round, (harms).* FROM (SELECT round, pg_temp.harms() FROM generate_series(1, 150) round OFFSET 0) r;
SELECT is_empty('SELECT * FROM rounds WHERE chosen IS DISTINCT FROM least_harm', 'the victims are the gentlest that will do');
SELECT cmp_ok((SELECT count(*) FROM rounds WHERE chosen[2] > 1), '>', 30::bigint, 'and often several');
SELECT pg_temp.clear();

SELECT finish();
ROLLBACK;
