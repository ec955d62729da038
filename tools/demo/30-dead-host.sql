-- 3. A HOST DIES
--
-- Any name can be a resource. Two new hosts have a camera, which a job needs.
INSERT INTO sched_hosts (name, capacity)
VALUES ('edge-1', 'cpu=4, camera=1'), ('edge-2', 'cpu=4, camera=1');
SELECT job, host FROM sched_submit('watch', 'cpu=2, camera=1');

-- An agent on each host sends heartbeats. The answer tells it what to run.
SELECT job, sched_report(placement, 'running') AS reported
FROM sched_heartbeat('edge-1', ttl => '0.2s');

-- Now the heartbeats of edge-1 stop. The next scheduling cycle finds it down,
-- and starts its work elsewhere.
SET schedpg.evacuate_after = '0.1s';
\! sleep 0.4
SELECT action, job, host FROM sched_run();

-- The agent of edge-2 learns of that.
SELECT job, sched_report(placement, 'running') AS reported
FROM sched_heartbeat('edge-2', ttl => '1 day');

-- The history has both runs.
SELECT job, host, began_at::time(1), ended_at::time(1), outcome
FROM sched_history WHERE job = 'watch' ORDER BY placement;
