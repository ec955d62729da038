-- A plugin may do what a parallel query forbids, so no query that can call one goes parallel.
BEGIN;
SELECT plan(3);

INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=8');
CREATE FUNCTION careful(host jsonb, server jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN current_setting('no.such')::boolean;
EXCEPTION WHEN undefined_object THEN
    RETURN true;
END $$;
SELECT FROM sched_register_predicate('careful', 'careful'), sched_register_provider('careful', '{careful}', '{}');
SELECT FROM sched_submit('j', 'cpu=1', provider => 'careful');
CREATE TABLE many AS SELECT generate_series(1, 1000) AS n;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;

SELECT count(*) AS placed FROM many, sched_place('cpu=1', provider => 'careful') WHERE n <= 2 \gset
SELECT count(*) AS explained FROM many, sched_explain('cpu=1', provider => 'careful') WHERE n <= 2 AND ok \gset
SELECT count(*) AS of_job FROM many, sched_explain_job('j') WHERE n <= 2 AND ok \gset
SELECT is(:placed, 2, 'sched_place');
SELECT is(:explained, 2, 'sched_explain');
SELECT is(:of_job, 2, 'sched_explain_job');

SELECT * FROM finish();
ROLLBACK;
