-- Built-in providers, and predicates, priorities and providers of the user's own.
BEGIN;
SELECT no_plan();
\ir fleet.psql

-- Built in

SELECT ok(builtin AND predicates @> p AND predicates <@ p AND priorities @> q AND priorities <@ q,
          format('the provider %s is built in', name))
FROM (VALUES
    ('default', '{hypervisor, resource-type}'::text[], '{least-allocated, avoid-same-host, creating}'::text[]),
    ('baremetal', '{resource-type, whole-host}', '{}'),
    ('pack', '{hypervisor, resource-type}', '{most-allocated}')
) AS expected (name, p, q) LEFT JOIN sched_providers USING (name);
SELECT set_has($$SELECT kind, name FROM sched_plugins WHERE builtin AND description <> ''$$,
               $$SELECT 'predicate', unnest('{hypervisor, resource-type, whole-host}'::text[]) UNION ALL
                 SELECT 'priority', unnest('{least-allocated, most-allocated, avoid-same-host, creating, capacity,
                                             low-load}'::text[])$$, 'the built-in plugins');

UPDATE sched_hosts SET attributes = attributes || '{"hypervisor": "kvm", "resource_type": "shared"}' WHERE name = 'a';
UPDATE sched_hosts SET attributes = attributes || '{"hypervisor": "esxi", "resource_type": "prepaid"}' WHERE name = 'b';

SELECT is(pg_temp.placed(request, $$host || '=' || score$$), expected, what)
FROM (VALUES
    ($$'cpu=4', provider => 'default'$$, 'c=87.5 b=75 a=50', 'default spreads'),
    ($$'cpu=4', provider => 'DefaultProvider'$$, 'c=87.5 b=75 a=50', 'DefaultProvider is default'),
    ($$'cpu=4', provider => 'pack'$$, 'a=50 b=25 c=12.5', 'pack is 100 minus that'),
    ($$provider => 'pack'$$, 'a=0 b=0 c=0', 'also for an empty request'),
    ($$attributes => '{"hypervisor": "kvm"}'$$, 'a=100 c=100', 'hypervisor: equal or lacking'),
    ($$attributes => '{"resource_type": "prepaid"}'$$, 'b=100 c=100', 'resource-type: equal or lacking'),
    ($$attributes => '{"hypervisor": "kvm"}', provider => 'pack'$$, 'a=0 c=0', 'pack has the same predicates'),
    ($$'cpu=16, memory=64Gi', provider => 'baremetal'$$, 'b=0', 'whole-host needs equal amounts'),
    ($$'cpu=16, memory=64Gi', provider => 'BaremetalProvider'$$, 'b=0', 'BaremetalProvider is baremetal'),
    ($$'cpu=16, memory=32Gi', provider => 'baremetal'$$, '', 'of both cpu and memory'),
    ($$'cpu=16, memory=64Gi', provider => 'baremetal', attributes => '{"hypervisor": "kvm"}'$$, 'b=0',
     'baremetal ignores the hypervisor')
) AS cases (request, expected, what);

SELECT is(pg_temp.placed($$'cpu=8, memory=32Gi', prefer_tags => '{ssd}', provider => 'baremetal'$$, '(preference, fits)'),
          '(1,1)', 'tags count under a provider with no priorities');

-- The user's own

CREATE TABLE host_facts (name text PRIMARY KEY, healthy boolean, price float8, slots integer);
INSERT INTO host_facts VALUES ('a', true, 10, 1), ('b', true, 0, 100), ('c', false, 5, 0);

CREATE FUNCTION is_healthy(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT healthy FROM host_facts WHERE name = host ->> 'name');
CREATE FUNCTION has_slots(host jsonb, server jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_build_object('ok', slots > 0, 'reason', 'no slots', 'fits', slots)
        FROM host_facts WHERE name = host ->> 'name');
CREATE FUNCTION price(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql STABLE
RETURN (SELECT price FROM host_facts WHERE name = host ->> 'name');
CREATE FUNCTION lowest_first(raw float8[]) RETURNS float8[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT 100 - 2 * value FROM unnest(raw) AS value);
CREATE FUNCTION last_if_asked(server jsonb, hosts text[]) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN (SELECT to_jsonb(max(host)) FROM unnest(hosts) AS host WHERE server ? 'ask');
CREATE FUNCTION is_state(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN host -> 'name' = server -> 'state';
CREATE FUNCTION state_bonus(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN is_state(host, server)::integer;
CREATE FUNCTION show_arguments(host jsonb, server jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('ok', false, 'reason', jsonb_build_object('host', host, 'server', server)::text);
CREATE FUNCTION errs_on_b(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN 1 / price(host, server) > 0;
CREATE FUNCTION wrong_length(raw float8[]) RETURNS float8[] LANGUAGE sql IMMUTABLE RETURN raw[1:1];
CREATE FUNCTION coin_toss(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql VOLATILE RETURN random() < 0.5;
CREATE SCHEMA "My Rules";
CREATE FUNCTION "My Rules"."Is East"(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN host ->> 'zone' = 'east';

DO $$ BEGIN
    PERFORM sched_register_predicate('healthy', 'is_healthy');
    PERFORM sched_register_predicate('slots', 'has_slots');
    PERFORM sched_register_predicate('last', 'is_state', pre => 'last_if_asked');
    PERFORM sched_register_predicate('show', 'show_arguments');
    PERFORM sched_register_predicate('errs', 'errs_on_b');
    PERFORM sched_register_predicate('east', '"My Rules"."Is East"');
    PERFORM sched_register_priority('dear', 'price', weight => 2);
    PERFORM sched_register_priority('cheap', 'price', reduce => 'lowest_first');
    PERFORM sched_register_priority('bonus', 'state_bonus', pre => 'last_if_asked');
    PERFORM sched_register_priority('short', 'price', reduce => 'wrong_length');

    -- A provider for each, under the same name.
    PERFORM sched_register_provider(name, ARRAY[name], '{}')
    FROM unnest('{healthy, slots, last, show, errs, east}'::text[]) AS name;
    PERFORM sched_register_provider(name, '{}', ARRAY[name])
    FROM unnest('{dear, cheap, bonus, short, capacity, low-load}'::text[]) AS name;

    PERFORM sched_register_provider('bare', '{}', '{}');
    PERFORM sched_register_provider('two-predicates', '{slots, healthy}', '{}');
    PERFORM sched_register_provider('mixed', '{}', '{dear, least-allocated}', '{"dear": 3, "least-allocated": 2}');
END $$;

SELECT is(pg_temp.placed(request, $$host || '=' || score$$), expected, what)
FROM (VALUES
    ($$'cpu=4'$$, 'c=87.5 b=75 a=50', 'a plugin acts only through a provider'),
    ($$'cpu=9', exclude_tags => '{fast}', provider => 'bare'$$, 'b=0', 'capacity and filters hold under every provider'),
    ($$provider => 'healthy'$$, 'a=0 b=0', 'a predicate reads a table'),
    ($$provider => 'east'$$, 'a=0 c=0', 'a function''s name may be qualified and quoted'),
    ($$provider => 'last'$$, 'a=0 b=0 c=0', 'a predicate opts out when pre gives NULL'),
    ($$provider => 'last', attributes => '{"ask": 1}'$$, 'c=0', 'what pre gives arrives as server.state'),
    ($$provider => 'last', attributes => '{"ask": 1}', exclude_tags => '{fast}'$$, 'b=0', 'pre sees the hosts that passed'),
    ($$provider => 'errs', exclude_hosts => '{b}'$$, 'a=0 c=0', 'fits sees only hosts that passed'),
    ($$provider => 'dear'$$, 'a=200 c=100 b=0', 'values are scaled onto 0 to 100, then weighted'),
    ($$provider => 'dear', exclude_hosts => '{a}'$$, 'c=200 b=0', 'over the hosts that passed'),
    ($$provider => 'dear', avoid_tags => '{ssd}'$$, 'b=0 a=200 c=100', 'preference outranks any score'),
    ($$provider => 'cheap'$$, 'b=100 c=90 a=80', 'reduce replaces the scaling'),
    ($$'cpu=99', provider => 'cheap'$$, '', 'a priority with no hosts to score'),
    ($$provider => 'bonus'$$, 'a=0 b=0 c=0', 'a priority opts out when pre gives NULL'),
    ($$provider => 'bonus', attributes => '{"ask": 1}'$$, 'c=100 a=0 b=0', 'map sees server.state'),
    ($$'cpu=4', provider => 'mixed'$$, 'a=400 c=325 b=150', 'a provider''s weights replace the plugins''')
) AS cases (request, expected, what);

SELECT is(pg_temp.placed($$'cpu=4', provider => 'capacity'$$), 'c b a', 'capacity favours the host that fits most');
SELECT is(pg_temp.placed($$'cpu=4', provider => 'low-load'$$, 'score > 0'), 'true true true', 'low-load favours idle hosts');
SELECT is(pg_temp.placed($$'cpu=4', provider => 'slots'$$, 'fits'), '1 4', 'fits is the least of all bounds');
SELECT is(pg_temp.placed($$provider => 'slots'$$, 'fits'), '1 100', 'a predicate bounds an empty request');
SELECT is(pg_temp.explained($$provider => 'slots'$$, $$predicate || ': ' || reason$$), '- - slots: no slots',
          'a predicate gives its reason');
SELECT is(pg_temp.explained($$provider => 'two-predicates'$$), '- - healthy', 'predicates run in name order');
SELECT is(scores, '{"dear": 300, "least-allocated": 100}', 'scores has the weighted parts')
FROM sched_explain('cpu=4', provider => 'mixed') WHERE host = 'a';
SELECT ok(reason::jsonb @> '{"host": {"name": "a", "zone": "east", "tags": ["ssd"], "instances": 0, "used": {},
                                      "allocatable": {"cpu": 8}, "free": {"memory": 34359738368}},
                             "server": {"team": "ml", "resources": {"cpu": 0.5}}}', 'plugins see what conditions see')
FROM sched_explain('cpu=500m', attributes => '{"team": "ml"}', provider => 'show') WHERE host = 'a';

SELECT results_eq($$SELECT weight, builtin FROM sched_plugins WHERE (kind, name) = ('priority', 'dear')$$,
                  'VALUES (2, false)', 'sched_plugins lists the user''s');
SELECT results_eq($$SELECT predicates = '{healthy}', cardinality(priorities), builtin FROM sched_providers
                    WHERE name = 'healthy'$$, 'VALUES (true, 0, false)', 'so does sched_providers');

-- Changes

UPDATE host_facts SET healthy = name = 'c';
SELECT is(pg_temp.placed($$provider => 'healthy'$$), 'c', 'a plugin''s answers are not kept');
UPDATE host_facts SET healthy = NULL;
SELECT is(pg_temp.placed($$provider => 'healthy'$$), '', 'NULL from a predicate does not pass');

SELECT lives_ok($$SELECT sched_register_predicate('healthy', 'has_slots')$$, 'a predicate is registered again');
SELECT is(pg_temp.placed($$provider => 'healthy'$$), 'a b', 'which replaces it');
SELECT lives_ok($$SELECT sched_register_priority('dear', 'price', 5)$$, 'a priority is registered again');
SELECT is(pg_temp.placed($$provider => 'dear'$$, 'score'), '500 250 0', 'which replaces it');
SELECT lives_ok($$SELECT sched_register_provider('dear', '{east}', '{cheap}')$$, 'a provider is registered again');
SELECT is(pg_temp.placed($$provider => 'dear'$$), 'c a', 'which replaces it');
SELECT lives_ok($$SELECT sched_register_priority('healthy', 'price')$$, 'each kind has its own names');
SELECT lives_ok(format($$SELECT sched_register_predicate(%L, 'is_healthy')$$, name), format('%L is a valid name', name))
FROM unnest('{a--b, 9z, Mixed-Case}'::text[]) AS name;

SELECT lives_ok($$SELECT sched_unregister('provider', 'bonus')$$, 'a provider is removed');
SELECT lives_ok($$SELECT sched_unregister('priority', 'bonus')$$, 'and then its priority');
SELECT lives_ok($$SELECT sched_unregister('predicate', '9z')$$, 'a predicate is removed');
SELECT is_empty($$SELECT FROM sched_plugins WHERE name IN ('bonus', '9z')$$, 'they leave the view');

-- Refusals

SELECT throws_ok(format($$SELECT sched_register_predicate(%L, 'is_healthy')$$, name), '22023', NULL,
                 format('%L is not a valid name', name))
FROM unnest('{"", a, a_b, -ab, ab-, "a b", éa}'::text[]) AS name;

SELECT throws_ok('SELECT ' || call, state, NULL, call)
FROM (VALUES
    ($$sched_register_predicate(repeat('n', 256), 'is_healthy')$$, '54000'),
    ($$sched_register_predicate(NULL, 'is_healthy')$$, '22023'),
    ($$sched_register_predicate('new', NULL)$$, '22023'),
    ($$sched_register_predicate('hypervisor', 'is_healthy')$$, '22023'),
    ($$sched_register_predicate('new', 'coin_toss')$$, '22023'),
    ($$sched_register_predicate('new', 'price')$$, '22023'),
    ($$sched_register_predicate('new', 'no_such_function')$$, '42704'),
    ($$sched_register_priority('a_b', 'price')$$, '22023'),
    ($$sched_register_priority('least-allocated', 'price')$$, '22023'),
    ($$sched_register_priority('new', 'is_healthy')$$, '22023'),
    ($$sched_register_provider('a_b', '{}', '{}')$$, '22023'),
    ($$sched_register_provider('default', '{}', '{}')$$, '22023'),
    ($$sched_register_provider('BaremetalProvider', '{}', '{}')$$, '22023'),
    ($$sched_register_provider('new', '{unknown}', '{}')$$, '42704'),
    ($$sched_register_provider('new', '{}', '{slots}')$$, '42704'),
    ($$sched_register_provider('new', '{}', '{cheap}', '{"cheap": "high"}')$$, '22023'),
    ($$sched_register_provider('new', '{}', '{cheap}', '[1]')$$, '22023'),
    ($$sched_unregister('predicate', 'slots')$$, '22023'),
    ($$sched_unregister('priority', 'cheap')$$, '22023'),
    ($$sched_unregister('provider', 'default')$$, '22023'),
    ($$sched_unregister('priority', 'low-load')$$, '22023'),
    ($$sched_unregister('filter', 'slots')$$, '22023'),
    ($$sched_unregister('predicate', 'unknown')$$, '42704'),
    ($$sched_place(provider => 'bonus')$$, '42704'),
    ($$sched_place(provider => 'errs')$$, '22012'),
    ($$sched_place(provider => 'short')$$, '22023')
) AS cases (call, state);

ALTER FUNCTION has_slots VOLATILE;
SELECT throws_ok($$SELECT sched_place(provider => 'slots')$$, '22023', NULL, 'a function that became VOLATILE');
DROP FUNCTION "My Rules"."Is East";
SELECT throws_ok($$SELECT sched_place(provider => 'east')$$, '42704', NULL, 'a function that was dropped');
SELECT is(pg_temp.placed(''), 'a b c', 'other providers still work');

SELECT * FROM finish();
ROLLBACK;
