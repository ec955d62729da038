-- The limit of 256 names is on one value, not on the fleet, so the cycle and the views work with 300 in use.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, format('cpu=8, volume-%s=1', n)::sched_resources FROM generate_series(1, 300) n;
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.a', '*'), ('root.b', '*'), ('root.c', '*');
SELECT FROM generate_series(1, 300) n, sched_submit('v' || n, format('volume-%s=1', n)::sched_resources, queue => 'root.a');
SELECT FROM unnest('{b,c}'::text[]) q, sched_submit(q, 'cpu=1', queue => 'root.' || q, mode => 'batch');
SELECT FROM sched_run();
SELECT count(*) = 302 AND state_of('SELECT * FROM sched_overview') = 'ok' FROM sched_placements;
