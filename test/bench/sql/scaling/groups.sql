-- size() placement groups, each with a job of two instances.
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, 'cpu=64', jsonb_build_object('rack', n / 20) FROM generate_series(1, 5000) n;
CALL step('insert the groups', $$INSERT INTO sched_placement_groups (name, policy, topology)
                                 SELECT 'g' || n, 'apart', 'rack' FROM generate_series(1, size() + 200) n$$);
CALL step('submit their jobs', $$SELECT FROM generate_series(1, size()) n,
                                 sched_submit('j' || n, 'cpu=1', count => 2, placement_groups => ARRAY['g' || n])$$);
\connect
CALL step('first call', $$SELECT sched_place('cpu=1')$$);
CALL step('submit', $$SELECT sched_submit('k' || $1, 'cpu=1', placement_groups => ARRAY['g' || $1])$$, 100);
CALL step('check', 'SELECT sched_check()');
CALL step('delete a group', $$DELETE FROM sched_placement_groups WHERE name = 'g' || size() + $1$$, 100);
SELECT FROM generate_series(1, size() / 10) n, sched_submit('p' || n, 'cpu=64', mode => 'batch');
CALL step('delete a group beside a backlog', $$DELETE FROM sched_placement_groups WHERE name = 'g' || size() + 100 + $1$$, 100);
