-- Stopping with a grace: sched_requeue, time limits, and gangs that lose a member.
BEGIN;
SELECT no_plan();
\ir life.psql

CALL scene(2);
CALL given($$sched_submit('j', 'cpu=1', count => 2)$$);
CALL clock(10);
SELECT is(sched_requeue('j'), 2, 'sched_requeue counts the instances');
SELECT is(answer($$SELECT state || '/' || seconds(stop_by) FROM sched_heartbeat('a', '0')$$), 'stopping/40 stopping/40',
          'which are stopping until the grace ends');
CALL clock(20);
SELECT is(sched_requeue('j'), 0, 'a second requeue stops nothing');
SELECT is(outcome($$SELECT sched_requeue('nobody')$$), '42704', 'an unknown job is an error');
SELECT is(outcome($$SELECT sched_requeue(NULL)$$), '22023', 'and so is none');
SELECT is(outcome($$SELECT sched_move('j')$$), '22023', 'a stopping instance cannot move');
CALL given($$sched_confirm('j')$$, $$sched_revert('j')$$, $$sched_alter('j', time_limit => '1 day')$$);
SELECT is(cycle(39) || placements('j') || ' ' || cpus(), '1:a/stopping 2:a/stopping a=2', 'it keeps its state and its room');
CALL given($$sched_submit('later', 'cpu=2', mode => 'batch')$$);
SELECT is(sched_requeue('later'), 0, 'a pending job has nothing to stop');
SELECT is(cycle(40), 'placed:j.1@a placed:j.2@a', 'then it waits again, ahead of what came later');
SELECT is(seconds(submitted_at), 0, 'with its first submit time') FROM sched_jobs WHERE name = 'j';
SELECT is(history('j'), '1:a 0-40 requeued, 1:a 40-, 2:a 0-40 requeued, 2:a 40-', 'the grace counts as use');
CALL given($$sched_release('later')$$, $$sched_requeue('j')$$, $$report('j', 'interrupted')$$);
SELECT is(cycle(41), '', 'a minimum that is partly stopping waits');
SELECT is(sched_release('j', 2), 1, 'a stopping instance can be released');
SELECT is(cycle(42), 'placed:j.1@a', 'and the rest goes on');

SET LOCAL schedpg.stop_grace = 0;
SELECT is(sched_requeue('j'), 1, 'with no grace');
SELECT is(all_jobs() || cpus(), 'j=0/1', 'the room is freed at once');
SET LOCAL schedpg.stop_grace = '30s';

CALL scene(2, 2);
CALL given($$sched_submit('j', 'cpu=1')$$, $$sched_move('j')$$, $$sched_requeue('j')$$);
SELECT is(placements('j'), '1:a/stopping', 'a stop gives up an open move');
SELECT is(answer($$SELECT reason FROM sched_drain('a')$$), 'is stopping', 'and a drain leaves it');

CALL scene(2);
CALL given($$sched_submit('once', 'cpu=1', options => '{"restart": false}')$$, $$sched_requeue('once')$$,
           $$sched_submit('held', 'cpu=1', hold => '10 s')$$, $$sched_requeue('held')$$);
SELECT is(cycle(20) || all_placements(), 'held.1@a/stopping once.1@a/stopping', 'a hold does not cut the grace short');
SELECT is(submit($$'eager', 'cpu=1'$$), 'SP001', 'not even for a claim');
SELECT is(cycle(30) || ' ' || all_jobs(), 'placed:held.1@a held=1/1', 'without restart, a requeued instance ends');
SELECT is(placements('held'), '1:a/held', 'what was never confirmed is held again');
CALL given($$sched_confirm('held')$$, $$sched_requeue('held')$$, $$cycle(60)$$);
SELECT is(placements('held'), '1:a', 'and what was confirmed is not');

-- Time limits.
CALL scene(2, 2);
CALL given($$sched_submit('j', 'cpu=1', options => '{"time_limit": "100 s"}')$$);
SELECT is(duration || ' ' || time_limit, '00:01:40 00:01:40', 'a time limit is also the duration') FROM sched_requests;
CALL clock(50);
CALL given($$sched_move('j')$$, $$sched_confirm('j')$$, $$sched_resize('j', 'cpu=2')$$, $$sched_resize('j', count => 2)$$);
SELECT is(cycle(99), '', 'nothing happens before the limit');
SELECT is(cycle(100), 'timed-out:j.1@b', 'it counts for each instance from its placement, through moves and resizes');
SELECT is(placements('j'), '1:b/stopping 2:a', 'and begins a grace');
SELECT is(cycle(130) || all_jobs(), 'j=1/1', 'after which the instance ends for good');
CALL given($$sched_requeue('j')$$);
SELECT is(cycle(160), 'placed:j.2@a', 'an instance that was requeued in time starts again');
SELECT is(cycle(259) || cycle(260), 'timed-out:j.2@a', 'with a whole limit');
CALL given($$sched_requeue('j')$$, $$report('j', 'interrupted', 2)$$);
SELECT is(all_jobs(), '', 'neither a requeue nor a report saves what has timed out');
SELECT is(answer($$SELECT outcome FROM sched_history ORDER BY ended_at, outcome DESC$$), 'moved changed timed-out requeued timed-out',
          'the history tells it all');

CALL scene(2, 2);
CALL given($$sched_submit('j', 'cpu=1', options => '{"time_limit": 10}')$$, $$sched_move('j')$$);
SELECT is(cycle(10) || ' ' || placements('j'), 'timed-out:j.1@a 1:a/stopping', 'a moving instance times out once');
CALL given($$report('j', 'done')$$);
SELECT is(history('j'), '1:a 0-10 done', 'and can still finish in its grace');

SELECT throws_like(format($$SELECT sched_submit('bad', 'cpu=1', mode => 'batch', options => %L)$$, options), message, options)
FROM (VALUES ('{"time_limit": "-1 s"}', '%"time_limit" cannot be negative'),
             ('{"time_limit": "soon"}', '%"time_limit" must be an interval%'),
             ('{"time_limit": []}', '%"time_limit" must be an interval%'),
             ('{"time_limit": [5]}', '%"time_limit" must be an interval%'),
             ('{"time_limit": "300000 years"}', '%out of range'),
             ('{"gated": "perhaps"}', '%"gated" must be true or false'),
             ('{"restart": {}}', '%"restart" must be true or false'),
             ('{"evacuate": 2}', '%"evacuate" must be true or false'),
             ('{"migrate": ""}', '%"migrate" must be true or false'),
             ('{"timelimit": "1 h"}', '%option "timelimit"%')) AS cases (options, message);

CALL scene(1);
CALL given($$sched_submit('j', 'cpu=1', options => '{"Gated": true, " Time_Limit": "1 h"}')$$,
           $$sched_alter('j', gated => false, time_limit => '2 h')$$);
SELECT is(request -> 'options', jsonb_build_object('gated', false, 'time_limit', interval '2 h'),
          'a request shows the altered terms, however their keys were typed') FROM sched_requests;

-- Gangs.
CREATE PROCEDURE gang(size integer, VARIADIC options jsonb[]) LANGUAGE sql AS $$
    SELECT sched_submit('g' || n, 'cpu=1', gang => 'g', gang_size => size, mode => 'wait', options => given)
    FROM unnest(options) WITH ORDINALITY AS u (given, n)
$$;

CALL scene(3);
CALL gang(3, '{}', '{}', '{}');
CALL given($$report('g1', 'done')$$);
SELECT is(all_placements(), 'g2.1@a g3.1@a', 'a member that is done stops no other');
SELECT is(sched_requeue('g3'), 2, 'a requeue stops the whole gang');
CALL given($$report('g2', 'interrupted')$$);
SELECT is(cycle(1), '', 'which waits until all of it has stopped');
SELECT is(cycle(30), 'placed:g2.1@a placed:g3.1@a', 'and starts again, since the member that is done still counts');
CALL given($$report('g2', 'failed')$$);
SELECT is(all_placements(), 'g3.1@a/stopping', 'a failure below the minimum stops the rest');
SELECT is(cycle(60) || all_jobs(), '', 'and they end');
SELECT is(outcome || ': ' || detail, 'failed: gang "g" fell below its minimum', 'with the cause')
FROM sched_history WHERE job = 'g3' AND seconds(ended_at) = 60;
CALL gang(3, '{}', '{}');
SELECT is(cycle(61) || all_jobs(), 'g1=0/1 g2=0/1', 'a new gang of that name inherits no member');

CALL scene(3);
CALL gang(2, '{}', '{}', '{}');
CALL given($$report('g1', 'failed')$$);
SELECT is(all_placements(), 'g2.1@a g3.1@a', 'a failure that leaves the minimum stops no other');

CALL scene(3);
CALL gang(2, '{"time_limit": "10 s"}', '{}');
SELECT is(cycle(10), 'timed-out:g1.1@a timed-out:g2.1@a', 'a time limit stops the rest too');
SELECT is(cycle(40) || all_jobs(), '', 'for good');

CALL scene(3);
CALL gang(2, '{}', '{}');
CALL given($$report('g2', 'interrupted')$$, $$report('g1', 'failed')$$);
SELECT is(all_jobs(), '', 'a member that is waiting ends with its gang');

CALL scene(3);
CALL given($$sched_submit('ranks', 'cpu=1', count => 3, gang => 'g', gang_size => 1)$$, $$report('ranks', 'done')$$);
SELECT is(placements('ranks'), '2:a 3:a', 'in a gang of one job, an instance that is done stops no other');
CALL given($$report('ranks', 'failed', 2)$$);
SELECT is(placements('ranks'), '3:a/stopping', 'and one that fails does');

CALL scene(3);
CALL gang(2, '{}', '{}');
SET LOCAL schedpg.stop_grace = 0;
CALL given($$report('g1', 'failed')$$);
SELECT is(all_jobs(), '', 'with no grace the rest end at once');
SET LOCAL schedpg.stop_grace = '30s';

CALL scene(3);
CALL given($$sched_submit('tasks', 'cpu=1', count => 4, min_count => 2, mode => 'wait', gang => 'g', gang_size => 1)$$,
           $$report('tasks', 'failed')$$, $$report('tasks', 'failed', 2)$$);
SELECT is(cycle(1) || ' ' || placements('tasks'), 'placed:tasks.4@a 3:a 4:a', 'instances that wait make up for those that failed');
CALL given($$report('tasks', 'failed', 3)$$);
SELECT is(placements('tasks'), '4:a/stopping', 'until too few are left');

CALL scene(3);
CALL gang(2, '{}', '{}');
CALL given($$sched_requeue('g1')$$, $$report('g1', 'done')$$, $$report('g2', 'failed')$$);
SELECT is(cycle(1), 'placed:g2.1@a', 'a member that is done in its grace counts, and one that fails in it waits again');

CALL scene(3);
CALL gang(2, '{"restart": false}', '{}');
CALL given($$sched_requeue('g1')$$, 'cycle(30)');
SELECT is(all_jobs(), 'g2=0/1', 'a gang waits for a new member in place of one that is not restarted');

-- Stopping and other verbs.
CALL scene(4);
CALL given($$sched_submit('j', 'cpu=1', count => 2, min_count => 1)$$, $$sched_requeue('j')$$, $$sched_resize('j', 'cpu=2')$$,
           'sched_rebuild()');
SELECT is(cpus(), 'a=2', 'a resize leaves what is stopping as it is');
SELECT is(cycle(30) || ' ' || cpus(), 'placed:j.1@a placed:j.2@a a=4', 'and applies when it starts again');

CALL scene(2, 2);
INSERT INTO sched_placement_groups (name, policy) VALUES ('pair', 'together');
CALL given($$sched_submit('p1', 'cpu=1', placement_groups => '{pair}')$$, $$sched_submit('p2', 'cpu=1', placement_groups => '{pair}')$$,
           $$sched_drain('a')$$, $$report('p1', 'confirmed', 1, 'arriving')$$, $$sched_requeue('p2')$$);
SELECT is(all_placements(), 'p1.1@b p2.1@a/stopping', 'a member that is stopped leaves its group''s move, which ends without it');
SELECT is(cycle(30), 'placed:p2.1@b', 'and starts again beside the others');
SELECT books_balance();

CALL scene(2, 2);
CALL given($$sched_submit('p1', 'cpu=1', placement_groups => '{pair}')$$, $$sched_submit('p2', 'cpu=1', placement_groups => '{pair}')$$,
           $$sched_drain('a')$$, $$report('p1', 'confirmed', 1, 'arriving')$$, $$report('p2', 'done')$$);
SELECT is(all_placements(), 'p1.1@b', 'a group''s move ends when the last member that had not arrived is done');

-- The grace of a queue.
CALL scene(4);
INSERT INTO sched_queues (path, submit_acl, properties) VALUES
    ('root', '*', '{}'), ('root.slow', NULL, '{"stop.grace": "5m"}'), ('root.slow.child', NULL, '{}'),
    ('root.none', NULL, '{"stop.grace": "0s"}'), ('root.plain', NULL, '{}');
SELECT count(*) FROM unnest('{slow.child, none, plain}'::text[]) AS q, sched_submit(q, 'cpu=1', queue => 'root.' || q) \gset
SELECT sum(sched_requeue(name)) FROM sched_jobs \gset
SELECT is(answer($$SELECT job || '/' || seconds(stop_by) FROM sched_heartbeat('a') ORDER BY 1$$), 'plain/30 slow.child/300',
          'stop.grace comes before the setting, and is inherited');
SET LOCAL client_min_messages = error;
UPDATE sched_queues SET properties = '{"stop.grace": "-5s"}' WHERE path = 'root.plain';
CALL given($$sched_submit('odd', 'cpu=1', queue => 'root.plain')$$, $$sched_requeue('odd')$$);
SELECT is(seconds(stop_by), 30, 'one that is no length of time gives way to the default') FROM sched_heartbeat('a') WHERE job = 'odd';

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
