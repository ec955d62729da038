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
SELECT * FROM finish();
ROLLBACK;
