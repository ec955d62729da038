# Races over the groups of the option "groups". The rivals name different hosts, so only the group stands between them.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity, attributes) VALUES
        ('h1', 'cpu=8', jsonb_build_object('rack', 1)), ('h2', 'cpu=8', jsonb_build_object('rack', 1)),
        ('h3', 'cpu=8', jsonb_build_object('rack', 2)), ('h4', 'cpu=8', jsonb_build_object('rack', 3));
    CREATE FUNCTION joins(job text, host text, strict boolean DEFAULT true, name text DEFAULT 'web', mode text DEFAULT 'try')
    RETURNS SETOF text LANGUAGE sql AS $$
        SELECT host FROM sched_submit(job, 'cpu=1', mode => mode, hosts => ARRAY[host],
            gang => CASE WHEN name IS NULL THEN 'gang' END, gang_size => CASE WHEN name IS NULL THEN 1 END,
            options => jsonb_build_object('groups', jsonb_build_array(
                jsonb_build_object('name', name, 'policy', 'apart', 'topology', 'rack', 'strict', $3))))
    $$;
}

teardown
{
    DROP FUNCTION joins;
    DROP EXTENSION schedpg;
}

session a
step first          { SELECT joins('first', 'h3'); }
step first_soft     { SELECT joins('first', 'h3', false); }
step a_committed    { BEGIN; }
step a_join         { SELECT joins('a', 'h1'); }
step a_batch        { SELECT joins('a', 'h1', mode => 'batch'); }
step a_soft         { SELECT joins('a', 'h1', false); }
step a_gang         { SELECT joins('a', 'h1', name => NULL); }
step a_release      { SELECT sched_release('first'); }
step a_commit       { COMMIT; }
step a_rollback     { ROLLBACK; }

session b
step b_committed    { BEGIN; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step b_join         { SELECT joins('b', 'h2'); }
step b_soft         { SELECT joins('b', 'h2', false); }
step b_gang         { SELECT joins('b', 'h2', name => NULL); }
step b_release      { SELECT sched_release('a'); }
step b_commit       { COMMIT; }
step outcome        { SELECT (SELECT array_agg(job ORDER BY job) FROM sched_placements) AS placed,
                             (SELECT array_agg(strict) FROM sched_group_rows) AS strict,
                             (SELECT count(*) FROM sched_check()) AS faults; }

# Two first jobs: one gets the rack.
permutation a_committed b_committed a_join b_join a_commit b_commit outcome
permutation a_committed b_repeatable a_join b_join a_commit b_commit outcome
permutation a_committed b_serializable a_join b_join a_commit b_commit outcome
permutation a_committed b_committed a_join b_join a_rollback b_commit outcome
permutation a_committed b_committed a_gang b_gang a_commit b_commit outcome

# The same in a group that exists.
permutation first a_committed b_committed a_join b_join a_commit b_commit outcome
permutation first a_committed b_repeatable a_join b_join a_commit b_commit outcome
permutation first a_committed b_serializable a_join b_join a_commit b_commit outcome

# Two rules for a new name: the first to commit keeps it.
permutation a_committed b_committed a_join b_soft a_commit b_commit outcome
permutation a_committed b_committed a_join b_soft a_rollback b_commit outcome
permutation b_repeatable a_join b_soft b_commit outcome

# A job that enters as the last one leaves keeps the group, whichever is first.
permutation first b_committed b_join a_release b_commit a_soft outcome
permutation first a_committed a_release b_join a_commit a_soft outcome
permutation first b_committed b_join a_release a_soft b_commit outcome

# Jobs that only wait, and those of a soft group, hold nobody up.
permutation first a_committed a_batch b_join a_commit outcome
permutation first_soft a_committed a_soft b_soft a_commit outcome

# The last two leave at once, and the name is free all the same.
permutation first a_join a_committed b_committed a_release b_release a_commit b_commit b_soft outcome
