-- The extension's writes honour what users add to its tables: keys, defaults, constraints, indexes and triggers.
BEGIN;
SELECT no_plan();
\ir claims.psql
SET client_min_messages = error;

CREATE FUNCTION load(queues text, rules text DEFAULT '') RETURNS text LANGUAGE sql
RETURN outcome(format('SELECT sched_load_queues(%L)',
                      format('partitions: [{placementrules: [%s], queues: [{name: root, submitacl: "*", queues: [%s]}]}]', rules, queues)));
CREATE FUNCTION queues() RETURNS text LANGUAGE sql
RETURN answer($$SELECT path || CASE WHEN draining THEN '/draining' ELSE '' END FROM sched_queues ORDER BY path$$);
CREATE TABLE noted (id serial, what text);
CREATE FUNCTION notes() RETURNS text LANGUAGE sql AS
    $$WITH gone AS (DELETE FROM noted RETURNING *) SELECT string_agg(what, ', ' ORDER BY id) FROM gone$$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO noted (what) VALUES (concat_ws(' ', TG_NAME, TG_OP));
    RETURN coalesce(NEW, OLD);
END $$;
CALL fleet(8, 8);

-- Foreign keys to queues

SELECT is(load('{name: ml, queues: [{name: a}, {name: b}]}, {name: web}, {name: db}, {name: old}'), 'ok', 'queues load');
CREATE TABLE teams (queue text REFERENCES sched_queues, later text REFERENCES sched_queues INITIALLY DEFERRED);
CREATE TABLE tasks (id integer PRIMARY KEY, resources sched_resources, host text, team text REFERENCES sched_queues ON DELETE CASCADE);
CALL given($$sched_attach('tasks')$$);
INSERT INTO teams VALUES ('root.ml.a', 'root.db');
SET CONSTRAINTS ALL IMMEDIATE;
SET CONSTRAINTS ALL DEFERRED;
SELECT is(load('{name: web}'), 'ok', 'a file may drop queues that are referred to');
SELECT is(queues(), 'root root.db/draining root.ml/draining root.ml.a/draining root.web',
          'they drain and keep their parents, even under a deferred key, and the others go');
SELECT is(sched_sweep_queues(), 0, 'a sweep passes over them');
DELETE FROM teams;
SELECT is(sched_sweep_queues(), 3, 'until nothing refers to them');
CREATE TABLE budgets (queue text REFERENCES sched_queues ON DELETE CASCADE);
INSERT INTO budgets VALUES ('root.web');
SELECT is(load('{name: web, maxapplications: 3}') || answer('TABLE budgets'), 'okroot.web', 'a queue that stays is not deleted on the way');
SELECT is(load('{name: ml}') || answer('TABLE budgets'), 'ok', 'and one that goes cascades');
DROP TABLE teams, budgets, tasks;

-- Added columns

CREATE DOMAIN required AS text NOT NULL;
ALTER TABLE sched_queues ADD note text NOT NULL DEFAULT 'new', ADD id integer GENERATED ALWAYS AS IDENTITY,
                         ADD twice integer GENERATED ALWAYS AS (max_jobs * 2) STORED, ADD gone integer;
ALTER TABLE sched_queues DROP gone;
ALTER TABLE sched_queue_rules ADD note text DEFAULT 'new';
SELECT is(load('{name: ml}', '{name: provided, create: true}'), 'ok', 'a file loads into tables with more columns');
UPDATE sched_queues SET note = 'mine';
UPDATE sched_queue_rules SET note = 'mine';
SELECT is(load('{name: ml, maxapplications: 4}, {name: web}', '{name: provided, create: true}, {name: fixed, value: root.ml}'), 'ok', 'and again');
CALL given($$sched_submit('dynamic', 'cpu=1', queue => 'root.made')$$);
SELECT is(answer($$SELECT concat_ws(':', path, note, twice) FROM sched_queues ORDER BY path$$),
          'root:mine root.made:new root.ml:mine:8 root.web:new', 'rows that stay keep their values, and new ones get defaults');
SELECT is(answer('SELECT count(DISTINCT id) FROM sched_queues'), '4', 'and identities');
SELECT is(answer('SELECT note FROM sched_queue_rules ORDER BY position'), 'mine new', 'so do rules');
ALTER TABLE sched_queues ALTER note DROP DEFAULT;
SELECT is(load('{name: other}'), '23502', 'NOT NULL holds for a file');
SELECT is(submit($$'x', 'cpu=1', queue => 'root.other'$$), '23502', 'and for a dynamic queue');
ALTER TABLE sched_queues DROP note, ADD domain required DEFAULT '';
ALTER TABLE sched_queues ALTER domain DROP DEFAULT;
SELECT is(load('{name: other}'), '23502', 'and as part of a domain');
ALTER TABLE sched_queues DROP domain, ADD CHECK (max_jobs < 10);
SELECT is(load('{name: ml, maxapplications: 10}'), '23514', 'CHECK holds');
CALL fleet(8, 8);
ALTER TABLE sched_job_rows ALTER duration SET NOT NULL;
SELECT is(submit($$'x', 'cpu=1'$$), '23502', 'as does NOT NULL on one of our columns');
ALTER TABLE sched_job_rows ALTER duration DROP NOT NULL;

CREATE FUNCTION fits(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN true;
ALTER TABLE sched_policies ADD note text DEFAULT 'new';
ALTER TABLE sched_plugin_rows ADD note text DEFAULT 'new';
ALTER TABLE sched_provider_rows ADD note text DEFAULT 'new';
CALL given($$sched_load_policies('{"first-fit": {"taskDist": 1}, "max-min": {"taskDist": 2}}')$$,
           $$sched_register_predicate('pp', 'fits')$$, $$sched_register_provider('vv', '{}', '{}')$$);
UPDATE sched_policies SET note = 'mine';
UPDATE sched_plugin_rows SET note = 'mine';
UPDATE sched_provider_rows SET note = 'mine';
CALL given($$sched_load_policies('{"first-fit": {"taskDist": 3}, "bin-packing": {"taskDist": 4}}')$$,
           $$sched_register_predicate('pp', 'fits')$$, $$sched_register_provider('vv', '{pp}', '{}')$$);
SELECT is(answer($$SELECT task_dist || note FROM sched_policies ORDER BY task_dist$$), '3mine 4new', 'policies that stay keep their values');
SELECT is(answer('SELECT note FROM sched_plugin_rows'), 'mine', 'so does a plugin that is registered again');
SELECT is(answer('SELECT predicates::text || note FROM sched_provider_rows'), '{pp}mine', 'and a provider');
CREATE TABLE flavors (provider text REFERENCES sched_provider_rows);
INSERT INTO flavors VALUES ('vv');
SELECT is(outcome($$SELECT sched_unregister('provider', 'vv')$$), '23503', 'which a foreign key keeps');

ALTER TABLE sched_job_rows ADD note text DEFAULT 'new';
CALL given($$sched_submit('j', 'cpu=1')$$);
UPDATE sched_job_rows SET note = note || ' and mine';
CALL given($$sched_resize('j', count => 2)$$);
SELECT is(answer('SELECT count || note FROM sched_job_rows'), '2new and mine', 'a verb keeps a job''s added columns');

-- Devices follow their host

CALL fleet(8, 8);
INSERT INTO sched_devices VALUES ('a', 'g0', 'gpu');
CREATE TABLE serials (host text, name text, FOREIGN KEY (host, name) REFERENCES sched_devices ON UPDATE CASCADE);
INSERT INTO serials VALUES ('a', 'g0');
UPDATE sched_hosts SET name = 'z' WHERE name = 'a';
SELECT is(answer('SELECT host FROM serials'), 'z', 'renaming a host cascades through its devices');
SELECT is(outcome($$DELETE FROM sched_hosts WHERE name = 'z'$$), '23503', 'and a device that is referred to keeps its host');
DROP TABLE serials;

-- Indexes and their constraints

CALL fleet(8, 8);
CREATE UNIQUE INDEX one_count ON sched_job_rows (count);
CALL given($$sched_submit('one', 'cpu=1')$$, $$sched_submit('two', 'cpu=1', count => 2)$$);
SELECT is(outcome($$SELECT sched_resize('one', count => 2)$$), '23505', 'a unique index holds when a row is replaced');
DROP INDEX one_count;
ALTER TABLE sched_job_rows ADD CONSTRAINT excludes EXCLUDE USING hash (count WITH =);
SELECT is(submit($$'three', 'cpu=1'$$), '23P01', 'an exclusion constraint holds');
ALTER TABLE sched_job_rows DROP CONSTRAINT excludes, ADD CONSTRAINT deferred UNIQUE (count) INITIALLY DEFERRED;
SELECT is(outcome($$SELECT sched_submit('three', 'cpu=1')$$), 'ok', 'a deferred one lets a duplicate in');
SELECT is(outcome('SET CONSTRAINTS ALL IMMEDIATE'), '23505', 'and is checked later');
CALL given($$sched_release('three')$$);
SELECT is(outcome('SET CONSTRAINTS ALL IMMEDIATE'), 'ok', 'by when it may have gone');
ALTER TABLE sched_job_rows DROP CONSTRAINT deferred;

CALL fleet(8);
TRUNCATE sched_host_totals;
CALL given('sched_rebuild()');
CREATE INDEX ON sched_host_totals USING brin (instances);
CALL given($$sched_submit('j', 'cpu=1', count => 7)$$);
SET enable_seqscan = off;
SELECT is(answer('SELECT host FROM sched_host_totals WHERE instances = 7'), 'a', 'a BRIN index follows an update within the page');
RESET enable_seqscan;

-- Triggers

CALL fleet(8, 8);
CREATE FUNCTION note_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO noted (what) SELECT TG_NAME || ' ' || name || count FROM changed;
    RETURN NULL;
END $$;
SAVEPOINT triggers;
CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE ON sched_job_rows EXECUTE FUNCTION note();
CREATE TRIGGER b BEFORE INSERT OR UPDATE OR DELETE ON sched_job_rows FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER c AFTER INSERT OR UPDATE OF count OR DELETE ON sched_job_rows FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER never AFTER UPDATE OF owner ON sched_job_rows FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER d AFTER INSERT ON sched_job_rows REFERENCING NEW TABLE changed FOR EACH ROW EXECUTE FUNCTION note_rows();
CREATE TRIGGER e AFTER UPDATE ON sched_job_rows REFERENCING NEW TABLE changed EXECUTE FUNCTION note_rows();
CREATE TRIGGER f AFTER DELETE ON sched_job_rows REFERENCING OLD TABLE changed EXECUTE FUNCTION note_rows();
CALL given($$sched_submit('j', 'cpu=1')$$, $$sched_resize('j', count => 2)$$, $$sched_release('j')$$);
SELECT notes() AS fired \gset
ROLLBACK TO triggers;
SELECT is(:'fired'::text, 'a INSERT, b INSERT, c INSERT, d j1, a UPDATE, b UPDATE, c UPDATE, e j2, a DELETE, b DELETE, c DELETE, f j2',
          'triggers of every kind fire once, in order');

INSERT INTO sched_placement_groups (name, policy) VALUES ('g', 'apart');
ALTER TABLE sched_placement_groups ADD note text DEFAULT 'kept';

CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE current_setting('test.meddling')
        WHEN 'skip' THEN RETURN NULL;
        WHEN 'ours' THEN NEW.count := 5;
        WHEN 'theirs' THEN NEW.note := 'set';
        WHEN 'verb' THEN PERFORM sched_release('other');
        WHEN 'hosts' THEN UPDATE sched_hosts SET enabled = false;
        WHEN 'again' THEN UPDATE sched_job_rows SET note = 'again' WHERE TG_WHEN = 'AFTER';
        WHEN 'read' THEN PERFORM count(*) FROM sched_host_usage, sched_place('cpu=1');
    END CASE;
    RETURN NEW;
END $$;
CREATE TRIGGER meddle BEFORE INSERT OR DELETE ON sched_job_rows FOR EACH ROW EXECUTE FUNCTION meddle();
CREATE TRIGGER meddle_after AFTER INSERT ON sched_job_rows FOR EACH ROW EXECUTE FUNCTION meddle();
SELECT is(outcome(format($$SELECT set_config('test.meddling', %L, true), sched_submit(%1$L, 'cpu=1')$$, how)), expected, 'a trigger: ' || how)
FROM (VALUES ('skip', '09000'), ('ours', '09000'), ('again', '0A000'), ('verb', '0A000'), ('hosts', '0A000'), ('read', 'ok'),
             ('theirs', 'ok')) AS v (how, expected);
SELECT is(answer($$SELECT note FROM sched_job_rows WHERE name = 'theirs'$$), 'set', 'it may set an added column');
SET test.meddling = 'skip';
SELECT is(outcome($$SELECT sched_release('theirs')$$), '09000', 'it may not skip a delete');
DROP FUNCTION meddle CASCADE;
SELECT is(outcome($$SELECT sched_submit('grouped', 'cpu=1', placement_groups => '{g}')$$) || answer('SELECT note FROM sched_placement_groups'),
          'okkept', 'a claim keeps the added columns of its group');

-- Whose code it is

CALL fleet(8, 8);
CREATE ROLE writes_owner;
CREATE ROLE writes_caller;
CALL given($$sched_grant('writes_caller', 'submit')$$);
GRANT ALL ON noted, noted_id_seq TO writes_owner;
ALTER TABLE sched_placement_rows OWNER TO writes_owner;
CREATE FUNCTION note_role() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO noted (what) VALUES (current_user || ' ' || current_setting('search_path'));
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER who AFTER INSERT ON sched_placement_rows INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note_role();
SET CONSTRAINTS ALL DEFERRED;
TRUNCATE noted;
CALL given($$sched_submit('by superuser', 'cpu=1')$$);
SET ROLE writes_caller;
CREATE TEMP TABLE noted (what text);
SET search_path = pg_temp, public;
CALL given($$sched_submit('by caller', 'cpu=1')$$);
SELECT current_user || ' ' || current_setting('search_path') AS afterwards \gset
DROP TABLE pg_temp.noted;
RESET ROLE;
RESET search_path;
SELECT is(notes(), 'writes_owner public, pg_temp, writes_owner public, pg_temp', 'a trigger runs as the owner, out of the caller''s reach');
SELECT is(:'afterwards'::text, 'writes_caller pg_temp, public', 'and the caller is as before');

-- Publications

ALTER TABLE sched_queue_accounts REPLICA IDENTITY NOTHING;
CREATE PUBLICATION accounts FOR TABLE sched_queue_accounts;
SELECT is(load('{name: ml}'), '55000', 'a published table needs a replica identity');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
