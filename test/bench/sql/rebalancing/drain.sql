-- Drains each host in turn, from the one with the fewest instances, and takes back a drain that leaves any behind.
DO $$
DECLARE
    drained text;
BEGIN
    FOR drained IN SELECT host FROM sched_host_usage ORDER BY instances, host LOOP
        PERFORM FROM sched_drain(drained) WHERE to_host IS NULL;
        IF FOUND THEN
            ROLLBACK;
        ELSE
            PERFORM sched_confirm(job) FROM sched_placements WHERE host = drained GROUP BY job;
            COMMIT;
        END IF;
    END LOOP;
END $$;
