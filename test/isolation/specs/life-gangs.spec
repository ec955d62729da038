# What ends one member of a gang, against what happens to the other. Each member has the host of its own name.
# The ttl of host a ends at 10:01, and the time limit of its member at 11:00.

setup
{
    SET client_min_messages = warning;
    SET schedpg.clock = '2030-01-01 10:00';
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1'), ('b', 'cpu=1');
    SELECT FROM sched_submit('a', 'cpu=1', hosts => ARRAY['a'], gang => 'g', gang_size => 2, mode => 'wait',
                             options => jsonb_build_object('time_limit', '1 hour'));
    SELECT FROM sched_submit('b', 'cpu=1', hosts => ARRAY['b'], gang => 'g', gang_size => 2, mode => 'wait');
    SELECT FROM sched_heartbeat('a');
}

teardown
{
    DROP EXTENSION schedpg;
}

session agent_a
setup           { SET schedpg.clock = '2030-01-01 10:30'; }
step a_failed   { SELECT sched_report(id, 'failed') FROM sched_placements WHERE host = 'a'; }

session agent_b
setup           { SET schedpg.clock = '2030-01-01 10:30'; BEGIN; }
step b_running  { SELECT sched_report(id, 'running') FROM sched_placements WHERE host = 'b'; }
step b_done     { SELECT sched_report(id, 'done') FROM sched_placements WHERE host = 'b'; }
step b_failed   { SELECT sched_report(id, 'failed') FROM sched_placements WHERE host = 'b'; }
step b_commit   { COMMIT; }

session cycle
step c_limit    { SET schedpg.clock = '2030-01-01 11:00'; SET schedpg.evacuate_after = 0; SELECT * FROM sched_run(); }
step c_evacuate { SET schedpg.clock = '2030-01-01 10:30'; SET schedpg.evacuate_after = '10min'; SELECT * FROM sched_run(); }
step c_returned { }
step outcome
{
    SELECT ARRAY(SELECT name || ':' || state FROM sched_jobs ORDER BY name) AS jobs,
           ARRAY(SELECT host || ':' || state FROM sched_placements ORDER BY host) AS placements,
           ARRAY(SELECT host || ':' || outcome FROM sched_history WHERE outcome IS NOT NULL ORDER BY host) AS ended,
           ARRAY(SELECT problem FROM sched_check()) AS problems;
}

# A failure stops the other member unless that has ended first.
permutation b_running a_failed b_commit outcome
permutation b_done a_failed b_commit outcome
permutation b_failed a_failed b_commit outcome

# A cycle takes the whole gang or leaves it whole. An evacuation waits a moment for the busy member, and gives up.
permutation b_running c_limit outcome b_commit c_limit outcome
permutation b_running c_evacuate(*) c_returned outcome b_commit c_evacuate outcome
