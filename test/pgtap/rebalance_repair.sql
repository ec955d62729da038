-- The goal "repair". test/seeded/few_moves.py holds it against brute force.
BEGIN;
SELECT no_plan();
\ir cycle_helpers.psql
SET LOCAL schedpg.clock = '2030-03-01 10:00+00';
SET LOCAL timezone = 'UTC';

-- Adopts a job on a host, which does not bind its moves.
CREATE FUNCTION pg_temp.put(job text, resources sched_resources, host text, groups text[] DEFAULT NULL,
                            tags text[] DEFAULT NULL, options jsonb DEFAULT NULL, duration interval DEFAULT NULL)
RETURNS void BEGIN ATOMIC
	SELECT sched_submit(job, resources, hosts => ARRAY[host], force => true, placement_groups => groups,
	                    require_tags => tags, options => options, duration => duration);
	SELECT NULL;
END;

-- The hosts h1, h2 and so on, each of 8 cpu, in those racks.
CREATE FUNCTION pg_temp.racks(VARIADIC racks text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_temp.fleet(VARIADIC array_fill('cpu=8'::text, ARRAY[cardinality(racks)]));
	UPDATE sched_hosts SET attributes = jsonb_build_object('rack', rack)
	FROM unnest(racks) WITH ORDINALITY AS given (rack, n) WHERE name = 'h' || n AND rack IS NOT NULL;
END $$;

CREATE FUNCTION pg_temp.plan(max_moves integer DEFAULT 50, hosts text[] DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text
RETURN (SELECT coalesce(string_agg(format('%s>%s', job, to_host), ' ' ORDER BY wave, job), '')
        FROM sched_rebalance('repair', max_moves, hosts, options => options));

CREATE FUNCTION pg_temp.reasons() RETURNS text
RETURN (SELECT string_agg(DISTINCT reason, '; ') FROM sched_rebalance('repair'));

-- Applies, confirms and plans again until no row comes. Tells the moves made, and what sched_check still finds.
CREATE FUNCTION pg_temp.settle(max_moves integer DEFAULT 50) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	moves integer := 0;
	started integer;
BEGIN
	FOR round IN 1..200 LOOP
		SELECT count(*) INTO started FROM sched_rebalance('repair', max_moves, apply => true) WHERE wave = 1;
		IF started = 0 THEN
			RETURN format('%s moves, %s findings', moves, (SELECT count(*) FROM sched_check()));
		END IF;
		PERFORM sched_confirm(job) FROM (SELECT DISTINCT job FROM sched_placements WHERE state = 'arriving') moving;
		moves := moves + started;
	END LOOP;
	RETURN 'no end';
END $$;

-- Hosts out of service.
SELECT is(pg_temp.plan(), '', 'a fleet without hosts needs nothing');
SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8', 'cpu=16');
SELECT pg_temp.put('a', 'cpu=1', 'h1'), pg_temp.put('b', 'cpu=2', 'h1'), pg_temp.put('c', 'cpu=3', 'h1'),
       pg_temp.put('d', 'cpu=1', 'h2'), pg_temp.put('e', 'cpu=2', 'h2');
SELECT is(pg_temp.plan(), '', 'nor does a sound one');
UPDATE sched_hosts SET enabled = false WHERE name IN ('h1', 'h2');
SELECT is(pg_temp.reasons(), 'host "h1" is disabled; host "h2" is disabled');
SELECT is(pg_temp.plan(1), 'e>h4', 'the largest of the emptiest host goes first, to the host that sched_move would choose');
SELECT is(array_agg(job ORDER BY job), '{c,d,e}', 'one host is finished before the next') FROM sched_rebalance('repair', 3);
SELECT is(array_agg(DISTINCT from_host), '{h1}', 'only the listed hosts are relieved') FROM sched_rebalance('repair', hosts => '{h1}');
SELECT is(pg_temp.plan(hosts => '{}'), '');
SELECT is(array_agg(wave ORDER BY wave), '{1,1,2,2}', 'under max_per_host, the moves do not queue for the best host')
FROM sched_rebalance('repair', options => '{"max_per_host": 1, "movable": "server.name != \"a\""}');
SELECT is(array_agg(wave ORDER BY wave), '{1,1,1,1,2}') FROM sched_rebalance('repair', options => '{"max_per_host": 2}');
SAVEPOINT busy;
SELECT FROM sched_move('c', host => 'h4');
SELECT array_agg(wave || to_host) AS beside_open_move
FROM sched_rebalance('repair', 1, '{h2}', options => '{"max_per_host": 1}') \gset
ROLLBACK TO busy;
SELECT is(:'beside_open_move'::text, '{1h3}', 'nor for a host that an open move keeps busy');
SELECT is(array_agg(job ORDER BY job), '{b,c,d,e}', 'what may not move holds nothing up')
FROM sched_rebalance('repair', options => '{"movable": "server.name != \"a\""}');
SELECT is(array_agg(DISTINCT to_host), '{h3}') FROM sched_rebalance('repair', options => '{"destination": "host.name == \"h3\""}');
SAVEPOINT down;
SELECT FROM sched_heartbeat('h1', ttl => '1 minute');
SET LOCAL schedpg.clock = '2030-03-01 10:05+00';
SELECT FROM sched_run();
SELECT array_agg(job ORDER BY job) AS off_live_hosts FROM sched_rebalance('repair') \gset
ROLLBACK TO down;
SELECT is(:'off_live_hosts'::text, '{d,e}', 'work on a host that is down is left to evacuation');
SELECT is(pg_temp.settle(2), '5 moves, 0 findings');

SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8');
SELECT pg_temp.put('big', 'cpu=7', 'h1'), pg_temp.put('b', 'cpu=2', 'h2'), pg_temp.put('c', 'cpu=5', 'h3');
UPDATE sched_hosts SET enabled = false WHERE name = 'h1';
SELECT is(pg_temp.plan(1), '', 'nothing is pushed aside for a move that max_moves rules out');
SELECT is(pg_temp.reasons(), 'host "h1" is disabled; makes room for another move');
SELECT is(pg_temp.settle(), '2 moves, 0 findings', 'another instance makes room');

-- The emptiest host would draw the first instance, and then have no room for the last.
SELECT pg_temp.fleet('cpu=6', 'cpu=8', 'cpu=3', 'cpu=10');
SELECT pg_temp.put('a', 'cpu=3', 'h1'), pg_temp.put('b', 'cpu=5', 'h2'), pg_temp.put('c', 'cpu=5', 'h2');
UPDATE sched_hosts SET enabled = false WHERE name IN ('h1', 'h2');
SELECT is(pg_temp.plan(), 'a>h3 b>h4 c>h4', 'a first move does not spoil the later ones');

-- Windows.
SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=16');
SELECT pg_temp.put('short', 'cpu=1', 'h1', duration => '1 hour'), pg_temp.put('long', 'cpu=1', 'h1', duration => '1 day'),
       pg_temp.put('endless', 'cpu=1', 'h1'), pg_temp.put('soon', 'cpu=1', 'h2', duration => '1 day');
INSERT INTO sched_windows (name, during, notice, hosts)
VALUES ('firmware', '[2030-03-01 12:00, 2030-03-01 14:00)', '1 hour', '{h1}');
SELECT is(pg_temp.plan(), '', 'nothing moves before the notice');
INSERT INTO sched_windows (name, during, notice, hosts) VALUES ('later', '[2030-03-05, 2030-03-06)', '1 week', '{h1}');
SELECT is(pg_temp.plan(), 'endless>h3', 'nor does the notice of another window bring it forward');
DELETE FROM sched_windows WHERE name = 'later';
UPDATE sched_windows SET notice = '2 hours';
SELECT is(array_agg(job ORDER BY job), '{endless,long}', 'from the notice on, work that is not known to end in time')
FROM sched_rebalance('repair');
SELECT alike(pg_temp.reasons(), 'host "h1" is closed by window "firmware" from 2030-03-01 12:00%');
INSERT INTO sched_windows (name, during, notice, hosts) VALUES ('power', '[2030-03-01 11:00, 2030-03-01 11:30)', '1 hour', '{h2}');
SELECT is(pg_temp.plan(1), 'soon>h3', 'the host that closes first comes first');
UPDATE sched_windows SET during = '[2030-03-01 08:00, 2030-03-01 09:00)';
SELECT is(pg_temp.plan(), '', 'a window that is over does nothing');
DELETE FROM sched_windows;

-- Overbooking.
SELECT pg_temp.fleet('cpu=16, memory=16Gi', 'cpu=16, memory=16Gi');
SELECT pg_temp.put('a', 'cpu=1, memory=1Gi', 'h1'), pg_temp.put('b', 'cpu=1, memory=1Gi', 'h1'),
       pg_temp.put('c', 'cpu=2, memory=1Gi', 'h1'), pg_temp.put('d', 'cpu=4, memory=4Gi', 'h1'),
       pg_temp.put('e', 'cpu=8, memory=8Gi', 'h1');
UPDATE sched_hosts SET capacity = 'cpu=14, memory=16Gi' WHERE name = 'h1';
SELECT is(pg_temp.plan(), 'c>h2', 'the smallest instance that is enough');
SELECT is(pg_temp.reasons(), 'host "h1" is overbooked in cpu');
UPDATE sched_hosts SET capacity = 'cpu=14, memory=12Gi' WHERE name = 'h1';
SELECT is(pg_temp.plan(), 'd>h2', 'one that is enough for both resources');
UPDATE sched_hosts SET capacity = 'cpu=3, memory=16Gi' WHERE name = 'h1';
SELECT is(pg_temp.plan(1), 'e>h2', 'a part of it, if max_moves allows no more');
SELECT is(pg_temp.settle(1), '3 moves, 0 findings');

SELECT pg_temp.fleet('cpu=8, memory=8Gi', 'cpu=8, memory=8Gi');
SELECT FROM sched_submit('metal', 'cpu=8, memory=8Gi', provider => 'baremetal');
SELECT pg_temp.put('guest', '', 'h1');
SELECT is(pg_temp.reasons(), 'host "h1" is taken whole, yet shared');
SELECT is(pg_temp.settle(), '1 moves, 0 findings');

-- Devices and their parts.
SELECT pg_temp.fleet('cpu=8', 'cpu=8');
INSERT INTO sched_devices (host, name, resource) SELECT h, d, 'gpu' FROM unnest('{h1,h2}'::text[]) h, unnest('{g0,g1}'::text[]) d;
INSERT INTO sched_device_traits (host, device, tags, attributes) SELECT host, name, '{fast}', '{"numa": 0}' FROM sched_devices;
SELECT pg_temp.put('a', 'gpu=0.6', 'h1'), pg_temp.put('b', 'gpu=0.3', 'h1'), pg_temp.put('c', 'gpu=0.5', 'h1');
UPDATE sched_devices SET enabled = false WHERE host = 'h1' AND name = 'g1';
SELECT is(pg_temp.plan() || ': ' || pg_temp.reasons(), 'c>h2: device "g1" of host "h1" is disabled');
UPDATE sched_devices SET enabled = true;
SELECT pg_temp.put('d', 'gpu=0.7', 'h1');
SELECT is(pg_temp.plan() || ': ' || pg_temp.reasons(), 'c>h2: device "g1" of host "h1" is overbooked');
SELECT is(pg_temp.settle(), '1 moves, 0 findings');
SELECT count(sched_release(name)) FROM sched_jobs;
SELECT pg_temp.put('p', 'cpu=1', 'h1', options => '{"parts": [{"resources": "gpu=2", "require_tags": ["fast"], "align": "numa"}]}');
SELECT is(pg_temp.plan(), '');
UPDATE sched_device_traits SET tags = '{}' WHERE host = 'h1' AND device = 'g1';
SELECT is(pg_temp.reasons(), 'device "g1" of host "h1" lacks the required tag "fast", for part 1');
UPDATE sched_device_traits SET tags = '{fast}', attributes = '{"numa": 1}' WHERE host = 'h1' AND device = 'g1';
SELECT is(pg_temp.reasons(), 'device "g1" of host "h1" is not aligned by "numa", for part 1');
SELECT is(pg_temp.settle(), '1 moves, 0 findings');

-- Pools.
SELECT pg_temp.racks('a', 'a', 'b');
INSERT INTO sched_pools (name, resource, capacity, topology, domain)
VALUES ('power-a', 'watts', 600, 'rack', 'a'), ('power-b', 'watts', 600, 'rack', 'b');
SELECT pg_temp.put('a', 'watts=100', 'h1'), pg_temp.put('b', 'watts=300', 'h1'), pg_temp.put('c', 'watts=200', 'h2');
UPDATE sched_pools SET capacity = 450 WHERE name = 'power-a';
SELECT is(pg_temp.plan() || ': ' || pg_temp.reasons(), 'c>h3: pool "power-a" is overbooked');
UPDATE sched_pools SET capacity = 600, enabled = false WHERE name = 'power-a';
SELECT is(pg_temp.plan() || ': ' || pg_temp.reasons(), 'a>h3 b>h3 c>h3: pool "power-a" is disabled');
UPDATE sched_pools SET capacity = 450, sticky = true WHERE name = 'power-a';
SELECT is(pg_temp.plan(), '', 'no move takes an instance off a sticky pool');
SELECT count(sched_release(name)) FROM sched_jobs;
DELETE FROM sched_pools;

-- Rules.
SELECT pg_temp.racks('a', 'b');
UPDATE sched_hosts SET tags = '{ssd}', attributes = attributes || '{"hypervisor": "kvm"}';
SELECT FROM sched_submit('tagged', 'cpu=1', require_tags => '{ssd}');
UPDATE sched_hosts SET tags = '{}' WHERE name = 'h1';
SELECT is(pg_temp.plan() || ': ' || pg_temp.reasons(), 'tagged>h2: host "h1" lacks the required tag "ssd"');
INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('busy', 'busy', 'host.free.cpu < 8');
INSERT INTO sched_tags (name, default_strategy) VALUES ('busy', 'exclude');
SELECT is(pg_temp.reasons(), 'host "h1" is ruled out by the tag "ssd"', 'also beside a tag that follows usage');
SELECT is(pg_temp.settle(), '1 moves, 0 findings', 'which itself binds only at the moment of placing');
DELETE FROM sched_tags;
DELETE FROM sched_dynamic_tags;
SELECT sched_release('tagged');

SELECT FROM sched_submit('roomy', 'cpu=6', condition => 'host.free.cpu > 4');
SELECT is(pg_temp.plan(), '', 'as does a condition that reads usage');
SELECT sched_release('roomy');

SELECT FROM unnest('{a,b}'::text[]) rack,
            sched_submit('in-' || rack, 'cpu=1', condition => 'host.rack == server.rack', attributes => jsonb_build_object('rack', rack));
SELECT is(pg_temp.plan(), '');
UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('rack', CASE name WHEN 'h1' THEN 'b' ELSE 'a' END);
SELECT is(pg_temp.plan(), 'in-a>h2 in-b>h1', 'jobs with one condition are told apart by what it reads');
SELECT count(sched_release(name)) FROM sched_jobs;

SELECT FROM sched_submit('plain', 'cpu=1', hosts => '{h1,h2}');
SELECT FROM sched_submit('vm', 'cpu=1', attributes => '{"hypervisor": "kvm"}', hosts => '{h1,h2}');
UPDATE sched_hosts SET attributes = '{"hypervisor": "xen"}' WHERE name = 'h2';
SELECT is(pg_temp.plan(), 'vm>h1', 'and by their hypervisor');
UPDATE sched_hosts SET attributes = '{"hypervisor": "xen"}';
SELECT is(pg_temp.plan(), '', 'what has nowhere to go stays');

-- Groups.
INSERT INTO sched_placement_groups (name, policy, topology, strict) VALUES
    ('apart', 'apart', 'rack', true), ('together', 'together', 'rack', true), ('balanced', 'balanced', 'rack', true),
    ('soft-apart', 'apart', 'rack', false), ('soft-together', 'together', 'rack', false);

SELECT pg_temp.racks('a', 'a', 'a', 'b');
SELECT pg_temp.put('large', 'cpu=4', 'h1', '{apart}'), pg_temp.put('small', 'cpu=1', 'h2', '{apart}'), pg_temp.put('other', 'cpu=3', 'h4');
SELECT is(pg_temp.plan() || ': ' || pg_temp.reasons(), 'small>h4: group "apart" is not apart');
SELECT is(pg_temp.plan(hosts => '{h1}'), 'large>h4');
SELECT is(pg_temp.plan(hosts => '{h3}'), '');
UPDATE sched_hosts SET enabled = false WHERE name = 'h1';
SELECT is(pg_temp.plan(), 'large>h4', 'an instance that has to leave mends its group on the way');

SELECT pg_temp.racks('a', 'a', 'a', 'b');
SELECT pg_temp.put('x', 'cpu=4', 'h1', '{apart}'), pg_temp.put('y', 'cpu=5', 'h2', '{apart}'), pg_temp.put('other', 'cpu=6', 'h4');
SELECT is(pg_temp.settle(), '2 moves, 0 findings', 'room is made in another rack');

SELECT pg_temp.racks(NULL, 'a');
SELECT pg_temp.put('x', 'cpu=1', 'h1', '{together}'), pg_temp.put('y', 'cpu=1', 'h1', '{together}');
SELECT is(pg_temp.settle(), '2 moves, 0 findings', 'members leave a host that has no rack');

SELECT pg_temp.racks('a', 'b', 'b');
SELECT pg_temp.put(job, 'cpu=2', host, '{together}') FROM (VALUES ('x', 'h1'), ('y', 'h1'), ('z', 'h2')) v (job, host);
SELECT is(pg_temp.plan(), 'z>h1', 'a stray joins the others');
UPDATE sched_hosts SET capacity = 'cpu=4' WHERE name = 'h1';
SELECT is(pg_temp.settle(), '2 moves, 0 findings', 'or they join it, if only its rack has room');

SELECT pg_temp.racks('a', 'b', 'c');
SELECT pg_temp.put('m' || n, 'cpu=1', 'h1', '{balanced}') FROM generate_series(1, 7) n;
SELECT is(count(*), 4::bigint, 'a balance takes the fewest moves') FROM sched_rebalance('repair');
SELECT is(pg_temp.settle(), '4 moves, 0 findings');
INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('h4', 'cpu=8', '{"rack": "d"}');
SELECT is(pg_temp.settle(), '1 moves, 0 findings', 'a new rack gets its share');

SELECT pg_temp.racks('a', 'b', 'c');
UPDATE sched_hosts SET tags = '{ssd}' WHERE name <> 'h3';
UPDATE sched_placement_groups SET max_skew = 2 WHERE name = 'balanced';
SELECT pg_temp.put('m' || n, 'cpu=1', CASE WHEN n <= 4 THEN 'h1' ELSE 'h2' END, '{balanced}', '{ssd}') FROM generate_series(1, 6) n;
SELECT is(pg_temp.plan(), '', 'a rack that no member may use does not count');

SELECT pg_temp.racks('a', 'b');
SELECT pg_temp.put('s' || n, 'cpu=1', 'h1', '{soft-apart}') FROM generate_series(1, 5) n;
SELECT is(pg_temp.settle(), '2 moves, 0 findings', 'a soft group is evened out where it cannot be kept');
SELECT pg_temp.racks('a', 'b', 'c');
SELECT pg_temp.put('s' || n, 'cpu=1', 'h' || n, '{soft-together}') FROM generate_series(1, 2) n;
SELECT pg_temp.put('t' || n, 'cpu=1', 'h3', '{apart}') FROM generate_series(1, 2) n;
SELECT is(array_agg(reason), '{"group \"apart\" is not apart"}', 'strict groups come first') FROM sched_rebalance('repair', 1);
SELECT is(pg_temp.settle(), '2 moves, 0 findings');

SELECT pg_temp.racks('a', 'b');
SELECT pg_temp.put('s' || n, 'cpu=1', 'h' || n, '{soft-apart}') FROM generate_series(1, 2) n;
UPDATE sched_hosts SET enabled = false WHERE name = 'h1';
SELECT is(pg_temp.settle(), '1 moves, 0 findings', 'a soft group suffers for an instance that must leave');

SELECT pg_temp.racks('a', 'b', 'c');
SELECT FROM sched_submit('own', 'cpu=1', count => 2, options => '{"groups": [{"policy": "apart", "topology": "rack"}]}');
UPDATE sched_hosts SET attributes = '{"rack": "a"}' WHERE name = 'h2';
SELECT is(pg_temp.reasons(), 'group "apart by rack" of job "own" is not apart');
SELECT is(count(*), 1::bigint) FROM sched_rebalance('repair', apply => true);
SELECT is(pg_temp.plan(), '', 'an open move counts as done');
SELECT count(*) FROM sched_confirm('own');

-- A fleet that is too large for the exhaustive search, and for judging every class as a whole.
SELECT pg_temp.racks(VARIADIC array_agg('r' || n % 3)) FROM generate_series(1, 2200) n;
UPDATE sched_hosts SET tags = '{ssd}';
SELECT count(pg_temp.put('j' || n, 'cpu=4', 'h' || n, tags => '{ssd}')) FROM generate_series(1, 600) n;
SELECT FROM sched_submit('odd', 'cpu=1', condition => 'host.rack == "r1"', hosts => '{h700,h1000}');
SELECT is(pg_temp.plan(), '');
UPDATE sched_hosts SET tags = '{}' WHERE name IN ('h1', 'h2', 'h599');
UPDATE sched_hosts SET attributes = '{}' WHERE name = (SELECT host FROM sched_placements WHERE job = 'odd');
UPDATE sched_hosts SET capacity = 'cpu=2' WHERE name = 'h300';
SELECT is(array_agg(job ORDER BY job), '{j1,j2,j300,j599,odd}', 'only what is broken moves') FROM sched_rebalance('repair');
SELECT pg_temp.put('g' || n, 'cpu=1', 'h' || 3 * n, '{balanced}') FROM generate_series(301, 312) n;
SELECT is(pg_temp.settle(), '12 moves, 0 findings');

SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8', 'cpu=32');
INSERT INTO sched_placement_groups (name, policy) VALUES ('in-turn', 'apart');
SELECT pg_temp.put('x', 'cpu=1', 'h1', '{in-turn}'), pg_temp.put('y', 'cpu=2', 'h2', '{in-turn}'), pg_temp.put('z', 'cpu=1', 'h2');
UPDATE sched_hosts SET enabled = false WHERE name IN ('h1', 'h2');
SELECT is(array_agg(wave || job ORDER BY job), '{1x,2y,1z}', 'a move that waits for its group leaves its hosts to others meanwhile')
FROM sched_rebalance('repair', options => '{"max_per_host": 1}');

SELECT finish();
ROLLBACK;
