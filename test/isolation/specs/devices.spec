# Races for a host's last GPU, and between claims and changes to devices. A loser that is told to retry does so.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('h', 'cpu=8');
    INSERT INTO sched_devices (host, name, resource) VALUES ('h', 'g0', 'gpu'), ('h', 'g1', 'gpu');
    DO $$ BEGIN PERFORM sched_submit('first', 'gpu=1'); END $$;
}

teardown
{
    DROP EXTENSION schedpg;
}

session a
step a_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM sched_hosts; }
step a_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step a_whole        { SELECT devices FROM sched_submit('a', 'gpu=1'); }
step a_half         { SELECT devices FROM sched_submit('a', 'gpu=0.5'); }
step a_disable      { UPDATE sched_devices SET enabled = false WHERE name = 'g1'; }
step a_add_disk     { INSERT INTO sched_devices VALUES ('h', 'sda', 'disk', 100); }
step a_commit       { COMMIT; }
step a_rollback     { ROLLBACK; }

session b
step b_committed    { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM sched_hosts; }
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_hosts; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_hosts; }
step b_whole        { SELECT devices FROM sched_submit('b', 'gpu=1', mode => 'try'); }
step b_half         { SELECT devices FROM sched_submit('b', 'gpu=0.5', mode => 'try'); }
step b_delete       { DELETE FROM sched_devices WHERE name = 'g1'; }
step b_list_disk    { UPDATE sched_hosts SET capacity = 'cpu=8, disk=100Gi'; }
step b_commit       { COMMIT; }
step usage          { SELECT device, used FROM sched_device_usage ORDER BY device; SELECT * FROM sched_check(); }

# The last GPU goes to one of them, and to the other if the first gives up.
permutation a_committed b_committed a_whole b_whole a_commit b_commit b_whole usage
permutation a_repeatable b_repeatable a_whole b_whole a_commit b_commit b_whole usage
permutation a_serializable b_serializable a_whole b_whole a_commit b_commit b_whole usage
permutation a_committed b_committed a_whole b_whole a_rollback b_commit usage
permutation a_repeatable b_repeatable a_whole b_whole a_rollback b_commit usage
permutation a_serializable b_serializable a_whole b_whole a_rollback b_commit usage

# Two halves both fit.
permutation a_committed b_committed a_half b_half a_commit b_commit b_half usage
permutation a_repeatable b_repeatable a_half b_half a_commit b_commit b_half usage
permutation a_serializable b_serializable a_half b_half a_commit b_commit b_half usage

# A device that has been disabled gains nothing, and one that has been claimed stays.
permutation a_committed b_committed a_disable b_whole a_commit b_commit usage
permutation a_repeatable b_repeatable a_disable b_whole a_commit b_commit usage
permutation a_serializable b_serializable a_disable b_whole a_commit b_commit usage
permutation a_committed b_committed a_whole b_delete a_commit b_commit usage
permutation a_repeatable b_repeatable a_whole b_delete a_commit b_commit usage
permutation a_serializable b_serializable a_whole b_delete a_commit b_commit usage

# A host and its devices cannot come to list the same resource.
permutation a_committed b_committed a_add_disk b_list_disk a_commit b_commit
permutation a_repeatable b_repeatable a_add_disk b_list_disk a_commit b_commit
permutation a_serializable b_serializable a_add_disk b_list_disk a_commit b_commit
