-- A gang ends a lapsed hold that fills its quota, as one job of two instances does.
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=64');
INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root.a', '*', 'cpu=4');
SELECT FROM sched_submit('dead', 'cpu=4', queue => 'root.a', hold => '10ms');
SELECT FROM pg_sleep(0.1);
SELECT FROM sched_submit('g1', 'cpu=2', gang => 'g', gang_size => 2, queue => 'root.a');
SELECT state_of($$SELECT sched_submit('g2', 'cpu=2', gang => 'g', gang_size => 2, queue => 'root.a')$$) = 'ok';
