# A claim on another host takes quota after a cycle has planned, and before the cycle locks the account.
# Of the queue's 5 cpus the victim has 2 and the asker needs 4. A plugin stops the cycle while it plans.

setup
{
    SET client_min_messages = warning;
    SET schedpg.clock = '2030-01-01 10:00';
    CREATE EXTENSION IF NOT EXISTS schedpg;
    CREATE FUNCTION pause(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
    RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL;
    SELECT FROM sched_register_predicate('pause', 'pause');
    SELECT FROM sched_register_provider('slow', ARRAY['pause'], ARRAY['least-allocated']);
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=3'), ('c', 'cpu=1');
    INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.default', 'cpu=5', '*');
    SELECT FROM sched_submit('victim', 'cpu=2', hosts => ARRAY['a']);
}

teardown
{
    DROP EXTENSION schedpg;
    DROP FUNCTION pause;
}

session cycle
setup
{
    SET schedpg.clock = '2030-01-01 10:00';
    SET schedpg.preemption = on;
    SET schedpg.preemption_delay = 0;
    SET schedpg.reservation_min_wait = '1h';
    SET schedpg.stop_grace = '1min';
}
step ask        { SELECT FROM sched_submit('asker', 'cpu=4', priority => 5, mode => 'batch'); }
step ask_slowly { SELECT FROM sched_submit('asker', 'cpu=4', priority => 5, mode => 'batch', provider => 'slow'); }
step queue_up   { SELECT FROM sched_submit('later', 'cpu=1', hosts => ARRAY['c'], mode => 'batch', provider => 'slow'); }
step run        { SELECT * FROM sched_run() WHERE action IN ('preempted', 'placed'); }
step finish     { SET schedpg.clock = '2030-01-01 10:01'; SELECT * FROM sched_run() WHERE action IN ('preempted', 'placed'); }

session claim
setup           { SET schedpg.clock = '2030-01-01 10:00'; }
step hold       { SELECT FROM pg_advisory_lock(1); }
step take_one   { SELECT host FROM sched_submit('claim', 'cpu=1', priority => 9, hosts => ARRAY['b']); }
step take_two   { SELECT host FROM sched_submit('claim', 'cpu=2', priority => 9, hosts => ARRAY['b']); }
step let_go     { SELECT FROM pg_advisory_unlock(1); }

# Nobody is evicted for a promise whose quota has gone.
permutation ask_slowly hold run take_two let_go finish

# If enough is left, the promise is made all the same.
permutation ask_slowly hold run take_one let_go finish

# A promise leaves one cpu over, which the cycle and the claim do not both get.
permutation ask run queue_up hold run take_one let_go finish
