-- The worker starts size() jobs with the manual's plugin on 1,000 hosts, while a client works in the same queue.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64' FROM generate_series(1, 1000) n;
\ir common/two_queues.sql
\ir ../plugin.sql
SELECT sched_start_worker();
SELECT FROM generate_series(1, size()) n,
            sched_submit('p' || n, 'cpu=4', provider => 'thrifty', queue => 'root.limited', mode => 'batch');

CALL step('update, release and claim',
          $$UPDATE sched_hosts SET attributes = jsonb_build_object('seen', $1)
            WHERE name = (SELECT name FROM inventory ORDER BY price, name LIMIT 1);
            SELECT sched_release('own');
            SELECT sched_submit('own', 'cpu=1', queue => 'root.limited')$$, 10, before => 'SELECT pg_sleep(0.01)');
CALL step('start as many again',
          $$SELECT FROM generate_series(1, size()) n,
            sched_submit('q' || n, 'cpu=4', provider => 'thrifty', queue => 'root.limited', mode => 'batch')$$,
          until => $$EXISTS (SELECT FROM sched_placements WHERE job = 'q' || size())$$);
