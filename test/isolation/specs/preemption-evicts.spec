# Nobody is evicted unless the asker starts or is promised the room.
# The asker needs the whole of host a, half of which is free, and 4 of its queue's 6 cpus.
# Its plugin can hold it after it has read the fleet and before it has written anything.

setup
{
    SET client_min_messages = warning;
    SET schedpg.clock = '2030-01-01 10:00';
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=3');
    INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.default', 'cpu=6', '*'), ('root.other', NULL, '*');
    CREATE FUNCTION pause(host jsonb, server jsonb) RETURNS boolean STABLE
        RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL;
    SELECT FROM sched_register_predicate('pause', 'pause');
    SELECT FROM sched_register_provider('pause', ARRAY['pause'], ARRAY[]::text[]);
    SELECT FROM sched_submit('victim', 'cpu=2', hosts => ARRAY['a']);
}

teardown
{
    DROP EXTENSION schedpg;
    DROP FUNCTION pause;
}

session asker
setup
{
    SET schedpg.clock = '2030-01-01 10:01';
    SET schedpg.preemption = on;
    SET schedpg.preemption_delay = 0;
    SET schedpg.stop_grace = 0;
}
step grace      { SET schedpg.stop_grace = '30s'; }
step wait       { SELECT FROM sched_submit('asker', 'cpu=4', priority => 5, provider => 'pause', mode => 'batch'); }
step run        { SELECT * FROM sched_run() WHERE action IN ('preempted', 'placed'); }
step evict
{
    SELECT host FROM sched_submit('asker', 'cpu=4', priority => 5, provider => 'pause', mode => 'try',
                                  options => jsonb_build_object('evict_others', true));
}
step begin      { BEGIN; }
step snapshot   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_jobs; }
step commit     { COMMIT; }
step rollback   { ROLLBACK; }

session other
setup           { SET schedpg.clock = '2030-01-01 10:01'; SET schedpg.preemption = on; }
step pause      { SELECT FROM pg_advisory_lock(1); }
step resume     { SELECT FROM pg_advisory_unlock(1); }
step o_begin    { BEGIN; }
step o_room     { SELECT host FROM sched_submit('rival', 'cpu=1', priority => 9, hosts => ARRAY['a'], queue => 'root.other'); }
step o_quota    { SELECT host FROM sched_submit('rival', 'cpu=3', priority => 9, hosts => ARRAY['b']); }
step o_promote  { SELECT FROM sched_alter('victim', priority => 9); }
step o_disable  { UPDATE sched_hosts SET enabled = false WHERE name = 'a'; }
step o_withdraw { SELECT sched_release('asker'); }
step o_gate     { SELECT FROM sched_alter('asker', gated => true); }
step o_done     { SELECT sched_report(id, 'done') FROM sched_placements WHERE job = 'victim'; }
step o_evict
{
    SELECT host FROM sched_submit('rival', 'cpu=4', priority => 5, mode => 'try', options => jsonb_build_object('evict_others', true));
}
step o_commit   { COMMIT; }
step o_rollback { ROLLBACK; }

session observer
step outcome
{
    SELECT ARRAY(SELECT job || '@' || host || ':' || state FROM sched_placements ORDER BY job) AS placements,
           ARRAY(SELECT concat_ws(':', job, outcome, detail) FROM sched_history WHERE outcome IS NOT NULL) AS ended,
           ARRAY(SELECT problem FROM sched_check()) AS problems;
}

# The eviction and the start appear together, and a rollback is a dry run.
permutation wait begin run outcome commit outcome
permutation wait begin run rollback outcome
permutation grace wait begin run rollback o_room outcome
permutation begin evict rollback outcome

# A cycle evicts nobody while an open transaction may spoil its plan, and goes ahead if that is rolled back.
permutation wait o_begin o_room run o_commit run outcome
permutation wait o_begin o_room run o_rollback run outcome
permutation grace wait o_begin o_room run o_commit run outcome
permutation wait o_begin o_quota run o_commit run outcome
permutation grace wait o_begin o_quota run o_commit run outcome
permutation wait o_begin o_promote run o_commit run outcome
permutation grace wait o_begin o_withdraw run o_commit run outcome
permutation grace wait o_begin o_gate run o_commit run outcome

# A plan that was spoilt while it was being made evicts nobody.
permutation wait pause run o_room resume outcome
permutation grace wait pause run o_room resume outcome
permutation grace wait pause run o_disable resume outcome
permutation grace wait pause run o_promote resume outcome
permutation pause evict o_room resume outcome
permutation pause evict o_promote resume outcome
permutation pause evict o_disable resume outcome

# A submit waits for the other transaction, and then judges anew.
permutation o_begin o_room evict o_commit outcome
permutation o_begin o_quota evict o_commit outcome
permutation o_begin o_promote evict o_commit outcome
permutation o_begin o_done evict o_commit outcome
permutation o_begin o_evict evict o_commit outcome
permutation o_begin o_evict evict o_rollback outcome

# Nor does an old snapshot evict on what it saw.
permutation snapshot o_room evict commit outcome
permutation snapshot o_promote evict commit outcome
