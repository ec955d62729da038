# Races between the rows of an attached table.
#
# Above READ COMMITTED the loser of a race gets 40001, so each permutation ends with its retry.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=2');
    CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
    SELECT sched_attach('vms');
}

teardown
{
    DROP TABLE vms;
    DROP EXTENSION schedpg CASCADE;
}

session first
step x_rc           { BEGIN ISOLATION LEVEL READ COMMITTED; }
step x_rr           { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step x_ser          { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step x_big          { INSERT INTO vms VALUES (1, 'cpu=4') RETURNING host; }
step x_small        { INSERT INTO vms VALUES (1, 'cpu=1') RETURNING host; }
step x_delete       { DELETE FROM vms; }
step x_move         { SELECT host FROM sched_move('vms/1') ORDER BY 1; }
step x_rollback     { ROLLBACK; }
step x_commit       { COMMIT; }

session second
step y_rc           { BEGIN ISOLATION LEVEL READ COMMITTED; }
step y_rr           { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step y_ser          { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step y_big          { INSERT INTO vms VALUES (2, 'cpu=4') RETURNING host; }
step y_upsert       { INSERT INTO vms VALUES (1, 'cpu=2') ON CONFLICT (id) DO UPDATE SET resources = excluded.resources RETURNING host; }
step y_ignore       { INSERT INTO vms VALUES (1, 'cpu=2') ON CONFLICT DO NOTHING RETURNING host; }
step y_grow         { UPDATE vms SET resources = 'cpu=2' RETURNING host; }
step y_confirm      { SELECT count(*) FROM sched_jobs, sched_confirm(name); }
step y_commit       { COMMIT; }

session auditor
step audit          { SELECT v.*, p.host, p.resources FROM vms v FULL JOIN sched_placements p ON job = 'vms/' || v.id; SELECT * FROM sched_check(); }

# The last slot goes to one row.
permutation x_rc y_rc x_big y_big x_commit y_commit audit
permutation x_rr y_rr x_big y_big x_commit y_commit audit
permutation x_ser y_ser x_big y_big x_commit y_commit audit

# Two upserts of one key leave one claim, of the later size.
permutation x_rc y_rc x_small y_upsert x_commit y_commit y_upsert audit
permutation x_rr y_rr x_small y_upsert x_commit y_commit y_upsert audit
permutation x_ser y_ser x_small y_upsert x_commit y_commit y_upsert audit

# An insert that loses its key leaves no claim.
permutation x_rc y_rc x_small y_ignore x_commit y_commit audit
permutation x_rr y_rr x_small y_ignore x_commit y_commit audit
permutation x_ser y_ser x_small y_ignore x_commit y_commit audit

# One that wins it after all has its own.
permutation x_rc y_rc x_small y_ignore x_rollback y_commit audit
permutation x_rr y_rr x_small y_ignore x_rollback y_commit audit
permutation x_ser y_ser x_small y_ignore x_rollback y_commit audit

# An insert of a key that is being deleted.
permutation x_small x_rc y_rc x_delete y_ignore x_commit y_commit y_ignore audit
permutation x_small x_rr y_rr x_delete y_ignore x_commit y_commit y_ignore audit
permutation x_small x_ser y_ser x_delete y_ignore x_commit y_commit y_ignore audit

# An update of a row that is being deleted.
permutation x_small x_rc y_rc x_delete y_grow x_commit y_commit audit
permutation x_small x_rr y_rr x_delete y_grow x_commit y_commit audit
permutation x_small x_ser y_ser x_delete y_grow x_commit y_commit audit

# A confirmed move cannot write to a row that is being deleted.
permutation x_small x_move x_rc y_rc x_delete y_confirm x_commit y_commit audit
permutation x_small x_move x_rr y_rr x_delete y_confirm x_commit y_commit audit
permutation x_small x_move x_ser y_ser x_delete y_confirm x_commit y_commit audit
