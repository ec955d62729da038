-- size() holds fill the fleet, in a queue with a limit. All lapse, though none before the last is made.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=50' FROM generate_series(1, size() / 50) n;
\ir common/two_queues.sql
SELECT FROM generate_series(1, size()) n,
            sched_submit('j' || n, 'cpu=1', queue => 'root.limited', hold => size() * interval '150 microseconds');
SELECT pg_sleep(size() * 150e-6);
VACUUM ANALYZE;
CALL step('claim that needs their room', $$SELECT sched_submit('n' || $1, 'cpu=50', queue => 'root.limited')$$, 2);
CALL step('cycle that ends them', 'SELECT sched_run()');
SELECT expect(count(*) = 2, 'only the new claims are left') FROM sched_placements;
