# Races for the last place in a strict group. The rivals name different hosts, so only the group stands between them.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity, attributes) VALUES
        ('h1', 'cpu=8', jsonb_build_object('rack', 1)), ('h2', 'cpu=8', jsonb_build_object('rack', 1)),
        ('h3', 'cpu=1', jsonb_build_object('rack', 2));
    INSERT INTO sched_placement_groups (name, policy, topology, strict) VALUES
        ('apart', 'apart', 'rack', true), ('even', 'balanced', 'rack', true), ('near', 'together', NULL, true),
        ('soft', 'apart', 'rack', false);
    CREATE FUNCTION joins(job text, name text, host text DEFAULT NULL, force boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql AS $$
        SELECT host FROM sched_submit(job, 'cpu=1', placement_groups => ARRAY[name], mode => 'try', force => force,
                                      hosts => nullif(ARRAY[host], ARRAY[NULL]))
    $$;
}

teardown
{
    DROP FUNCTION joins;
    DROP EXTENSION schedpg;
}

session a
step a_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM sched_hosts; }
step a_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step a_apart        { SELECT joins('a', 'apart', 'h1'); }
step a_even         { SELECT joins('a', 'even', 'h1'); }
step a_near         { SELECT joins('a', 'near', 'h1'); }
step a_soft         { SELECT joins('a', 'soft', 'h1'); }
step a_elsewhere    { SELECT joins('a', 'apart', 'h3', force => true); }
step a_move         { SELECT host, state FROM sched_move('a', host => 'h1') ORDER BY host; }
step a_commit       { COMMIT; }
step a_rollback     { ROLLBACK; }

session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM sched_hosts; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step b_apart        { SELECT joins('b', 'apart', 'h2'); }
step b_even         { SELECT joins('b', 'even', 'h2'); }
step b_near         { SELECT joins('b', 'near'); }
step b_soft         { SELECT joins('b', 'soft', 'h2'); }
step b_delete       { DELETE FROM sched_placement_groups WHERE name = 'soft'; }
step b_commit       { COMMIT; }
step placed         { SELECT job, host FROM sched_placements ORDER BY job, host; }

# One member a rack, unless the first gives up.
permutation a_committed b_committed a_apart b_apart a_commit b_commit b_apart placed
permutation a_repeatable b_repeatable a_apart b_apart a_commit b_commit b_apart placed
permutation a_serializable b_serializable a_apart b_apart a_commit b_commit b_apart placed
permutation a_committed b_committed a_apart b_apart a_rollback b_commit placed
permutation a_repeatable b_repeatable a_apart b_apart a_rollback b_commit placed
permutation a_serializable b_serializable a_apart b_apart a_rollback b_commit placed

# A member that committed after the snapshot was taken counts too.
permutation a_committed b_committed a_apart a_commit b_apart b_commit placed
permutation a_repeatable b_repeatable a_apart a_commit b_apart b_commit placed
permutation a_serializable b_serializable a_apart a_commit b_apart b_commit placed

permutation a_committed b_committed a_even b_even a_commit b_commit placed
permutation a_repeatable b_repeatable a_even b_even a_commit b_commit placed
permutation a_serializable b_serializable a_even b_even a_commit b_commit placed

# Two first members end up on one host.
permutation a_committed b_committed a_near b_near a_commit b_commit b_near placed
permutation a_repeatable b_repeatable a_near b_near a_commit b_commit b_near placed
permutation a_serializable b_serializable a_near b_near a_commit b_commit b_near placed

# A move competes with a new member.
permutation a_elsewhere a_committed b_committed a_move b_apart a_commit b_commit placed
permutation a_elsewhere a_repeatable b_repeatable a_move b_apart a_commit b_commit placed
permutation a_elsewhere a_serializable b_serializable a_move b_apart a_commit b_commit placed

# Other groups and soft ones hold nobody up, but a group cannot vanish under a new member.
permutation a_committed b_committed a_apart b_even a_commit b_commit placed
permutation a_committed b_committed a_soft b_soft a_commit b_commit placed
permutation a_committed b_committed a_soft b_delete a_commit b_commit
permutation a_repeatable b_repeatable a_soft b_delete a_commit b_commit
permutation a_serializable b_serializable a_soft b_delete a_commit b_commit
