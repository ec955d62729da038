-- A confirmed job that loses its host comes back active, and no old hold ends it.
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=8');
SELECT FROM sched_submit('vm', 'cpu=4', hold => '300ms');
SELECT FROM sched_confirm('vm');
SELECT FROM sched_drain('h1', lost => true);
INSERT INTO sched_hosts (name, capacity) VALUES ('h2', 'cpu=8');
SELECT FROM sched_run();
SELECT FROM pg_sleep(0.4);
SELECT FROM sched_run();
SELECT count(*) = 1 FROM sched_placements WHERE state = 'active';
