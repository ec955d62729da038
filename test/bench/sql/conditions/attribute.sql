-- Each call brings a new limit, in billionths between :low and :high, as an attribute.
\set request random(1, :requests)
\set limit random(:low, :high)
SELECT best.host
FROM requests r,
     sched_place(r.resources, require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}',
                 condition => 'host.load < server.limit', attributes => jsonb_build_object('limit', :limit::float8 / 1e9),
                 top => 10) best
WHERE r.id = :request;
