-- Attached rows that are stopped, ended, evacuated or migrated.
BEGIN;
SELECT no_plan();
\ir life.psql

CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, options jsonb, host text, note text);
CREATE FUNCTION request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_strip_nulls(jsonb_build_object('resources', vm.resources::text, 'options', vm.options));
CALL given($$sched_attach('vms', request => 'request')$$);
CREATE FUNCTION vms() RETURNS text LANGUAGE sql RETURN answer($$SELECT concat(id, '@', host) FROM vms ORDER BY id$$);

CALL scene(4, 4);
INSERT INTO vms VALUES (1, 'cpu=1');
SELECT throws_like($$SELECT sched_alter('vms/1', priority => 1)$$, '%attached table', 'sched_alter refuses a row');
CALL given($$sched_requeue('vms/1')$$);
SELECT is(vms(), '1@a', 'a row has its host while it is stopping');
SELECT is(outcome($$UPDATE vms SET host = 'b'$$), '22023', 'and cannot move');
CALL given($$report('vms/1', 'interrupted')$$);
SELECT is(vms(), '1@', 'then it loses it');
UPDATE vms SET note = 'touched';
SELECT is(cycle(1), 'placed:vms/1.1@a', 'it waits again');
SELECT is(vms(), '1@a', 'and gets its new host');
CALL given($$report('vms/1', 'done')$$);
UPDATE vms SET note = 'touched again';
SELECT is(cycle(2) || vms() || all_jobs(), '1@', 'a row that has ended stays without one');

DELETE FROM vms;
CALL scene(4, 4);
INSERT INTO vms VALUES (1, 'cpu=1', '{"time_limit": 100}'), (2, 'cpu=1', '{"gated": true}');
SELECT is(vms(), '1@a 2@', 'a gated row has no host');
CALL clock(10);
UPDATE vms SET options = '{"time_limit": 50}' WHERE id = 1;
UPDATE vms SET host = 'b' WHERE id = 1;
CALL clock(20);
UPDATE vms SET resources = 'cpu=2' WHERE id = 1;
CALL clock(30);
UPDATE vms SET options = options || '{"overrides": {"big": "cpu=3"}}' WHERE id = 1;
SELECT is(cycle(49), '', 'a row''s time limit');
SELECT is(cycle(50), 'timed-out:vms/1.1@b', 'counts through all its changes');
SELECT is(cycle(80) || history('vms/1'), '1:a 0-10 moved, 1:b 10-20 changed, 1:b 20-30 changed, 1:b 30-80 timed-out',
          'which are in its history');
UPDATE vms SET options = NULL WHERE id = 2;
CALL given('cycle(81)');
SELECT is(vms(), '1@ 2@a', 'an update lifts a gate');
CALL clock(90);
TRUNCATE vms;
SELECT is(history('vms/2'), '1:a 81-90 released', 'TRUNCATE writes history');
INSERT INTO vms VALUES (3, 'cpu=1');
INSERT INTO vms VALUES (3, 'cpu=1') ON CONFLICT DO NOTHING;
DELETE FROM vms;
SELECT is(history('vms/3'), '1:a 90-90 released', 'and so does DELETE, but not a row that was never inserted');

SET LOCAL schedpg.evacuate_after = '10s';
CALL scene(4, 4);
INSERT INTO vms VALUES (1, 'cpu=1', NULL, 'a'), (2, 'cpu=1', '{"evacuate": true}', 'a');
CALL given($$sched_heartbeat('a', '10 s')$$, 'cycle(20)');
SELECT is(vms(), '1@a 2@b', 'only a row that asks for it is evacuated');
UPDATE vms SET options = '{"evacuate": true}';
CALL given('cycle(21)');
SELECT is(vms(), '1@b 2@b', 'also if it asks late');

DELETE FROM vms;
CALL scene(4, 8);
INSERT INTO vms VALUES (1, 'cpu=1', NULL, 'a'), (2, 'cpu=1', '{"migrate": true}', 'a');
SELECT isnt(outcome($$UPDATE vms SET resources = 'cpu=4' WHERE id = 1$$), 'ok', 'a size that does not fit in place is refused');
UPDATE vms SET resources = 'cpu=2' WHERE id = 2;
SELECT is(placements('vms/2'), '1:a', 'a row that may migrate stays if it fits');
SELECT isnt(outcome($$UPDATE vms SET resources = 'cpu=9' WHERE id = 2$$), 'ok', 'is refused if it fits nowhere');
UPDATE vms SET resources = 'cpu=4' WHERE id = 2;
SELECT is(placements('vms/2') || ' ' || cpus() || ' ' || vms(), '1:a/leaving 1:b/arriving a=3 b=4 1@a 2@a', 'and else opens a move');
SELECT books_balance();
SELECT lives_ok($$UPDATE vms SET note = 'moving', options = options || '{"restart": false}'$$, 'other updates go on meanwhile');
CALL given($$report('vms/2', 'failed', 1, 'arriving')$$);
SELECT is(cpus(), 'a=3', 'a reverted migration keeps the old size');
SELECT books_balance();
CALL given($$sched_submit('filler', 'cpu=8')$$);
SELECT is(outcome($$UPDATE vms SET note = 'again' WHERE id = 2$$), 'SP001', 'any update is refused while the row''s size has no room');
UPDATE vms SET resources = 'cpu=2' WHERE id = 2;
SELECT is(placements('vms/2') || ' ' || cpus(), '1:a a=3 b=8', 'but the row can be set back');
CALL given($$sched_release('filler')$$);
UPDATE vms SET resources = 'cpu=4' WHERE id = 2;
CALL given($$sched_revert('vms/2')$$);
UPDATE vms SET note = 'once more' WHERE id = 2;
SELECT is(placements('vms/2'), '1:a/leaving 1:b/arriving', 'until the next update of the row tries again');
CALL given($$sched_revert('vms/2')$$);
UPDATE vms SET resources = 'cpu=5' WHERE id = 2;
CALL clock(10);
CALL given($$report('vms/2', 'confirmed', 1, 'arriving')$$);
SELECT is(cpus() || ' ' || vms(), 'a=1 b=5 1@a 2@b', 'a confirmed one gives the row its host');

DELETE FROM vms;
CALL scene(4, 8);
INSERT INTO vms VALUES (1, 'cpu=1', '{"migrate": true}', 'a');
UPDATE vms SET resources = 'cpu=6';
CALL given($$sched_requeue('vms/1')$$, 'cycle(30)');
SELECT is(cpus() || ' ' || vms(), 'b=6 1@b', 'a row that is stopped while it migrates starts again with its new size');

DELETE FROM vms;
CALL scene(4, 4);
CREATE TABLE fixed (id integer PRIMARY KEY, resources sched_resources, host text NOT NULL);
CALL given($$sched_attach('fixed')$$);
INSERT INTO fixed VALUES (1, 'cpu=1', 'a'), (2, 'cpu=1', 'a'), (3, 'cpu=1', 'a');
CALL given($$report('fixed/1', 'done')$$, $$sched_release('fixed/2')$$, $$sched_requeue('fixed/3')$$);
SELECT is(answer('SELECT host FROM fixed') || ' ' || all_jobs(), 'a a a fixed/3=1/1', 'a host column that is NOT NULL stays, as on a release');
SELECT is(cycle(30), 'placed:fixed/3.1@a', 'and such a row can wait again');
INSERT INTO fixed VALUES (4, 'cpu=1', 'b');
CALL clock(40);
DROP TABLE fixed;
SELECT is(history('fixed/4'), '1:b 30-40 released', 'DROP TABLE writes history');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
