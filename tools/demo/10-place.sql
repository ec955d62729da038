-- The fleet is a table.
SELECT tags, count(*) AS hosts, sum(capacity) AS capacity
FROM sched_hosts GROUP BY tags ORDER BY hosts DESC, tags;

-- Where could this go? It needs a GPU, cannot use a P100 and prefers a T4.
SELECT * FROM sched_place('cpu=8, memory=32Gi, gpu=1',
    exclude_tags => '{P100}', prefer_tags => '{T4}', top => 3);

-- Conditions see each host's attributes. The provider "pack" favours the tightest fit.
SELECT * FROM sched_place('cpu=8, memory=32Gi',
    condition => 'host.rack >= 10 && host.rack < 20', provider => 'pack', top => 3);

-- Why not the others?
SELECT ok, predicate, count(*) AS hosts, min(reason) AS for_example
FROM sched_explain('cpu=80, memory=32Gi, gpu=4', exclude_tags => '{P100}')
GROUP BY ok, predicate ORDER BY hosts DESC;

-- What if every T4 host were down? Answers follow the transaction.
BEGIN;
UPDATE sched_hosts SET enabled = false WHERE 'T4' = ANY (tags);
SELECT * FROM sched_place('cpu=8, memory=32Gi, gpu=1',
    exclude_tags => '{P100}', prefer_tags => '{T4}', top => 3);
ROLLBACK;
