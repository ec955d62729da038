# A call with apply makes five plans at most. Each plan sends x to the first host that is enabled. Two rivals take turns
# to disable that host, and each commits once the wave waits for it.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('old', 'cpu=1');
    SELECT FROM sched_submit('x', 'cpu=1');
    UPDATE sched_hosts SET enabled = false;
    INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=1' FROM generate_series(1, 6) AS n;
}

teardown
{
    DROP EXTENSION schedpg;
}

session planner
step repair     { SELECT job, to_host FROM sched_rebalance('repair', apply => true); }
step moving     { SELECT job, host FROM sched_placements WHERE state = 'arriving'; }

session odd
step disable_1  { BEGIN; UPDATE sched_hosts SET enabled = false WHERE name = 'h1'; }
step disable_3  { BEGIN; UPDATE sched_hosts SET enabled = false WHERE name = 'h3'; }
step disable_5  { BEGIN; UPDATE sched_hosts SET enabled = false WHERE name = 'h5'; }
step odd_done   { COMMIT; }

session even
step disable_2  { BEGIN; UPDATE sched_hosts SET enabled = false WHERE name = 'h2'; }
step disable_4  { BEGIN; UPDATE sched_hosts SET enabled = false WHERE name = 'h4'; }
step even_done  { COMMIT; }

# The fifth plan starts.
permutation disable_1 repair disable_2 odd_done disable_3 even_done disable_4 odd_done even_done moving

# The fifth is outdated too. Nothing has started, and a retry succeeds.
permutation disable_1 repair disable_2 odd_done disable_3 even_done disable_4 odd_done disable_5 even_done odd_done moving repair moving
