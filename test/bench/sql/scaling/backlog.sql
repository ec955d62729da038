-- size() unlike jobs wait for a full fleet.
\ir common/full_fleet.sql
CALL step('batch submits', 'SELECT submit_backlog()');
ANALYZE;
CALL step('submit', $$SELECT sched_submit('n' || $1, 'cpu=0.1')$$, 100);
CALL step('`wait` that fits', $$SELECT sched_submit('w' || $1, 'cpu=0.1', mode => 'wait')$$, 20);
CALL step('`wait` that does not fit', $$SELECT sched_submit('x' || $1, 'cpu=10', mode => 'wait')$$, 20);
CALL step('release', $$SELECT sched_release('n' || $1)$$, 100);
CALL step('first cycle', 'SELECT sched_run()');
CALL step('later cycles', 'SELECT sched_run()', 5);
SELECT expect(count(*) = size() + 20, 'the backlog still waits') FROM sched_jobs WHERE state = 'pending';
