CREATE EXTENSION schedpg;
-- Example
SELECT (SELECT count(*) FROM sched_check()) AS problems,
       (SELECT count(*) FROM pg_stat_activity
        WHERE backend_type = 'schedpg worker' AND datname = current_database()) AS workers,
       count(*) AS waiting_jobs,
       coalesce(now() - min(submitted_at), '0') AS longest_wait
FROM sched_jobs WHERE state <> 'placed';

