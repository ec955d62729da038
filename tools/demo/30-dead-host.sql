-- An agent on each host sends heartbeats, and learns from them what to run.
INSERT INTO sched_hosts (name, capacity) VALUES ('edge-1', 'cpu=4, camera=1'), ('edge-2', 'cpu=4, camera=1');
SELECT host FROM sched_submit('watch', 'cpu=2, camera=1');
SELECT job, state, sched_report(placement, 'running') AS reported FROM sched_heartbeat('edge-1', ttl => '0.2s');

-- Now edge-1 dies: its heartbeats stop. The next cycle finds it down, and starts its work elsewhere.
SET schedpg.evacuate_after = '0.1s';
SELECT pg_sleep(0.4);
SELECT * FROM sched_run();
SELECT job, state, sched_report(placement, 'running') AS reported FROM sched_heartbeat('edge-2', ttl => '1 day');
SELECT host, alive FROM sched_heartbeats ORDER BY host;

-- The history has both runs.
SELECT job, host, began_at::time(1), ended_at::time(1), outcome FROM sched_history WHERE job = 'watch' ORDER BY placement;
