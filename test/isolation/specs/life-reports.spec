# Reports against each other, against moves, and against a cycle that meets a time limit or the end of a grace.
# The task runs on host a from 10:00. Its limit is at 11:00, and a move takes it to host b.

setup
{
    SET client_min_messages = warning;
    SET schedpg.clock = '2030-01-01 10:00';
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1');
    SELECT FROM sched_submit('task', 'cpu=1', options => jsonb_build_object('time_limit', '1 hour'));
    INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=1');

    -- An agent goes on using the id that it was first given.
    CREATE TABLE known AS SELECT host, id FROM sched_placements;
    CREATE FUNCTION report(at_host text, status text) RETURNS boolean
        RETURN (SELECT sched_report(id, status) FROM known WHERE host = at_host);
}

teardown
{
    DROP FUNCTION report;
    DROP TABLE known;
    DROP EXTENSION schedpg;
}

session agent
setup              { SET schedpg.clock = '2030-01-01 10:30'; }
step a_begin       { BEGIN; }
step a_snapshot    { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_jobs; }
step a_running     { SELECT report('a', 'running'); }
step a_done        { SELECT report('a', 'done'); }
step a_interrupted { SELECT report('a', 'interrupted'); }
step a_beat        { SELECT job, state FROM sched_heartbeat('a', '1 day'); }
step a_commit      { COMMIT; }
step a_rollback    { ROLLBACK; }

session other
setup              { SET schedpg.clock = '2030-01-01 10:30'; }
step o_begin       { BEGIN; }
step o_failed      { SELECT report('a', 'failed'); }
step o_requeue     { SELECT sched_requeue('task'); }
step o_move
{
    SELECT host, state FROM sched_move('task');
    INSERT INTO known SELECT host, id FROM sched_placements WHERE host = 'b';
}
step o_arrived     { SELECT report('b', 'confirmed'); }
step o_turned_back { SELECT report('b', 'failed'); }
step o_commit      { COMMIT; }

session cycle
step c_begin       { BEGIN; }
step c_limit       { SET schedpg.clock = '2030-01-01 11:00'; SELECT action, job, host FROM sched_run(); }
step c_grace       { SET schedpg.clock = '2030-01-01 10:31'; SELECT action, job, host FROM sched_run(); }
step c_commit      { COMMIT; }
step outcome
{
    SELECT ARRAY(SELECT state FROM sched_jobs) AS job,
           ARRAY(SELECT host || ':' || state FROM sched_placements ORDER BY host) AS placements,
           ARRAY(SELECT host || ':' || outcome FROM sched_history WHERE outcome IS NOT NULL ORDER BY placement) AS ended,
           ARRAY(SELECT problem FROM sched_check()) AS problems;
}

# Of two last reports the first that commits counts, and the other is false.
permutation a_begin a_done o_failed a_commit outcome
permutation a_begin a_done o_failed a_rollback outcome
permutation a_snapshot o_failed a_done a_rollback outcome

# A cycle passes over a task that is being reported. The next one times it out only if it still runs.
permutation a_begin a_done c_limit a_commit c_limit outcome
permutation a_begin a_running c_limit a_commit c_limit outcome

# A report waits for a time-out. A heartbeat does not, and shows it once it has committed.
permutation c_begin c_limit a_beat a_running c_commit a_beat a_interrupted outcome
permutation c_begin c_limit a_done c_commit outcome

# At stop_by the room is freed once, and a report that is too late does not reach the successor.
permutation o_requeue a_begin a_interrupted c_grace a_commit c_grace outcome
permutation o_requeue c_begin c_grace a_done c_commit outcome

# A task that is done is not run again, whether it was requeued before or after.
permutation o_begin o_requeue a_done o_commit c_grace outcome
permutation a_begin a_done o_requeue a_commit outcome

# The end of a task takes both ends of a move with it, unless the task has left by then.
permutation o_begin o_move a_done o_commit outcome
permutation a_begin a_done o_move a_commit outcome
permutation o_move a_begin a_done o_arrived a_commit outcome
permutation o_move o_begin o_arrived a_done o_commit outcome
permutation o_move o_begin o_turned_back a_done o_commit outcome
permutation o_move a_begin a_interrupted o_arrived a_commit outcome

# A time limit follows a move that commits, and gives up one that is open.
permutation o_begin o_move c_limit o_commit c_limit outcome
permutation o_move o_begin o_arrived c_limit o_commit c_limit outcome
permutation o_move c_begin c_limit o_arrived c_commit outcome
permutation c_begin c_limit o_move c_commit outcome
