-- The claim of one row changes the job of another, which the same statement reaches before or after it.
BEGIN;
\ir life.psql
SELECT no_plan();

CREATE TABLE vms (id integer PRIMARY KEY, host text, request jsonb, note text);
CREATE FUNCTION request_of(vm vms) RETURNS jsonb LANGUAGE sql STABLE RETURN vm.request;
CALL given($$sched_attach('vms', request => 'request_of')$$);

-- Row 2 holds all of host a, and its hold has lapsed. Rows 1 and 3 ask for nothing. Host b is too small for 3 cpus.
CREATE PROCEDURE set_up() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM vms;
    CALL scene(4, 2);
    INSERT INTO vms (id, request) VALUES (1, NULL), (2, '{"resources": "cpu=4", "hold": "10 s"}'), (3, NULL);
    CALL clock(20);
END $$;

CREATE FUNCTION after(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL set_up();
    EXECUTE statement;
    RETURN concat_ws(', ', answer($q$SELECT id || '@' || host FROM vms WHERE host IS NOT NULL ORDER BY id$q$), all_placements(),
                     (SELECT string_agg(problem::text, ' ') FROM sched_check() AS problem));
END $$;

SELECT is(after(format($$UPDATE vms SET request = CASE id WHEN %s THEN '{"resources": "cpu=4"}' ELSE %s END$$, claimant, others)),
          format(expected, claimant), format('row %s ends the hold of a row that %s', claimant, what))
FROM unnest('{1, 3}'::integer[]) AS claimant,
     (VALUES ('request', '%1$s@a, vms/%1$s.1@a', 'asks as before'), ('NULL::jsonb', '%1$s@a, vms/%1$s.1@a', 'asks no more'))
         AS cases (others, expected, what);

CALL set_up();
SELECT is(answer($$UPDATE vms SET request = jsonb_build_object('resources', 'cpu=' || 4 / id) WHERE id < 3 RETURNING host$$), 'a b',
          'a row that asks anew is not tied to the host that it has lost');
SELECT is(after($$UPDATE vms SET request = jsonb_build_object('resources', 'cpu=' || 4 - id), host = CASE id WHEN 2 THEN 'b' END
                  WHERE id < 3$$), '1@a 2@b, vms/1.1@a vms/2.1@b', 'a host that the statement gives is kept');
SELECT is(after($$UPDATE vms SET request = '{"resources": "cpu=4"}' WHERE id = 1$$), '1@a, vms/1.1@a',
          'a row that the statement does not reach loses its host');
SELECT is(after($$INSERT INTO vms (id, request) VALUES (4, '{"resources": "cpu=4"}'), (2, NULL) ON CONFLICT (id) DO UPDATE SET note = 'x'$$),
          '4@a, vms/4.1@a', 'ON CONFLICT');
SELECT is(after($$MERGE INTO vms USING (VALUES (1), (2)) AS s (id) ON s.id = vms.id
                  WHEN MATCHED AND s.id = 1 THEN UPDATE SET request = '{"resources": "cpu=4"}' WHEN MATCHED THEN DELETE$$),
          '1@a, vms/1.1@a', 'MERGE');

CALL set_up();
SELECT is(outcome($$UPDATE vms SET request = jsonb_build_object('resources', 'cpu=' || 4 / (2 - id))$$), '22012', 'a statement fails halfway');
UPDATE vms SET note = 'y';
SELECT is(answer('SELECT host FROM vms WHERE id = 2'), 'a', 'and leaves nothing behind');

-- Row 2 fills host a, and may be evicted.
SET LOCAL schedpg.preemption = on;
CREATE OR REPLACE PROCEDURE set_up() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM vms;
    CALL scene(4);
    INSERT INTO vms VALUES (1, NULL, NULL, NULL), (2, NULL, '{"resources": "cpu=4", "options": {"preemptible": true}}', 'taken');
END $$;
CREATE FUNCTION urgent(mode text DEFAULT 'now') RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('resources', 'cpu=4', 'priority', 1, 'mode', mode, 'options', '{"evict_others": true}'::jsonb);

SELECT is(after($$UPDATE vms SET request = CASE id WHEN 1 THEN urgent() ELSE request END$$), '1@a, vms/1.1@a', 'a row evicts a later one');
CALL set_up();
SELECT is(answer($$INSERT INTO vms VALUES (3, NULL, urgent()) RETURNING host$$), 'a', 'a row that is sure to be stored evicts at once');

CREATE UNIQUE INDEX ON vms (note);
SELECT is(after(format($$INSERT INTO vms VALUES (3, %L, urgent(%L), %L) ON CONFLICT DO NOTHING$$, host, mode, note)), expected,
          format('%s, under %s and with host %L', what, mode, host))
FROM (VALUES (NULL, 'now'), ('a', 'now'), (NULL, 'try')) AS requests (host, mode),
     (VALUES ('taken', '2@a, vms/2.1@a', 'a row that is dropped evicts nobody'), ('free', '3@a, vms/3.1@a', 'one that is stored does'))
         AS cases (note, expected, what);

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
