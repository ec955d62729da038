-- Static tags, default strategies, dynamic tags and tag policies.
BEGIN;
SELECT no_plan();
\ir fleet.psql

-- Each host that remains, with its preference.
CREATE FUNCTION pg_temp.steps(request text) RETURNS text LANGUAGE sql
RETURN pg_temp.placed(request, $$host || '=' || preference$$);

SELECT is(pg_temp.steps(request), expected, what)
FROM (VALUES
    ($$require_tags => '{ssd}'$$, 'a=0 c=0', 'require needs no row in sched_tags'),
    ($$require_tags => '{ssd, fast}'$$, 'c=0', 'require needs every tag'),
    ($$require_tags => '{SSD}'$$, '', 'tag names are exact'),
    ($$exclude_tags => '{fast, unknown}'$$, 'a=0 b=0', 'exclude needs any tag'),
    ($$require_tags => '{unknown}'$$, '', 'requiring an unknown tag removes every host'),
    ($$prefer_tags => '{unknown}', avoid_tags => '{other}'$$, 'a=0 b=0 c=0', 'other unknown tags do nothing'),
    ($$require_tags => '{ssd}', exclude_tags => '{ssd}'$$, '', 'require with exclude removes every host'),
    ($$prefer_tags => '{ssd, fast}'$$, 'c=2 a=1 b=0', 'each preferred tag is a step up'),
    ($$avoid_tags => '{ssd, fast}'$$, 'b=0 a=-1 c=-2', 'each avoided tag is a step down'),
    ($$prefer_tags => '{ssd}', avoid_tags => '{fast}'$$, 'a=1 b=0 c=0', 'steps add up'),
    ($$prefer_tags => '{ssd}', avoid_tags => '{ssd}'$$, 'a=0 b=0 c=0', 'prefer and avoid of one tag cancel'),
    ($$require_tags => '{ssd}', prefer_tags => '{ssd}'$$, 'a=1 c=1', 'every list applies'),
    ($$prefer_tags => '{ssd, ssd}'$$, 'a=1 c=1 b=0', 'a repeated tag counts once'),
    ($$'cpu=4', avoid_tags => '{fast}'$$, 'b=0 a=0 c=-1', 'preference outranks score')
) AS cases (request, expected, what);

UPDATE sched_hosts SET tags = '{ssd, ssd}' WHERE name = 'a';
SELECT is(pg_temp.steps($$prefer_tags => '{ssd}'$$), 'a=1 c=1 b=0', 'a tag that a host repeats counts once');

-- Default strategies

INSERT INTO sched_tags (name, id, description) VALUES ('fast', 'id-7', 'the newest processors');

CREATE FUNCTION pg_temp.steps_by_default(strategy text, request text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    UPDATE sched_tags SET default_strategy = strategy;
    RETURN pg_temp.steps(request);
END $$;

SELECT is(pg_temp.steps_by_default(strategy, request), expected, format('default %L with (%s)', strategy, request))
FROM (VALUES
    (NULL, '', 'a=0 b=0 c=0'),
    ('', '', 'a=0 b=0 c=0'),
    ('require', '', 'c=0'),
    ('exclude', '', 'a=0 b=0'),
    (' Exclude ', '', 'a=0 b=0'),
    ('prefer', '', 'c=1 a=0 b=0'),
    ('avoid', '', 'a=0 b=0 c=-1'),
    ('exclude', $$prefer_tags => '{fast}'$$, 'c=1 a=0 b=0'),
    ('exclude', $$require_tags => '{fast}'$$, 'c=0'),
    ('require', $$avoid_tags => '{fast}'$$, 'a=0 b=0 c=-1'),
    ('prefer', $$prefer_tags => '{fast}'$$, 'c=1 a=0 b=0'),
    ('exclude', $$require_tags => '{id-7}'$$, 'c=0'),
    (NULL, $$prefer_tags => '{id-7, fast}'$$, 'c=1 a=0 b=0'),
    ('exclude', $$hosts => '{b, c}'$$, 'b=0 c=0'),
    ('prefer', $$hosts => '{b, c}'$$, 'b=0 c=0'),
    (NULL, $$hosts => '{b, c}', exclude_tags => '{fast}'$$, 'b=0'),
    ('exclude', $$exclude_hosts => '{a}'$$, 'b=0')
) AS cases (strategy, request, expected);

DELETE FROM sched_tags;
SELECT is(pg_temp.steps(''), 'a=0 b=0 c=0', 'a deleted tag has no default');
INSERT INTO sched_tags (name, default_strategy) VALUES ('nowhere', 'require');
SELECT is(pg_temp.steps(''), '', 'a tag that is required by default and that no host has removes them all');
DELETE FROM sched_tags;

-- Dynamic tags

INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES
    ('in-east', 'east', 'host.zone == "east"'),
    ('first-rack', 'east', 'host.rack == 1'),
    ('same-zone', 'near', 'host.zone == server.zone'),
    ('racked', 'racked', 'host.rack > 0'),
    ('chained', 'chained', 'host.tags.contains("east")'),
    ('roomy', 'roomy', 'host.free.cpu >= 4 * server.resources.cpu'),
    ('more-ssd', 'ssd', 'host.name != "c"');

SELECT is(pg_temp.steps(request), expected, what)
FROM (VALUES
    ($$prefer_tags => '{east}'$$, 'a=1 c=1 b=0', 'a tag that two rules give counts once'),
    ($$prefer_tags => '{ssd}'$$, 'a=1 b=1 c=1', 'rules only add to static tags'),
    ($$require_tags => '{near}', attributes => '{"zone": "west"}'$$, 'b=0', 'a rule reads the request'),
    ($$require_tags => '{near}', attributes => '{"zone": "east"}'$$, 'a=0 c=0', 'anew for each request'),
    ($$'cpu=4', require_tags => '{roomy}'$$, 'c=0 b=0', 'a rule reads amounts'),
    ($$exclude_tags => '{racked}'$$, 'c=0', 'a rule that errs on a host is false there'),
    ($$require_tags => '{chained}'$$, '', 'rules see static tags only')
) AS cases (request, expected, what);

UPDATE sched_hosts SET attributes = '{"zone": "west"}' WHERE name = 'c';
SELECT is(pg_temp.steps($$require_tags => '{east}'$$), 'a=0', 'a dynamic tag follows its host');
UPDATE sched_dynamic_tags SET condition = 'host.rack == 2' WHERE name = 'first-rack';
SELECT is(pg_temp.steps($$require_tags => '{east}'$$), 'a=0 b=0', 'and its condition');
UPDATE sched_dynamic_tags SET enabled = false WHERE name = 'in-east';
SELECT is(pg_temp.steps($$require_tags => '{east}'$$), 'b=0', 'a disabled rule gives nothing');
INSERT INTO sched_tags (name, default_strategy) VALUES ('east', 'avoid');
SELECT is(pg_temp.steps(''), 'a=0 c=0 b=-1', 'a default strategy applies to a dynamic tag');
DELETE FROM sched_dynamic_tags;
SELECT is(pg_temp.steps(''), 'a=0 b=0 c=0', 'a deleted rule gives nothing');

-- Tag policies

INSERT INTO sched_tag_policies (name, tag, condition, strategy) VALUES
    ('a-urgent', 'fast', 'server.urgency > 5', 'require'),
    ('Z-test', 'fast', 'server.env == "test"', 'exclude'),
    ('large', 'ssd', 'server.resources.cpu >= 8', 'avoid');

SELECT is(pg_temp.steps(request), expected, what)
FROM (VALUES
    ($$attributes => '{"urgency": 9}'$$, 'c=0', 'a policy that holds sets the strategy'),
    ($$attributes => '{"urgency": 1}'$$, 'a=0 b=0 c=0', 'a policy that is false does not'),
    ($$attributes => '{"urgency": "high"}'$$, 'a=0 b=0 c=0', 'nor does one that errs'),
    ($$attributes => '{"env": "test"}', require_tags => '{fast}'$$, 'a=0 b=0', 'a policy replaces the request''s strategy'),
    ($$attributes => '{"urgency": 9}', prefer_tags => '{fast, ssd}'$$, 'c=1', 'for its own tag only'),
    ($$attributes => '{"env": "test", "urgency": 9}'$$, 'c=0', 'the last policy in byte order wins'),
    ($$'cpu=8'$$, 'b=0 c=-1 a=-1', 'a policy reads amounts')
) AS cases (request, expected, what);

INSERT INTO sched_tags (name, default_strategy) VALUES ('fast', 'exclude');
SELECT is(pg_temp.steps($$attributes => '{"urgency": 9}'$$), 'c=0', 'a policy replaces the default');
UPDATE sched_tag_policies SET enabled = false;
SELECT is(pg_temp.steps($$attributes => '{"urgency": 9}'$$), 'a=0 b=0', 'a disabled policy does nothing');

-- Bad input

SELECT throws_ok(statement, state, NULL, statement)
FROM (VALUES
    ($$INSERT INTO sched_tags (name, default_strategy) VALUES ('t', 'forbid')$$, '22023'),
    ($$INSERT INTO sched_tags (name) VALUES ('fast')$$, '23505'),
    ($$INSERT INTO sched_tags (name, id) VALUES ('t', 'same'), ('u', 'same')$$, '23505'),
    ($$INSERT INTO sched_tags (name) VALUES (repeat('t', 256))$$, '54000'),
    ($$INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('r', 't', 'host.rack = 1')$$, '42601'),
    ($$INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('r', repeat('t', 256), 'true')$$, '54000'),
    ($$INSERT INTO sched_dynamic_tags (name, tag) VALUES ('r', 't')$$, '23502'),
    ($$UPDATE sched_tag_policies SET condition = 'server.urgency >'$$, '42601'),
    ($$UPDATE sched_tag_policies SET strategy = 'forbid'$$, '22023'),
    ($$INSERT INTO sched_tag_policies (name, tag, condition) VALUES ('p', 't', 'true')$$, '23502')
) AS cases (statement, state);

SELECT * FROM finish();
ROLLBACK;
