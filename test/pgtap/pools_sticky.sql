-- Sticky pools: an instance moves within their reach, is charged once, and keeps them while it waits again.
BEGIN;
SELECT no_plan();
\ir pools_life.psql

-- Moves.
CALL racks();
CALL given($$sched_submit('vm', 'cpu=1, watts=3', options => volume(10))$$);
SELECT is(placements('vm') || ' ' || pools(), '1:a power=3 s1=10', 'an instance fills a sticky pool');
SELECT is(outcome($$SELECT sched_move('vm', host => 'c')$$), 'SP002', 'it cannot move out of its reach');
SELECT is(answer($$SELECT predicate FROM sched_explain_job('vm') WHERE host = 'c'$$), 'pools', 'which its explanation says');
CALL given($$sched_move('vm')$$);
SELECT is(placements('vm'), '1:a/leaving 1:b/arriving', 'it moves within it, though the pool is full');
SELECT is(pools(), 'power=6 s1=10', 'a sticky pool is charged once meanwhile, and another at both ends');
SELECT is(amounts('vm'), 'cpu=1, vol=10, watts=3 cpu=1, vol=10, watts=3', 'the parts count once at each end');
SELECT books_balance();
CALL given($$sched_revert('vm')$$);
SELECT is(placements('vm') || ' ' || pools(), '1:a power=3 s1=10', 'a reverted move leaves the charge');
UPDATE sched_pools SET enabled = false, capacity = 5 WHERE name = 's1';
INSERT INTO sched_pools (name, resource, capacity, sticky) VALUES ('s0', 'vol', 100, true);
CALL given($$sched_move('vm')$$, $$sched_confirm('vm')$$);
SELECT is(placements('vm') || ' ' || pools(), '1:b power=3 s1=10', 'it keeps that very pool, even if disabled and overbooked');
SELECT is(answer($$SELECT resources::text FROM sched_jobs$$), 'cpu=1, watts=3', 'the job does not take its parts into its amounts');
UPDATE sched_pools SET capacity = 10 WHERE name = 's1';
SELECT books_balance();
CALL given($$sched_move('vm')$$, $$sched_release('vm')$$);
SELECT is(pools(), '', 'a release during a move gives all back');

CALL racks();
CALL given($$sched_submit('vm', 'cpu=1, vol=6')$$);
SELECT is(outcome($$SELECT sched_move('vm', resources => 'cpu=1, vol=11')$$), 'SP002', 'a move cannot outgrow the pool');
CALL given($$sched_move('vm', resources => 'cpu=1, vol=9')$$);
SELECT is(pools(), 's1=9', 'a move that grows is charged its larger end');
CALL given($$sched_confirm('vm')$$, $$sched_move('vm', resources => 'cpu=1, vol=2')$$);
SELECT is(pools(), 's1=9', 'as is one that shrinks');
CALL given($$sched_confirm('vm')$$);
SELECT is(pools(), 's1=2', 'until it is confirmed');
SELECT books_balance();

-- Drains and lost hosts.
CALL racks();
CALL given($$sched_submit('vm', 'cpu=1', options => volume(10))$$, $$sched_drain('a')$$);
SELECT is(placements('vm') || ' ' || pools(), '1:a/leaving 1:b/arriving s1=10', 'a drain stays within reach');
CALL given($$sched_drain('a', lost => true)$$);
SELECT is(placements('vm') || ' ' || pools(), '1:b s1=10', 'the new end takes over the charge when the old is lost');
UPDATE sched_hosts SET enabled = true;
CALL given($$sched_drain('b', lost => true)$$);
SELECT is(placements('vm') || ' ' || pools(), '1:a s1=10', 'lost work starts again on its pool');
CALL given($$sched_drain('a', lost => true)$$);
SELECT is(job_state('vm') || ' ' || pools(), 'pending 0/1 s1=10', 'with no host in reach it waits, and keeps the pool');
SELECT is(cycle(1), '', 'a cycle gives it no other');
SELECT books_balance();
DELETE FROM sched_hosts WHERE name = 'a';
UPDATE sched_hosts SET enabled = true;
SELECT is(submit($$'thief', 'vol=1', hosts => '{b}'$$), 'SP001', 'nobody else gets the room, though the old host is gone');
SELECT is(outcome($$DELETE FROM sched_pools WHERE name = 's1'$$), '23503', 'and the pool cannot be deleted');
CALL given('sched_rebuild()');
SELECT is(pools(), 's1=10', 'a rebuild counts what is kept');
SELECT is(answer($$SELECT seconds(expected_start) FROM sched_forecast('vm')$$), '1', 'a forecast knows that it can start');
SELECT is(cycle(2) || ' ' || pools(), 'placed:vm.1@b s1=10', 'it starts when a host in reach is back');
SELECT books_balance();

CALL racks();
CALL given($$sched_submit('one', 'cpu=2', hosts => '{a,b}', options => volume(5))$$,
           $$sched_submit('two', 'cpu=2', options => volume(5), exclude_hosts => '{c}')$$, $$sched_drain('b', lost => true)$$);
UPDATE sched_hosts SET enabled = true, capacity = CASE name WHEN 'b' THEN 'cpu=2' ELSE capacity END;
CALL given($$sched_drain('a', lost => true)$$);
SELECT is(answer('SELECT count(*) FROM sched_placements') || ' ' || pools(), '1 s1=10', 'of two that are lost, the stranded one keeps its half');
SELECT books_balance();

-- Waiting again.
CALL racks();
CALL given($$sched_submit('vm', 'cpu=1, watts=3', options => volume(10))$$, $$report('vm', 'interrupted')$$);
SELECT is(pools(), 's1=10', 'an interrupted instance keeps only what is sticky');
CALL given('cycle(1)', $$sched_move('vm')$$, $$sched_requeue('vm')$$);
SELECT is(placements('vm') || ' ' || pools(), '1:a/stopping power=3 s1=10', 'one that is stopped in a move is charged once');
CALL given($$sched_alter('vm', gated => true)$$, 'cycle(100)');
SELECT is(job_state('vm') || ' ' || pools(), 'pending 0/1 s1=10', 'a requeued one keeps the pool');
CALL given($$sched_submit('next', 'vol=10', hosts => '{a}', mode => 'batch')$$);
SELECT is(cycle(101), '', 'for which another job waits');
CALL given($$sched_release('vm')$$);
SELECT is(cycle(102), 'placed:next.1@a', 'until the first is released');
CALL given($$report('next', 'interrupted')$$, $$sched_resize('next', 'vol=4')$$);
SELECT is(pools(), 's1=4', 'a waiting instance that shrinks keeps less');
SELECT books_balance();

CALL racks();
CALL given($$sched_submit('vm', 'cpu=1', options => volume(10, '{"restart": false}'))$$, $$report('vm', 'interrupted')$$);
SELECT is(pools(), '', 'an instance that does not wait again keeps nothing');

CALL racks();
SET LOCAL schedpg.preemption = on;
SET LOCAL schedpg.stop_grace = 0;
CALL given($$sched_submit('low', 'cpu=4', hosts => '{a}', options => volume(10))$$,
           $$sched_submit('wants_pool', 'cpu=1, vol=1', hosts => '{a}', priority => 1, mode => 'batch')$$);
SELECT is(cycle(30), '', 'nobody is preempted for a pool that it would keep');
CALL given($$sched_submit('wants_cpu', 'cpu=1', hosts => '{a}', priority => 1, mode => 'batch')$$);
SELECT is(cycle(60) || ' ' || pools(), 'preempted:low.1@a placed:wants_cpu.1@a s1=10', 'a preempted instance keeps its pool');

-- A victim that is not to be restarted keeps nothing. It runs on a, and the asker wants b.
CREATE PROCEDURE contest(grace text, options jsonb) LANGUAGE plpgsql AS $$
BEGIN
    CALL racks();
    PERFORM set_config('schedpg.stop_grace', grace, true);
    PERFORM sched_submit('low', 'cpu=1', hosts => '{a}', options => volume(10, options));
    PERFORM sched_submit('high', 'cpu=1, vol=4', hosts => '{b}', priority => 1, mode => 'batch');
END $$;
CALL contest('0', '{"restart": false}');
SELECT is(cycle(30) || ' ' || pools(), 'preempted:low.1@a placed:high.1@b s1=4', 'work that would end is preempted for its pool');
CALL contest('0', '{}');
CALL given('cycle(30)', $$sched_alter('low', options => '{"restart": false}')$$);
SELECT is(cycle(31), 'preempted:low.1@a placed:high.1@b', 'also if it says so late');
CALL contest('30s', '{"restart": false}');
SELECT is(cycle(30) || cycle(31), 'preempted:low.1@a', 'with a grace it is stopped once');
SELECT is(answer('SELECT job || seconds(backfill_until) FROM sched_reservations'), 'high60', 'and its share is promised');
SELECT is(cycle(60) || ' ' || pools(), 'placed:high.1@b s1=4', 'to the asker');
CALL contest('0', '{"restart": false}');
SELECT is(submit($$'urgent', 'vol=1', hosts => '{b}', priority => 2, options => '{"evict_others": true}'$$), '1:b', 'a submit evicts it too');
SELECT books_balance();
RESET schedpg.preemption;
CALL contest('30s', '{"restart": false}');
CALL given($$sched_requeue('low')$$, 'cycle(1)');
SELECT is(answer('SELECT job || seconds(backfill_until) FROM sched_reservations'), 'high30', 'a reservation counts on the end of its grace');
SET LOCAL schedpg.stop_grace = 0;

-- Reservations.
CALL racks();
CALL given($$sched_submit('vm', 'cpu=4', options => volume(10))$$, $$sched_requeue('vm')$$,
           $$sched_submit('on_a', 'cpu=3', hosts => '{a}')$$, $$sched_submit('on_b', 'cpu=2', hosts => '{b}')$$, 'cycle(1)');
SELECT is(answer('SELECT host FROM sched_reservations'), 'b', 'an instance reserves a host within the reach of what it keeps');
CALL given($$sched_alter('vm', gated => true)$$, $$sched_submit('on_c', 'cpu=4', hosts => '{c}')$$,
           $$sched_submit('other', 'cpu=4, vol=5', mode => 'batch')$$, 'cycle(2)');
SELECT is(answer('SELECT job || host FROM sched_reservations'), 'otherc', 'another job reserves where no waiting instance fills the pool');
CALL racks();
UPDATE sched_hosts SET enabled = name = 'a';
CALL given($$sched_submit('vm', 'cpu=1', options => volume(10))$$, $$sched_requeue('vm')$$,
           $$sched_submit('first', 'cpu=4, vol=5', mode => 'batch', priority => 1)$$);
SELECT is(cycle(1), 'placed:vm.1@a', 'so it does not hold off the instance whose share it waits for');
CALL given($$sched_requeue('vm')$$, $$sched_alter('vm', gated => true)$$, 'cycle(2)',
           $$sched_submit('small', 'cpu=1')$$, $$sched_release('vm')$$, 'cycle(3)');
SELECT is(answer('SELECT job || host FROM sched_reservations'), 'firsta', 'it reserves once that share is freed');

-- Several instances.
CALL racks();
CALL given($$sched_submit('set', 'cpu=1', count => 2, options => volume(10))$$, $$sched_requeue('set')$$);
SELECT is(pools(), 's1=10 s2=10', 'each instance keeps its own pool');
CALL given('cycle(1)');
SELECT is(placements('set') || ' ' || parts('set'), '1:a 2:c 1:s1=10 1:s2=10', 'and comes back to it under its number');
CALL given($$sched_requeue('set')$$, $$sched_resize('set', count => 1)$$);
SELECT is(pools(), 's1=10', 'a lower count gives back the pools of the instances that go');
SELECT books_balance();

CALL racks();
CALL given($$sched_submit('array', 'cpu=3', count => 4, min_count => 1, mode => 'wait', options => volume(2))$$,
           $$sched_requeue('array')$$);
UPDATE sched_hosts SET enabled = name = 'c', capacity = 'cpu=9';
CALL given('cycle(1)');
SELECT is(placements('array') || ' ' || pools(), '3:c 4:c s1=4 s2=4', 'instances that cannot reach their pool hold up no others');
UPDATE sched_hosts SET enabled = true;
CALL given('cycle(2)');
SELECT is(job_state('array') || ' ' || pools(), 'placed 4/4 s1=4 s2=4', 'and follow later');
SELECT books_balance();

-- Automatic evacuation.
CALL racks();
SET LOCAL schedpg.evacuate_after = '5s';
CALL given($$sched_submit('stays', 'cpu=1', options => volume(1))$$, $$sched_submit('plain', 'cpu=1, watts=1', exclude_hosts => '{b,c}')$$,
           $$sched_submit('asks', 'cpu=1', hosts => '{a}', options => volume(1, '{"evacuate": true}'))$$,
           $$sched_heartbeat('a', '10 s')$$, 'cycle(11)', 'cycle(20)');
SELECT is(all_placements() || ' ' || pools(), 'stays.1@a s1=2', 'the holder of a sticky pool is evacuated only if it asks');
SELECT books_balance();

SELECT * FROM finish();
ROLLBACK;
