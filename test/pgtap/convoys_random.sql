-- Random verbs on "together" groups that drains move whole, under a quota. Whatever is done in between, no verb fails
-- with an internal error, the books balance, and each group is in one rack once its moves have ended.
BEGIN;
SET LOCAL client_min_messages = warning;
SELECT no_plan();
\ir claims.psql

CREATE FUNCTION any_of(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE FUNCTION any_host() RETURNS text LANGUAGE sql RETURN any_of('a', 'b', 'c') || any_of('1', '2');

CREATE FUNCTION any_submit() RETURNS text LANGUAGE sql
RETURN format('sched_submit(%L, %L, count => %s, placement_groups => %L, hold => %L, options => %L, mode => %L, queue => %L)',
              'j' || any_of('1', '2', '3', '4', '5'), any_of('cpu=2', 'cpu=3'), any_of('1', '1', '2'),
              any_of('{near}', '{near}', '{near}', '{other}', NULL), any_of(NULL, NULL, '1 hour'),
              any_of(NULL, NULL, '{"overrides": {"slow": "cpu=4"}}'), any_of('now', 'wait'), 'root.q');

CREATE FUNCTION any_call(job text) RETURNS text LANGUAGE sql
RETURN any_of(any_submit(), 'sched_run()',
              format('sched_drain(%L)', any_host()),
              format('sched_drain(%L, lost => %s)', (SELECT min(host) FROM sched_placements AS p WHERE p.job = any_call.job),
                     any_of('true', 'false')),
              format('sched_drain(%L, lost => true)', (SELECT max(host) FROM sched_placements AS p WHERE p.job = any_call.job)),
              format('sched_confirm(%L, %s)', job, any_of('NULL', '1', '2')),
              format('sched_revert(%L, %s)', job, any_of('NULL', '1', '2')),
              format('sched_release(%L, %s)', job, any_of('NULL', '1', '2')),
              format('sched_move(%L)', job),
              format('sched_resize(%L, %s)', job, any_of('count => 1', 'count => 3', $$'cpu=1'$$, $$'cpu=4'$$)));

CREATE TABLE findings (finding text, calls text[]);
CREATE TABLE convoys_seen (round integer);

CREATE PROCEDURE play(round integer) LANGUAGE plpgsql AS $$
DECLARE
    calls text[] := '{}';
    result text;
    ending text := any_of('confirm', 'revert');
BEGIN
    PERFORM sched_release(name) FROM sched_jobs;
    UPDATE sched_hosts SET enabled = true WHERE NOT enabled;
    FOR step IN 1..12 LOOP
        calls := calls || CASE WHEN step <= 3 THEN any_submit() ELSE any_call((SELECT name FROM sched_jobs ORDER BY random() LIMIT 1)) END;
        result := outcome('SELECT count(*) FROM ' || calls[step]);
        INSERT INTO findings SELECT result, calls WHERE result !~ '^(ok|SP00.|22023|42704|42710)$';
        INSERT INTO findings SELECT c::text, calls FROM sched_check() AS c;
        INSERT INTO convoys_seen SELECT round FROM sched_placement_rows WHERE convoy IS NOT NULL LIMIT 1;
    END LOOP;
    FOR result IN SELECT name FROM sched_jobs ORDER BY name LOOP
        calls := calls || format('sched_%s(%L)', ending, result);
        PERFORM outcome('SELECT count(*) FROM ' || calls[cardinality(calls)]);
    END LOOP;
    INSERT INTO findings SELECT 'a move is still open', calls FROM sched_placement_rows
    WHERE state IN ('leaving', 'arriving') OR convoy IS NOT NULL LIMIT 1;
    INSERT INTO findings SELECT 'a group is split', calls FROM sched_placement_rows, unnest(groups) AS name
    GROUP BY name HAVING count(DISTINCT left(host, 1)) > 1;
END $$;

INSERT INTO sched_hosts (name, capacity, attributes, tags)
SELECT rack || number, sched_resources('cpu', size), jsonb_build_object('rack', rack), CASE number WHEN 2 THEN '{slow}' ELSE '{}' END::text[]
FROM (VALUES ('a', 6), ('b', 6), ('c', 7)) AS racks (rack, size), generate_series(1, 2) AS number;
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'rack'), ('other', 'together', 'rack');
INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root', '*', NULL), ('root.q', NULL, 'cpu=16');

SELECT setseed(0.25) \gset
DO $$ BEGIN FOR round IN 1..40 LOOP CALL play(round); END LOOP; END $$;

SELECT cmp_ok(count(DISTINCT round), '>', 2::bigint, 'some rounds move a group whole') FROM convoys_seen;
SELECT is_empty('SELECT DISTINCT ON (calls[1:3]) finding, array_to_string(calls, $$; $$) FROM findings ORDER BY calls[1:3], cardinality(calls) LIMIT 8',
                'nothing goes wrong');

SELECT * FROM finish();
ROLLBACK;
