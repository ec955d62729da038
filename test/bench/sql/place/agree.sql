-- Returns the number of rows compared, and the requests for which sched_place is wrong.
-- The filter and the preference are those of scan.sql. The score is least-allocated as documented: unlike the
-- scan's, it leaves out a resource that the request does not need.
CREATE FUNCTION pg_temp.candidates(r requests) RETURNS TABLE (id int, preference int, score float8)
LANGUAGE sql STABLE AS $$
    SELECT h.id, ('T4' = ANY (h.tags))::int,
           100 * (CASE WHEN r.cpu > 0 THEN (h.cpu - h.cpu_used - r.cpu)::float8 / h.cpu ELSE 0 END
                + CASE WHEN r.mem > 0 THEN (h.mem - h.mem_used - r.mem)::float8 / h.mem ELSE 0 END
                + CASE WHEN r.gpu > 0 THEN (h.gpu - h.gpu_used - r.gpu)::float8 / h.gpu ELSE 0 END)
               / (sign(r.cpu) + sign(r.mem) + sign(r.gpu))
    FROM hosts h
    WHERE h.cpu - h.cpu_used >= r.cpu AND h.mem - h.mem_used >= r.mem AND h.gpu - h.gpu_used >= r.gpu
      AND 'gpu' = ANY (h.tags) AND 'P100' <> ALL (h.tags)
$$;

-- Rounding may order near ties differently, so the host at each rank must be as good as the expected one.
WITH sample AS (
    SELECT r AS request FROM requests r ORDER BY hashint4(id) LIMIT :sample
), expected AS (
    SELECT (request).id AS request, best.*
    FROM sample, LATERAL (
        SELECT row_number() OVER (ORDER BY preference DESC, score DESC) AS rank, preference, score
        FROM pg_temp.candidates(request) ORDER BY rank LIMIT 10) best
), actual AS (
    SELECT (request).id AS request, p.rank, own.preference, own.score, p.score AS reported
    FROM sample
    CROSS JOIN sched_place((request).resources, require_tags => '{gpu}', exclude_tags => '{P100}',
                           prefer_tags => '{T4}', top => 10) p
    LEFT JOIN LATERAL (
        SELECT * FROM pg_temp.candidates(request) WHERE id = substr(p.host, 2)::int LIMIT 1) own ON true
)
SELECT count(*),
       string_agg(DISTINCT request::text, ', ') FILTER (WHERE (
           a.preference = e.preference AND abs(a.score - e.score) < 1e-6 AND abs(a.reported - e.score) < 1e-6
       ) IS NOT TRUE)
FROM expected e FULL JOIN actual a USING (request, rank);
