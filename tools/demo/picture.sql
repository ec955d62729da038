-- The fleet as a bar chart of the cpu in use, with the hosts from the fullest to the emptiest.
-- Each of the 68 bars shows the host at its middle, so that any fleet fits 80 columns.
CREATE VIEW fleet_picture AS
WITH loads AS (
    SELECT coalesce(used -> 'cpu', 0) / (allocatable -> 'cpu') AS load, instances
    FROM sched_host_usage WHERE (allocatable -> 'cpu') > 0
), bars AS (
    SELECT percentile_disc(ARRAY(SELECT (n - 0.5)::float8 / 68 FROM generate_series(1, 68) AS n))
           WITHIN GROUP (ORDER BY load DESC) AS loads
    FROM loads
), lines (height, line) AS (
    SELECT tenth,
           format('%4s |%s', CASE WHEN tenth % 5 = 0 THEN tenth * 10 || '%' END,
                  string_agg(CASE WHEN greatest(round(load * 10), sign(load)) >= tenth THEN '#' ELSE ' ' END, '' ORDER BY bar))
    FROM generate_series(1, 10) AS tenth, bars, unnest(loads) WITH ORDINALITY AS u (load, bar)
    GROUP BY tenth
    UNION ALL
    VALUES (0, '  0% +' || repeat('-', 68)),
           (-1, format('      %-34s%34s', 'cpu in use: fullest host', 'emptiest host'))
    UNION ALL
    SELECT -2, format('      %s hosts have work, and %s are idle',
                      count(*) FILTER (WHERE instances > 0), count(*) FILTER (WHERE instances = 0))
    FROM loads
)
SELECT line FROM lines ORDER BY height DESC;
