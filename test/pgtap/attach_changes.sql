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
     'ok (2,cpu=1,) a=8 b=8', 'a row whose hold is ended loses its host')
) AS cases (script, expected, what);

SELECT * FROM finish();
ROLLBACK;
