-- Election, reserved hosts, their limits and backfill.
BEGIN;
\ir cycle_helpers.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.occupy(job text, host text, resources sched_resources, duration interval DEFAULT NULL)
RETURNS text
RETURN (SELECT s.host FROM sched_submit(job, resources, hosts => ARRAY[host], duration => duration, mode => 'try') s);

-- A reserved host is refused by every way in

SELECT pg_temp.fleet('cpu=8', 'cpu=8');
SELECT pg_temp.occupy('a', 'h1', 'cpu=6'), pg_temp.occupy('b', 'h2', 'cpu=2'), pg_temp.queue('big', 'cpu=8');
SELECT is(pg_temp.run(), 'reserved:big@h2', 'the most idle host is reserved');
SELECT is(pg_temp.run(), '', 'and no more than the target needs');
SELECT throws_ok($$SELECT sched_submit('small', 'cpu=3')$$, 'SP001', NULL, 'a small job is refused the host');
SELECT is((SELECT (predicate, reason, permanent)::text FROM sched_explain('cpu=3') WHERE host = 'h2'),
	'(reservation,"is reserved for job ""big""",f)');
SELECT is((SELECT array_agg(host) FROM sched_place('cpu=1')), '{h1}');
SELECT is((SELECT predicate FROM sched_explain_job('big') WHERE host = 'h2'), 'capacity', 'but not the target');
SELECT sched_submit('mover', 'cpu=1');
SELECT throws_ok($$SELECT sched_move('mover')$$, 'SP001', NULL, 'a move is refused');
SELECT sched_release('mover');
SELECT lives_ok($$SELECT sched_submit('forced', 'cpu=1', hosts => '{h2}', force => true)$$, 'force is not');
SELECT sched_release('forced');
SELECT throws_ok($$SELECT sched_resize('b', 'cpu=3')$$, 'SP001', NULL, 'growth in place is refused');
SELECT lives_ok($$SELECT sched_resize('b', 'cpu=1')$$, 'shrinking is not');
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('vms');
SELECT throws_ok($$INSERT INTO vms VALUES (1, 'cpu=3')$$, 'SP001', NULL, 'a row of an attached table is refused');
SELECT pg_temp.queue('small', 'cpu=3');
SELECT is(pg_temp.run(policy), '', policy || ' keeps off the host')
FROM unnest('{score, first-fit, bin-packing, max-min, max-greedymins}'::text[]) policy;
SELECT matches(pg_temp.reason('small'), 'reservation');
SELECT sched_release('b');
SELECT is(pg_temp.run(), 'big@h2 unreserved:big@h2 reserved:small@h1',
	'the target starts once the host has drained, and the next is elected at once');
SELECT sched_release('small');
SELECT is(pg_temp.reserved(), '', 'a released target holds nothing');
SELECT is(pg_temp.occupy('c', 'h1', 'cpu=1'), 'h1', 'at once');
SELECT is(pg_temp.run(), 'unreserved:small@h1');

-- An endless stream of small jobs

SELECT pg_temp.fleet('cpu=8');
SELECT count(pg_temp.occupy('small-' || n, 'h1', 'cpu=1')) FROM generate_series(1, 8) n;
SELECT pg_temp.queue('big', 'cpu=8');
CREATE FUNCTION pg_temp.turns_until_big_starts() RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
	FOR turn IN 1..30 LOOP
		PERFORM sched_run();
		IF EXISTS (SELECT FROM sched_placements WHERE job = 'big') THEN
			RETURN turn;
		END IF;
		PERFORM sched_release('small-' || turn);
		PERFORM sched_submit('small-' || turn + 8, 'cpu=1', mode => 'try');
	END LOOP;
	RETURN NULL;
END $$;
SAVEPOINT stream;
SELECT pg_temp.turns_until_big_starts() AS reserved \gset
ROLLBACK TO stream;
SET LOCAL schedpg.reservation_min_wait = '1d';
SELECT is(pg_temp.turns_until_big_starts(), NULL, 'with no reservation, the big job starves');
SELECT is(:reserved, 9, 'with one, it starts when the jobs that were there have ended');
RESET schedpg.reservation_min_wait;

-- Election

SELECT pg_temp.fleet('cpu=8'), pg_temp.occupy('a', 'h1', 'cpu=4');
SELECT pg_temp.queue('never', 'cpu=9', priority => 9), pg_temp.queue('too-many', 'cpu=5', 2, priority => 9);
SELECT pg_temp.queue('low', 'cpu=8', priority => -1), pg_temp.queue('older', 'cpu=8'), pg_temp.queue('newer', 'cpu=8');
SELECT is(pg_temp.run(), 'reserved:older@h1', 'highest priority, then longest wait, of those that could ever fit');
SELECT pg_temp.queue('urgent', 'cpu=8', priority => 1);
SELECT is(pg_temp.run(), 'unreserved:older@h1 reserved:urgent@h1', 'a higher priority takes over');
SELECT pg_temp.queue('as-urgent', 'cpu=8', priority => 1);
SELECT is(pg_temp.run(), '', 'an equal one does not');

SELECT pg_temp.fleet('cpu=2'), pg_temp.queue('elastic', 'cpu=1', 3, 1);
SELECT is(pg_temp.run(), 'elastic@h1 elastic@h1', 'a job that has its minimum is not elected');

-- Which hosts, and how many

SELECT pg_temp.fleet('cpu=4', 'cpu=8', 'cpu=8', 'cpu=8', 'cpu=8', 'cpu=8');
SELECT count(pg_temp.occupy('on-h' || n, 'h' || n, sched_resources('cpu', 7 - n))) FROM generate_series(2, 6) n;
SELECT sched_submit('gang', 'cpu=8', count => 3, exclude_hosts => '{h6}', mode => 'batch');
SET LOCAL schedpg.reservation_max_share = 0.4;
SELECT is(pg_temp.run(), 'reserved:gang@h4 reserved:gang@h5', 'the most idle hosts that the target could use, up to the share');
SET LOCAL schedpg.reservation_max_share = 0;
SELECT is(pg_temp.run(), 'unreserved:gang@h5', 'which is at least one host');
RESET schedpg.reservation_max_share;
SELECT is(pg_temp.run(), 'reserved:gang@h3 reserved:gang@h5', 'and all that it needs in one cycle');
UPDATE sched_hosts SET enabled = false WHERE name = 'h4';
SELECT is(pg_temp.run(), 'unreserved:gang@h4 reserved:gang@h2', 'a host that is of no more use is replaced');
UPDATE sched_hosts SET enabled = false WHERE name = 'h5';
SELECT is(pg_temp.run() || pg_temp.reserved(), 'unreserved:gang@h2 unreserved:gang@h3 unreserved:gang@h5',
	'a target that can no longer fit gives up');

SELECT pg_temp.fleet('cpu=4', 'cpu=4'), pg_temp.occupy('a', 'h1', 'cpu=2');
SELECT sched_submit('launcher', 'cpu=3', gang => 'g', gang_size => 2, mode => 'batch');
SELECT is(pg_temp.run(), '', 'a gang that lacks members is not elected');
SELECT sched_submit('worker', 'cpu=4', gang => 'g', gang_size => 2, mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:launcher@h1 reserved:launcher@h2', 'a whole one is');
SELECT sched_release('a');
SELECT is(pg_temp.run(), 'worker@h1 launcher@h2 unreserved:launcher@h1 unreserved:launcher@h2',
	'and every member may use its hosts');

SELECT pg_temp.fleet('cpu=8'), pg_temp.occupy('a', 'h1', 'cpu=4'), pg_temp.queue('big', 'cpu=6');
SELECT pg_temp.run(), pg_temp.queue('small', 'cpu=2'), sched_release('a');
SELECT is(pg_temp.run(), 'big@h1 unreserved:big@h1 small@h1', 'what the target leaves is used in the same cycle');

-- Work that will not drain

SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8');
SELECT sched_submit('big', 'cpu=8', count => 2), sched_submit('small', 'cpu=1', count => 8);
SELECT sched_drain('h2', lost => true);
SELECT is(pg_temp.run(), 'reserved:big@h3', 'a job does not wait for its own instances to end');
UPDATE sched_hosts SET enabled = false WHERE name = 'h3';
SELECT is(pg_temp.run(), 'unreserved:big@h3', 'even if no other host is left');
SELECT matches(pg_temp.reason('big'), '^no room.*enabled: 2', 'the hosts are only disabled');

SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8');
SELECT sched_submit(job, 'cpu=8', gang => 'g', gang_size => 2) FROM unnest('{one, two}'::text[]) job;
SELECT sched_submit('small', 'cpu=1', count => 8);
SELECT sched_drain('h2', lost => true);
SELECT is(pg_temp.run(), 'reserved:two@h3', 'nor for the rest of its gang');

SELECT pg_temp.fleet('cpu=8', 'cpu=8', 'cpu=8');
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name > 'h2');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'rack');
SELECT sched_submit('peer', 'cpu=8', placement_groups => '{near}'), pg_temp.occupy('a', 'h2', 'cpu=1');
SELECT sched_submit('big', 'cpu=8', placement_groups => '{near}', mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:big@h2', 'hosts are reserved where the target''s group lets it go');
UPDATE sched_hosts SET enabled = false WHERE name = 'h2';
SELECT is(pg_temp.run(), 'unreserved:big@h2 reserved:big@h3', 'and elsewhere only if it must outwait the group');

-- The time-out

SELECT pg_temp.fleet('cpu=8'), pg_temp.occupy('a', 'h1', 'cpu=4'), pg_temp.queue('big', 'cpu=8');
SELECT pg_temp.run(), pg_temp.queue('small', 'cpu=1'), pg_sleep(0.01);
SET LOCAL schedpg.reservation_timeout = '5ms';
SELECT is(pg_temp.run(), 'unreserved:big@h1 small@h1', 'a reservation times out');
RESET schedpg.reservation_timeout;
SELECT is(pg_temp.run(), '', 'its job then sits out for as long again');
SELECT pg_sleep(0.01);
SET LOCAL schedpg.reservation_timeout = '5ms';
SELECT is(pg_temp.run(), 'reserved:big@h1', 'and can be elected afterwards');
RESET schedpg.reservation_timeout;

-- Backfill

SELECT pg_temp.fleet('cpu=8', 'cpu=8');
SELECT pg_temp.occupy('long', 'h1', 'cpu=1', '9h'), pg_temp.occupy('soon', 'h2', 'cpu=2', '10min'),
       pg_temp.occupy('later', 'h2', 'cpu=2', '3h'), pg_temp.queue('big', 'cpu=8');
SELECT is(pg_temp.run(), 'reserved:big@h2', 'where ends are known, the host that is free first is reserved');
SELECT is(pg_temp.occupy('open-ended', 'h2', 'cpu=1'), NULL, 'a job with no duration stays off it');
SELECT is(pg_temp.occupy('too-long', 'h2', 'cpu=1', '3h 1min'), NULL, 'so does one that would delay the target');
SELECT is(pg_temp.occupy('short', 'h2', 'cpu=1', '2h 59min'), 'h2', 'one that ends in time is let in');
SELECT pg_temp.occupy('rest', 'h1', 'cpu=7');
SELECT pg_temp.queue('slow', 'cpu=1', duration => '4h'), pg_temp.queue('quick', 'cpu=1', duration => '1h');
SELECT is(pg_temp.run(), 'quick@h2', 'by the cycle too');
SELECT sched_release('later'), sched_release('short'), pg_temp.queue('now-too-long', 'cpu=1', duration => '2h');
SELECT is(pg_temp.run(), '', 'the start moves up when work ends early');

SELECT pg_temp.fleet('cpu=8'), pg_temp.occupy('late', 'h1', 'cpu=4', '1ms'), pg_temp.queue('big', 'cpu=8');
SELECT pg_sleep(0.01), pg_temp.run();
SELECT is(pg_temp.occupy('short', 'h1', 'cpu=1', '1s'), NULL, 'nothing is let in beside a job that is overdue');

SELECT pg_temp.fleet('cpu=8'), pg_temp.occupy('vm', 'h1', 'cpu=4'), pg_temp.queue('big', 'cpu=8'), pg_temp.run();
SELECT is(pg_temp.occupy('long', 'h1', 'cpu=1', '2h'), NULL, 'where no start is in sight, the time-out is the limit');
SELECT is(pg_temp.occupy('short', 'h1', 'cpu=1', '10min'), 'h1');

SELECT is_empty('SELECT * FROM sched_check()');
SELECT * FROM finish();
ROLLBACK;
