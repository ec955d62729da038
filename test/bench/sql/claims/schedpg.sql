\set request random(1, :requests)
\set job :n * :clients + :client_id
\if :n = 0
SELECT wait_for_all(:clients) FROM sched_place('cpu=1', require_tags => '{gpu}', top => 1);
\else
SELECT placed.host
FROM requests r,
     sched_submit('claim-' || :job, r.resources, require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}',
                  mode => 'try') placed
WHERE r.id = :request;
\endif
\set n :n + 1
