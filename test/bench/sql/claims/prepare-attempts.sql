CREATE SEQUENCE job_numbers;

-- A submit in mode now, whose error says why each host is out. pgbench would stop at that error, so it is caught here.
-- A request that must not fit is short of cpu on some hosts, and of GPUs on all.
CREATE FUNCTION attempt(resources sched_resources, fits boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sched_submit('claim-' || nextval('job_numbers'),
                         CASE WHEN fits THEN resources ELSE resources + 'cpu=60, gpu=9' END,
                         require_tags => '{gpu}', exclude_tags => '{P100}', prefer_tags => '{T4}');
    ASSERT fits, 'a request that fits nowhere was granted';
EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' THEN
    IF fits THEN
        RAISE;
    END IF;
END $$;
