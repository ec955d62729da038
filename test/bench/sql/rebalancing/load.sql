-- Reads hosts.csv and instances.csv. Each instance is a job of its own, since no two need ask for the same.
SET synchronous_commit = off;
CREATE EXTENSION schedpg;
\copy sched_hosts (name, capacity) FROM hosts.csv CSV
CREATE TEMPORARY TABLE instances (job text, resources sched_resources, host text, service text);
\copy instances FROM instances.csv CSV

INSERT INTO sched_placement_groups (name, policy)
SELECT DISTINCT service, 'apart' FROM instances WHERE service IS NOT NULL;

-- In many transactions, since one that rewrites a host's totals again and again gets slower each time.
DO $$
DECLARE
    each record;
BEGIN
    FOR each IN SELECT *, row_number() OVER () AS number FROM instances LOOP
        PERFORM sched_submit(each.job, each.resources, hosts => ARRAY[each.host], force => true,
                             placement_groups => string_to_array(each.service, ','));
        IF each.number % 200 = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END $$;
VACUUM ANALYZE;
