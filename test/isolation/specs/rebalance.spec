# The first wave of a plan is started whole or not at all. The plan empties host a: x can go only to b, and y to c or
# to the idle host d. A rival outdates it while the wave waits, and the call then plans again or raises 40001.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS schedpg;
    INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('a', 'cpu=4', jsonb_build_object('open', true));
    SELECT FROM sched_submit('x', 'cpu=2', condition => 'host.name == "a" || host.name == "b"');
    SELECT FROM sched_submit('y', 'cpu=2', condition => 'host.name != "b"');
    INSERT INTO sched_hosts (name, capacity, attributes) SELECT unnest(ARRAY['b', 'c', 'd']), 'cpu=3', jsonb_build_object('open', true);
    SELECT FROM unnest(ARRAY['b', 'c']) AS h, sched_submit('on-' || h, 'cpu=1', hosts => ARRAY[h]);

    CREATE FUNCTION pack(options jsonb DEFAULT NULL) RETURNS text
        RETURN (SELECT string_agg(format('%s:%s>%s', wave, job, to_host), ' ' ORDER BY job)
                FROM sched_rebalance('pack', apply => true, options => pack.options));
}

teardown
{
    DROP FUNCTION pack;
    DROP EXTENSION schedpg;
}

session planner
step committed    { BEGIN; }
step repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sched_jobs; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM sched_jobs; }
step pack         { SELECT pack(); }
step pack_if_open { SELECT pack(jsonb_build_object('destination', 'host.open')); }
step pack_slowly  { SELECT pack(jsonb_build_object('max_per_host', 1)); }
step finish       { COMMIT; }

session rival
step r_begin      { BEGIN; }
step r_take       { SELECT host FROM sched_submit('rival', 'cpu=1', hosts => ARRAY['c']); }
step r_release    { SELECT sched_release('y'); }
step r_move       { SELECT count(*) FROM sched_move('y', host => 'd'); }
step r_disable    { UPDATE sched_hosts SET enabled = false WHERE name = 'c'; }
step r_close      { SELECT FROM sched_alter('y', priority => 1); UPDATE sched_hosts SET attributes = jsonb_build_object('open', name <> 'c'); }
step r_pack       { SELECT pack(jsonb_build_object('max_per_host', 1)); }
step r_commit     { COMMIT; }
step r_rollback   { ROLLBACK; }

# This needs the locks that the wave had taken or would have.
step r_use_all    { SELECT pack(), sched_release('x'), sched_release('y'), (SELECT host FROM sched_submit('z', 'cpu=2', hosts => ARRAY['b'])); }
step moving       { SELECT ARRAY(SELECT job || '>' || host FROM sched_placements WHERE state = 'arriving' ORDER BY job) AS moving; }

permutation r_begin r_take committed pack r_rollback finish moving

# No plan is left, so x stays too, and the open transaction holds nobody up.
permutation r_begin r_take committed pack r_commit r_use_all finish moving
permutation r_begin r_disable committed pack r_commit r_use_all finish moving
permutation r_begin r_close committed pack_if_open r_commit finish moving

# The second plan has only x.
permutation r_begin r_release committed pack r_commit finish moving
permutation r_begin r_move committed pack r_commit finish moving

permutation r_begin r_take repeatable pack r_commit finish moving
permutation r_begin r_disable repeatable pack r_commit finish moving
permutation r_begin r_release repeatable pack r_commit finish moving
permutation r_begin r_move repeatable pack r_commit finish moving
permutation repeatable r_take pack finish moving
permutation r_begin r_take serializable pack r_commit finish moving
permutation r_begin r_disable serializable pack r_commit finish moving
permutation r_begin r_release serializable pack r_commit finish moving
permutation r_begin r_move serializable pack r_commit finish moving
permutation serializable r_take pack finish moving

# Of two rebalancings, the second counts the first one's move towards its limit.
permutation r_begin r_pack committed pack_slowly r_commit finish moving
permutation r_begin r_pack committed pack_slowly r_rollback finish moving
permutation r_begin r_pack repeatable pack_slowly r_commit finish moving
