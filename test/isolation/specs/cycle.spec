# Cycles against each other, and against open claims, releases and rows.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=2'), ('b', 'cpu=2');
    CREATE TABLE tasks (id integer PRIMARY KEY, resources sched_resources, host text);
    SELECT FROM sched_attach('tasks', mode => 'batch');
}

teardown
{
    DROP TABLE tasks;
    DROP EXTENSION schedpg CASCADE;
}

session first
step x_begin    { BEGIN; }
step x_gang     { SELECT host FROM sched_submit('x', 'cpu=2', count => 2, mode => 'batch'); }
step x_run      { SELECT * FROM sched_run(); }
step x_claim    { SELECT host FROM sched_submit('claim', 'cpu=1', hosts => ARRAY['a']); }
step x_release  { SELECT sched_release('j1'); }
step x_lock_row { SELECT id FROM tasks WHERE id = 1 FOR UPDATE; }
step x_member   { SELECT host FROM sched_submit('m1', 'cpu=1', gang => 'g', gang_size => 2, mode => 'wait'); }
step x_fill     { SELECT host FROM sched_submit('j1', 'cpu=2', count => 2); }
step x_both     { SELECT host FROM sched_submit('both', 'cpu=0.5', count => 2); }
step x_lapse
{
    INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root', NULL, '*'), ('root.q', 'cpu=9', '*');
    SELECT FROM sched_submit('held', 'cpu=1', queue => 'root.q', hold => '1ms');
    SELECT pg_sleep(0.01);
}
step x_in_queue { SELECT host FROM sched_submit('queued', 'cpu=2', queue => 'root.q'); }
step x_commit   { COMMIT; }
step x_rollback { ROLLBACK; }

session second
step y_rr       { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_jobs; }
step y_gang     { SELECT host FROM sched_submit('y', 'cpu=2', count => 2, mode => 'batch'); }
step y_two      { SELECT host FROM generate_series(1, 2) n, sched_submit('j' || n, 'cpu=1', mode => 'batch'); }
step y_rows     { INSERT INTO tasks VALUES (1, 'cpu=1'), (2, 'cpu=1'); }
step y_run      { SELECT * FROM sched_run(); }
step y_small    { SELECT host FROM sched_submit('small', 'cpu=1', hosts => ARRAY['b'], mode => 'try'); }
step y_member   { SELECT host FROM sched_submit('m2', 'cpu=1', gang => 'g', gang_size => 2, mode => 'wait'); }
step y_last     { SELECT host FROM sched_submit('m2', 'cpu=1', gang => 'g', gang_size => 2); }
step y_events   { SELECT id, action, job, host FROM sched_events ORDER BY id; }
step y_end      { ROLLBACK; }

# Of two gangs that each need everything, one gets it, and it is placed once.
permutation x_gang y_gang x_begin x_run y_run x_commit y_events
permutation x_gang y_gang x_begin x_run y_run x_rollback y_events
permutation x_gang y_rr x_run y_run y_end

# A cycle passes over a busy host, job or row, and the next one takes it up.
permutation y_two x_begin x_claim y_run x_commit
permutation y_two x_begin x_release y_run x_rollback y_run
permutation y_rows x_begin x_lock_row y_run x_commit y_run

# A claim does not slip onto a host while it is being reserved, or from an older snapshot.
permutation x_claim x_gang x_begin x_run y_small x_commit
permutation x_claim x_gang y_rr x_run y_small y_end

# Members that do not see each other are started by the cycle.
permutation x_begin x_member y_member x_commit y_run

# The submit that completes a gang waits for busy hosts, and is not refused room that has been freed.
permutation x_member x_begin x_both y_last x_commit
permutation x_fill x_member y_rr x_release y_last y_end

# A lapsed hold whose quota is busy is left to the next cycle.
permutation x_lapse x_begin x_in_queue y_run x_commit y_run
