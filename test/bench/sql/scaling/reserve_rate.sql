-- The worker reserves hosts for a wide job, beside size() others that wait.
\ir common/full_fleet.sql
SELECT submit_backlog();
SELECT sched_submit('wide', 'cpu=64', count => 64, priority => 100, mode => 'batch');
CALL step('reserve four hosts', 'SELECT sched_start_worker()', until => 'count(host) >= 4 FROM sched_reservations');
