-- What an agent on each host would report.
\set host random(1, :hosts)
\set load random(0, 1000)
WITH counted AS (SELECT nextval('updates'))
UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('load', :load::int / 1000.0)
FROM counted WHERE name = host_name(:host);
