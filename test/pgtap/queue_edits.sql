-- An edit of a queue keeps the accounts where it can, and computes them again where it must.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity) VALUES ('h', 'cpu=64, gpu=8');
INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root', NULL, '*'), ('root.a', 'cpu=4', NULL), ('root.b', NULL, NULL);
SELECT count(*) FROM sched_submit('a', 'cpu=4, gpu=2', queue => 'root.a');
SELECT count(*) FROM sched_submit('b', 'cpu=4', queue => 'root.b');

CREATE TEMP TABLE before AS SELECT ctid AS version FROM sched_queue_accounts WHERE key = 'root.a';
UPDATE sched_queues SET max = 'cpu=5', guaranteed = 'cpu=1' WHERE path = 'root.a';
SELECT is(ctid, (TABLE before), 'a new amount leaves the account alone') FROM sched_queue_accounts WHERE key = 'root.a';
SELECT is_empty($$SELECT sched_submit('more', 'cpu=2', queue => 'root.a', mode => 'try')$$, 'what was held still counts');
SELECT isnt_empty($$SELECT sched_submit('more', 'cpu=1', queue => 'root.a', mode => 'try')$$, 'against the new amount');

UPDATE sched_queues SET max = 'gpu=2' WHERE path = 'root.a';
SELECT is_empty($$SELECT sched_submit('gpu', 'gpu=1', queue => 'root.a', mode => 'try')$$, 'a newly limited resource is counted');

UPDATE sched_queues SET max_jobs = 1 WHERE path = 'root.b';
SELECT is_empty($$SELECT sched_submit('second', 'cpu=1', queue => 'root.b', mode => 'try')$$, 'and so are the jobs under a new limit');
SELECT is_empty('SELECT * FROM sched_check()', 'the accounts are right');

SELECT * FROM finish();
ROLLBACK;
