-- Divides by zero unless the job starts at once.
SELECT 1 / count(placed.host)
FROM nextval('job_numbers') n, sched_submit('new-' || n, 'cpu=10m', queue => queue_of(n), mode => :mode) placed;
