-- Tags against Cloudpods' answers: each case expects a preference for every host, or null if it is out.
BEGIN;
SELECT plan(301);

CREATE TEMP TABLE cases (line integer GENERATED ALWAYS AS IDENTITY, body jsonb);
\copy cases (body) FROM 'test/cases/tags.jsonl' (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')
SELECT is(count(*), 150::bigint, 'the cases are loaded') FROM cases;

CREATE FUNCTION pg_temp.run_case(line integer, body jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    request record;
BEGIN
    DELETE FROM sched_dynamic_tags;
    DELETE FROM sched_hosts;
    DELETE FROM sched_tags;

    INSERT INTO sched_tags (name, default_strategy)
    SELECT * FROM jsonb_to_recordset(body -> 'tags') AS (name text, default_strategy text);
    INSERT INTO sched_dynamic_tags (name, tag, condition, enabled)
    SELECT 'rule-' || n, rule ->> 'tag', rule ->> 'condition', (rule -> 'enabled')::boolean
    FROM jsonb_array_elements(body -> 'dynamic') WITH ORDINALITY AS rules (rule, n);
    INSERT INTO sched_hosts (name, capacity, tags, attributes)
    SELECT name, 'cpu=1'::sched_resources, tags, attributes
    FROM jsonb_to_recordset(body -> 'hosts') AS (name text, tags text[], attributes jsonb);

    SELECT * INTO request FROM jsonb_to_record(body -> 'request')
        AS (require text[], exclude text[], prefer text[], avoid text[], attributes jsonb);

    RETURN QUERY
    SELECT is(coalesce(jsonb_object_agg(host, preference), '{}'), jsonb_strip_nulls(body -> 'expect'),
              format('line %s: sched_place', line))
    FROM sched_place('cpu=1', request.require, request.exclude, request.prefer, request.avoid,
                     attributes => request.attributes, top => 0);

    RETURN QUERY
    SELECT is(jsonb_object_agg(host, CASE WHEN ok THEN preference END), body -> 'expect',
              format('line %s: sched_explain', line))
    FROM sched_explain('cpu=1', request.require, request.exclude, request.prefer, request.avoid,
                       attributes => request.attributes);
END $$;

SELECT pg_temp.run_case(line, body) FROM (SELECT * FROM cases ORDER BY line) AS ordered;

SELECT * FROM finish();
ROLLBACK;
