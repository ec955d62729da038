-- Placement groups, on every path by which an instance reaches a host.
BEGIN;
SELECT no_plan();
\ir submitted.psql

-- A host's name begins with its rack. By score alone, rack a would get everything.
INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('a1', 'cpu=64', '{"rack": "a", "zone": 1}'), ('a2', 'cpu=60', '{"rack": "a", "zone": 1}'),
    ('b1', 'cpu=16', '{"rack": "b", "zone": 2}'), ('b2', 'cpu=15', '{"rack": "b", "zone": 2}'),
    ('c1', 'cpu=8', '{"rack": "c", "zone": 2}'), ('loose', 'cpu=4', '{}');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES
    ('hosts', 'apart', NULL), ('racks', 'apart', 'rack'), ('even', 'balanced', 'rack'),
    ('near', 'together', 'rack'), ('same', ' Together', NULL), ('zone', 'together', 'zone');
INSERT INTO sched_placement_groups (name, policy, topology, max_per_domain) VALUES ('pairs', 'apart', 'rack', 2);
INSERT INTO sched_placement_groups (name, policy, topology, strict) VALUES
    ('soft-racks', 'apart', 'rack', false), ('soft-near', 'together', 'rack', false), ('soft-even', 'balanced', 'rack', false);

CREATE FUNCTION pg_temp.joins(job text, groups text, rest text DEFAULT '', amounts text DEFAULT 'cpu=1') RETURNS text LANGUAGE sql
RETURN pg_temp.submitted(job, format('%L, placement_groups => %L%s', amounts, '{' || groups || '}', rest));

-- As joins, and then undone.
CREATE FUNCTION pg_temp.would(groups text, rest text DEFAULT '', amounts text DEFAULT 'cpu=1') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text := pg_temp.joins('trial', groups, rest, amounts);
BEGIN
    PERFORM sched_release('trial');
    RETURN answer;
END $$;

CREATE FUNCTION pg_temp.why(name text, of_host text) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(': ', predicate, reason, permanent) FROM sched_explain(placement_groups => ARRAY[name])
WHERE host = of_host);

CREATE FUNCTION pg_temp.moved(name text, number integer, to_host text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT host FROM sched_move(name, number, to_host) WHERE state = 'arriving' AND instance = number);
EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' THEN
    RETURN 'refused';
END $$;

CREATE FUNCTION pg_temp.broken() RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(object || ': ' || detail, '; '), '') FROM sched_check());

-- Apart

SELECT is(pg_temp.would('hosts', ', count => 6'), 'a1 a2 b1 b2 c1 loose', 'with no topology each host is a domain');
SELECT is(pg_temp.would('hosts', ', count => 7'), 'SP002', 'more members than domains never fit');
SELECT is(pg_temp.would('pairs', ', count => 9, min_count => 1'), 'a1 a2 b1 b2 c1 c1', 'max_per_domain');
SELECT is(fits, 2::bigint, 'bounds fits') FROM sched_place('cpu=1', placement_groups => '{pairs}', top => 1);
SELECT is(string_agg(host || ':' || fits, ' ' ORDER BY rank), 'a1:2 a2:0 b1:2 b2:0 c1:2', 'which adds up over a domain')
FROM sched_place('cpu=1', placement_groups => '{pairs}');
SELECT is(pg_temp.would('even', $$, count => 4, hosts => '{a1, b1}'$$), 'a1 b1 a1 b1', 'a domain that is not named holds no other back');
SELECT is(pg_temp.would('even', $$, count => 2, hosts => '{a1, a2}'$$), 'SP002', 'unless only one is named');
SELECT is(pg_temp.joins('db', 'racks', ', count => 3'), 'a1 b1 c1', 'one member a rack');
SELECT is(pg_temp.joins('fourth', 'racks'), 'SP001', 'members of other jobs count');
SELECT is(pg_temp.why('racks', 'a2'), 'placement-groups: group "racks" allows 1 member per rack, and rack "a" has 1: f');
SELECT is(pg_temp.why('racks', 'loose'), 'placement-groups: lacks the attribute "rack" that group "racks" goes by: t');

-- Side doors

SELECT is(pg_temp.joins('pinned', 'racks', $$, hosts => '{a2}'$$), 'SP001', 'naming the host does not get round a group');
SELECT is(pg_temp.joins('other', 'racks', $$, provider => 'pack'$$), 'SP001', 'nor does another provider');
SELECT throws_matching($$SELECT sched_resize('db', count => 4)$$, 'db', 'nor a larger count');
SELECT is(pg_temp.moved('db', 1, 'b2'), 'refused', 'nor a move to a named host');
SELECT lives_ok($$SELECT sched_resize('db', 'cpu=2')$$, 'a member is not in its own way when resized');
SELECT is(pg_temp.moved('db', 1), 'a2', 'or when it moves within its domain');
SELECT is(pg_temp.broken(), '', 'and the audit counts it once');
SELECT count(*) FROM sched_confirm('db');
SELECT is(to_host, 'b2', 'a drain keeps the rule') FROM sched_drain('b1');
SELECT is(to_host, NULL, 'even if that leaves the member where it is') FROM sched_drain('c1');
SELECT count(*) FROM sched_confirm('db');
UPDATE sched_hosts SET enabled = true;

SELECT sched_release('db', 3);
SELECT is(pg_temp.moved('db', 1, 'c1'), 'c1');
SELECT is(pg_temp.would('racks'), 'SP001', 'a moving member holds both domains');
SELECT count(*) FROM sched_confirm('db');
SELECT is(pg_temp.would('racks'), 'a1', 'until it has arrived');

SELECT is(pg_temp.joins('forced', 'racks', $$, hosts => '{b1}', force => true$$), 'b1', 'force gets in');
SELECT is(pg_temp.broken(), 'racks: rack "b" has 2 members, and at most 1 may be there', 'and is listed');
SELECT sched_release('forced');
UPDATE sched_hosts SET attributes = '{"rack": "b"}' WHERE name = 'c1';
SELECT is(pg_temp.broken(), 'racks: rack "b" has 2 members, and at most 1 may be there', 'so is a changed attribute');
UPDATE sched_hosts SET attributes = '{}' WHERE name = 'c1';
SELECT is(pg_temp.broken(), 'racks: host "c1" has members and lacks the attribute "rack"', 'and a lost one');
UPDATE sched_hosts SET attributes = '{"rack": "c", "zone": 2}' WHERE name = 'c1';
SELECT pg_temp.release_all();

CREATE TABLE replicas (id integer PRIMARY KEY, host text, running boolean DEFAULT true);
CREATE FUNCTION replica_request(replicas) RETURNS jsonb LANGUAGE sql STABLE
RETURN CASE WHEN $1.running THEN '{"resources": "cpu=1", "placement_groups": ["racks"]}'::jsonb END;
SELECT sched_attach('replicas', request => 'replica_request');
INSERT INTO replicas VALUES (1), (2);
SELECT is(string_agg(host, ' ' ORDER BY id), 'a1 b1', 'rows of an attached table keep the rule') FROM replicas;
SELECT throws_ok($$INSERT INTO replicas VALUES (3, 'a2')$$, 'SP001', NULL, 'when they name their host');
SELECT throws_ok($$UPDATE replicas SET host = 'a2' WHERE id = 2$$, 'SP001', NULL, 'and when it is updated');
UPDATE replicas SET running = false WHERE id = 1;
INSERT INTO replicas VALUES (3, 'a2');
SELECT throws_ok($$UPDATE replicas SET running = true, host = 'a1' WHERE id = 1$$, 'SP001', NULL,
                 'and when a stopped one starts again');
DROP FUNCTION replica_request;
DROP TABLE replicas;

SELECT pg_temp.joins('w' || i, 'racks', $$, mode => 'batch'$$) FROM generate_series(1, 4) i;
SELECT is(string_agg(host, ' ' ORDER BY job), 'a1 b1 c1', 'the cycle keeps the rule') FROM sched_run() WHERE action = 'placed';
SELECT pg_temp.release_all();
SELECT pg_temp.joins('w' || i, 'racks', $$, mode => 'batch', gang => 'g', gang_size => 3$$) FROM generate_series(1, 3) i;
SELECT is(string_agg(host, ' ' ORDER BY host), 'a1 b1 c1', 'also within a gang') FROM sched_run() WHERE action = 'placed';
SELECT pg_temp.release_all();

-- Together

SELECT is(pg_temp.joins('first', 'near', $$, hosts => '{b2}', force => true$$), 'b2');
SELECT is(pg_temp.joins('next', 'near', ', count => 2'), 'b1 b1', 'the first member decides the domain');
SELECT is(pg_temp.why('near', 'a1'), 'placement-groups: group "near" stays together, and rack "a" has 0 of its 3 members: f');
SELECT is(pg_temp.moved('first', 1, 'a1'), 'refused', 'a member cannot leave the others');
SELECT sched_release('next');
SELECT is(pg_temp.moved('first', 1, 'a1'), 'a1', 'the only member can');
SELECT is(pg_temp.would('near'), 'SP001', 'and nothing joins until it is known where it stays');
SELECT count(*) FROM sched_revert('first');
SELECT is(pg_temp.joins('stray', 'near', $$, hosts => '{c1}', force => true$$), 'c1');
SELECT is(pg_temp.broken(), 'near: its members are in 2 domains', 'a split group is listed');
SELECT is(pg_temp.moved('stray', 1), 'b1', 'and a move mends it');
SELECT pg_temp.release_all();

SELECT is(pg_temp.would('zone,racks', ', count => 2'), 'b1 c1', 'the best host''s domain is given up for one that takes all');
SELECT is(pg_temp.would('zone,racks', ', count => 2, min_count => 1'), 'b1 c1', 'also where fewer would do');
SELECT is(pg_temp.would('zone,racks', ', count => 3, min_count => 1'), 'b1 c1', 'or for the one that takes most');
SELECT is(pg_temp.would('zone,racks', ', count => 3'), 'SP002', 'no domain could take three');
SELECT is(pg_temp.would('same', $$, count => 3, provider => 'pack'$$, 'cpu=20'), 'a2 a2 a2', 'together on one host');
SELECT is(pg_temp.would('same', $$, count => 16, provider => 'pack'$$, 'cpu=4'), trim(repeat('a1 ', 16)), 'every host is tried');
SELECT is(pg_temp.would('same', ', count => 17', 'cpu=4'), 'SP002');

-- Balanced

SELECT is(pg_temp.would('even', ', count => 7'), 'a1 b1 c1 a2 b2 c1 a1', 'domains take turns');
SELECT is(pg_temp.would('even', ', count => 9, min_count => 1', 'cpu=8'), 'a1 b1 c1 a2 b2',
    'a full domain holds the others back');
SELECT is(pg_temp.joins('web', 'even', ', count => 2'), 'a1 b1');
SELECT is(pg_temp.why('even', 'a2'), 'placement-groups: group "even" allows a skew of 1, and rack "a" would have 2 against 0: f');
SELECT is(pg_temp.moved('web', 1, 'b2'), 'refused', 'a move may not add to the skew');
SELECT is(pg_temp.moved('web', 1, 'c1'), 'c1', 'but may keep it');
SELECT pg_temp.release_all();

UPDATE sched_placement_groups SET max_skew = 2 WHERE name = 'even';
SELECT is(pg_temp.joins('b', 'even', $$, hosts => '{b1}', force => true$$) || pg_temp.joins('c', 'even', $$, hosts => '{c1}'$$)
          || pg_temp.joins('a', 'even', $$, hosts => '{a1}', count => 3$$), 'b1c1a1 a1 a1');
SELECT is(pg_temp.moved('b', 1, 'c1'), 'refused', 'nor leave its own domain too far behind');
SELECT is(pg_temp.moved('b', 1), 'b2', 'so it can only move within it');
SELECT sched_release('b');
SELECT is(pg_temp.broken(), '', 'a release can, and breaks no rule');
SELECT lives_ok($$UPDATE sched_placement_groups SET max_skew = 2 WHERE name = 'even'$$, 'the rule can then be written again');
SELECT throws_like($$UPDATE sched_placement_groups SET policy = 'apart', max_skew = 1 WHERE name = 'even'$$, '%would break%',
    'but not replaced by one that the members break');
SELECT is(pg_temp.would('even'), 'b1', 'and the next member goes where it helps');
SELECT pg_temp.release_all();
UPDATE sched_placement_groups SET max_skew = 1 WHERE name = 'even';

SELECT count(*) FROM sched_drain('c1');
SELECT is(pg_temp.joins('web', 'even', ', count => 4'), 'a1 b1 a2 b2', 'a drained domain does not count');
SELECT is(pg_temp.broken(), '', 'for the audit either');
UPDATE sched_hosts SET enabled = true;
SELECT is(pg_temp.broken(), '', 'nor is its return a fault');
UPDATE sched_hosts SET attributes = attributes || '{"rack": "a"}' WHERE name = 'b2';
SELECT is(pg_temp.broken(), 'even: its domains have from 0 to 3 members, and may differ by 1', 'a changed attribute is');
UPDATE sched_hosts SET attributes = attributes || '{"rack": "b"}' WHERE name = 'b2';
SELECT is(pg_temp.joins('forced', 'even', $$, hosts => '{a1}', force => true$$), 'a1');
SELECT is(pg_temp.broken(), 'even: its domains have from 0 to 3 members, and may differ by 1', 'and so is force');
SELECT pg_temp.release_all();

-- Open moves

SELECT is(pg_temp.joins('web', 'even', ', count => 4'), 'a1 b1 c1 a2');
SELECT is(pg_temp.moved('web', 1, 'b2'), 'b2');
SELECT is(pg_temp.would('even', ', count => 9, min_count => 1'), 'c1', 'members join only where either end of a move allows');
SELECT is(pg_temp.why('even', 'a1'), 'placement-groups: group "even" allows a skew of 1, and rack "a" would have 3 against 1, '
          'depending on how its moves end: f');
SELECT is(pg_temp.moved('web', 2, 'c1'), 'refused', 'and a second move does not count on the first');
SELECT count(*) FROM sched_revert('web');
SELECT is(pg_temp.moved('web', 2), 'b2');
SELECT is(pg_temp.would('even', $$, hosts => '{b1}'$$), 'b1', 'a move within a domain counts once');
SELECT is(pg_temp.broken(), '');
SELECT pg_temp.release_all();

SELECT is(pg_temp.joins('db', 'pairs'), 'a1');
SELECT is(pg_temp.moved('db', 1, 'a2'), 'a2');
SELECT is(pg_temp.would('pairs', $$, hosts => '{a1}', count => 2, min_count => 1$$), 'a1', 'under apart too');
SELECT pg_temp.release_all();

SELECT count(*) FROM sched_submit('web', 'cpu=1', count => 18, placement_groups => '{even}');
SELECT is(count(to_host), 6::bigint, 'a drained domain is emptied at once') FROM sched_drain('c1');
SELECT count(*) FROM sched_confirm('web');
SELECT results_eq('SELECT count(*) FROM sched_placements GROUP BY left(host, 1)', 'VALUES (9::bigint), (9)', 'and evenly');
SELECT pg_temp.release_all();
UPDATE sched_hosts SET enabled = true;

CREATE FUNCTION pg_temp.worst_skew(steps integer) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    worst bigint := 0;
    one record;
BEGIN
    FOR step IN 1..steps LOOP
        IF step % 40 = 1 THEN
            PERFORM pg_temp.release_all(), pg_temp.joins('seed', 'even', ', count => 4', '');
        END IF;
        SELECT * INTO one FROM sched_placements ORDER BY random() LIMIT 1;
        IF random() < 0.25 THEN
            PERFORM pg_temp.joins('j' || step, 'even', format(', hosts => ARRAY[%L]', one.host), '');
        ELSIF one.state = 'active' THEN
            PERFORM pg_temp.moved(one.job, one.instance, name) FROM (
                SELECT name FROM sched_hosts WHERE name <> one.host ORDER BY random() LIMIT 1) AS target;
        ELSIF random() < 0.2 THEN
            PERFORM sched_confirm(one.job, one.instance);
        ELSIF random() < 0.2 THEN
            PERFORM sched_revert(one.job, one.instance);
        END IF;
        -- The most that one rack could end with, against the least of another.
        WITH members AS (SELECT array_agg(DISTINCT left(host, 1)) AS racks FROM sched_placements GROUP BY job, instance)
        SELECT greatest(worst, max((SELECT count(*) FILTER (WHERE x = ANY (racks)) - count(*) FILTER (WHERE racks = ARRAY[y])
                                    FROM members)))
        INTO worst FROM unnest('{a,b,c}'::text[]) x, unnest('{a,b,c}'::text[]) y WHERE x <> y;
    END LOOP;
    RETURN worst;
END $$;
SELECT setseed(0.1);
SELECT is(pg_temp.worst_skew(400), 1::bigint, 'however the open moves end, the balance holds');
SELECT pg_temp.release_all();
UPDATE sched_placement_groups SET max_skew = 2 WHERE name = 'even';
SELECT is(pg_temp.worst_skew(400), 2::bigint, 'with a wider skew too');
SELECT is(pg_temp.broken(), '');
SELECT pg_temp.release_all();
UPDATE sched_placement_groups SET max_skew = 1 WHERE name = 'even';

INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('wordy', 'cpu=1', jsonb_build_object('rack', repeat('€', 100)));
SELECT is(pg_temp.joins('w', 'racks,even', $$, hosts => '{wordy}'$$, ''), 'wordy');
SELECT lives_ok($$SELECT convert_from(textsend(pg_temp.why('racks', 'wordy')), 'UTF8')$$, 'a long domain is cut between characters');
SELECT pg_temp.release_all();
DELETE FROM sched_hosts WHERE name = 'wordy';

-- Soft groups

SELECT is(pg_temp.would('soft-racks', ', count => 6'), 'a1 b1 c1 a2 b2 c1',
    'a soft group spreads, and goes on when all are taken');
SELECT is(pg_temp.would('soft-racks', $$, count => 3, provider => 'pack'$$, 'cpu=3'), 'c1 b2 a2', 'it outweighs the provider');
SELECT is(pg_temp.would('soft-even', ', count => 4'), 'a1 b1 c1 a2');
SELECT is(pg_temp.joins('first', 'soft-near', $$, hosts => '{c1}'$$, 'cpu=6'), 'c1');
SELECT is(pg_temp.would('soft-near', ', count => 3'), 'c1 c1 a1', 'soft together overflows');
SELECT results_eq($$SELECT ok, (scores ->> 'soft-groups')::float8 FROM sched_explain(placement_groups => '{soft-near}')
                    WHERE host IN ('a1', 'c1', 'loose')$$,
                  'VALUES (true, 0::float8), (true, 1000), (true, 0)', 'it scores and never filters');
SELECT is(pg_temp.broken(), '', 'and cannot be broken');
SELECT pg_temp.release_all();

-- What is refused when written

SELECT throws_ok($$SELECT sched_place(placement_groups => '{nope}')$$, '42704', 'placement group "nope" does not exist');
SELECT throws_ok($$SELECT sched_submit('j', placement_groups => '{nope}', mode => 'batch')$$, '42704', NULL, 'in every mode');
SELECT throws_ok($$SELECT sched_place(placement_groups => ARRAY(SELECT 'g' || generate_series(1, 65)))$$, '54000');
SELECT throws_ok(format('INSERT INTO sched_placement_groups VALUES (%s)', row), '22023', NULL, what) FROM (VALUES
    ($$'g', 'spread'$$, 'an unknown policy'),
    ($$'', 'apart'$$, 'an empty name'),
    ($$'g', 'apart', ''$$, 'an empty topology'),
    ($$'g', 'apart', NULL, true, 0$$, 'no member a domain'),
    ($$'g', 'balanced', NULL, true, 1, 0$$, 'a skew that no first member could keep'),
    ($$'g', 'together', NULL, true, 2$$, 'a limit that the policy would ignore'),
    ($$'g', 'apart', NULL, true, 1, 2$$, 'a skew that the policy would ignore')
) AS cases (row, what);

SELECT is(pg_temp.joins('db', 'pairs', ', count => 2'), 'a1 a2');
SELECT throws_like(statement, message, what) FROM (VALUES
    ($$DELETE FROM sched_placement_groups WHERE name = 'pairs'$$, '%"pairs" is in use%', 'deleting a group with members'),
    ($$UPDATE sched_placement_groups SET name = 'x' WHERE name = 'pairs'$$, '%"pairs" is in use%', 'renaming it'),
    ($$TRUNCATE sched_placement_groups$$, '%in use%', 'truncating the table'),
    ($$UPDATE sched_placement_groups SET max_per_domain = 1 WHERE name = 'pairs'$$, '%would break%',
        'a rule that its members break')
) AS cases (statement, message, what);
UPDATE sched_placement_groups SET max_per_domain = 3 WHERE name = 'pairs';
SELECT is(pg_temp.would('pairs'), 'a1', 'a changed rule holds at once');
SELECT sched_release('db');
SELECT is(pg_temp.joins('later', 'pairs', $$, mode => 'batch'$$), '');
SELECT throws_like($$DELETE FROM sched_placement_groups WHERE name = 'pairs'$$, '%"pairs" is in use%',
    'a pending job keeps its group');
SELECT sched_release('later');
SELECT lives_ok($$DELETE FROM sched_placement_groups WHERE name = 'pairs'$$, 'a group without members can be deleted');

SELECT * FROM finish();
ROLLBACK;
