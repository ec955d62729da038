-- sched_drain, for a host that is to be emptied and for one that is lost.
BEGIN;
SELECT no_plan();
\ir claims.psql

CREATE FUNCTION drain(arguments text) RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT job || instance || '>' || coalesce(to_host, '-') FROM sched_drain(%s) ORDER BY 1$$, arguments));

-- Host a runs two small instances, and a big one that fits nowhere else.
CREATE PROCEDURE crowd() LANGUAGE plpgsql AS $body$
BEGIN
    CALL fleet(16);
    CALL given($$sched_submit('big', 'cpu=8')$$, $$sched_submit('web', 'cpu=3', count => 2)$$);
    INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=4'), ('c', 'cpu=4');
END $body$;

CALL crowd();
SELECT is(drain($$'a'$$), 'big1>- web1>b web2>c', 'each instance that fits elsewhere starts a move, seeing the earlier ones');
SELECT is(answer($$SELECT name FROM sched_hosts WHERE NOT enabled$$), 'a', 'the host is disabled');
SELECT is(placements('web'), '1:a/leaving 1:b/arriving 2:a/leaving 2:c/arriving', 'both ends are held');
SELECT is(placements('big'), '1:a', 'what fits nowhere stays');
SELECT is(submit($$'new', 'cpu=1', hosts => '{a}', mode => 'try'$$), '', 'the host gains nothing');
SELECT matches(answer($$SELECT reason FROM sched_drain('a') WHERE job = 'big'$$), 'capacity', 'it is given a reason');
SELECT is(cpus(), 'a=14 b=3 c=3', 'draining again starts no second move');
INSERT INTO sched_hosts (name, capacity) VALUES ('d', 'cpu=8');
SELECT matches(drain($$'a'$$), '^big1>d', 'but moves what now has room');
CALL given($$sched_confirm('web')$$, $$sched_confirm('big')$$);
SELECT is(drain($$'a'$$), '', 'an empty host has nothing to move');
SELECT is(outcome($$DELETE FROM sched_hosts WHERE name = 'a'$$), 'ok', 'and can be deleted');
SELECT books_balance();

CALL crowd();
SELECT is(drain($$'a', lost => true$$), 'big1>- web1>b web2>c', 'a lost host''s instances are placed again');
SELECT is(cpus(), 'b=3 c=3', 'its own ends are freed at once');
SELECT is(job_state('big'), 'pending 0/1', 'what fits nowhere becomes pending');
SELECT isnt(reason, NULL, 'with a reason') FROM sched_jobs WHERE name = 'big';
SELECT books_balance();

CALL crowd();
CALL given($$sched_move('web', 1, 'b')$$, $$sched_drain('b', lost => true)$$);
SELECT is(answer($$SELECT count(*) FROM sched_placements WHERE host = 'b'$$) || ', ' || job_state('web'), '0, placed 2/2',
          'losing the target of a move loses no instance');
CALL crowd();
CALL given($$sched_move('web', 1, 'b')$$, $$sched_drain('a', lost => true)$$, $$sched_confirm('web')$$);
SELECT is(placements('web'), '1:b 2:c', 'losing its source leaves the instance at the target');

CALL fleet(8, 64, 8);
UPDATE sched_hosts SET tags = '{ssd}' WHERE name <> 'b';
CALL given($$sched_submit('db', 'cpu=1', require_tags => '{ssd}')$$, $$sched_submit('pinned', 'cpu=1', hosts => '{a}')$$);
SELECT is(drain($$'a'$$), 'db1>c pinned1>-', 'a drain keeps to each job''s own filters');

SELECT is(drain($$'z'$$), '42704', 'the host must exist');
SELECT is(drain($$NULL$$), '22023', 'and be named');

SELECT books_balance();
-- One job's fault does not stop the drain.
CREATE TABLE fault (code text);
CREATE FUNCTION fails(host jsonb, server jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (TABLE fault) THEN
        RAISE 'boom' USING ERRCODE = (TABLE fault);
    END IF;
    RETURN true;
END $$;
CALL given($$sched_register_predicate('fails', 'fails')$$, $$sched_register_provider('fails', '{fails}', '{}')$$);
CALL fleet(8);
CALL given($$sched_submit('faulty', 'cpu=1', provider => 'fails')$$, $$sched_submit('sound', 'cpu=1')$$);
INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=8');
INSERT INTO fault VALUES ('40001');
SELECT is(drain($$'a'$$), '40001', 'a conflict still ends a drain');
UPDATE fault SET code = '55P03';
SELECT is(drain($$'a'$$), '55P03', 'and so does a lock timeout');
UPDATE fault SET code = 'P0001';
SELECT is(drain($$'a'$$), 'faulty1>- sound1>b', 'a job whose plugin raises stays, and the others move');
SELECT is(answer($$SELECT reason FROM sched_drain('a', lost => true)$$), 'boom -', 'the error is its reason');
SELECT is(job_state('faulty') || ', ' || cpus(), 'pending 0/1, b=1', 'and it leaves a lost host');

CALL fleet(8);
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$, $$sched_submit('web', 'cpu=1')$$);
INSERT INTO vms VALUES (1, 'cpu=1'), (2, 'cpu=1');
ALTER TABLE vms ADD CONSTRAINT pinned CHECK (id = 2 OR host IS NOT DISTINCT FROM 'a');
INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=8');
SELECT is(drain($$'a', lost => true$$), 'vms/11>- vms/21>b web1>b', 'a row that cannot be written does not stop it either');
SELECT is(answer('SELECT host FROM vms ORDER BY id') || ', ' || cpus(), 'a b, a=1 b=2', 'that row keeps its claim');
SELECT books_balance();
DROP TABLE vms;

CREATE FUNCTION is_only_claim(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT count(*) = 1 FROM pg_backend_memory_contexts WHERE name = 'schedpg claim');
CALL given($$sched_register_predicate('tidy', 'is_only_claim')$$, $$sched_register_provider('tidy', '{tidy}', '{}')$$);
CALL fleet(8);
CALL given($$sched_submit('j', 'cpu=1', count => 3, provider => 'tidy')$$);
INSERT INTO sched_hosts (name, capacity) VALUES ('b', 'cpu=8');
SELECT is(drain($$'a'$$), 'j1>b j2>b j3>b', 'each instance frees the memory of its claim before the next');

SELECT * FROM finish();
ROLLBACK;
