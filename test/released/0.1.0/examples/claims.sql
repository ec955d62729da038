CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=8'), ('h2', 'cpu=8'), ('h3', 'cpu=4');

SELECT * FROM sched_submit('web', 'cpu=2', count => 3);

-- Example
SELECT * FROM sched_submit('db', 'cpu=8', exclude_hosts => '{h1}');

-- Example
SELECT instance, host, state FROM sched_move('web', 2, host => 'h1') WHERE instance = 2;

-- Example
SELECT instance, host, state FROM sched_confirm('web');

-- Example
SELECT host, state FROM sched_submit('build', 'cpu=4', hold => '5 minutes');
SELECT host, state FROM sched_confirm('build');

-- Example
UPDATE sched_hosts SET capacity = 'cpu=2' WHERE name = 'h1';
SELECT * FROM sched_check();

