-- Each call brings a new limit, in billionths between :low and :high, in the condition's text.
\set request random(1, :requests)
\set limit random(:low, :high)
SELECT best.host
FROM requests r,
     sched_place(r.resources, require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}',
                 condition => 'host.load < ' || :limit::float8 / 1e9, top => 10) best
WHERE r.id = :request;
