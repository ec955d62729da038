# Races for a pool. The rivals name different hosts, so only the pool is between them.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity, attributes)
    VALUES ('h1', 'cpu=16, power=900', jsonb_build_object('rack', 'r1')), ('h2', 'cpu=16, power=900', jsonb_build_object('rack', 'r1'));
    INSERT INTO sched_pools (name, resource, capacity, topology, domain) VALUES ('net', 'ipv4', 80, 'rack', 'r1');
    CREATE FUNCTION asks(job text, host text, resources sched_resources) RETURNS SETOF text LANGUAGE sql AS $$
        SELECT host FROM sched_submit(job, resources, hosts => ARRAY[host], mode => 'try')
    $$;
}

teardown
{
    DROP FUNCTION asks;
    DROP EXTENSION schedpg;
}

session a
step a_begin    { BEGIN; }
step a_little   { SELECT asks('a', 'h1', 'ipv4=1'); }
step a_most     { SELECT asks('a', 'h1', 'ipv4=50'); }
step a_power    { SELECT asks('a', 'h1', 'power=600'); }
step a_release  { SELECT sched_release('a'); }
step a_shrink   { UPDATE sched_pools SET capacity = 40; }
step a_disable  { UPDATE sched_pools SET enabled = false; }
step a_retarget { UPDATE sched_pools SET domain = 'r2'; }
step a_first    { INSERT INTO sched_pools (name, resource, capacity) VALUES ('feed', 'power', 500); }
step a_promise  { SET schedpg.preemption = on; SET schedpg.preemption_delay = 0;
                  SELECT count(*) FROM sched_submit('high', 'ipv4=70', hosts => ARRAY['h1'], priority => 1, mode => 'batch');
                  SELECT action, job FROM sched_run() WHERE action = 'preempted'; }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM sched_hosts; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step b_little       { SELECT asks('b', 'h2', 'ipv4=1'); }
step b_rest         { SELECT asks('b', 'h2', 'ipv4=30'); }
step b_most         { SELECT asks('b', 'h2', 'ipv4=50'); }
step b_power        { SELECT asks('b', 'h2', 'power=600'); }
step b_shrink       { UPDATE sched_pools SET capacity = 50; }
step b_retarget     { UPDATE sched_pools SET domain = 'r2'; }
step b_first        { INSERT INTO sched_pools (name, resource, capacity) VALUES ('feed', 'power', 500); }
step b_queue        { SELECT count(*) FROM sched_submit('b', 'ipv4=50', hosts => ARRAY['h2'], mode => 'batch'); }
step b_run          { SELECT job, host FROM sched_run() WHERE action = 'placed'; }
step b_commit       { COMMIT; }

session c
step c_plain { SELECT asks('c', 'h2', 'cpu=1'); }
teardown     { SELECT pool, used, (SELECT count(*) FROM sched_check()) AS problems FROM sched_pool_usage ORDER BY 1; }

# While a pool has plenty, claims on it do not meet, at any level that lets them both commit.
permutation a_begin a_little b_little a_commit
permutation b_repeatable a_little b_little b_commit

# The last of it goes to one. The other holds no host while it waits, and is served if the first rolls back.
permutation a_begin a_most b_most c_plain a_commit
permutation a_begin a_most b_most a_rollback
permutation a_begin a_most b_committed b_rest a_commit b_commit
permutation a_begin a_most b_repeatable b_most a_commit b_commit
permutation a_begin a_most b_repeatable b_most a_rollback b_commit
permutation b_repeatable a_most b_most b_commit
permutation b_serializable a_most b_most b_commit

# Room that has been freed since the snapshot is not refused.
permutation a_most b_repeatable a_release b_most b_commit

# A change to the pool comes wholly before a claim, or wholly after.
permutation a_begin a_shrink b_most a_commit
permutation a_begin a_shrink b_most a_rollback
permutation a_begin a_disable b_little a_commit
permutation a_begin a_retarget b_little a_commit
permutation b_repeatable a_disable b_little b_commit
permutation a_begin a_most b_shrink a_commit b_little
permutation a_begin a_little b_retarget a_commit

# So does a first pool.
permutation a_begin a_first b_power a_commit
permutation b_repeatable a_first b_power b_commit
permutation a_begin a_power b_first a_commit

# A cycle passes over a busy pool, and comes back to it.
permutation b_queue a_begin a_disable b_run a_rollback b_run

# A claim that was planned before a promise does not take the promised room from another host.
permutation a_most a_begin a_promise b_rest a_commit
permutation a_most b_repeatable a_promise b_rest b_commit
