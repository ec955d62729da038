-- Keeps :waiting small jobs pending that fit and need the plugin, so that the worker never runs out of work.
SELECT count(*)
FROM (SELECT nextval('feed_numbers') AS n
      FROM generate_series(1, :waiting - (SELECT count(*) FROM sched_jobs WHERE name LIKE 'fed-%' AND state = 'pending'))) fed,
     sched_submit('fed-' || n, format('cpu=10m, memory=%sKi', 100000 + n)::sched_resources, queue => queue_of(n),
                  provider => 'thrifty', mode => 'batch');

-- Jobs for the clients to release. They are small, so that the backlog stays.
SELECT setval('releases', nextval('job_numbers'));
SELECT count(*)
FROM (SELECT nextval('job_numbers') AS n FROM generate_series(1, :releases)) numbers,
     sched_submit('new-' || n, 'cpu=10m', queue => queue_of(n));
