-- One job of size() instances, fifty to a host.
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, 'cpu=80', jsonb_build_object('zone', n % 3) FROM generate_series(1, size() / 50) n;
CALL step('submit', $$SELECT sched_submit('big', 'cpu=1', count => size())$$);
ANALYZE;
CALL step('release one', $$SELECT sched_release('big', $1)$$, 5);
CALL step('move one', $$SELECT sched_move('big', 100 + $1)$$, 5);
CALL step('confirm one', $$SELECT sched_confirm('big', 100 + $1)$$, 5);
CALL step('resize', $$SELECT sched_resize('big', count => size() + $1)$$, 3);
CALL step('drain a host', $$SELECT sched_drain('h' || $1)$$, 2);
CALL step('drain a lost host', $$SELECT sched_drain('h' || 2 + $1, lost => true)$$, 2);
CALL step('confirm a drain', $$SELECT FROM sched_drain('h5') d, sched_confirm(d.job, d.instance)$$);
CALL step('check', 'SELECT sched_check()');
CALL step('release', $$SELECT sched_release('big')$$);

UPDATE sched_hosts SET enabled = true WHERE NOT enabled;
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('balanced', 'balanced', 'zone');
INSERT INTO sched_placement_groups (name, policy, max_per_domain) VALUES ('apart', 'apart', 60);
INSERT INTO sched_placement_groups (name, policy, strict) VALUES ('soft', 'apart', false);
SELECT format('CALL step(%L, %L, before => %L)', name || ' group',
              format($$SELECT sched_submit('member', 'cpu=1', count => size() / 2, placement_groups => '{%s}')$$, name),
              $$SELECT sched_release('member')$$)
FROM sched_placement_groups ORDER BY name \gexec
