# Statements on an attached table that meet each other, a savepoint, or sched_attach itself.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=4');
    CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text, valid boolean CHECK (valid));
    INSERT INTO vms VALUES (1, 'cpu=1', 'b'), (2, 'cpu=1', 'a'), (3, 'cpu=1', 'a'), (4, 'cpu=1', 'b');
}

teardown
{
    DROP TABLE vms;
    DROP EXTENSION schedpg CASCADE;
}

session first
step x_begin        { BEGIN; SAVEPOINT s; }
step x_snapshot     { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS one; }
step x_invalid      { INSERT INTO vms VALUES (5, 'cpu=1', NULL, false); }
step x_undo         { ROLLBACK TO s; }
step x_insert       { INSERT INTO vms VALUES (6, 'cpu=1'); }
step x_delete       { DELETE FROM vms WHERE id <= 2; }
step x_commit       { COMMIT; }

session second
step y_attach       { SELECT sched_attach('vms', mode => 'wait'); }
step y_insert       { INSERT INTO vms VALUES (5, 'cpu=8'); }
step y_delete       { DELETE FROM vms WHERE id > 2; }

session third
step z_hold_a       { BEGIN; UPDATE sched_hosts SET tags = ARRAY['new'] WHERE name = 'a'; }
step z_take_b       { UPDATE sched_hosts SET tags = ARRAY['new'] WHERE name = 'b'; }
step z_commit       { COMMIT; }
step audit          { SELECT name, state FROM sched_jobs ORDER BY 1; SELECT * FROM sched_check(); }

# A claim that was rolled back does not release the job that another session has since given its name.
permutation y_attach x_begin x_invalid x_undo y_insert x_insert x_commit audit

# A snapshot from before the attach cannot delete rows and leave their jobs.
permutation x_snapshot y_attach x_delete x_commit audit

# Deletes lock hosts in name order, whatever the order of their rows: while they wait for a, b is free.
permutation y_attach z_hold_a x_delete z_take_b z_commit y_delete audit
