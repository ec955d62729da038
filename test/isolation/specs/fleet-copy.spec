# A backend's copy of the fleet must equal what its snapshot sees.
#
# seen() lists the hosts that have room as name=cpus, with + where the tag ssd is preferred, and raises an error
# if the answer differs from the one computed without the copy.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1'), ('b', 'cpu=2');
    -- Hosts without a cpu, so that a change is small enough to be caught up with instead of reloaded.
    INSERT INTO sched_hosts (name, capacity) SELECT 'filler' || n, 'disk=1' FROM generate_series(1, 300) n;

    CREATE SCHEMA probe;
    CREATE FUNCTION probe.answer() RETURNS text STABLE LANGUAGE plpgsql AS $$
    BEGIN
        RETURN (SELECT coalesce(string_agg(host || '=' || fits || repeat('+', preference), ' '
                                           ORDER BY host, fits), 'none')
                FROM sched_place('cpu=1', prefer_tags => ARRAY['ssd'], top => 0));
    END $$;
    CREATE FUNCTION probe.oracle() RETURNS text STABLE LANGUAGE sql SET schedpg.fleet_copy = off
        AS 'SELECT probe.answer()';
    CREATE FUNCTION probe.seen() RETURNS text STABLE LANGUAGE plpgsql AS $$
    DECLARE
        copy text := probe.answer();
    BEGIN
        IF copy <> probe.oracle() THEN
            RAISE 'the copy has "%" but the tables have "%"', copy, probe.oracle();
        END IF;
        RETURN copy;
    END $$;
    CREATE FUNCTION probe.seen_volatile() RETURNS text VOLATILE LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT probe.seen()); END';
    CREATE TABLE probe.marks (reloads bigint, catch_ups bigint);
}

teardown
{
    DROP SCHEMA probe CASCADE;
    DROP EXTENSION schedpg;
}

session reader
setup               { SET search_path = public, probe; SET client_min_messages = warning; }
step read           { SELECT seen(); }
step begin          { BEGIN; }
step repeatable     { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable   { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step commit         { COMMIT; }
step rollback       { ROLLBACK; }
step savepoint      { SAVEPOINT s; }
step undo           { ROLLBACK TO s; }
step grow_a         { UPDATE sched_hosts SET capacity = capacity + 'cpu=10' WHERE name = 'a'; }
step add_b          { INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=7'); }
step add_c          { INSERT INTO sched_hosts (name, capacity) VALUES ('c', 'cpu=3'); }
step truncate       { TRUNCATE sched_hosts CASCADE; }
step declare        { DECLARE earlier CURSOR FOR SELECT seen() FROM generate_series(1, 2); }
step fetch          { FETCH earlier; }
step stable_write   { UPDATE sched_hosts SET capacity = 'cpu=5' WHERE name IN ('a', 'b') RETURNING seen(); }
step volatile_write { INSERT INTO sched_hosts (name, capacity) VALUES ('c', 'cpu=3'), ('d', 'cpu=4') RETURNING seen_volatile(); }
step mark           { INSERT INTO marks SELECT reloads, catch_ups FROM sched_copy_stats(); }
step work_done      { SELECT s.reloads > m.reloads AS reloaded, s.catch_ups > m.catch_ups AS caught_up FROM sched_copy_stats() s, marks m; }
step reloaded       { SELECT s.reloads > m.reloads AS reloaded FROM sched_copy_stats() s, marks m; }
# Without the oracle, whose scan would take the predicate locks that the copy must take itself.
step copy_only      { SELECT answer(); }

session writer
setup               { SET search_path = public, probe; SET client_min_messages = warning; }
step w_begin        { BEGIN; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_commit       { COMMIT; }
step w_rollback     { ROLLBACK; }
step w_copy_only    { SELECT answer(); }
step w_grow_b       { UPDATE sched_hosts SET capacity = capacity + 'cpu=10' WHERE name = 'b'; }
step w_tag_b        { UPDATE sched_hosts SET tags = ARRAY['ssd'] WHERE name = 'b'; }
step w_rename_b     { UPDATE sched_hosts SET name = 'z' WHERE name = 'b'; }
step w_disable_a    { UPDATE sched_hosts SET enabled = false WHERE name = 'a'; }
step w_delete_b     { DELETE FROM sched_hosts WHERE name = 'b'; }
step w_add_d        { INSERT INTO sched_hosts (name, capacity) VALUES ('d', 'cpu=4'); }
step w_add_many     { INSERT INTO sched_hosts (name, capacity) SELECT 'many' || n, 'cpu=1' FROM generate_series(1, 2000) n; }
step w_truncate     { TRUNCATE sched_hosts CASCADE; }
step w_truncate_log { TRUNCATE sched_change_log; }
step w_rewrite      { VACUUM FULL sched_hosts, sched_change_log; }
step w_recreate     { DROP EXTENSION schedpg; CREATE EXTENSION schedpg; }
step w_replica      { SET session_replication_role = replica; }
step w_origin       { RESET session_replication_role; }
step w_triggers_off { ALTER TABLE sched_hosts DISABLE TRIGGER USER; }
step w_triggers_on  { ALTER TABLE sched_hosts ENABLE TRIGGER USER; }
step w_dynamic_tag  { INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('fast', 'ssd', 'host.allocatable.cpu > 5'); }
step w_dynamic_off  { UPDATE sched_dynamic_tags SET enabled = false; }
step w_tag_a_old    { UPDATE sched_hosts SET tags = ARRAY['old'] WHERE name = 'a'; }
step w_exclude_old  { INSERT INTO sched_tags (name, default_strategy) VALUES ('old', 'exclude'); }
step w_forget_tags  { DELETE FROM sched_tags; }
step w_policy       { INSERT INTO sched_tag_policies (name, tag, condition, strategy) VALUES ('p', 'old', '1 == 1', 'require'); }
step w_no_policies  { TRUNCATE sched_tag_policies; }

session other
step o_add_e        { INSERT INTO sched_hosts (name, capacity) VALUES ('e', 'cpu=5'); }

# Each kind of committed change arrives, and by catching up.
permutation read mark w_grow_b read w_tag_b read w_disable_a read work_done w_rename_b read w_add_d read
permutation read w_delete_b read w_add_d read

# So does configuration, and a dynamic tag follows its host.
permutation read w_dynamic_tag read w_grow_b read w_dynamic_off read
permutation w_tag_a_old read w_exclude_old read w_forget_tags read w_policy read w_no_policies read
permutation w_tag_a_old repeatable read w_exclude_old w_grow_b read commit read

# Own writes come and go with their savepoint and their transaction.
permutation read begin grow_a read savepoint add_c read undo read rollback read
permutation read begin savepoint grow_a read undo add_c commit read

# A cursor or a STABLE function sees only the own writes that came before it.
permutation read begin grow_a declare add_c read fetch grow_a read fetch read commit
permutation read begin add_c stable_write read commit

# A VOLATILE function sees its statement's rows before their AFTER triggers have fired.
permutation read volatile_write read

# A snapshot older than the copy.
permutation begin declare w_grow_b read fetch read commit

# A commit that leaves the snapshot's xmax where it was.
permutation read w_begin w_grow_b o_add_e read w_commit read

# Another backend's open bulk insert costs the reader no reload.
permutation read mark w_begin w_add_many o_add_e read read reloaded w_rollback read

# The tables get new files.
permutation read w_truncate read w_add_d read
permutation read w_grow_b w_truncate_log read
permutation read w_grow_b w_rewrite read w_add_d read
permutation read w_recreate read w_add_d read

# A second TRUNCATE in a transaction keeps the file.
permutation read begin truncate add_c read truncate read add_b read rollback read

# Write skew: each adds a host after seeing that the other's is absent, so one must fail.
permutation copy_only w_copy_only serializable w_serializable copy_only w_copy_only add_c w_add_d commit w_commit read

# The replica role skips ordinary triggers.
permutation read w_replica w_grow_b read w_tag_a_old read w_exclude_old read w_origin

# Writes while the triggers are disabled, whether or not the reader looks meanwhile.
permutation read w_triggers_off w_grow_b read w_grow_b read w_triggers_on read w_grow_b read
permutation read w_triggers_off w_grow_b w_triggers_on read

# REPEATABLE READ would see both the host that another deleted and its own of the same name, so it must retry.
permutation repeatable read w_delete_b add_b read commit read
