-- 1,000 hosts with two cpus free, and a function that submits size() unlike jobs that need four.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64, memory=256Gi' FROM generate_series(1, 1000) n;
SELECT sched_submit('fill', 'cpu=62, memory=8Gi', count => 1000, queue => 'root.limited');
CREATE FUNCTION submit_backlog() RETURNS bigint
RETURN (SELECT count(*)
        FROM generate_series(1, size()) n,
             sched_submit('p' || n, format('cpu=4, memory=%sMi', 1000 + n)::sched_resources, queue => 'root.limited',
                          mode => 'batch'));
