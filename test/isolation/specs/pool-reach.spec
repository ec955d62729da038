# Races between claims and changes to the hosts that a pool reaches.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('h', 'power=400', jsonb_build_object('rack', 'r1'));
    INSERT INTO sched_pools VALUES ('net', 'ip', 10, 'rack', 'r1');
}

teardown
{
    DROP EXTENSION schedpg;
}

session claim
step claim_committed  { BEGIN ISOLATION LEVEL READ COMMITTED; }
step claim_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step claim_power      { SELECT host FROM sched_submit('j', 'power=100', mode => 'try'); }
step claim_address    { SELECT host FROM sched_submit('j', 'ip=1', mode => 'try'); }
step claim_commit     { COMMIT; }

session admin
setup             { BEGIN; }
step add_pool     { INSERT INTO sched_pools VALUES ('rack', 'power', 500); }
step delete_pool  { DELETE FROM sched_pools; }
step move_host    { UPDATE sched_hosts SET attributes = jsonb_build_object('rack', 'r2'); }
step admin_commit { COMMIT; }
step usage        { SELECT pool, used FROM sched_pool_usage ORDER BY pool; SELECT * FROM sched_check(); }

# A claim that is open makes the change fail.
permutation claim_committed claim_power add_pool claim_commit admin_commit usage
permutation claim_committed claim_address delete_pool claim_commit admin_commit usage
permutation claim_committed claim_address move_host claim_commit admin_commit usage

# A change that is open makes the claim plan again.
permutation claim_committed add_pool claim_power admin_commit claim_commit usage
permutation claim_committed delete_pool claim_address admin_commit claim_commit usage
permutation claim_committed move_host claim_address admin_commit claim_commit usage

# A claim whose snapshot is older than the change cannot go by the old reach.
permutation claim_repeatable add_pool admin_commit claim_power claim_commit usage
permutation claim_repeatable delete_pool admin_commit claim_address claim_commit usage
permutation claim_repeatable move_host admin_commit claim_address claim_commit usage
