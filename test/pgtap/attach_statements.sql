-- An attached table under every kind of statement: the stored rows, and no others, have claims.
BEGIN;
SELECT no_plan();
\ir claims.psql

CALL fleet(4, 4);
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text, name text UNIQUE, CHECK (id <> 13));
CALL given($$sched_attach('vms')$$);

-- The keys of the rows, followed by any claim that differs from its row.
CREATE FUNCTION stored() RETURNS text LANGUAGE sql
RETURN answer($$
    SELECT CASE WHEN (v.host, v.resources) = (p.host, p.resources) THEN v.id::text ELSE format('row %s, claim %s', v, p) END
    FROM vms AS v FULL JOIN sched_placements AS p ON p.job = 'vms/' || v.id ORDER BY v.id$$);

SELECT is(answer($$INSERT INTO vms SELECT n, 'cpu=2' FROM generate_series(1, 4) AS n RETURNING host$$), 'a b a b',
          'the rows of one statement see each other');
DELETE FROM vms WHERE id > 2;
SELECT is(outcome($$INSERT INTO vms SELECT n, 'cpu=2' FROM generate_series(3, 5) AS n$$), 'SP001', 'one row too many');
SELECT is(outcome($$INSERT INTO vms VALUES (3, 'cpu=1'), (13, 'cpu=1')$$), '23514', 'or a failed constraint');
SELECT is(stored(), '1 2', 'leaves no claim');

COPY vms (id, resources, host) FROM stdin;
3	cpu=1	\N
4	cpu=1	a
\.
SELECT is(stored() || ', ' || cpus(), '1 2 3 4, a=4 b=2', 'COPY claims');
UPDATE vms SET resources = 'cpu=1';
SELECT is(stored() || ', ' || cpus(), '1 2 3 4, a=3 b=1', 'an update of many rows resizes each');

-- ON CONFLICT

TRUNCATE vms;
INSERT INTO vms VALUES (1, 'cpu=2', 'a', 'one');
INSERT INTO vms VALUES (1, 'cpu=3'), (2, 'cpu=1'), (2, 'cpu=2') ON CONFLICT DO NOTHING;
SELECT is(stored() || ', ' || cpus(), '1 2, a=2 b=1', 'DO NOTHING leaves the stored row''s claim alone');
INSERT INTO vms VALUES (3, 'cpu=1', NULL, 'one') ON CONFLICT DO NOTHING;
SELECT is(stored(), '1 2', 'a conflict on another column leaves no claim');
INSERT INTO vms VALUES (3, 'cpu=1', NULL, 'one'), (3, 'cpu=2', NULL, 'three') ON CONFLICT DO NOTHING;
SELECT is(stored(), '1 2 3', 'nor does it disturb a later row of that key');
DELETE FROM vms WHERE id = 3;
INSERT INTO vms VALUES (1, 'cpu=3') ON CONFLICT (id) DO UPDATE SET resources = excluded.resources;
SELECT is(stored() || ', ' || cpus(), '1 2, a=3 b=1', 'DO UPDATE resizes');
INSERT INTO vms VALUES (3, 'cpu=2', NULL, 'one') ON CONFLICT (name) DO UPDATE SET resources = excluded.resources;
SELECT is(stored() || ', ' || cpus(), '1 2, a=2 b=1', 'also through another column');
INSERT INTO vms VALUES (1, 'cpu=1') ON CONFLICT (id) DO UPDATE SET resources = excluded.resources WHERE false;
SELECT is(stored() || ', ' || cpus(), '1 2, a=2 b=1', 'unless its condition fails');
UPDATE vms SET resources = 'cpu=4';
SELECT is(outcome($$INSERT INTO vms VALUES (1, 'cpu=4') ON CONFLICT DO NOTHING$$), 'ok', 'a repeated insert needs no room');

-- MERGE, and several writes in one statement

MERGE INTO vms USING (VALUES (1, NULL), (2, 'cpu=1'), (3, 'cpu=3')) AS wanted (id, resources) ON vms.id = wanted.id
WHEN MATCHED AND wanted.resources IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET resources = wanted.resources::sched_resources
WHEN NOT MATCHED THEN INSERT VALUES (wanted.id, wanted.resources::sched_resources);
SELECT is(stored(), '2 3', 'MERGE releases, resizes and claims');
WITH gone AS (DELETE FROM vms WHERE id = 2 RETURNING id) INSERT INTO vms SELECT id, 'cpu=0.5' FROM gone;
SELECT is(stored(), '2 3', 'one statement may delete a key and insert it again');
WITH other AS (INSERT INTO vms VALUES (4, 'cpu=0.5')) INSERT INTO vms VALUES (5, 'cpu=0.5');
SELECT is(stored(), '2 3 4 5', 'or insert twice');

-- Savepoints

TRUNCATE vms;
INSERT INTO vms VALUES (1, 'cpu=1');
SAVEPOINT s;
INSERT INTO vms VALUES (2, 'cpu=4');
DELETE FROM vms WHERE id = 1;
ROLLBACK TO s;
INSERT INTO vms VALUES (2, 'cpu=2');
RELEASE s;
SELECT is(stored() || ', ' || cpus(), '1 2, a=1 b=2', 'claims follow savepoints');

-- Other triggers, which fire in name order before and after ours

CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE FUNCTION after_trigger(name text, definition text, statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TRIGGER %I %s', name, definition);
    result := outcome(statement);
    result := result || ': ' || stored() || ', ' || cpus();
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN result;
END $$;

SELECT is(after_trigger(name, 'BEFORE INSERT OR UPDATE OR DELETE ON vms FOR EACH ROW EXECUTE FUNCTION skip_row()', statement),
          'ok: 1 2, a=1 b=2', format('trigger %s skips %s', name, statement))
FROM unnest('{aaa, zzz}'::text[]) AS name,
     unnest(ARRAY[$$INSERT INTO vms VALUES (3, 'cpu=1')$$, $$UPDATE vms SET resources = 'cpu=3'$$,
                  $$UPDATE vms SET resources = NULL$$, $$UPDATE vms SET host = 'a'$$, 'DELETE FROM vms']) AS statement;

CREATE FUNCTION enlarge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.resources := 'cpu=3'; RETURN NEW; END $$;
SELECT is(after_trigger('aaa', 'BEFORE INSERT ON vms FOR EACH ROW EXECUTE FUNCTION enlarge()', $$INSERT INTO vms VALUES (3)$$),
          'ok: 1 2 3, a=4 b=2', 'an earlier trigger may set the request');
SELECT matches(after_trigger('zzz', 'BEFORE INSERT ON vms FOR EACH ROW EXECUTE FUNCTION enlarge()',
                             $$INSERT INTO vms VALUES (3, 'cpu=1')$$),
               '^(ok: 1 2 3, a=4 b=2|\w{5}: 1 2, a=1 b=2)$', 'a later one cannot make the row differ from its claim');

CREATE FUNCTION add_twin() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO vms SELECT NEW.id + 100, 'cpu=0.5' WHERE NEW.id < 100;
    RETURN NEW;
END $$;
SELECT matches(after_trigger(name, timing || ' INSERT ON vms FOR EACH ROW EXECUTE FUNCTION add_twin()',
                             $$INSERT INTO vms VALUES (3, 'cpu=0.5'), (4, 'cpu=0.5')$$),
               '^ok: 1 2 3 4 103 104, ', format('%s trigger %s inserts into the same table', timing, name))
FROM unnest('{aaa, zzz}'::text[]) AS name, unnest('{BEFORE, AFTER}'::text[]) AS timing;

CREATE TABLE tenants (name text PRIMARY KEY);
INSERT INTO tenants VALUES ('shop');
UPDATE vms SET name = 'shop' WHERE id = 1;
ALTER TABLE vms ADD FOREIGN KEY (name) REFERENCES tenants ON DELETE CASCADE;
DELETE FROM tenants;
SELECT is(stored(), '2', 'a cascaded delete releases');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
