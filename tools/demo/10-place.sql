-- 1. ASKING WHERE WORK COULD GO
--
-- The fleet is a table.
SELECT tags, count(*) AS hosts, sum(capacity) AS capacity
FROM sched_hosts GROUP BY tags ORDER BY hosts DESC, tags;

-- The best three hosts for work that needs a GPU, cannot use a P100 and prefers
-- a T4. "fits" is how many such instances the host has room for.
SELECT rank, host, fits, free
FROM sched_place('cpu=8, memory=32Gi, gpu=1',
                 exclude_tags => '{P100}', prefer_tags => '{T4}', top => 3);

-- What if every T4 host were down? Answers follow the transaction.
BEGIN;
UPDATE sched_hosts SET enabled = false WHERE 'T4' = ANY (tags);
SELECT rank, host, fits, free
FROM sched_place('cpu=8, memory=32Gi, gpu=1',
                 exclude_tags => '{P100}', prefer_tags => '{T4}', top => 3);
ROLLBACK;
--
-- A condition sees each host's attributes. The provider "pack" favours the
-- tightest fit, where the default favours the emptiest host.
SELECT rank, host, fits, free
FROM sched_place('cpu=8, memory=32Gi', provider => 'pack', top => 3,
                 condition => 'host.rack >= 10 && host.rack < 20');

-- Which hosts could take a large instance, and why not the others?
SELECT ok, predicate, count(*) AS hosts, min(reason) AS for_example
FROM sched_explain('cpu=80, memory=32Gi, gpu=4', exclude_tags => '{P100}')
GROUP BY ok, predicate ORDER BY hosts DESC, predicate;
