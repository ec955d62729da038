-- The first claim only warms the caches.
\set request random(1, :requests)
\set job :n * :clients + :client_id
\if :n = 0
BEGIN;
\endif
SELECT placed.host
FROM requests r,
     sched_submit('claim-' || :job, r.resources, require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}',
                  mode => 'try') placed
WHERE r.id = :request;
\if :n = 0
ROLLBACK;
SELECT wait_for_all(:clients);
\endif
\set n :n + 1
