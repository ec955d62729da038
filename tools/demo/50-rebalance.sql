-- 5. CONSOLIDATING AT NIGHT
--
-- Three services take a third of the cpus. The default provider spreads them.
SELECT job, count(*) AS instances
FROM (VALUES ('db', 32), ('search', 16), ('shop', 8)) AS services (name, cpus),
     sched_submit(name, sched_resources('cpu', cpus), mode => 'try',
                  count => (SELECT ceil(sum(capacity -> 'cpu') / 9 / cpus)::int
                            FROM sched_hosts))
GROUP BY job ORDER BY job;

SELECT * FROM sched_overview;

-- The demo's own view fleet_picture draws the hosts as bars, side by side.
SELECT line AS before FROM fleet_picture;

-- Ask for a few moves that would empty hosts. This changes nothing.
SELECT wave, job, instance, to_host, reason FROM sched_rebalance('pack', 3);

-- Now start as many as it takes, and confirm them. A real caller migrates the
-- instances in between, and repeats this until no rows come.
SELECT count(*) AS moves
FROM sched_rebalance('pack', 10000, apply => true) WHERE wave = 1;
SELECT count(DISTINCT job) AS jobs_confirmed
FROM (SELECT DISTINCT job AS name FROM sched_placements
      WHERE state = 'arriving') AS moving, sched_confirm(name);

SELECT line AS after FROM fleet_picture;
