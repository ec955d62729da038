# Attributes have no guard. An update of them and a claim do not wait for each other, and the claim counts as the earlier.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    ALTER TABLE sched_hosts ADD note text;
    INSERT INTO sched_hosts (name, capacity, attributes) VALUES
        ('a', 'cpu=8', jsonb_build_object('rack', 1, 'up', true)),
        ('b', 'cpu=2', jsonb_build_object('rack', 2, 'up', true));
    INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('spread', 'apart', 'rack');
}

teardown
{
    DROP EXTENSION schedpg CASCADE;
}

session claimer
step c_begin        { BEGIN; }
step c_snapshot     { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) AS hosts FROM sched_hosts; }
step c_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step c_big          { SELECT host FROM sched_submit('c', 'cpu=8', condition => 'host.up'); }
step c_small        { SELECT host FROM sched_submit('c', 'cpu=1', condition => 'host.up'); }
step c_member       { SELECT host FROM sched_submit('c', 'cpu=1', placement_groups => ARRAY['spread']); }
step c_queue        { SELECT host FROM sched_submit('c', 'cpu=8', condition => 'host.up', mode => 'batch'); }
step c_run          { SELECT count(*) FROM sched_run(); }
step c_commit       { COMMIT; }

session agent
step a_begin        { BEGIN; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) AS placements FROM sched_placements; }
step a_beat         { UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('seen', 1), capacity = capacity; }
step a_note         { UPDATE sched_hosts SET note = 'new'; }
step a_down         { UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('up', false) WHERE name = 'a'; }
step a_rerack       { UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('rack', 2) WHERE name = 'a'; }
step a_tag          { UPDATE sched_hosts SET attributes = NULL, tags = ARRAY['old'] WHERE name = 'a'; }
step a_shrink       { UPDATE sched_hosts SET attributes = NULL, reserved = 'cpu=1' WHERE name = 'a'; }
step a_big          { SELECT host FROM sched_submit('a', 'cpu=8'); }
step a_member       { SELECT host FROM sched_submit('a', 'cpu=1', placement_groups => ARRAY['spread']); }
step a_commit       { COMMIT; }
step audit          { SELECT job, host FROM sched_placements ORDER BY 1; SELECT problem FROM sched_check() WHERE problem <> 'added column'; }

# Neither waits for the other, and the host is still not overbooked.
permutation c_begin c_big a_beat a_note a_down a_big c_commit audit
permutation a_begin a_beat a_note a_down c_big a_commit audit

# An update that changes more than attributes waits.
permutation c_begin c_small a_tag c_commit audit
permutation c_begin c_small a_shrink c_commit audit

# A claim that is called after the update has committed obeys it, even under an older snapshot.
permutation c_begin a_down c_big c_commit audit
permutation c_snapshot a_down c_big c_commit audit
permutation c_snapshot a_down c_small c_commit audit
permutation c_queue c_snapshot a_down c_run c_commit audit

# An attribute that it does not read is no reason to fail.
permutation c_snapshot a_beat a_note c_big c_commit audit

# A later member sees both the earlier one and its host's new rack.
permutation c_begin c_member a_rerack a_member c_commit audit

# The claim cannot be the earlier if the updater has seen that it is not there.
permutation c_serializable c_big a_serializable a_down a_commit c_commit audit
