-- The answer of sched_explain.
BEGIN;
SELECT no_plan();
\ir fleet.psql

SELECT is(ARRAY(SELECT json_object_keys(to_json(e)) LIMIT 10),
          '{host, ok, predicate, reason, permanent, preference, score, scores, tags, warnings}', 'the columns')
FROM sched_explain() AS e WHERE host = 'a';

SELECT is(pg_temp.explained(request, expression), expected, what)
FROM (VALUES
    ($$'cpu=9'$$, 'ok', 'false true true', 'one row for each host'),
    ($$'cpu=9'$$, 'predicate', 'capacity - -', 'only a host that failed has a predicate'),
    ($$'cpu=9'$$, 'reason', 'needs cpu=9, has 8 free - -', 'the reason has the figures'),
    ($$'memory=48Gi'$$, 'reason', 'needs memory=48Gi, has 32Gi free - -', 'in the resource''s units'),
    ($$'gpu=0.5', hosts => '{a}'$$, $$reason = 'needs gpu=0.5, has 0 free'$$, 'true false false', 'an unlisted resource'),
    ($$'cpu=1', options => '{"overrides": {"fast": "cpu=33"}}'$$, 'reason', '- - needs cpu=33, has 32 free',
     'the reason has the overridden need'),
    ($$'cpu=33'$$, 'permanent', 'true true true', 'too little allocatable is permanent'),
    ($$require_tags => '{unknown}'$$, 'permanent', 'true true true', 'so is a missing tag'),
    ($$require_tags => '{fast}'$$, $$reason ~ 'fast'$$, 'true true -', 'the reason names the missing tag'),
    ($$require_tags => '{fast}', exclude_tags => '{ssd}'$$, $$reason ~ 'ssd'$$, 'true false true', 'exclude is reported first'),
    ($$exclude_hosts => '{b}'$$, 'predicate', '- hosts -', 'exclude_hosts fails as "hosts"'),
    ($$prefer_tags => '{ssd, fast}'$$, 'preference', '1 0 2', 'preference'),
    ($$'cpu=16'$$, 'score', '- 0 50', 'only a host that passed has a score'),
    ($$'cpu=4'$$, $$(scores -> 'least-allocated')::float8$$, '50 75 87.5', 'scores has each priority''s part'),
    ($$'cpu=4'$$, $$scores - 'least-allocated'$$, '{} {} {}', 'and none for those that opted out'),
    ($$'cpu=4'$$, 'coalesce(cardinality(warnings), 0)', '0 0 0', 'a sound request has no warnings'),
    ($$condition => 'host.rack > 1'$$, 'predicate', 'condition - condition', 'a condition that errs is false'),
    ($$condition => 'host.rack > 1'$$, 'coalesce(cardinality(warnings), 0)', '0 0 1', 'and warns on that host'),
    ($$prefer_tags => '{sdd}'$$, $$warnings::text ~ 'sdd'$$, 'true true true', 'a tag that nothing defines warns')
) AS cases (request, expression, expected, what);

-- Tags and warnings

INSERT INTO sched_tags (name) VALUES ('declared');
INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('never', 'ruled', 'host.zone == "south"');
SELECT is(pg_temp.explained($$prefer_tags => '{declared, ruled, fast}'$$, 'coalesce(cardinality(warnings), 0)'), '0 0 0',
          'a row, a rule or a host defines a tag');

INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES
    ('by-rack', 'racked', 'host.rack > 0'), ('also-ssd', 'ssd', 'host.name == "a"');
SELECT is(pg_temp.explained('', 'ARRAY(SELECT unnest(tags) ORDER BY 1)'), '{racked,ssd} {racked} {fast,ssd}',
          'tags includes dynamic ones, once each, whether or not the request names them');
SELECT is(pg_temp.explained('', $$coalesce(warnings::text ~ 'by-rack', false)$$), 'false false true',
          'a dynamic tag that errs warns by name');
DELETE FROM sched_dynamic_tags;

INSERT INTO sched_tag_policies (name, tag, condition, strategy) VALUES ('by-size', 'ssd', 'server.size > 1', 'require');
SELECT is(pg_temp.explained('', $$warnings::text ~ 'by-size'$$), 'true true true', 'a policy that errs warns by name');
DELETE FROM sched_tag_policies;

-- The first predicate that fails. Host n passes the first n - 1 and fails all the rest.

DELETE FROM sched_hosts;
INSERT INTO sched_hosts (name, enabled, tags, attributes, capacity)
SELECT 'h' || n, n > 1, CASE WHEN n > 3 THEN '{wanted}' ELSE '{}' END::text[],
       jsonb_build_object('n', n, 'hypervisor', CASE WHEN n > 5 THEN 'kvm' ELSE 'esxi' END,
                          'resource_type', CASE WHEN n > 6 THEN 'shared' ELSE 'prepaid' END),
       sched_resources('cpu', n)
FROM generate_series(1, 9) AS n;

CREATE FUNCTION is_last(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN host ->> 'name' = 'h9';
DO $$ BEGIN
    PERFORM sched_register_predicate('a-last', 'is_last');
    PERFORM sched_register_provider('every-kind', '{a-last, resource-type, hypervisor}', '{least-allocated}');
END $$;

SELECT is(pg_temp.explained($$'cpu=8', require_tags => '{wanted}', condition => 'host.n > 4', exclude_hosts => '{h1, h2}',
                              attributes => '{"hypervisor": "kvm", "resource_type": "shared"}', provider => 'every-kind'$$,
                            $$CASE WHEN reason <> '' THEN predicate END$$),
          'enabled hosts tags condition hypervisor resource-type capacity a-last -',
          'predicates run in order, and each gives a reason');

SELECT set_eq(format('SELECT host, preference, score FROM sched_explain(%s) WHERE ok', request),
              format('SELECT host, preference, score FROM sched_place(%s, top => 0)', request),
              format('explain agrees with place on (%s)', request))
FROM unnest(ARRAY[
    $$'cpu=2.7', avoid_tags => '{wanted}'$$,
    $$'cpu=1', provider => 'pack', condition => 'host.n % 2 == 0'$$,
    $$'cpu=1', options => '{"overrides": {"wanted": "cpu=6"}}'$$
]) AS request;

SELECT * FROM finish();
ROLLBACK;
