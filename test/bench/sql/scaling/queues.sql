-- size() users, each with a queue of their own that a rule creates.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64' FROM generate_series(1, 5000) n;
INSERT INTO sched_queues (path, leaf, submit_acl, template)
VALUES ('root', false, '*', NULL), ('root.users', false, '*', '{"resources": {"max": "cpu=4"}}');
INSERT INTO sched_queue_rules (position, rule, create_queue, parent)
VALUES (1, 'user', true, '{"name": "fixed", "value": "root.users"}');
CREATE FUNCTION submit_for_all(prefix text, mode text) RETURNS bigint
RETURN (SELECT count(*)
        FROM generate_series(1, size()) n, sched_submit(prefix || n, 'cpu=1', count => 2, owner => 'u' || n, mode => mode));

CALL step('submit for each', $$SELECT submit_for_all('j', 'now')$$);
SELECT submit_for_all('p', 'batch');
CALL step('`wait` beside jobs that fit', $$SELECT sched_submit('w' || $1, 'cpu=1', owner => 'new' || $1, mode => 'wait')$$, 3);
CALL step('cycle', 'SELECT sched_run()');
SELECT submit_for_all('o', 'batch');
CALL step('cycle over quota', 'SELECT sched_run()');
SELECT expect(count(*) = size(), 'one job of each user waits') FROM sched_jobs WHERE state = 'pending';
CALL step('`wait` beside jobs over quota', $$SELECT sched_submit('x' || $1, 'cpu=1', owner => 'new' || $1, mode => 'wait')$$, 3);
CALL step('claim beside jobs over quota', $$SELECT sched_submit('y' || $1, 'cpu=1', owner => 'late' || $1)$$, 20);
CALL step('usage of one queue', $$SELECT * FROM sched_queue_usage WHERE path = 'root.users.u5'$$, 3);
CALL step('update one queue', $$UPDATE sched_queues SET max = sched_resources('cpu', 20 + $1) WHERE path = 'root.users.u5'$$, 3);
CALL step('check', 'SELECT sched_check()');
CALL step('release all', 'SELECT sched_release(name) FROM sched_jobs');
CALL step('sweep', 'SELECT sched_sweep_queues()');
