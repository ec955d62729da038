-- size() jobs wait in one queue, under the worker. That queue is edited, and then another is used.
\ir common/two_queues.sql
\ir common/full_fleet.sql
SELECT submit_backlog();
SELECT sched_start_worker();
CALL step('edit, then claim', $$UPDATE sched_queues SET max = sched_resources('cpu', 1000000 + $1) WHERE path = 'root.limited'$$,
          10, before => 'SELECT pg_sleep(0.03)',
          until => $$count(*) = 1 FROM sched_submit('j' || $1, 'cpu=1', queue => 'root.free')$$);
