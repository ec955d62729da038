# Races for room: nothing is overbooked, and nothing that fits is refused.
#
# Above READ COMMITTED the loser of a race gets 40001, so each permutation ends with its retry.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=2');
}

teardown
{
    DROP EXTENSION schedpg CASCADE;
}

session first
step x_rc           { BEGIN ISOLATION LEVEL READ COMMITTED; }
step x_rr           { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step x_ser          { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step x_big          { SELECT host FROM sched_submit('x', 'cpu=4'); }
step x_small        { SELECT host FROM sched_submit('x', 'cpu=1'); }
step x_pair         { SELECT host FROM sched_submit('x', 'cpu=2', count => 3); }
step x_savepoint    { SAVEPOINT s; }
step x_undo         { ROLLBACK TO s; }
step x_release      { SELECT sched_release('x'); }
step x_shrink       { UPDATE sched_hosts SET capacity = 'cpu=1' WHERE name = 'a'; }
step x_rollback     { ROLLBACK; }
step x_commit       { COMMIT; }

session second
step y_rc           { BEGIN ISOLATION LEVEL READ COMMITTED; }
step y_rr           { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step y_ser          { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step y_snapshot     { SELECT count(*) AS hosts FROM sched_place(); }
step y_big          { SELECT host FROM sched_submit('y', 'cpu=4'); }
step y_try          { SELECT host FROM sched_submit('y', 'cpu=4', mode => 'try'); }
step y_small        { SELECT host FROM sched_submit('y', 'cpu=1'); }
step y_medium       { SELECT host FROM sched_submit('y', 'cpu=3'); }
step y_pair         { SELECT host FROM sched_submit('y', 'cpu=2', count => 3); }
step y_delete       { DELETE FROM sched_hosts WHERE name = 'a'; }
step y_read         { SELECT host, fits FROM sched_place('cpu=1'); SELECT host, used FROM sched_host_usage ORDER BY 1; SELECT count(*) FROM sched_explain(), sched_jobs; }
step y_commit       { COMMIT; }

session auditor
step audit          { SELECT job, host, state, resources FROM sched_placements ORDER BY 1, 2; SELECT * FROM sched_check(); }

# The last slot goes to one.
permutation x_rc y_rc x_big y_big x_commit y_commit y_big audit
permutation x_rr y_rr x_big y_big x_commit y_commit y_big audit
permutation x_ser y_ser x_big y_big x_commit y_commit y_big audit

# An open claim refuses nobody: it may yet roll back.
permutation x_rc y_rc x_big y_big x_rollback y_commit audit
permutation x_rr y_rr x_big y_big x_rollback y_commit audit
permutation x_ser y_ser x_big y_big x_rollback y_commit audit

# The same for a savepoint.
permutation x_rc x_savepoint x_big y_big x_undo x_commit audit

# Nor does "try" turn a wait or a serialization failure into no rows.
permutation x_rc y_rc x_big y_try x_rollback y_commit audit
permutation x_rr y_rr x_big y_try x_rollback y_commit audit
permutation x_ser y_ser x_big y_try x_rollback y_commit audit

# Both fit on the one host that suits the second.
permutation x_rc y_rc x_small y_medium x_commit y_commit y_medium audit
permutation x_rr y_rr x_small y_medium x_commit y_commit y_medium audit
permutation x_ser y_ser x_small y_medium x_commit y_commit y_medium audit

# An open claim on the best host does not hold up one that fits elsewhere.
permutation x_rc y_rc x_small y_small x_commit y_commit y_small audit
permutation x_rr y_rr x_small y_small x_commit y_commit y_small audit
permutation x_ser y_ser x_small y_small x_commit y_commit y_small audit

# A claim that committed after the snapshot still counts.
permutation y_rc y_snapshot x_big y_big y_commit audit
permutation y_rr y_snapshot x_big y_big y_commit audit
permutation y_ser y_snapshot x_big y_big y_commit audit

# So does a release: the answer is a placement or 40001, never a refusal.
permutation x_big y_rc y_snapshot x_release y_try y_commit y_big audit
permutation x_big y_rr y_snapshot x_release y_try y_commit y_big audit
permutation x_big y_ser y_snapshot x_release y_try y_commit y_big audit

# Two jobs that each need the whole fleet: one gets all, the other nothing until the first ends.
permutation x_rc y_rc x_pair y_pair x_commit y_commit audit x_release y_pair audit
permutation x_rr y_rr x_pair y_pair x_commit y_commit audit x_release y_pair audit
permutation x_ser y_ser x_pair y_pair x_commit y_commit audit x_release y_pair audit

# A host that shrinks under a claim.
permutation x_rc y_rc x_shrink y_big x_commit y_commit audit
permutation x_rr y_rr x_shrink y_big x_commit y_commit audit
permutation x_ser y_ser x_shrink y_big x_commit y_commit audit

# A host that is deleted under a claim.
permutation x_rc y_rc y_delete x_big y_commit x_commit audit
permutation x_rr y_rr y_delete x_big y_commit x_commit audit
permutation x_ser y_ser y_delete x_big y_commit x_commit audit

# A claimed host cannot be deleted.
permutation x_rc y_rc x_big y_delete x_commit y_commit audit
permutation x_rr y_rr x_big y_delete x_commit y_commit audit
permutation x_ser y_ser x_big y_delete x_commit y_commit audit

# Readers never wait, and see what has committed.
permutation x_rc y_rc x_pair y_read x_commit y_commit
permutation x_rr y_rr x_pair y_read x_commit y_commit
permutation x_ser y_ser x_pair y_read x_commit y_commit
