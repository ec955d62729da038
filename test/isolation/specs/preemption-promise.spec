# Nobody else takes the room that a job is promised while its victim stops.
# Of host a's 5 cpus the asker needs 4: the victim's 2, and the 2 that are free. It needs 4 of its queue's 5 too.
# The cycle preempts at 10:01, and the grace ends at 10:02.

setup
{
    SET client_min_messages = warning;
    SET schedpg.clock = '2030-01-01 10:00';
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=5'), ('b', 'cpu=3');
    INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.default', 'cpu=5', '*'), ('root.other', NULL, '*');
    SELECT FROM sched_submit('victim', 'cpu=2', hosts => ARRAY['a']);
    SELECT FROM sched_submit('neighbour', 'cpu=1', hosts => ARRAY['a'], queue => 'root.other');
    SELECT FROM sched_submit('mover', 'cpu=1', queue => 'root.other');
    SELECT FROM sched_submit('asker', 'cpu=4', priority => 5, mode => 'batch');
}

teardown
{
    DROP EXTENSION schedpg;
}

session cycle
setup           { SET schedpg.clock = '2030-01-01 10:01'; SET schedpg.preemption = on; SET schedpg.stop_grace = '1min'; }
step c_begin    { BEGIN; }
step run        { SELECT * FROM sched_run() WHERE action IN ('preempted', 'placed'); }
step c_commit   { COMMIT; }
step finish     { SET schedpg.clock = '2030-01-01 10:02'; SELECT * FROM sched_run() WHERE action IN ('preempted', 'placed'); }
step outcome
{
    SELECT ARRAY(SELECT job || '@' || host || ':' || state FROM sched_placements ORDER BY job, host) AS placements,
           ARRAY(SELECT problem FROM sched_check()) AS problems;
}

session agent
setup           { SET schedpg.clock = '2030-01-01 10:01'; }
step a_begin    { BEGIN; }
step stopped    { SELECT sched_report(id, 'interrupted') FROM sched_placements WHERE job = 'victim'; }
step withdraw   { SELECT sched_release('asker'); }
step gate       { SELECT FROM sched_alter('asker', gated => true); }
step ungate     { SELECT FROM sched_alter('asker', gated => false); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

# Whatever it submits comes before the asker in every order.
session thief
setup           { SET schedpg.clock = '2030-01-01 10:01'; SET schedpg.preemption = on; }
step claim      { SELECT host FROM sched_submit('thief', 'cpu=1', priority => 9, hosts => ARRAY['a'], queue => 'root.other', mode => 'try'); }
step backfill
{
    SELECT host FROM sched_submit('thief', 'cpu=1', priority => 9, hosts => ARRAY['a'], queue => 'root.other', mode => 'wait',
                                  duration => '1s', options => jsonb_build_object('evict_others', false));
}
step evict
{
    SELECT host FROM sched_submit('thief', 'cpu=4', priority => 9, mode => 'try', options => jsonb_build_object('evict_others', true));
}
step queue_up   { SELECT FROM sched_submit('thief', 'cpu=4', priority => 9, mode => 'batch'); }
step quota      { SELECT host FROM sched_submit('thief', 'cpu=2', priority => 9, hosts => ARRAY['b'], mode => 'try'); }
step spare      { SELECT host FROM sched_submit('honest', 'cpu=1', hosts => ARRAY['b'], mode => 'try'); }
step grow       { SELECT host FROM sched_resize('neighbour', 'cpu=2'); }
step move       { SELECT host FROM sched_move('mover'); }
step snapshot   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_place('cpu=1'); }
step t_commit   { COMMIT; }

# A claim that began before the promise was committed.
permutation c_begin run claim c_commit outcome finish outcome
permutation c_begin run quota c_commit finish outcome
permutation c_begin run evict c_commit finish outcome
permutation c_begin run grow c_commit finish outcome
permutation c_begin run move c_commit finish outcome
permutation snapshot run claim t_commit finish outcome
permutation snapshot run quota t_commit finish outcome

# While the victim stops, and between its end and the next cycle.
permutation run backfill run finish outcome
permutation run a_begin stopped claim a_commit finish outcome
permutation run a_begin stopped quota a_commit finish outcome
permutation run stopped evict quota grow move spare run outcome

# A higher job that waits gets neither the room nor a promise of it.
permutation run queue_up run stopped run outcome

# While the cycle starts the asker.
permutation run stopped c_begin run claim c_commit outcome

# The promise ends only once the asker's release or gate is committed.
permutation run a_begin withdraw claim a_rollback finish outcome
permutation run a_begin withdraw a_commit claim outcome
permutation run a_begin gate a_commit claim outcome

# It stays ended when the gate opens, whether the cycle or the verb is first to remove its row.
permutation run gate a_begin ungate run a_commit claim outcome
permutation run gate c_begin run ungate c_commit claim outcome
