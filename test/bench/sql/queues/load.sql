-- With :tree, 10 divisions of 10 teams of 10 queues under an open root. With :limits, each of those has a max.
CREATE EXTENSION schedpg;
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=96, memory=384Gi' FROM generate_series(1, :hosts) n;
CREATE SEQUENCE job_numbers;

INSERT INTO sched_queues (path, submit_acl, max)
SELECT concat('root', '.d' || division, '.t' || team, '.q' || leaf),
       CASE WHEN division IS NULL THEN '*' END,
       CASE WHEN division IS NOT NULL AND :limits THEN 'cpu=1M, memory=1Pi'::sched_resources END
FROM generate_series(0, 9) division, generate_series(0, 9) team, generate_series(0, 9) leaf
WHERE :tree
GROUP BY ROLLUP (division, team, leaf)
HAVING :tree;
