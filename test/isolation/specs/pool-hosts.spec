# Races between writes to pools and writes to the hosts that they would reach.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity, attributes)
    VALUES ('busy', 'power=400', jsonb_build_object('rack', 'r1')), ('bare', 'cpu=1', jsonb_build_object('rack', 'r2'));
    DO $$ BEGIN PERFORM sched_submit('old', 'power=100'); END $$;
}

teardown
{
    DROP EXTENSION schedpg;
}

session hosts
step committed    { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step move_host    { UPDATE sched_hosts SET attributes = jsonb_build_object('rack', 'r2') WHERE name = 'busy'; }
step add_host     { INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('new', 'power=400', jsonb_build_object('rack', 'r2')); }
step add_far_host { INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('far', 'power=400', jsonb_build_object('rack', 'r3')); }
step fit_host     { UPDATE sched_hosts SET capacity = 'power=400' WHERE name = 'bare'; }
step report_load  { UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('load', 1); SELECT count(*) FROM sched_heartbeat('bare'); }
step add_near     { INSERT INTO sched_pools VALUES ('near', 'power', 500, 'rack', 'r2'); }
step delete_near  { DELETE FROM sched_pools WHERE name = 'near'; }
step claim        { SELECT host FROM sched_submit('j', 'power=350', mode => 'try'); }
step hosts_commit { COMMIT; }

session pools
setup             { BEGIN; }
step add_pool     { INSERT INTO sched_pools VALUES ('rack', 'power', 500, 'rack', 'r2'); }
step pools_commit { COMMIT; }
step usage        { SELECT pool, used FROM sched_pool_usage ORDER BY pool; SELECT * FROM sched_check(); }

# An open write of a host makes the pool wait, and then fail for work that is on no pool.
permutation committed move_host add_pool hosts_commit pools_commit usage
permutation committed add_host add_pool claim hosts_commit pools_commit usage
permutation committed fit_host add_pool claim hosts_commit pools_commit usage

# An open write of a pool makes the host wait, and then go by that pool.
permutation committed add_pool move_host pools_commit hosts_commit usage
permutation committed add_pool add_host pools_commit claim hosts_commit usage
permutation committed add_pool fit_host pools_commit claim hosts_commit usage

# A snapshot that lacks the pool cannot bring a host into its reach.
permutation repeatable add_pool pools_commit add_host hosts_commit usage

# A pool that replaces another is a first pool, if the other's delete commits.
permutation add_near fit_host committed delete_near add_pool claim hosts_commit pools_commit usage

# What does not concern the pool does not wait, and is not waited for.
permutation committed add_pool report_load hosts_commit pools_commit usage
permutation committed report_load add_far_host add_pool pools_commit hosts_commit usage
