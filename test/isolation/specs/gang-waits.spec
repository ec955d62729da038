# At READ COMMITTED a gang waits for a busy group, as one job does, and then plans with what has committed.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=8'), ('h2', 'cpu=8'), ('h3', 'cpu=8');
    INSERT INTO sched_placement_groups (name, policy) VALUES ('apart', 'apart');
    SELECT FROM sched_submit('first', 'cpu=1', placement_groups => ARRAY['apart'], gang => 'g', gang_size => 2);
    CREATE FUNCTION completes_gang() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM sched_submit('last', 'cpu=1', placement_groups => ARRAY['apart'], gang => 'g', gang_size => 2);
        RETURN 'ok';
    EXCEPTION WHEN OTHERS THEN
        RETURN SQLSTATE;
    END $$;
}

teardown
{
    DROP FUNCTION completes_gang;
    DROP EXTENSION schedpg;
}

session a
setup           { BEGIN; }
step a_one      { SELECT host FROM sched_submit('rival', 'cpu=1', placement_groups => ARRAY['apart']); }
step a_two      { SELECT host FROM sched_submit('rival', 'cpu=1', placement_groups => ARRAY['apart'], count => 2); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_gang     { SELECT completes_gang(); }
step placed     { SELECT job, host FROM sched_placements ORDER BY host; }

permutation a_one b_gang a_commit placed
permutation a_two b_gang a_commit placed
permutation a_two b_gang a_rollback placed
