-- An attached table that is altered afterwards, or whose jobs are changed behind its back.
BEGIN;
SELECT no_plan();
\ir claims.psql
SET LOCAL client_min_messages = warning;

CALL fleet(8, 8);
CREATE TABLE vms (id bigint PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$);
INSERT INTO vms VALUES (1, 'cpu=2');
CREATE ROLE tenant;
CREATE FUNCTION held_briefly(vm vms) RETURNS jsonb LANGUAGE sql STABLE
AS $$ SELECT jsonb_build_object('resources', vm.resources::text, 'hold', '1 ms') $$;

CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

-- The outcome of a script, the rows, the cpus in use, and what sched_check lists. Nothing is kept.
CREATE FUNCTION after(script text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    result := outcome(script);
    result := concat_ws(' ', result, nullif(answer('SELECT vms::text FROM vms ORDER BY 1'), ''), nullif(cpus(), ''),
                        '!' || nullif(answer('SELECT DISTINCT object FROM sched_check()'), ''));
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN result;
END $$;

\set move 'SELECT sched_move(''vms/1''), sched_confirm(''vms/1'')'
SELECT is(after(script), expected, what)
FROM (VALUES
    ('ALTER TABLE vms RENAME host TO node; ' || :'move', 'ok (1,cpu=2,b) b=2', 'the host column can be renamed'),
    ($$ALTER TABLE vms RENAME id TO key; ALTER TABLE vms RENAME resources TO size; UPDATE vms SET size = 'cpu=3'$$,
     'ok (1,cpu=3,a) a=3', 'so can the key and the request'),
    ('ALTER TABLE vms DROP host', '2BP01 (1,cpu=2,a) a=2', 'the host column cannot be dropped'),
    ('ALTER TABLE vms DROP host CASCADE; DELETE FROM vms', '55000 (1,cpu=2,a) a=2', 'forcing that stops writes'),
    ($$ALTER TABLE vms DROP host CASCADE; SELECT sched_detach('vms')$$, 'ok (1,cpu=2)', 'until the table is detached'),
    ('ALTER TABLE vms ALTER id TYPE integer; DELETE FROM vms', 'ok', 'the key''s type can change'),
    ('ALTER TABLE vms ALTER host TYPE varchar(9)', '0A000 (1,cpu=2,a) a=2', 'the host column''s cannot'),
    ($$UPDATE vms SET host = 'b'; SELECT sched_detach('vms'); ALTER TABLE vms ALTER host TYPE varchar(9); SELECT sched_attach('vms')$$,
     'ok (1,cpu=2,b) b=2', 'except between a detach and an attach, which keeps the hosts'),
    ('ALTER TABLE vms ALTER id TYPE bigint USING id + 1', 'ok (2,cpu=2,a) a=2 !vms/1', 'a job that lost its row is listed'),
    ('ALTER TABLE vms ADD FOREIGN KEY (host) REFERENCES sched_hosts; ' || :'move', 'ok (1,cpu=2,b) b=2',
     'the host column may reference sched_hosts'),
    ($$ALTER TABLE vms ALTER host SET NOT NULL; INSERT INTO vms VALUES (2, 'cpu=1')$$, 'ok (1,cpu=2,a) (2,cpu=1,b) a=2 b=1',
     'or be NOT NULL'),
    ($$ALTER TABLE vms ALTER host SET NOT NULL; INSERT INTO vms VALUES (2, 'cpu=9')$$, 'SP002 (1,cpu=2,a) a=2',
     'which does not hide a refusal'),
    ('ALTER TABLE vms OWNER TO tenant, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; ' || :'move',
     'ok (1,cpu=2,b) b=2', 'row security does not hide a row from its move'),
    ('UPDATE vms SET host = NULL', 'ok (1,cpu=2,a) a=2', 'a cleared host is filled in again'),
    ($$SELECT sched_release('vms/1')$$, 'ok (1,cpu=2,)', 'releasing a row''s job clears its host'),
    ($$SELECT sched_move('vms/1'); UPDATE vms SET host = 'b'$$, 'ok (1,cpu=2,b) b=2', 'an update can finish a move'),
    ($$SELECT sched_move('vms/1'); DELETE FROM vms$$, 'ok', 'a delete frees both ends'),
    ($$SELECT sched_detach('vms'); SELECT sched_attach('vms', mode => 'try'); INSERT INTO vms VALUES (2, 'cpu=9')$$,
     'ok (1,cpu=2,a) (2,cpu=9,) a=2', 'under try, a row with no room is stored without a host'),
    ($$SELECT sched_detach('vms'); UPDATE vms SET host = 'z'; SELECT sched_attach('vms')$$, '42704 (1,cpu=2,a) a=2',
     'a row on an unknown host is not adopted'),
    ($$DELETE FROM vms; SELECT sched_detach('vms'); SELECT sched_attach('vms', request => 'held_briefly');
       INSERT INTO vms VALUES (2, 'cpu=1'); SELECT pg_sleep(0.01); SELECT sched_submit('j', 'cpu=8', count => 2)$$,
     'ok (2,cpu=1,) a=8 b=8', 'a row whose hold is ended loses its host'),
    ('ALTER TABLE vms ADD FOREIGN KEY (host) REFERENCES sched_hosts INITIALLY DEFERRED; ' || :'move', 'ok (1,cpu=2,b) b=2',
     'a deferred constraint does not keep the host from being written'),
    ('ALTER TABLE vms ADD h text REFERENCES sched_hosts INITIALLY DEFERRED; ' || :'move' || $$; UPDATE vms SET h = 'later'$$,
     'ok (1,cpu=2,b,later) b=2', 'and is deferred again afterwards'),
    ('CREATE TRIGGER skip BEFORE UPDATE ON vms FOR EACH ROW EXECUTE FUNCTION skip(); ' || :'move', '55000 (1,cpu=2,a) a=2',
     'a move fails if a trigger keeps the row from following it'),
    ($$ALTER TABLE vms DISABLE TRIGGER USER; UPDATE vms SET host = 'b'$$, 'ok (1,cpu=2,b) a=2 !vms/1',
     'a row that names the wrong host is listed'),
    ('ALTER TABLE vms DROP CONSTRAINT vms_pkey', 'ok (1,cpu=2,a) a=2 !vms/1', 'so is one of a table without a key'),
    ($$ALTER TABLE vms DROP CONSTRAINT vms_pkey; SELECT sched_release('vms/1')$$, 'ok (1,cpu=2,a)', 'which stops no verb'),
    ('ALTER TABLE vms SET UNLOGGED; DELETE FROM vms', '55000 (1,cpu=2,a) a=2', 'a table made unlogged takes no writes'),
    ('CREATE TABLE heir () INHERITS (vms)', 'ok (1,cpu=2,a) a=2 !vms/1', 'one that gains a child is listed'),
    ($$SELECT sched_detach('vms'); SELECT sched_attach('vms', mode => 'try'); INSERT INTO vms VALUES (2, 'cpu=7', 'a')$$,
     'ok (1,cpu=2,a) (2,cpu=7,) a=2', 'under try, a row that names a full host gets no other'),
    ($$UPDATE vms SET resources = 'cpu=8'; INSERT INTO vms VALUES (0, NULL), (2, 'cpu=8');
       UPDATE vms SET resources = CASE WHEN id = 0 THEN 'cpu=8' WHEN id = 1 THEN 'cpu=8' END::sched_resources$$,
     'ok (0,cpu=8,b) (1,cpu=8,a) (2,,) a=8 b=8', 'a row can start in the room that a later row of the statement frees'),
    ($$INSERT INTO vms VALUES (2, 'cpu=6', 'a'); UPDATE vms SET resources = sched_resources('cpu', 10 - 4 * id)$$,
     'ok (1,cpu=6,a) (2,cpu=2,a) a=8', 'or grow into what a later row gives up'),
    ($$DELETE FROM sched_attachment_rows; SELECT sched_release('vms/1'); SELECT sched_attach('vms')$$, 'ok (1,cpu=2,a) a=2',
     'a table that was restored alone, with its triggers, can be attached')
) AS cases (script, expected, what);

-- A request that is more than amounts, and that reads another table

DELETE FROM vms;
CREATE TABLE flavors (name text, resources text);
INSERT INTO flavors VALUES ('s', 'cpu=1'), ('m', 'cpu=2');
CREATE TABLE apps (id integer PRIMARY KEY, flavor text, extra jsonb DEFAULT '{}', host text);
CREATE FUNCTION app_request(app apps) RETURNS jsonb LANGUAGE sql STABLE
AS $$ SELECT jsonb_build_object('resources', resources, 'hold', '1 h') || app.extra FROM flavors WHERE name = app.flavor $$;
CALL given($$sched_attach('apps', request => 'app_request')$$);
INSERT INTO apps VALUES (1, 's');
CALL given($$sched_confirm('apps/1')$$, $$sched_drain('a')$$);

CREATE TEMP TABLE earlier AS TABLE sched_placements;
UPDATE apps SET extra = '{"priority": 7, "attributes": {"project": "p"}}';
SELECT set_eq('TABLE sched_placements', 'TABLE earlier', 'a new priority or attribute leaves a confirmed, moving row as it is');
SELECT is(priority, 7, 'and reaches the job') FROM sched_jobs;
SELECT is(outcome($$UPDATE apps SET extra = '{"provider": "pack"}'$$), '22023', 'what needs a new claim waits for the move');
CALL given($$sched_confirm('apps/1')$$);
SELECT is(outcome($$UPDATE apps SET extra = '{"require_tags": ["ssd"]}'$$), 'SP002', 'a new filter must allow the host');
SELECT is(outcome($$UPDATE apps SET extra = '{"exclude_hosts": ["z"]}'$$), '42704', 'and name hosts that exist');
UPDATE apps SET extra = '{"provider": "pack"}';
SELECT is(placements('apps/1'), '1:b', 'a new claim for a confirmed row is not held again');

UPDATE flavors SET resources = 'cpu=2';
UPDATE apps SET flavor = 'm';
SELECT is(cpus(), 'b=2', 'a row is compared with its job, whatever its old request says by now');
DELETE FROM flavors;
UPDATE apps SET flavor = 'gone';
SELECT is(cpus(), '', 'so it is released too');

CREATE FUNCTION whoami(app apps) RETURNS jsonb LANGUAGE sql STABLE
AS $$ SELECT jsonb_build_object('attributes', jsonb_build_object('ran as', current_user)) $$;
ALTER TABLE apps OWNER TO tenant;
CALL given($$sched_detach('apps')$$, $$sched_attach('apps', request => 'whoami')$$);
SELECT is(attributes ->> 'ran as', 'tenant', 'a request function has no more rights than the table''s owner') FROM sched_jobs;

CREATE TABLE odd (n integer, id integer GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY,
                  resources sched_resources GENERATED ALWAYS AS (sched_resources('cpu', n)) STORED, host integer);
CALL given($$sched_attach('odd')$$);
INSERT INTO sched_hosts (name, capacity) VALUES ('7', 'cpu=20'), ('007', 'cpu=10');
SELECT is(answer('INSERT INTO odd VALUES (15) RETURNING host'), '7', 'the key and the request may be generated');
SELECT is(outcome('INSERT INTO odd VALUES (9)'), '22023', 'a name that the column would change is refused');
SELECT books_balance();

SELECT * FROM finish();
ROLLBACK;
