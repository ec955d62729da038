-- Reads hosts.csv and jobs.csv. The jobs have the provider `pack`, which is the best one for a drain that is to free hosts.
CREATE EXTENSION schedpg;
\copy sched_hosts (name, capacity) FROM hosts.csv CSV
CREATE TEMPORARY TABLE jobs (name text, resources sched_resources, count integer, host text, service text);
\copy jobs FROM jobs.csv CSV

INSERT INTO sched_placement_groups (name, policy)
SELECT DISTINCT service, 'apart' FROM jobs WHERE service IS NOT NULL;

DO $$
DECLARE
    job record;
BEGIN
    FOR job IN SELECT *, row_number() OVER () AS number FROM jobs LOOP
        PERFORM sched_submit(job.name, job.resources, count => job.count, hosts => ARRAY[job.host], force => true,
                             placement_groups => string_to_array(job.service, ','), provider => 'pack');
        IF job.number % 2000 = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END $$;
VACUUM ANALYZE;
