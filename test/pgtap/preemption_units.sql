-- Which running work counts as a unit, and which reclaims are a last resort.
BEGIN;
SELECT no_plan();
SET LOCAL schedpg.preemption = on;

-- The instances that a job of one cpu evicts. Nothing is kept.
CREATE FUNCTION evicted(hosts text[], queue text DEFAULT NULL) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    gone text[] := ARRAY(SELECT job || '@' || host FROM sched_placements);
BEGIN
    PERFORM sched_submit('asker', 'cpu=1', hosts => hosts, queue => queue, priority => 5, mode => 'try',
                         options => '{"evict_others": true}');
    gone := ARRAY(SELECT unnest(gone) EXCEPT ALL SELECT job || '@' || host FROM sched_placements ORDER BY 1);
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN gone;
END $$;

INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1'), ('b', 'cpu=1'), ('c', 'cpu=1');
SELECT count(*) FROM sched_submit('elastic', 'cpu=1', count => 3, min_count => 2) \gset
SELECT is(evicted(ARRAY[name]), ARRAY['elastic@' || name], 'any instance can be the spare one') FROM sched_hosts;
SELECT sched_release('elastic') \gset

SELECT count(*) FROM sched_submit('rigid', 'cpu=1', count => 3) \gset
SELECT is(evicted('{b}'), '{rigid@a, rigid@b, rigid@c}', 'a minimum goes whole');
SELECT sched_release('rigid') \gset

SELECT count(*) FROM sched_hosts, sched_submit('member-' || name, 'cpu=1', hosts => ARRAY[name], gang => 'g',
                                               gang_size => 2, mode => 'wait') \gset
SELECT is(evicted(ARRAY[name]), ARRAY[format('member-%s@%1$s', name)], 'a gang can spare a member beyond its size')
FROM sched_hosts;
SELECT sched_release('member-c') \gset
SELECT is(evicted('{a}'), '{member-a@a, member-b@b}', 'and otherwise goes whole');
SELECT count(sched_release(name)) FROM sched_jobs \gset

INSERT INTO sched_hosts (name, capacity) VALUES ('wide', 'cpu=20');
INSERT INTO sched_queues (path, submit_acl, guaranteed) VALUES ('root.own', '*', 'cpu=2'), ('root.other', '*', NULL);
SELECT count(*) FROM generate_series(10, 29) n,
                     sched_submit('own' || n, 'cpu=1', hosts => '{wide}', queue => 'root.own') \gset
SELECT count(*) FROM sched_submit('borrower', 'cpu=1', hosts => '{a}', queue => 'root.other') \gset
SELECT is(evicted('{a, wide}', 'root.own'), '{own29@wide}', 'a queue far over its guarantee evicts its own work');
SELECT is(evicted('{a}', 'root.own'), '{borrower@a}' || ARRAY(SELECT format('own%s@wide', generate_series(11, 29))),
          'and reclaims, by coming within its guarantee, only if nothing else will do');

SELECT * FROM finish();
ROLLBACK;
