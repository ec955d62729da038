-- Draining the target of a running migration leaves that move alone, so confirming it records where the VM really is.
INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=8'), ('b', 'cpu=8'), ('c', 'cpu=8');
SELECT FROM sched_submit('vm', 'cpu=2');
SELECT FROM sched_drain('a');
SELECT FROM sched_drain('b');
SELECT host = 'b' FROM sched_confirm('vm');
