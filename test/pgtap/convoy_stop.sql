-- A member of a convoy that is stopped stays behind for its grace, and the others go on.
BEGIN;
\ir life.psql
SELECT plan(4);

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

SELECT * FROM finish();
ROLLBACK;
