-- Returns the rows compared, and those in which a condition gives other hosts than the same filter in SQL does.
WITH limits AS (
    SELECT most, ARRAY(SELECT name FROM sched_hosts WHERE (attributes ->> 'load')::float8 < most) AS passing
    FROM unnest('{0.001, 0.3}'::float8[]) most
)
SELECT count(*), count(*) FILTER (WHERE (by_name.host = by_text.host AND by_name.host = by_attribute.host) IS NOT TRUE)
FROM limits, LATERAL (SELECT * FROM sched_place('cpu=4', hosts => passing)) by_name
LEFT JOIN LATERAL sched_place('cpu=4', condition => 'host.load < ' || most) by_text USING (rank)
LEFT JOIN LATERAL sched_place('cpu=4', condition => 'host.load < server.limit',
                              attributes => jsonb_build_object('limit', most)) by_attribute USING (rank);
