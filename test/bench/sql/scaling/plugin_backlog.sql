-- size() like jobs with the manual's plugin wait for a full fleet, under the worker.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64' FROM generate_series(1, 1000) n;
\ir ../plugin.sql
SELECT sched_submit('fill', 'cpu=64', count => 1000);
SELECT FROM generate_series(1, size()) n, sched_submit('p' || n, 'cpu=64', provider => 'thrifty', mode => 'batch');
SELECT sched_start_worker();
CALL step('from a release to a start', $$SELECT sched_release('fill', $1)$$, 5, before => 'SELECT pg_sleep(0.1)',
          until => $$EXISTS (SELECT FROM sched_placements WHERE job = 'p' || $1)$$);
