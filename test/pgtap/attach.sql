-- sched_attach: the life of a row, and of its table.
BEGIN;
SELECT no_plan();
\ir claims.psql

CREATE FUNCTION jobs() RETURNS text LANGUAGE sql
RETURN answer($$SELECT name || coalesce('@' || host, '') FROM sched_jobs LEFT JOIN sched_placements ON job = name ORDER BY 1$$);

CALL fleet(8, 8);
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text, note text);
CALL given($$sched_attach('vms')$$);

SELECT is(answer($$INSERT INTO vms VALUES (1, 'cpu=4') RETURNING host$$), 'a', 'an insert returns its host');
SELECT is(answer($$INSERT INTO vms VALUES (2, 'cpu=2', 'a') RETURNING host$$), 'a', 'a value given chooses the host');
SELECT is(answer($$INSERT INTO vms VALUES (3, NULL) RETURNING host$$), '-', 'a NULL request claims nothing');
SELECT is(jobs(), 'vms/1@a vms/2@a', 'each claim is a job named by table and key');
SELECT is(outcome($$INSERT INTO vms VALUES (4, 'cpu=4', 'a')$$), 'SP001', 'a host given is checked');
SELECT is(outcome($$INSERT INTO vms VALUES (4, 'cpu=1', 'z')$$), '42704', 'and must exist');
SELECT is(outcome($$INSERT INTO vms VALUES (4, 'cpu=9')$$), 'SP002', 'a refusal fails the insert');
SELECT is(outcome($$INSERT INTO vms VALUES (1, 'cpu=1')$$), '23505', 'a repeated key is the table''s own error');

CREATE TEMP TABLE earlier AS TABLE sched_placements;
UPDATE vms SET note = 'touched', resources = resources, host = host;
SELECT set_eq('TABLE sched_placements', 'TABLE earlier', 'an update that changes neither request nor host does nothing');
UPDATE vms SET resources = 'cpu=6' WHERE id = 1;
SELECT is(cpus(), 'a=8', 'a new request resizes in place');
SELECT is(outcome($$UPDATE vms SET resources = 'cpu=7' WHERE id = 1$$), 'SP001', 'or fails');
UPDATE vms SET host = 'b' WHERE id = 2;
SELECT is(placements('vms/2') || ', ' || cpus(), '1:b, a=6 b=2', 'a new host is a finished move');
UPDATE vms SET host = 'a', resources = 'cpu=1' WHERE id = 2;
SELECT is(cpus(), 'a=7', 'host and request can change together');
SELECT is(answer($$UPDATE vms SET resources = 'cpu=3' WHERE id = 3 RETURNING host$$), 'b', 'a first request claims');
SELECT is(outcome($$UPDATE vms SET host = 'a' WHERE id = 3$$), 'SP001', 'a move is checked');
UPDATE vms SET resources = NULL WHERE id = 2;
SELECT is(jobs(), 'vms/1@a vms/3@b', 'a NULL request releases');
SELECT is(outcome($$UPDATE vms SET id = 9 WHERE id = 1$$), '0A000', 'the key cannot change');

SELECT is(rows_of($$sched_resize('vms/3', 'cpu=2')$$), '22023', 'no verb makes a claim differ from its row');
SELECT is(rows_of($$sched_move('vms/3', resources => 'cpu=2')$$), '22023', 'not even a move');
UPDATE vms SET resources = 'cpu=2' WHERE id = 3;
CALL given($$sched_move('vms/3')$$);
SELECT is(answer('SELECT host FROM vms WHERE id = 3'), 'b', 'a row keeps its host during a move');
CALL given($$sched_confirm('vms/3')$$);
SELECT is(answer('SELECT host FROM vms WHERE id = 3') || ', ' || cpus(), 'a, a=8', 'a confirmed move rewrites it');
CALL given($$sched_drain('a', lost => true)$$);
SELECT is(answer('SELECT host FROM vms WHERE id <> 2'), 'b b', 'so does the loss of a host');
SELECT is(submit($$'vms/1', 'cpu=1'$$), '42710', 'a row''s job name is taken');
DELETE FROM vms WHERE id = 1;
SELECT is(jobs(), 'vms/3@b', 'a delete releases');

-- The table

CREATE SCHEMA elsewhere;
ALTER TABLE vms RENAME TO machines;
ALTER TABLE machines SET SCHEMA elsewhere;
ALTER TABLE elsewhere.machines DROP COLUMN note, ADD COLUMN extra integer;
INSERT INTO elsewhere.machines VALUES (5, 'cpu=1');
DELETE FROM elsewhere.machines WHERE id = 3;
SELECT is(jobs(), 'vms/5@b', 'a renamed table keeps its prefix');
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$);
SELECT is(outcome($$INSERT INTO vms VALUES (5, 'cpu=1')$$) || ' ' || cpus(), 'ok b=2', 'a new table of the old name gets another');
CALL given($$sched_detach('vms')$$);
DELETE FROM vms;
SELECT is(outcome($$SELECT sched_attach('elsewhere.machines')$$), '42710', 'a table is attached once');
CALL given($$sched_submit('bystander', 'cpu=1')$$);
SAVEPOINT attached;
TRUNCATE elsewhere.machines;
SELECT jobs() AS truncated \gset
ROLLBACK TO attached;
DROP TABLE elsewhere.machines;
SELECT jobs() AS dropped \gset
ROLLBACK TO attached;
SELECT is(:'truncated'::text, 'bystander@b', 'TRUNCATE releases the table''s jobs and no others');
SELECT is(:'dropped'::text, 'bystander@b', 'so does DROP TABLE');
SELECT is(jobs(), 'bystander@b vms/5@b', 'a rollback brings them back');
SET LOCAL client_min_messages = warning;
DROP SCHEMA elsewhere CASCADE;
SELECT is(jobs(), 'bystander@b', 'dropping its schema releases too');

CALL given($$sched_attach('vms')$$);
INSERT INTO vms VALUES (1, 'cpu=1');
CALL given($$sched_detach('vms')$$);
SELECT is(jobs(), 'bystander@b', 'sched_detach releases');
SELECT is_empty($$SELECT tgname FROM pg_trigger WHERE tgrelid = 'vms'::regclass$$, 'and removes the triggers');
SELECT matches(outcome($$SELECT sched_detach('vms')$$), '^(42704|55000)$', 'of a table that is attached');

-- A table that was there first: uuid keys, a function for the request, soft deletes, a host column of another type

CALL fleet(4, 8);
UPDATE sched_hosts SET name = ascii(name) - 96, tags = CASE name WHEN 'a' THEN '{ssd}' ELSE '{}' END::text[];
CREATE TABLE "Old VMs" (gone integer, "Id" uuid PRIMARY KEY, cores integer, ssd boolean, deleted boolean, "Node" integer);
ALTER TABLE "Old VMs" DROP COLUMN gone;
CREATE FUNCTION vm_request(vm "Old VMs") RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN CASE WHEN NOT vm.deleted THEN jsonb_build_object(
    'resources', jsonb_build_object('cpu', vm.cores), 'require_tags', CASE WHEN vm.ssd THEN '["ssd"]'::jsonb END,
    'priority', 3, 'attributes', '{"kind": "vm"}'::jsonb) END;
INSERT INTO "Old VMs" VALUES (md5('new')::uuid, 2, false, false, NULL), (md5('overfull')::uuid, 5, true, false, 1),
                             (md5('running')::uuid, 6, false, false, 2), (md5('deleted')::uuid, 8, false, true, 2);
CALL given($$sched_attach('"Old VMs"', 'Node', 'vm_request')$$);
SELECT is(cpus(), '1=5 2=8', 'running rows are adopted as they are, before the others are placed');
SELECT is(answer($$SELECT "Node" FROM "Old VMs" WHERE cores = 2$$), '2', 'whose host is filled in');
SELECT is(answer($$SELECT (priority, attributes ->> 'kind') FROM sched_jobs WHERE name = 'Old VMs/' || md5('new')::uuid$$),
          '(3,vm)', 'the function gives any argument of sched_submit');
UPDATE "Old VMs" SET deleted = true WHERE cores IN (5, 6);
SELECT is(cpus(), '2=2', 'a soft delete releases');
SELECT is(answer($$INSERT INTO "Old VMs" VALUES (md5('fast')::uuid, 1, true, false) RETURNING "Node"$$), '1', 'filters apply');
SELECT is(outcome($$UPDATE "Old VMs" SET "Node" = 2 WHERE cores = 1$$), 'SP002', 'to an update of the host as well');
SELECT is(answer($$UPDATE "Old VMs" SET deleted = false WHERE cores = 6 RETURNING "Node"$$), '2', 'a restored row claims again');
SELECT is(outcome($$UPDATE "Old VMs" SET deleted = false WHERE cores = 8$$), 'SP001', 'if there is room');
SELECT books_balance();
DROP TABLE "Old VMs" CASCADE;

-- Modes and keys

CALL fleet(2);
CREATE TABLE tasks (name text PRIMARY KEY, resources text, host varchar(20));
CALL given($$sched_attach('tasks', mode => 'wait')$$);
SELECT is(answer($$INSERT INTO tasks VALUES ('it''s', 'cpu=2'), ('a/b', 'cpu=2') RETURNING host$$), 'a -',
          'under wait, a row with no room has no host');
SELECT is(jobs(), $$tasks/a/b tasks/it's@a$$, 'and its job is pending');
DELETE FROM tasks;
SELECT is(jobs(), '', 'until the row is deleted');

-- What cannot be attached

CREATE TABLE parted (LIKE vms INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE TABLE parent (LIKE vms INCLUDING ALL);
CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
CREATE TEMP TABLE fleeting (LIKE vms INCLUDING ALL);
CREATE UNLOGGED TABLE unlogged (LIKE vms INCLUDING ALL);
SELECT is(outcome(format('SELECT sched_attach(%L)', name)), '0A000', name || ' is refused')
FROM unnest('{parted, part, parent, child, fleeting, unlogged}'::text[]) AS name;

CREATE TABLE keyless (LIKE vms);
CREATE TABLE two_keys (LIKE vms, n integer, PRIMARY KEY (id, n));
CREATE TABLE dated (day date PRIMARY KEY, resources sched_resources, host text);
CREATE TABLE needless (id integer PRIMARY KEY, host text);
CREATE VIEW viewed AS TABLE vms;
SELECT matches(outcome(format('SELECT sched_attach(%s)', arguments)), '^(22023|0A000|42)', arguments || ' is refused')
FROM unnest(ARRAY[$$'keyless'$$, $$'two_keys'$$, $$'dated'$$, $$'needless'$$, $$'viewed'$$, 'NULL', $$'vms', 'nowhere'$$,
                  $$'vms', 'id'$$, $$'vms', request => 'unknown'$$, $$'vms', mode => 'soon'$$]) AS arguments;

TRUNCATE vms;
CREATE FUNCTION from_note(vm vms) RETURNS jsonb LANGUAGE sql STABLE RETURN current_setting('test.request')::jsonb;
CALL given($$sched_attach('vms', request => 'from_note')$$);
SELECT is(outcome(format($$SET LOCAL test.request = %L; INSERT INTO vms VALUES (1)$$, request)), '22023', 'the request ' || request)
FROM unnest(ARRAY['[]', '{"resorces": "cpu=1"}', '{"count": 2}', '{"job": "other"}']) AS request;

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
