-- The most private memory of any client's backend, and the size of schedpg's tables with their indexes, in MB.
SELECT (SELECT max(substring(pg_read_file('/proc/' || pid || '/status') FROM 'RssAnon:\s*(\d+)')::numeric) / 1024
        FROM pg_stat_activity WHERE application_name = 'pgbench'),
       (SELECT sum(pg_total_relation_size(oid)) / 2 ^ 20 FROM pg_class WHERE relkind = 'r' AND relname LIKE 'sched\_%');
