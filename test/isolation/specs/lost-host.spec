# The loss of a host and a release do not deadlock. An open claim holds their quota, so that both queue behind it.
# The job without a quota moves to the spare host, which one of the releases needs too.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('lost', 'cpu=8'), ('spare', 'cpu=4'), ('aside', 'disk=1Ti');
    INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root.q', '*', 'cpu=100'), ('root.free', '*', NULL);
    SELECT FROM sched_submit('large', 'cpu=5', queue => 'root.q');
    SELECT FROM sched_submit('neighbour', 'cpu=1', queue => 'root.q', hosts => ARRAY['lost']);
    SELECT FROM sched_submit('free', 'cpu=2', queue => 'root.free', provider => 'pack');
    SELECT FROM sched_submit('elsewhere', 'cpu=1', queue => 'root.q');
}

teardown
{
    DROP EXTENSION schedpg;
}

session claim
setup            { BEGIN; }
step c_claim     { SELECT host FROM sched_submit('open', 'disk=1Gi', queue => 'root.q'); }
step c_commit    { COMMIT; }

session release
step r_neighbour { DO $$ BEGIN PERFORM sched_release('neighbour'); END $$; }
step r_elsewhere { DO $$ BEGIN PERFORM sched_release('elsewhere'); END $$; }
step r_done      { }

session drain
step d_lost      { DO $$ BEGIN PERFORM sched_drain('lost', lost => true); END $$; }
step jobs        { SELECT name, host FROM sched_jobs LEFT JOIN sched_placements ON job = name ORDER BY name; }

permutation c_claim r_neighbour d_lost(r_neighbour) c_commit r_done jobs
permutation c_claim d_lost r_neighbour(d_lost) c_commit r_done jobs
permutation c_claim r_elsewhere d_lost(r_elsewhere) c_commit r_done jobs
permutation c_claim d_lost r_elsewhere(d_lost) c_commit r_done jobs
