# Races for the last of a parent's quota. The rivals name different hosts and leaves, so only that quota is between them.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=16'), ('h2', 'cpu=16');
    INSERT INTO sched_queues (path, submit_acl, max) VALUES
        ('root', '*', NULL), ('root.p', NULL, 'cpu=4'), ('root.p.a', NULL, 'cpu=3'), ('root.p.b', NULL, 'cpu=3'),
        ('root.other', NULL, 'cpu=3'), ('root.free', NULL, NULL);
    INSERT INTO sched_queue_rules (position, rule, create_queue) VALUES (1, 'provided', true);
    CREATE FUNCTION asks(job text, host text, queue text) RETURNS SETOF text LANGUAGE sql AS $$
        SELECT host FROM sched_submit(job, 'cpu=3', hosts => ARRAY[host], queue => queue)
    $$;
}

teardown
{
    DROP FUNCTION asks;
    DROP EXTENSION schedpg;
}

session a
step a_begin     { BEGIN; }
step a_limited   { SELECT asks('a', 'h1', 'root.p.a'); }
step a_free      { SELECT asks('a', 'h1', 'root.free'); }
step a_new       { SELECT asks('a', 'h1', 'root.new'); }
step a_release   { SELECT sched_release('a'); }
step a_limit     { UPDATE sched_queues SET max = 'cpu=2' WHERE path = 'root.free'; }
step a_guarantee { UPDATE sched_queues SET guaranteed = 'cpu=3' WHERE path = 'root.p.a'; }
step a_commit    { COMMIT; }
step a_rollback  { ROLLBACK; }

session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM sched_hosts; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step b_limited      { SELECT asks('b', 'h2', 'root.p.b'); }
step b_other        { SELECT asks('b', 'h2', 'root.other'); }
step b_free         { SELECT asks('b', 'h2', 'root.free'); }
step b_new          { SELECT asks('b', 'h2', 'root.new'); }
step b_below_new    { SELECT asks('b', 'h2', 'root.new.below'); }
step b_limit        { UPDATE sched_queues SET max = 'cpu=4' WHERE path = 'root.free'; }
step b_remove       { DELETE FROM sched_queues WHERE path = 'root.free'; }
step b_guarantee    { UPDATE sched_queues SET guaranteed = 'cpu=3' WHERE path = 'root.p.b'; }
step b_commit       { COMMIT; }

session c
step c_usage { SELECT path, used FROM sched_queue_usage WHERE jobs > 0; }
teardown     { SELECT * FROM sched_check(); }

# One is admitted. The other is refused by the parent or, if it keeps its snapshot, told to retry. Readers do not wait.
permutation b_committed a_begin a_limited b_limited c_usage a_commit b_commit c_usage
permutation b_repeatable a_begin a_limited b_limited a_commit b_commit c_usage
permutation b_serializable a_begin a_limited b_limited a_commit b_commit c_usage
permutation b_repeatable a_limited b_limited b_commit c_usage

# A rollback or a release frees the quota, and an old snapshot is no reason to refuse.
permutation b_repeatable a_begin a_limited b_limited a_rollback b_commit c_usage
permutation a_limited b_committed a_begin a_release b_limited a_commit b_commit c_usage
permutation a_limited b_repeatable a_release b_limited b_commit c_usage

# Claims that share no limit do not wait, not even to create one dynamic queue.
permutation a_begin a_limited b_other a_commit c_usage
permutation a_begin a_free b_free a_commit c_usage
permutation b_repeatable a_begin a_new b_new a_commit b_commit c_usage
permutation a_begin a_new b_new a_rollback c_usage
permutation a_begin a_new b_below_new a_commit c_usage

# A new limit counts the claims that were open, and binds those that began before it.
permutation b_repeatable a_begin a_free b_limit a_commit b_free b_commit c_usage
permutation a_begin a_limit b_free a_commit c_usage
permutation b_repeatable a_limit b_free b_commit c_usage
permutation a_begin a_free b_remove a_commit c_usage

# Two changes that are valid alone cannot both be made.
permutation a_begin a_guarantee b_guarantee a_commit
permutation b_repeatable a_guarantee b_guarantee b_commit
