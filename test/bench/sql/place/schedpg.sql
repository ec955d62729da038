\set request random(1, :requests)
SELECT best.host
FROM requests r,
     sched_place(r.resources, require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}',
                 top => 10) best
WHERE r.id = :request;
