-- The goal "fit". test/seeded/few_moves.py holds it against brute force.
BEGIN;
SELECT no_plan();
\ir cycle_helpers.psql

-- Starts a job on a host, and leaves it free to move.
CREATE FUNCTION pg_temp.put(job text, resources sched_resources, host text, groups text[] DEFAULT NULL,
                            tags text[] DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM sched_submit(job, resources, placement_groups => groups, require_tags => tags);
	IF NOT EXISTS (SELECT FROM sched_placements p WHERE p.job = put.job AND p.host = put.host) THEN
		PERFORM sched_move(job, host => host);
		PERFORM sched_confirm(job);
	END IF;
END $$;

CREATE FUNCTION pg_temp.plan(job text, max_moves integer DEFAULT 50, hosts text[] DEFAULT NULL,
                             options jsonb DEFAULT NULL) RETURNS text
RETURN (SELECT coalesce(string_agg(format('%s:%s>%s', wave, r.job, to_host), ' ' ORDER BY wave, r.job), '')
        FROM sched_rebalance('fit', max_moves, hosts, plan.job, options => options) r);

-- Carries the plan out and runs a cycle. Tells how many moves it had, and how many instances the job has then.
CREATE FUNCTION pg_temp.carry_out(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	move record;
	moves integer := 0;
BEGIN
	FOR move IN SELECT * FROM sched_rebalance('fit', job => name) LOOP
		PERFORM sched_move(move.job, move.instance, host => move.to_host);
		PERFORM sched_confirm(move.job, move.instance);
		moves := moves + 1;
	END LOOP;
	PERFORM sched_run();
	RETURN format('%s moves, %s placed', moves, (SELECT count(*) FROM sched_placements WHERE job = name));
END $$;

-- Which jobs have a plan.
SELECT pg_temp.fleet('cpu=8', 'cpu=8');
SELECT pg_temp.put('a', 'cpu=2', 'h1'), pg_temp.put('b', 'cpu=3', 'h2');
SELECT throws_ok($$SELECT pg_temp.plan('nobody')$$, '42704', 'job "nobody" does not exist');
SELECT throws_ok($$SELECT pg_temp.plan('a')$$, '22023', 'job "a" has no pending instances');
SELECT pg_temp.queue('small', 'cpu=6'), pg_temp.queue('huge', 'cpu=9'), pg_temp.queue('two', 'cpu=7', 2, 2);
SELECT is(pg_temp.plan('small'), '', 'a job that fits needs no move');
SELECT is(pg_temp.plan('huge'), '', 'nor has one that fits nowhere a plan');
SELECT is(pg_temp.plan('two'), '', 'nor one for which the fleet is too full');
SELECT sched_release(name) FROM unnest('{small,huge,two}'::text[]) name;
SELECT FROM sched_submit('big', 'cpu=8', mode => 'batch', options => '{"gated": true}');
SELECT is(pg_temp.plan('big'), '', 'no move opens a gate');
SELECT sched_release('big');
SELECT pg_temp.queue('big', 'cpu=8');
SELECT results_eq($$SELECT * FROM sched_rebalance('fit', job => 'big')$$,
                  $$VALUES (1, 'a' COLLATE "C", 1, 'h1' COLLATE "C", 'h2' COLLATE "C", 'makes room for job "big"')$$,
                  'the smaller instance makes way');
SELECT is(pg_temp.plan('big', 0), '', 'max_moves bounds the plan');
SELECT is(pg_temp.plan('big', hosts => '{h2}'), '1:b>h1', 'only a listed host is cleared');
SELECT is(pg_temp.plan('big', hosts => '{}'), '', 'and an empty list has none');
SELECT is(pg_temp.plan('big', options => '{"movable": "server.name != \"a\""}'), '1:b>h1', 'pinned work stays');
SELECT FROM sched_rebalance('fit', job => 'big', apply => true);
SELECT is(pg_temp.plan('big'), '', 'an open move counts as done');
SELECT FROM sched_confirm('a');
SELECT is(pg_temp.run(), 'big@h1', 'the cycle starts the job');

-- A reservation.
SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=7');
SELECT pg_temp.put('a', 'cpu=3', 'h1'), pg_temp.put('b', 'cpu=3', 'h2'), pg_temp.put('c', 'cpu=1', 'h3');
SELECT pg_temp.queue('big', 'cpu=8');
SELECT FROM sched_run();
SELECT is((SELECT array_agg(from_host) FROM sched_rebalance('fit', job => 'big')),
          (SELECT array_agg(host) FROM sched_reservations), 'of hosts that cost the same, the reserved one is cleared');
SELECT is(pg_temp.plan('big', hosts => ARRAY(SELECT unnest('{h1,h2}'::text[]) EXCEPT SELECT host FROM sched_reservations))
          ~ '^1:[ab]>h3$', true, 'another host is cleared without using the reserved room');
SELECT is(pg_temp.carry_out('big'), '1 moves, 1 placed', 'a reserved job starts');

-- A quota.
SELECT pg_temp.fleet('cpu=8', 'cpu=8');
INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root.q', '*', 'cpu=11');
SELECT FROM sched_submit('a', 'cpu=2', count => 2, queue => 'root.q');
SELECT FROM sched_submit('big', 'cpu=8', mode => 'batch', queue => 'root.q');
SELECT is(pg_temp.plan('big'), '', 'no move makes room in a quota');
UPDATE sched_queues SET max = 'cpu=12' WHERE path = 'root.q';
SELECT is(pg_temp.carry_out('big'), '1 moves, 1 placed', 'but within it there is a plan');
SELECT pg_temp.fleet('cpu=8');
DELETE FROM sched_queues;

-- A chain.
SELECT pg_temp.fleet('cpu=8', 'cpu=6', 'cpu=4', 'cpu=2');
SELECT pg_temp.put('a', 'cpu=6', 'h1'), pg_temp.put('b', 'cpu=4', 'h2'), pg_temp.put('c', 'cpu=2', 'h3');
SELECT pg_temp.queue('big', 'cpu=8');
SELECT is(pg_temp.plan('big'), '1:c>h4 2:b>h3 3:a>h2', 'each move makes room for the next');
SELECT is((SELECT array_agg(reason ORDER BY wave) FROM sched_rebalance('fit', job => 'big')),
          ARRAY['makes room for another move', 'makes room for another move', 'makes room for job "big"']);
SELECT is(pg_temp.plan('big', 2), '', 'a part of a plan is no plan');

-- The step: the minimum, then one more instance, and a gang's minimums.
SELECT pg_temp.fleet(VARIADIC array_fill('cpu=8'::text, ARRAY[8]));
SELECT FROM sched_submit('web', 'cpu=1', count => 16);
SELECT pg_temp.queue('mpi', 'cpu=8', 6, 4);
SELECT is(pg_temp.carry_out('mpi'), '8 moves, 4 placed', 'a plan is for the minimum');
SELECT is(pg_temp.carry_out('mpi') ~ '^[23] moves, 5 placed$', true, 'and then for one more instance');
SELECT pg_temp.fleet(VARIADIC array_fill('cpu=8'::text, ARRAY[6]));
SELECT FROM sched_submit('web', 'cpu=1', count => 12);
SELECT FROM sched_submit('worker', 'cpu=8', count => 2, mode => 'batch', gang => 'g', gang_size => 2);
SELECT is(pg_temp.plan('worker'), '', 'no move completes a gang');
SELECT FROM sched_submit('driver', 'cpu=7', hosts => '{h1}', mode => 'batch', gang => 'g', gang_size => 2);
SELECT is(pg_temp.carry_out('worker'), '5 moves, 2 placed', 'a gang gets room for all its jobs');

-- Groups.
SELECT pg_temp.fleet(VARIADIC array_fill('cpu=8'::text, ARRAY[9]));
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', 'r' || (substr(name, 2)::integer + 2) / 3);
INSERT INTO sched_placement_groups (name, policy, topology)
VALUES ('near', 'together', 'rack'), ('far', 'apart', 'rack'), ('even', 'balanced', 'rack');
SELECT FROM sched_submit('web', 'cpu=1', count => 18);
SELECT FROM sched_submit('pinned', 'cpu=1', count => 2, hosts => '{h1,h4}');
SELECT FROM sched_submit('mpi', 'cpu=8', count => 3, mode => 'batch', placement_groups => '{near}');
SELECT is((SELECT string_agg(DISTINCT from_host, ' ') FROM sched_rebalance('fit', job => 'mpi',
           options => '{"movable": "server.name != \"pinned\""}')), 'h7 h8 h9', 'one rack is cleared for a job that stays together');
SELECT is(pg_temp.carry_out('mpi'), '6 moves, 3 placed');
SELECT sched_release(name) FROM sched_jobs;
SELECT FROM sched_submit('web', 'cpu=1', count => 18);
SELECT FROM sched_submit('db', 'cpu=8', count => 6, mode => 'batch', placement_groups => '{even}');
SELECT is(pg_temp.carry_out('db') ~ ', 6 placed$', true, 'a balanced job gets room in every rack');
SELECT sched_release(name) FROM sched_jobs;
SELECT pg_temp.put('peer', 'cpu=1', 'h2', '{far}');
SELECT pg_temp.put('a' || n, 'cpu=1', 'h1') FROM generate_series(1, 4) n;
SELECT FROM sched_submit('db', 'cpu=8', hosts => '{h1}', mode => 'batch', placement_groups => '{far}');
SELECT is(pg_temp.carry_out('db'), '5 moves, 1 placed', 'a peer on another host of the rack makes way');

-- Whole GPUs against shared ones, parts, and exclusive hosts.
SELECT pg_temp.fleet('cpu=64', 'cpu=64');
INSERT INTO sched_devices (host, name, resource) SELECT 'h1', 'g' || n, 'gpu' FROM generate_series(1, 3) n;
SELECT FROM sched_submit('a', 'cpu=1, gpu=0.25', count => 4);
SELECT FROM sched_submit('b', 'cpu=1, gpu=0.6', count => 2);
SELECT FROM sched_submit('c', 'cpu=1, gpu=0.1', count => 4);
INSERT INTO sched_devices (host, name, resource, capacity) SELECT 'h2', 'g' || n, 'gpu', 0.9 FROM generate_series(1, 3) n;
SELECT FROM sched_submit('train', 'gpu=1', hosts => '{h1}', mode => 'batch');
SELECT is(pg_temp.carry_out('train'),
          (SELECT min(sharers) FROM (SELECT count(*) AS sharers FROM sched_placements WHERE host = 'h1' GROUP BY devices) s)
          || ' moves, 1 placed', 'the GPU that the fewest share is cleared');
SELECT sched_release('train');
SELECT FROM sched_submit('train', 'cpu=1', hosts => '{h1}', mode => 'batch',
                         options => '{"parts": [{"resources": "gpu=1", "count": 2}]}');
SELECT is(pg_temp.carry_out('train') ~ '^[1-9] moves, 1 placed$', true, 'each part gets a device');
SELECT pg_temp.fleet('cpu=8', 'cpu=8');
SELECT FROM sched_submit('web', 'cpu=0.1', count => 11);
SELECT FROM sched_submit('alone', 'cpu=8', mode => 'batch', provider => 'baremetal');
SELECT is(pg_temp.carry_out('alone'), '5 moves, 1 placed', 'the host with the fewest instances is emptied');

-- A pool that work on another host has drawn on.
SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8');
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', CASE name WHEN 'h3' THEN 'r2' ELSE 'r1' END);
INSERT INTO sched_pools (name, resource, capacity, topology, domain)
VALUES ('p1', 'power', 10, 'rack', 'r1'), ('p2', 'power', 8, 'rack', 'r2');
SELECT pg_temp.put('a' || n, 'cpu=1, power=2', 'h2') FROM generate_series(1, 4) n;
SELECT FROM sched_submit('hot', 'cpu=1, power=10', hosts => '{h1}', mode => 'batch');
SELECT is(pg_temp.plan('hot'), '1:a1>h3 1:a2>h3 1:a3>h3 1:a4>h3', 'its users move to the reach of another');
SELECT is(pg_temp.carry_out('hot'), '4 moves, 1 placed');

-- Each text is a host of 32 cpu and 64 ram, with a job for each "cpu/ram".
CREATE FUNCTION pg_temp.crowd(VARIADIC hosts text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_temp.fleet(VARIADIC array_fill('cpu=32, ram=64'::text, ARRAY[cardinality(hosts)]));
	PERFORM sched_submit(format('j%s-%s', host, n), ('cpu=' || replace(size, '/', ', ram='))::sched_resources,
	                     hosts => ARRAY['h' || host], force => true)
	FROM unnest(hosts) WITH ORDINALITY AS given (sizes, host), string_to_table(sizes, ' ') WITH ORDINALITY AS work (size, n);
END $$;

-- Seven moves will do, but not if the first host that is cleared has its pick of the free room.
SELECT pg_temp.crowd('8/12 3/9 11/12 4/2', '9/3 4/3 7/23 2/19 8/9', '10/23 10/13', '3/12 4/11 9/4 8/19', '11/6 11/6 2/11 6/18',
                     '11/3 6/20 4/13 10/13', '4/13 3/3 5/15 5/16 8/6', '8/18 7/9 11/11 4/18', '8/17 6/18 4/12 8/6',
                     '2/22 6/15 6/8', '11/4 9/5 4/20 2/18');
SELECT pg_temp.queue('pair', 'cpu=30, ram=50', 2, 2);
SELECT matches(pg_temp.carry_out('pair'), ' moves, 2 placed$', 'the obstacles of two hosts are relocated jointly');

-- Starts wave 1 and confirms it until no rows come. Returns how many instances a cycle then starts.
CREATE FUNCTION pg_temp.settle(name text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
	FOR round IN 1..50 LOOP
		IF (SELECT count(*) FROM sched_rebalance('fit', job => name, apply => true)) = 0 THEN
			PERFORM sched_run();
			RETURN (SELECT count(*) FROM sched_placements WHERE job = name);
		END IF;
		PERFORM sched_confirm(job) FROM sched_placements WHERE state = 'arriving';
	END LOOP;
	RAISE 'there is still a plan after 50 rounds';
END $$;

SELECT pg_temp.crowd('3/2 4/6 3/9', '10/21 7/16', '11/8 6/19 4/20 2/14', '11/4 7/16 8/20 4/13', '3/18');
SELECT pg_temp.queue('trio', 'cpu=23, ram=40', 3, 3);
SELECT is(pg_temp.settle('trio'), 3::bigint, 'the rest of a plan that is hard to find is found again');

SELECT pg_temp.crowd('4/5 2/21', '6/18 9/13 3/8 4/17', '5/19 8/23 9/19 4/2', '10/16 8/15 8/3', '9/21 5/8 3/17 8/9');
SELECT pg_temp.queue('pair', 'cpu=26, ram=36', 2, 2);
SELECT is(pg_temp.settle('pair'), 2::bigint, 'plans that undo each other do not repeat for ever');

-- The fleet has the room, but no instance can move.
SELECT pg_temp.crowd(VARIADIC array_fill('8/16 8/16 8/16 7/15'::text, ARRAY[19]) || '{"2/2 2/2 2/2 20/20"}'::text[]);
SELECT pg_temp.queue('wide', 'cpu=12, ram=12');
SELECT is(pg_temp.plan('wide'), '', 'free room that is scattered in crumbs gives no plan');

-- A fleet that is too large to read whole.
SELECT pg_temp.fleet(VARIADIC array_fill('cpu=16'::text, ARRAY[300]));
DELETE FROM sched_pools;
SELECT FROM sched_submit('web', 'cpu=2', count => 1800);
SELECT sched_release(job, instance)
FROM (SELECT job, instance FROM sched_placements WHERE host = 'h217' LIMIT 2) AS gone;
SELECT pg_temp.queue('big', 'cpu=16');
SELECT is((SELECT string_agg(from_host, ' ') FROM sched_rebalance('fit', job => 'big')), 'h217 h217 h217 h217',
          'the cheapest host is cleared');

SELECT is_empty('SELECT * FROM sched_check()');
SELECT * FROM finish();
ROLLBACK;
