-- Every case of test/cases/preemption.jsonl, in each of the three ways that a job can preempt.
-- The cases restate scenarios of other schedulers. "victims" and "host" are what trying every plan gives under our rules.
BEGIN;
\ir life.psql

-- CSV with a quote and a delimiter that JSON cannot hold reads each line as it stands.
CREATE TEMP TABLE cases (line serial, body jsonb);
\copy cases (body) FROM 'test/cases/preemption.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- The running jobs start one second apart, and do not come back once they are evicted. One case overbooks a host.
CREATE PROCEDURE set_up(body jsonb) LANGUAGE plpgsql AS $$
DECLARE
    resident jsonb;
BEGIN
    INSERT INTO sched_hosts (name, capacity)
    SELECT * FROM jsonb_to_recordset(body->'hosts') AS h (name text, capacity sched_resources);
    INSERT INTO sched_queues (path, guaranteed, max, properties, submit_acl)
    SELECT *, '*' FROM jsonb_to_recordset(body->'queues')
        AS q (path text, guaranteed sched_resources, max sched_resources, properties jsonb);
    FOR resident IN SELECT r FROM jsonb_array_elements(body->'running') AS r ORDER BY r->'started' LOOP
        CALL clock((resident->'started')::integer);
        PERFORM sched_submit(resident->>'job', (resident->>'resources')::sched_resources, hosts => ARRAY[resident->>'host'],
                             priority => (resident->'priority')::integer, queue => resident->>'queue',
                             options => '{"restart": false}', force => true);
    END LOOP;
END $$;

-- Each case is undone by the exception that ends it.
CREATE FUNCTION result(body jsonb, way text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    asker jsonb := body->'incoming';
    old_problems text[];
    result jsonb;
BEGIN
    CALL set_up(body);
    old_problems := ARRAY(SELECT problem FROM sched_check());
    PERFORM set_config('schedpg.stop_grace', CASE way WHEN 'cycle' THEN '0' ELSE '30s' END, true);
    CALL clock(100);
    PERFORM sched_submit(asker->>'job', (asker->>'resources')::sched_resources, count => (asker->'count')::integer,
                         priority => (asker->'priority')::integer, queue => asker->>'queue',
                         mode => CASE way WHEN 'submit' THEN 'try' ELSE 'wait' END,
                         options => CASE way WHEN 'submit' THEN '{"evict_others": true}'::jsonb END);
    IF way <> 'submit' THEN
        PERFORM cycle(130);
    END IF;
    IF way = 'grace' THEN
        PERFORM cycle(160);
    END IF;
    result := jsonb_build_object(
        'victims', ARRAY(SELECT job FROM sched_history WHERE (outcome, detail) = ('preempted', asker->>'job') ORDER BY job),
        'host', (SELECT host FROM sched_placements WHERE job = asker->>'job'),
        'untouched', (SELECT count(*) FROM sched_placements WHERE job <> asker->>'job' AND state = 'active'),
        'problems', ARRAY(SELECT problem FROM sched_check() EXCEPT ALL SELECT unnest(old_problems)));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN result;
END $$;

CREATE FUNCTION expected(body jsonb) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object(
    'victims', ARRAY(SELECT job FROM jsonb_array_elements_text(body->'victims') AS job ORDER BY job COLLATE "C"),
    'host', body->'host',
    'untouched', jsonb_array_length(body->'running') - jsonb_array_length(body->'victims'),
    'problems', '[]'::jsonb);

SET LOCAL schedpg.preemption = on;
SELECT plan(3 * 38);

SELECT is(result(body, way), expected(body), format('line %s, %s: %s', line, way, substring(body->>'source' FROM ': (.*)')))
FROM cases, unnest('{cycle, grace, submit}'::text[]) AS way ORDER BY line, way;

SELECT * FROM finish();
ROLLBACK;
