# Whom a claim waits for, and what it holds meanwhile.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=4'), ('c', 'cpu=1');
    CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
    SELECT FROM sched_attach('vms');
}

teardown
{
    DROP TABLE vms;
    DROP EXTENSION schedpg CASCADE;
}

session first
setup               { SET deadlock_timeout = '1min'; }
step x_takes_a      { BEGIN; SELECT host FROM sched_submit('x', 'cpu=1', hosts => ARRAY['a']); }
step x_takes_b      { SELECT host FROM sched_submit('x2', 'cpu=1', hosts => ARRAY['b']); }
step x_takes_c      { SELECT host FROM sched_submit('x2', '', hosts => ARRAY['c']); }
step x_commit       { COMMIT; }

session second
setup               { SET deadlock_timeout = '1min'; }
step y_takes_b      { BEGIN; SELECT host FROM sched_submit('y', 'cpu=1', hosts => ARRAY['b']); }
step y_takes_a      { SELECT host FROM sched_submit('y2', '', hosts => ARRAY['a']); }
step y_commit       { COMMIT; }

session third
setup               { RESET ALL; }
step z_either       { SELECT host FROM sched_submit('z', 'cpu=2'); }
step z_both         { SELECT host FROM sched_submit('z', 'cpu=2', count => 2); }
step z_takes_c      { BEGIN; SELECT host FROM sched_submit('z2', 'cpu=1', hosts => ARRAY['c']); }
step z_lock_timeout { SET lock_timeout = '300ms'; }
step z_timeout      { SET statement_timeout = '300ms'; }
step z_row          { INSERT INTO vms VALUES (1, 'cpu=1', 'a'); }
step z_update       { UPDATE vms SET host = 'b'; }
step z_hold         { SELECT host FROM sched_submit('z', 'cpu=4', hold => '1 hour'); SELECT FROM sched_resize('z', 'cpu=1'); }
step z_move         { SELECT host, state FROM sched_move('z', host => 'b'); }
step z_done         { SHOW lock_timeout; }
step z_rollback     { ROLLBACK; }

# Either host will do, so the first to come free is taken.
permutation x_takes_a y_takes_b z_either y_commit z_done x_commit
permutation x_takes_a y_takes_b z_either x_commit z_done y_commit

# Both are needed.
permutation x_takes_a y_takes_b z_both y_commit x_commit z_done

# A wait for either obeys the session's timeouts.
permutation x_takes_a y_takes_b z_lock_timeout z_either(*) z_done x_commit y_commit
permutation x_takes_a y_takes_b z_timeout z_either(*) z_done x_commit y_commit

# It is a deadlock if both holders wait, in the end, for the claim's own transaction.
permutation x_takes_a y_takes_b z_takes_c x_takes_c(z_either) y_takes_a z_either(*) z_rollback x_commit y_commit

# A move that must write its old host does not hold the new one while it waits.
permutation z_row x_takes_a z_update x_takes_b x_commit z_done
permutation z_hold x_takes_a z_move x_takes_b x_commit z_done
