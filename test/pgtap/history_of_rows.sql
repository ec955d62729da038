-- An attached row that must wait has no host, and its history says so.
BEGIN;
\ir life.psql
SELECT plan(5);

CALL scene(4, 4);
CREATE TABLE vms (id integer PRIMARY KEY, host text, request jsonb);
CREATE FUNCTION request_of(vm vms) RETURNS jsonb LANGUAGE sql STABLE AS 'SELECT vm.request';
SELECT FROM sched_attach('vms', request => 'request_of');

INSERT INTO vms VALUES (1, 'a', '{"resources": "cpu=1"}');
CALL clock(10);
UPDATE vms SET request = request || '{"owner": "ann"}';
CALL clock(20);
UPDATE vms SET request = request || '{"owner": "bob"}', host = 'b';
CALL clock(30);
UPDATE vms SET request = request || '{"gang": "pair", "gang_size": 2}';
SELECT is(history('vms/1'), '1:a 0-10 changed, 1:a 10-20 moved, 1:b 20-30 released',
          'a row that claims anew goes on, unless it must wait for its gang');
SELECT is((SELECT string_agg(owner, ' ' ORDER BY began_at) FROM sched_history WHERE seconds(began_at) > 0), 'ann bob',
          'each period has the owner that it began with');

INSERT INTO vms VALUES (2, 'a', NULL), (3, 'a', NULL);
UPDATE vms SET request = '{"resources": "cpu=1", "options": {"gated": true}}' WHERE id = 2;
UPDATE vms SET request = '{"resources": "cpu=1", "gang": "other", "gang_size": 2}' WHERE id = 3;
SELECT is((SELECT host FROM vms WHERE id = 2), NULL, 'a row that gets a gated request loses the host that it named');
SELECT is((SELECT host FROM vms WHERE id = 3), NULL, 'so does one whose gang is short');
SELECT is_empty('SELECT * FROM sched_check()', 'the rows agree with their jobs');

SELECT * FROM finish();
ROLLBACK;
