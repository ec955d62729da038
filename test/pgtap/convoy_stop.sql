-- A member of a convoy that is stopped stays behind for its grace, and the others go on. So they do if it lapses.
BEGIN;
\ir life.psql
SELECT no_plan();

CALL scene(4, 4);
INSERT INTO sched_placement_groups (name, policy) VALUES ('near', 'together');
SELECT FROM sched_submit('j', 'cpu=1', placement_groups => '{near}');
SELECT FROM sched_submit('k', 'cpu=1', placement_groups => '{near}');
SELECT FROM sched_drain('a');
SELECT FROM sched_confirm('j');
SELECT FROM sched_requeue('k');
SELECT is(all_placements(), 'j.1@b k.1@a/stopping', 'the convoy ends without it');
SELECT is_empty('SELECT * FROM sched_check()', 'that breaks no rule');

SELECT FROM sched_submit('stray', 'cpu=1', placement_groups => '{near}', mode => 'wait');
SELECT is(cycle(10), '', 'no new member can follow the one that stayed');
SELECT FROM cycle(30);
SELECT is(all_placements(), 'j.1@b k.1@b stray.1@b', 'after the grace all are together');

-- j has arrived on b, and waits for k.
CREATE PROCEDURE await(hold interval DEFAULT NULL, options jsonb DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL scene(4, 4);
    INSERT INTO sched_placement_groups (name, policy) VALUES ('near', 'together') ON CONFLICT DO NOTHING;
    PERFORM sched_submit('j', 'cpu=1', placement_groups => '{near}');
    PERFORM sched_submit('k', 'cpu=1', placement_groups => '{near}', hold => hold, options => options);
    PERFORM sched_drain('a');
    PERFORM sched_confirm('j');
    CALL clock(20);
END $$;

CALL await(hold => '10 s');
SELECT FROM cycle(5);
SELECT matches(all_placements(), '^j.1@a/leaving', 'a cycle does not finish a convoy that still waits');
SELECT FROM cycle(20);
SELECT is(all_placements(), 'j.1@b', 'a cycle ends the hold of the last member');
CALL await(options => '{"time_limit": "10 s"}');
SELECT FROM cycle(20);
SELECT is(all_placements(), 'j.1@b k.1@a/stopping', 'it reaches its time limit');
CALL await(hold => '10 s');
SELECT FROM sched_submit('big', 'cpu=3');
SELECT is(all_placements(), 'big.1@b j.1@b', 'a claim needs the room of its hold');
CALL await(hold => '10 s');
SELECT FROM sched_submit('k', 'cpu=1', placement_groups => '{near}', hold => '10 s');
SELECT is(all_placements(), 'j.1@b k.1@b/held', 'it is submitted again');
CALL await(hold => '10 s');
SET LOCAL schedpg.preemption = on;
SELECT FROM sched_submit('big', 'cpu=3', options => '{"evict_others": true}');
SELECT is(all_placements(), 'big.1@b j.1@b', 'a claim that may evict needs that room');
SELECT books_balance();

SELECT * FROM finish();
ROLLBACK;
