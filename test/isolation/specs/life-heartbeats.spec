# Heartbeats against claims, and against a cycle that marks a host down or evacuates it.
# The ttl of host a ends at 10:01, and its task may be evacuated from 10:11. Hosts b and c are not watched.

setup
{
    SET client_min_messages = warning;
    SET schedpg.clock = '2030-01-01 10:00';
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=2');
    SELECT FROM sched_submit('task', 'cpu=1');
    INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=2'), ('c', 'disk=1Gi');
    CREATE TABLE known AS SELECT placement FROM sched_heartbeat('a');
}

teardown
{
    DROP TABLE known;
    DROP EXTENSION schedpg;
}

session agent
setup            { SET schedpg.clock = '2030-01-01 10:20'; }
step a_begin     { BEGIN; }
step a_snapshot  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_jobs; }
step a_beat      { SELECT job, state, peer FROM sched_heartbeat('a'); }
step a_first     { SELECT count(*) FROM sched_heartbeat('c'); }
step a_done      { SELECT sched_report(placement, 'done') FROM known; }
step a_commit    { COMMIT; }
step a_rollback  { ROLLBACK; }

session other
setup            { SET schedpg.clock = '2030-01-01 10:20'; }
step o_begin     { BEGIN; }
step o_claim     { SELECT host FROM sched_submit('claim', 'cpu=1', hosts => ARRAY['a'], mode => 'try'); }
step o_claim_c   { SELECT host FROM sched_submit('claim', 'disk=1Gi'); }
step o_release   { SELECT sched_release('task'); }
step o_move      { SELECT host, state FROM sched_move('task'); }
step o_confirm   { SELECT host, state FROM sched_confirm('task'); }
step o_revert    { SELECT host, state FROM sched_revert('task'); }
step o_drain     { SELECT job, to_host FROM sched_drain('a'); }
step o_first     { SELECT count(*) FROM sched_heartbeat('c'); }
step o_disable   { UPDATE sched_hosts SET enabled = false WHERE name = 'c'; }
step o_remove    { DELETE FROM sched_hosts WHERE name = 'c'; }
step o_commit    { COMMIT; }

session cycle
setup            { SET schedpg.evacuate_after = '10min'; }
step c_begin     { BEGIN; }
step c_snapshot  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_jobs; }
step c_mark      { SET schedpg.clock = '2030-01-01 10:05'; SELECT action, job, host FROM sched_run(); }
step c_evacuate  { SET schedpg.clock = '2030-01-01 10:20'; SELECT action, job, host FROM sched_run(); }
step c_commit    { COMMIT; }
step c_rollback  { ROLLBACK; }
step outcome
{
    SELECT ARRAY(SELECT host || CASE WHEN alive THEN ':up' ELSE ':down' END FROM sched_heartbeats ORDER BY host) AS hosts,
           ARRAY(SELECT concat_ws(':', job, host, state) FROM sched_placements ORDER BY job, host) AS placements,
           ARRAY(SELECT host || ':' || outcome FROM sched_history WHERE outcome IS NOT NULL ORDER BY placement) AS ended,
           ARRAY(SELECT problem FROM sched_check()) AS problems;
}

# An ordinary heartbeat waits for no claim, release, move or drain, and none of them waits for it.
permutation o_begin o_claim a_beat o_move a_beat o_release a_beat o_drain a_beat o_commit a_beat
permutation a_begin a_beat o_claim o_move o_release o_drain a_commit
permutation o_begin o_claim_c o_disable a_first o_commit outcome

# A cycle gets past no heartbeat that is open or has committed, even from an older snapshot.
permutation a_begin a_beat c_evacuate a_commit c_evacuate outcome
permutation c_mark a_begin a_beat c_evacuate a_commit c_evacuate outcome
permutation c_mark a_begin a_beat c_evacuate a_rollback c_evacuate outcome
permutation c_snapshot a_beat c_evacuate c_commit outcome
permutation c_mark c_snapshot a_beat c_evacuate c_commit outcome

# A heartbeat that comes second waits, marks the host up, and lists no work that has been taken away.
permutation c_begin c_mark a_beat c_commit o_claim outcome
permutation c_mark c_begin c_evacuate a_beat c_commit outcome
permutation c_mark c_begin c_evacuate a_beat c_rollback outcome
permutation c_mark a_snapshot c_evacuate a_beat a_rollback outcome

# A claim does not slip onto a host that is being marked down. One that came first is evacuated with the rest.
permutation c_begin c_mark o_claim c_commit outcome
permutation o_begin o_claim c_evacuate o_commit c_evacuate outcome

# A task is either done or lost.
permutation c_mark a_begin a_done c_evacuate a_commit c_evacuate outcome
permutation c_mark c_begin c_evacuate a_done c_commit outcome

# An evacuation and a move leave the task in one place.
permutation c_mark o_begin o_move c_evacuate o_commit c_evacuate outcome
permutation o_move c_mark o_begin o_confirm c_evacuate o_commit c_evacuate outcome
permutation o_move c_begin c_evacuate o_revert c_commit outcome

# Two first heartbeats make one lease, and none outlives its host.
permutation a_begin a_first o_first a_commit outcome
permutation o_begin o_disable a_begin a_first o_commit o_remove a_commit outcome
permutation o_first o_begin o_remove a_first o_commit outcome
