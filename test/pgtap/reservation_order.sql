-- Whom a reservation holds off and from what: order, amounts, devices, rivals, quota and the time-out.
BEGIN;
\ir cycle_helpers.psql
SELECT no_plan();
SET LOCAL schedpg.clock = '2030-01-01 00:00+00';

CREATE FUNCTION pg_temp.try(job text, resources sched_resources, duration interval DEFAULT NULL, host text DEFAULT NULL,
                            priority integer DEFAULT 0, queue text DEFAULT NULL) RETURNS text
RETURN (SELECT s.host FROM sched_submit(job, resources, hosts => nullif(ARRAY[host], '{NULL}'), duration => duration,
                                        priority => priority, queue => queue, mode => 'try') s);
CREATE FUNCTION pg_temp.until(job text) RETURNS interval
RETURN (SELECT min(backfill_until) - '2030-01-01 00:00+00' FROM sched_reservations r WHERE r.job = until.job);

-- Only later work

SELECT pg_temp.fleet('cpu=8'), pg_temp.try('a', 'cpu=4'), pg_temp.queue('big', 'cpu=8'), pg_temp.run();
SELECT is(pg_temp.try('equal', 'cpu=1'), NULL, 'a claim comes after a waiting job of its own priority');
SELECT is(pg_temp.try('higher', 'cpu=1', priority => 1), 'h1', 'and before one of a lower');
SELECT pg_temp.queue('later', 'cpu=1'), pg_temp.queue('earlier', 'cpu=1', priority => 1);
SELECT is(pg_temp.run(), 'earlier@h1', 'so it is in a cycle');
SELECT sched_alter('big', priority => -1);
SELECT is((SELECT host FROM sched_place('cpu=1')), 'h1', 'a question is ordered like a claim');
SELECT is(pg_temp.run(), 'later@h1', 'a job that was held off starts once it comes first');

-- Only the room that the job needs

SELECT pg_temp.fleet('cpu=10'), pg_temp.try('a', 'cpu=3', '1h'), pg_temp.try('b', 'cpu=2', '5h');
SELECT pg_temp.queue('big', 'cpu=6'), pg_temp.queue('short', 'cpu=2', duration => '1h');
SELECT pg_temp.queue('long' || n, 'cpu=1', duration => '9h') FROM generate_series(1, 3) n;
SELECT is(pg_temp.run(), 'reserved:big@h1 short@h1 long1@h1 long2@h1',
	'the reservation comes first, and long work gets what will be left over at the start');
SELECT is(pg_temp.until('big'), '1h');
SELECT sched_release('short');
SELECT is(pg_temp.run(), '', 'work that ends early leaves no more over');
SELECT sched_release('b');
SELECT is(pg_temp.run(), 'long3@h1', 'work that would have stayed does');

SELECT pg_temp.fleet('cpu=8, gpu=2'), pg_temp.try('a', 'gpu=1'), pg_temp.queue('big', 'gpu=2, cpu=2'), pg_temp.run();
SELECT is(pg_temp.try('cpus', 'cpu=6'), 'h1', 'a resource that the job needs little of stays open');
SELECT is(pg_temp.try('one-more', 'cpu=1'), NULL, 'but for what it needs');

SELECT pg_temp.fleet('cpu=10'), pg_temp.try('a', 'cpu=5', '1h'), pg_temp.try('b', 'cpu=2', '1h');
SELECT pg_temp.queue('big', 'cpu=6'), pg_temp.run(), sched_place('cpu=3'), sched_alter('b', duration => '9h');
SELECT is(pg_temp.try('long', 'cpu=3'), NULL, 'work whose duration has grown counts as staying at once');

SELECT pg_temp.fleet('cpu=8');
INSERT INTO sched_devices (host, name, resource) SELECT 'h1', 'card' || n, 'gpu' FROM generate_series(1, 3) n;
SELECT pg_temp.try('a', 'gpu=0.5', '1h'), pg_temp.try('b', 'gpu=1', '1h'), pg_temp.queue('big', 'gpu=2'), pg_temp.run();
SELECT is((SELECT devices FROM sched_submit('long', 'gpu=0.5')), '{card3}', 'long work keeps off the reserved devices');
SELECT sched_release('a'), sched_release('b');
SELECT is(pg_temp.run(), 'big@h1 unreserved:big@h1');

-- Where it starts soonest

SELECT pg_temp.fleet('cpu=4', 'cpu=4', 'cpu=4', 'cpu=4');
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name > 'h2');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'rack');
SELECT pg_temp.try('slow', 'cpu=4', '9h', 'h2'), pg_temp.try('c', 'cpu=4', '1h', 'h3'), pg_temp.try('d', 'cpu=4', '2h', 'h4');
SELECT sched_submit('wide', 'cpu=4', count => 2, placement_groups => '{near}', mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:wide@h3 reserved:wide@h4', 'the domain that is free first, though another has an idle host');
SELECT is(pg_temp.until('wide'), '2h');
SELECT sched_alter('slow', duration => '10min');
SELECT is(pg_temp.run(), 'unreserved:wide@h3 unreserved:wide@h4 reserved:wide@h1 reserved:wide@h2', 'it moves to a sooner one');

-- Fellow members of a strict group

CREATE FUNCTION pg_temp.member(job text, placement_group text, host text, duration interval DEFAULT NULL) RETURNS text
RETURN (SELECT s.host FROM sched_submit(job, 'cpu=1', hosts => ARRAY[host], duration => duration,
                                        placement_groups => ARRAY[placement_group], mode => 'try') s);
CREATE FUNCTION pg_temp.racks(placement_group text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_temp.fleet('cpu=4', 'cpu=2', 'cpu=2');
    UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name > 'h2');
    INSERT INTO sched_placement_groups (name, policy, topology) VALUES (placement_group, placement_group, 'rack');
    PERFORM pg_temp.try('a', 'cpu=4', '1h'), sched_submit('big', 'cpu=4', placement_groups => ARRAY[placement_group], mode => 'batch');
    RETURN pg_temp.run();
END $$;

SELECT is(pg_temp.racks('apart'), 'reserved:big@h1');
SELECT is(pg_temp.member('long', 'apart', 'h2'), NULL, 'a member that must be apart keeps out of the reserved job''s domain');
SELECT is(pg_temp.member('short', 'apart', 'h2', '1h'), 'h2', 'unless it ends in time');
SELECT is(pg_temp.member('far', 'apart', 'h3'), 'h3', 'and may use another');
SELECT sched_alter('short', duration => '9h');
SELECT is((SELECT host FROM sched_resize('short', 'cpu=2')), 'h2', 'one that is there already may grow');
SELECT sched_resize('short', 'cpu=1');
SELECT is(pg_temp.try('stranger', 'cpu=1', host => 'h2'), 'h2', 'other work may use the domain');
SELECT sched_release('short'), sched_submit('waits', 'cpu=1', hosts => '{h2}', placement_groups => '{apart}', mode => 'batch');
SELECT ok(pg_temp.run() NOT LIKE 'waits@h2%', 'a cycle holds a member off too');
SELECT sched_release('big');
SELECT matches(pg_temp.run(), '(^| )waits@h2', 'until the reservation ends');

SELECT is(pg_temp.racks('together'), 'reserved:big@h1');
SELECT is(pg_temp.member('far', 'together', 'h3'), NULL, 'a first member does not draw its group away from the reserved job');
SELECT is(pg_temp.member('beside', 'together', 'h2'), 'h2', 'but may start in its domain');

-- Rivals

SELECT pg_temp.fleet('cpu=4', 'cpu=4', 'gpu=4');
SELECT pg_temp.try('a', 'cpu=3', '1h', 'h1'), pg_temp.try('b', 'cpu=3', '2h', 'h2'), pg_temp.try('c', 'gpu=3', '3h');
SELECT count(pg_temp.queue('cpu' || n, 'cpu=4', duration => '5h')) FROM generate_series(1, 1000) n;
SELECT pg_temp.queue('gpu1', 'gpu=4'), pg_temp.queue('gpu2', 'gpu=4');
SELECT is(pg_temp.run(), 'reserved:cpu1@h1 reserved:gpu1@h3', 'jobs that do not compete each have one, behind any backlog');
SET LOCAL schedpg.reservation_depth = 3;
SELECT is(pg_temp.run(), 'reserved:cpu2@h2 reserved:cpu3@h1 reserved:gpu2@h3', 'the first few rivals have one each');
SELECT is(ARRAY[pg_temp.until('cpu1'), pg_temp.until('cpu2'), pg_temp.until('cpu3')], '{1h, 2h, 6h}', 'one after the other');
SELECT is(pg_temp.try('between', 'cpu=1', '90min'), 'h2', 'backfill delays none of them');
SET LOCAL schedpg.reservation_depth = 0;
SELECT pg_temp.run();
SELECT is(pg_temp.reserved(), '', 'a depth of 0 reserves nothing');
RESET schedpg.reservation_depth;

-- The time-out

SELECT pg_temp.fleet('cpu=8'), pg_temp.try('a', 'cpu=4', '10h'), pg_temp.queue('big', 'cpu=8'), pg_temp.run();
SET LOCAL schedpg.clock = '2030-01-01 10:59+00';
SELECT is(pg_temp.run(), '', 'the time-out counts from the predicted start');
SELECT sched_alter('a', duration => '20h'), pg_temp.run();
SET LOCAL schedpg.clock = '2030-01-01 11:00+00';
SELECT is(pg_temp.run(), 'unreserved:big@h1', 'as that was first predicted');
SET LOCAL schedpg.clock = '2030-01-01 00:00+00';

-- A row of 0.1.0 has no amounts

SELECT pg_temp.fleet('cpu=8'), pg_temp.try('a', 'cpu=4', '1h'), pg_temp.queue('big', 'cpu=6'), pg_temp.run();
UPDATE sched_reservation_rows
SET first_predicted = NULL, is_promise = NULL, room_hosts = NULL, room_keys = NULL, room_amounts = NULL;
SELECT is(pg_temp.try('long', 'cpu=1'), NULL, 'it takes its host whole');
SELECT is(pg_temp.run() || pg_temp.try('long', 'cpu=1'), 'h1', 'until the next cycle');

-- Quota

SELECT pg_temp.fleet('cpu=64');
INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.lab', 'cpu=6', '*'), ('root.other', NULL, '*');
SELECT pg_temp.try('a', 'cpu=3', '1h', queue => 'root.lab');
SELECT sched_submit('never', 'cpu=7', queue => 'root.lab', mode => 'batch');
SELECT sched_submit('big', 'cpu=5', queue => 'root.lab', mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:big', 'a job that waits for quota reserves it, and no host');
SELECT is(pg_temp.until('big'), '1h');
SELECT throws_ok($$SELECT sched_submit('long', 'cpu=2', queue => 'root.lab')$$, 'SP003',
	'job "long" is over quota: queue root.lab is limited to cpu=6, and what is left is reserved for job "big"');
SELECT is(pg_temp.try('long', 'cpu=1', queue => 'root.lab'), 'h1', 'what will be left over is open');
SELECT throws_ok($$SELECT sched_resize('long', 'cpu=2')$$, 'SP003', NULL, 'growth is held off too');
SELECT is(pg_temp.try('short', 'cpu=1', '1h', queue => 'root.lab'), 'h1', 'work that ends in time is let in');
SELECT is(pg_temp.try('elsewhere', 'cpu=59', queue => 'root.other'), 'h1', 'other queues are not held off');
SELECT sched_submit('wide', 'cpu=60', queue => 'root.other', mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:wide@h1', 'and have a reservation of their own');

-- The order of the queues

SELECT pg_temp.fleet('cpu=8');
UPDATE sched_queues SET guaranteed = 'cpu=4', max = NULL WHERE path <> 'root';
SELECT pg_temp.try('a', 'cpu=5', queue => 'root.lab'), sched_submit('big', 'cpu=8', queue => 'root.lab', mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:big@h1');
SELECT is(pg_temp.try('same', 'cpu=1', queue => 'root.lab'), NULL, 'a claim in the same queue comes later');
SELECT is(pg_temp.try('poorer', 'cpu=1', queue => 'root.other'), 'h1', 'one in a queue with a lower share comes first');
SELECT sched_submit('younger', 'cpu=4', queue => 'root.other', mode => 'batch');
SELECT is(pg_temp.run(), 'unreserved:big@h1 reserved:younger@h1', 'and its job takes the reservation over');

-- A parent's quota

SELECT pg_temp.fleet('cpu=64');
INSERT INTO sched_queues (path, max, submit_acl)
VALUES ('root.dept', 'cpu=8', '*'), ('root.dept.x', 'cpu=7', '*'), ('root.dept.y', 'cpu=7', '*'), ('root.deptx', 'cpu=8', '*');
SELECT pg_temp.try('a', 'cpu=4', '1h', queue => 'root.dept.y');
SELECT sched_submit('big', 'cpu=7', queue => 'root.dept.x', mode => 'batch');
SELECT is(pg_temp.run(), 'reserved:big');
SELECT is(pg_temp.try('later', 'cpu=2', queue => 'root.dept.y'), NULL, 'it holds off a sibling that has more than its share');
SELECT is(pg_temp.try('outside', 'cpu=8', queue => 'root.deptx'), 'h1', 'but no queue outside the parent');
SELECT is(pg_temp.try('urgent', 'cpu=2', priority => 1, queue => 'root.dept.y'), 'h1', 'nor a sibling''s earlier work');

-- Many quotas, each with a reservation

SELECT pg_temp.fleet('cpu=5000');
INSERT INTO sched_queues (path, max, submit_acl) SELECT 'root.q' || n, 'cpu=6', '*' FROM generate_series(1, 100) n;
CREATE FUNCTION pg_temp.each_submits(prefix text, resources sched_resources, mode text, duration interval DEFAULT NULL) RETURNS bigint
RETURN (SELECT count(*) FROM generate_series(1, 100) n,
        sched_submit(prefix || n, resources, queue => 'root.q' || n, mode => mode, duration => duration));
CREATE FUNCTION pg_temp.tally() RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', jobs, kind, action), ', ' ORDER BY kind, action)
        FROM (SELECT count(*) AS jobs, left(job, 1) AS kind, action FROM sched_run() GROUP BY 2, 3) events);
SELECT pg_temp.each_submits('a', 'cpu=4', 'now', '1h'), pg_temp.each_submits('b', 'cpu=4', 'batch', '1h');
SELECT pg_temp.each_submits('c', 'cpu=2', 'batch'), pg_temp.each_submits('d', 'cpu=3', 'batch');
SELECT is(pg_temp.tally(), '100 b reserved, 100 c placed', 'each quota lets in what leaves its own target enough');
SELECT count(sched_release('c' || n)) + count(sched_release('a' || n)) FROM generate_series(1, 100) n;
SELECT pg_temp.each_submits('e', 'cpu=1', 'batch');
SELECT is(pg_temp.tally(), '100 b placed, 100 b unreserved, 100 d reserved, 100 e placed',
	'the targets start together, and their quota is not counted twice');

-- The most reservations

SELECT pg_temp.fleet(VARIADIC array_fill('cpu=4'::text, '{258}'));
SELECT count(*) FROM generate_series(1, 258) n, unnest('{now, batch}'::text[]) mode,
     sched_submit(left(mode, 1) || n, 'cpu=4', hosts => ARRAY['h' || n], queue => 'root.other', mode => mode);
SELECT is(pg_temp.tally(), '256 b reserved', 'of hosts');
SELECT sched_release('n1');
SELECT is(pg_temp.run(), 'b1@h1 unreserved:b1@h1 reserved:b257@h257', 'and the next job gets one when a target starts');

SELECT pg_temp.fleet('cpu=5000');
INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.users', 'cpu=4000', '*');
INSERT INTO sched_queues (path, max) SELECT 'root.users.u' || n, 'cpu=4' FROM generate_series(1, 258) n;
SELECT count(*) FROM generate_series(1, 258) n, unnest('{now, batch}'::text[]) mode,
     sched_submit(left(mode, 1) || n, 'cpu=4', queue => 'root.users.u' || n, mode => mode);
SELECT is(pg_temp.tally(), '256 b reserved', 'under one quota');

SELECT is_empty('SELECT * FROM sched_check()');
SELECT * FROM finish();
ROLLBACK;
