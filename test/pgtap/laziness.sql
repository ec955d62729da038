-- How often users' predicates are called, and how much memory the columns take in a cycle.
BEGIN;
SELECT no_plan();

INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT 'h' || i, format('cpu=%s', 100 + i)::sched_resources, ARRAY['t' || i], jsonb_build_object('serial', i)
FROM generate_series(1, 2000) AS i;

CREATE SEQUENCE calls;
CREATE FUNCTION is_odd(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN CASE WHEN nextval('calls') > 0 THEN (host ->> 'serial')::integer % 2 = 1 END;
CREATE FUNCTION smallness(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN CASE WHEN (host ->> 'serial')::integer % 2 = 1 THEN -(host ->> 'serial')::float8 END;
CREATE FUNCTION calls_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before bigint := nextval('calls');
    hosts text;
BEGIN
    EXECUTE format('SELECT string_agg(host, '' '') FROM %s', query) INTO hosts;
    RETURN format('%s: %s calls', hosts, currval('calls') - before);
END $$;

DO $$ BEGIN
    PERFORM sched_register_predicate('odd', 'is_odd');
    PERFORM sched_register_priority('small', 'smallness');
    PERFORM sched_register_provider('odd', '{odd}', '{least-allocated}');
    PERFORM sched_register_provider('small', '{odd}', '{small}');
END $$;

SELECT is(calls_of(query), expected, what)
FROM (VALUES
    ($$sched_place('cpu=1', provider => 'odd', top => 3)$$, 'h1999 h1997 h1995: 6 calls',
     'a predicate is called from the best host down'),
    ($$sched_place('cpu=1', provider => 'odd', condition => 'host.serial < 1000', top => 1)$$, 'h999: 1 calls',
     'and not for a host that the condition refuses'),
    ($$sched_submit('one', 'cpu=1', provider => 'odd')$$, 'h1999: 2 calls', 'a claim does the same'),
    ($$sched_place('cpu=1', provider => 'small', top => 1)$$, 'h1: 2000 calls',
     'a priority of the user''s rates all the hosts that the predicate admits, and no other')
) AS cases (query, expected, what);

SET LOCAL schedpg.fleet_copy = off;
SELECT is(calls_of($$sched_place('cpu=1', provider => 'odd', top => 2)$$), 'h1997 h1995: 5 calls',
          'without the copy, the calls also go from the best host down');
RESET schedpg.fleet_copy;

-- The job that comes last has a predicate that notes the size of the columns.
CREATE SEQUENCE column_bytes;
CREATE FUNCTION notes_size(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN setval('column_bytes', (SELECT sum(total_bytes)::bigint FROM pg_backend_memory_contexts
                               WHERE name IN ('schedpg columns', 'schedpg idle fleet'))) > 0;
CREATE FUNCTION megabytes_in_cycle(arguments text, policy text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('column_bytes', 1000000000);
    EXECUTE format('SELECT count(*) FROM generate_series(1, 4000) AS i, sched_submit(''job'' || i, %s, mode => ''batch'')',
                   arguments);
    PERFORM sched_submit('last', 'cpu=1', provider => 'size', mode => 'batch');
    PERFORM sched_run(policy => policy);
    RAISE 'undo';
EXCEPTION WHEN raise_exception THEN
    RETURN currval('column_bytes') / 1024 / 1024;
END $$;

DO $$ BEGIN
    PERFORM sched_register_predicate('size', 'notes_size');
    PERFORM sched_register_provider('size', '{size}', '{}');
END $$;

SELECT cmp_ok(megabytes_in_cycle(arguments, policy), '<', 24::bigint, what)
FROM (VALUES
    ($$format('cpu=1, licence%s=1', i)::sched_resources$$, 'score', 'jobs with their own resources'),
    ($$'cpu=1', prefer_tags => ARRAY['t' || i]$$, 'score', 'jobs with their own tags'),
    ($$'cpu=1', prefer_tags => ARRAY['t' || i]$$, 'first-fit', 'the same under a batch policy')
) AS cases (arguments, policy, what);

SELECT * FROM finish();
ROLLBACK;
