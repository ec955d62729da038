-- A team that fills the CPUs, which nobody else wants, leaves its sister team half of the GPUs, even with more CPU work waiting.
INSERT INTO sched_hosts (name, capacity) VALUES ('plain', 'cpu=8'), ('cards', 'gpu=6');
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.lab', '*'), ('root.shop', '*'), ('root.shop.reports', '*'), ('root.shop.vision', '*');
SELECT FROM sched_submit('reports', 'cpu=1', count => 20, min_count => 1, queue => 'root.shop.reports', mode => 'wait');
SELECT FROM sched_submit('vision', 'gpu=1', count => 20, min_count => 1, queue => 'root.shop.vision', mode => 'batch');
SELECT FROM sched_submit('lab', 'gpu=1', count => 20, min_count => 1, queue => 'root.lab', mode => 'batch');
SELECT FROM sched_run();
SELECT count(*) FILTER (WHERE job = 'vision') = 3 AND count(*) FILTER (WHERE job = 'lab') = 3 FROM sched_placements;
