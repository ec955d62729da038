# Rewrites of the extension's tables, and statements that write many hosts, against claims.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    -- Stored against the order of their names.
    INSERT INTO sched_hosts (name, capacity) VALUES ('c', 'cpu=4'), ('b', 'cpu=4'), ('a', 'cpu=4');
    INSERT INTO sched_devices VALUES ('c', 'g', 'gpu'), ('b', 'g', 'gpu'), ('a', 'g', 'gpu');
    UPDATE sched_hosts SET enabled = true;
}

teardown { DROP EXTENSION schedpg; }

session app
setup              { SET statement_timeout = '60s'; }
step begin         { BEGIN; }
step repeatable    { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step commit        { COMMIT; }
step read          { SELECT string_agg(host || '=' || fits, ' ' ORDER BY host) AS room FROM sched_place('cpu=1'); }
step claim_a       { SELECT host FROM sched_submit('mine', 'cpu=1', hosts => ARRAY['a']); }
step claim_c       { SELECT host FROM sched_submit('more', 'cpu=1', hosts => ARRAY['c']); }
step release_c     { SELECT sched_release('more'); }
step totals        { SELECT host, used, (SELECT count(*) FROM sched_check()) AS problems FROM sched_host_totals ORDER BY host; }
step mark          { SELECT set_config('test.reloads', reloads::text, false) IS NOT NULL AS marked FROM sched_copy_stats(); }
step reloaded      { SELECT reloads > current_setting('test.reloads')::bigint AS reloaded FROM sched_copy_stats(); }

session admin
step a_begin       { BEGIN; }
step a_commit      { COMMIT; }
step a_claim_a     { SELECT host FROM sched_submit('first', 'cpu=1', hosts => ARRAY['a']); }
step a_claim_b     { SELECT host FROM generate_series(1, 3) n, sched_submit('b' || n, 'cpu=1', hosts => ARRAY['b']); }
step a_vacuum_full { VACUUM FULL sched_host_totals; }
step a_cluster     { CLUSTER sched_host_totals USING sched_host_totals_pkey; }
step a_vacuum      { VACUUM ANALYZE sched_hosts, sched_host_totals; }
step a_add_column  { ALTER TABLE sched_hosts ADD COLUMN id serial; }
step a_exclude_all { INSERT INTO sched_tags (name, default_strategy) VALUES ('rare', 'require'); }
step a_alter_tags  { ALTER TABLE sched_tags ADD COLUMN n serial; }
step a_triggers    { ALTER TABLE sched_hosts DISABLE TRIGGER ALL; }
step a_disable_a   { UPDATE sched_hosts SET enabled = false WHERE name = 'a'; }
step a_update      { UPDATE sched_hosts SET tags = ARRAY['new']; }
step a_devices     { UPDATE sched_devices SET capacity = 2; }
step a_upsert      { INSERT INTO sched_devices VALUES ('c', 'h', 'gpu'), ('a', 'g', 'gpu') ON CONFLICT (host, name) DO UPDATE SET capacity = 2; }

# What was read under a snapshot older than a rewrite is not kept.
permutation repeatable a_claim_a a_vacuum_full a_claim_b read commit claim_a totals
permutation a_begin a_add_column read a_commit read claim_a
permutation a_exclude_all repeatable a_alter_tags read commit read

# A claim that waits for a rewrite plans on the new file.
permutation a_claim_b read a_begin a_cluster claim_a a_commit totals
permutation read a_begin a_add_column claim_a a_commit

# VACUUM and ANALYZE cost no reload, even under an older snapshot.
permutation read mark repeatable a_vacuum read commit read reloaded

# An open transaction learns of a disabled trigger.
permutation begin read read a_triggers a_disable_a read commit

# A statement waits for its first host by name before it locks a later one.
permutation claim_c begin claim_a a_update release_c commit totals
permutation claim_c begin claim_a a_devices release_c commit totals
permutation claim_c begin claim_a a_upsert release_c commit totals
