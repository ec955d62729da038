-- One queue with a limit, and one without.
INSERT INTO sched_queues (path, max, submit_acl)
VALUES ('root', NULL, '*'), ('root.limited', 'cpu=1000000', NULL), ('root.free', NULL, NULL);
