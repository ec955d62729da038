\set request random(:first, :last)
SELECT best.host
FROM requests r,
     sched_place(r.resources, require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}',
                 condition => 'host.zone != server.zone', attributes => jsonb_build_object('zone', r.id % 3),
                 top => 10) best
WHERE r.id = :request;
