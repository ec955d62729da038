-- Prints an INSERT for every row of every table, derived ones too. Amounts keep the very bytes that they have on disk:
-- byteasend returns its argument as it is, so it converts either way without the type's own functions.
SET search_path = '';
CREATE FUNCTION pg_temp.bytes(sched.sched_resources) RETURNS bytea LANGUAGE internal STRICT AS 'byteasend';
SELECT $$CREATE FUNCTION pg_temp.amounts(bytea) RETURNS sched.sched_resources LANGUAGE internal STRICT AS 'byteasend';$$;

SELECT format($$SELECT 'INSERT INTO %1$s VALUES (' || concat_ws(', ', %2$s) || ');' FROM %1$s$$, c.oid::regclass,
              string_agg(format(CASE atttypid
                  WHEN 'sched.sched_resources'::regtype THEN $$'pg_temp.amounts(' || quote_nullable(pg_temp.bytes(%I)) || ')'$$
                  ELSE 'quote_nullable(%I)' END, attname), ', ' ORDER BY attnum))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind = 'r' AND relnamespace IN ('public'::regnamespace, 'sched'::regnamespace)
GROUP BY c.oid, relname ORDER BY relname \gexec
