-- Windows, in which hosts take no work or only that of one queue.
BEGIN;
SELECT no_plan();
\ir life.psql
\ir calendar.psql

CREATE FUNCTION written(row_values text) RETURNS text LANGUAGE sql
RETURN outcome('INSERT INTO sched_windows VALUES (' || row_values || ')');

CALL scene(2, 2);
SELECT is(written(row_values), expected, what) FROM (VALUES
    ($$'w', span(1, 2), '0', NULL, NULL$$, '22023', 'a window needs hosts or a condition'),
    ($$'w', span(1, 2), '0', '{}', ' '$$, '22023', 'and empty ones are none'),
    ($$'w', span(1, 1), '0', '{a}'$$, '22023', 'its period cannot be empty'),
    ($$'w', NULL, '0', '{a}'$$, '23502', 'or missing'),
    ($$'w', span(1, 2), '-1 s', '{a}'$$, '22023', 'its notice cannot be negative'),
    ($$'w', span(1, 2), '100000 years', '{a}'$$, '22008', 'or reach before all time'),
    ($$'', span(1, 2), '0', '{a}'$$, '22023', 'it has a name'),
    ($$'w', span(1, 2), '0', '{a, NULL}'$$, '22023', 'and so has each host'),
    ($$'w', span(1, 2), '0', NULL, 'host.rack =='$$, '42601', 'its condition must compile'),
    ($$'w', span(1, 2), '0', NULL, 'host.free.cpu > 1'$$, '22023', 'and reads neither use'),
    ($$'w', span(1, 2), '0', NULL, 'server.owner == "x"'$$, '22023', 'nor the request'),
    ($$'w', span(1, 2), '0', '{a}', NULL, 'root..x'$$, '22023', 'its queue is a path')
) AS cases (row_values, expected, what);

CREATE FUNCTION open_to(second integer, length integer DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL clock(second);
    RETURN answer(format($q$SELECT host FROM sched_place('cpu=1', options => %L) ORDER BY 1$q$,
                         jsonb_strip_nulls(jsonb_build_object('time_limit', length))));
END $$;

INSERT INTO sched_windows VALUES ('w', span(100, 200), '30 s', '{a}');
SELECT is(open_to(second, length), expected, what) FROM (VALUES
    (69, NULL, 'a b', 'work with no duration comes in before the notice'),
    (70, NULL, 'b', 'and not from then on'),
    (90, 10, 'a b', 'work that ends in time comes in after the notice'),
    (0, 101, 'b', 'and longer work not even before it'),
    (100, 1, 'b', 'nothing comes in at the beginning'),
    (199, NULL, 'b', 'or just before the end'),
    (200, NULL, 'a b', 'the end opens the host')
) AS cases (second, length, expected, what);

CALL clock(150);
SELECT is(answer($$SELECT concat_ws(' ', predicate, permanent) FROM sched_explain('cpu=1') WHERE NOT ok$$), 'window f',
          'the predicate is window, and is not permanent');
SELECT alike(reason, 'is closed by window "w" until 20%', 'the reason names it') FROM sched_explain('cpu=1') WHERE NOT ok;
SELECT is(permanent, true, 'a host that is too small stays so') FROM sched_explain('cpu=3') WHERE host = 'a';
SELECT is(submit($$'j', 'cpu=1', hosts => '{a}'$$), 'SP001', 'a submit is refused for now');
SELECT is(submit($$'j', 'cpu=3', hosts => '{a}'$$), 'SP002', 'unless it could never fit');
SELECT is(submit($$'j', 'cpu=1', hosts => '{a}', force => true$$), '1:a', 'force goes past a window');
SELECT is(submit($$'k', 'cpu=1', hosts => '{a}', mode => 'wait'$$), '', 'work can wait for its end');
SELECT is(cycle(160) || answer($$SELECT blocked_by FROM sched_requests WHERE job = 'k'$$), 'window', 'and says so');
SELECT is(cycle(199) || placements('j'), '1:a', 'a window ends nothing');
SELECT is(cycle(200), 'placed:k.1@a', 'its end wakes the parked job');

CALL calendar(2);
INSERT INTO sched_windows VALUES ('w', span(100, 200), '0', '{a}');
CALL given($$batch('long', 1, 101)$$, $$batch('short', 1, 100)$$, $$batch('longer', 1, 300)$$);
SELECT is(cycle(0), 'placed:short.1@a', 'jobs that differ only in length are told apart');
UPDATE sched_windows SET during = span(150, 200);
SELECT is(cycle(1), 'placed:long.1@a', 'an edit wakes parked jobs');
CALL given($$sched_release('short')$$, 'cycle(2)');
TRUNCATE sched_windows;
SELECT is(cycle(3), 'placed:longer.1@a', 'and so does TRUNCATE');

CALL calendar(2);
INSERT INTO sched_windows VALUES ('w', span(100, 200), '0', '{a}');
CALL given($$batch('j', 1, 10)$$, 'cycle(150)');
SELECT is(cycle(0), 'placed:j.1@a', 'and a clock that is set back');

CALL calendar(2);
INSERT INTO sched_windows VALUES ('w', span(0, 100), '0', '{a}');
CALL given($$sched_submit('small', 'cpu=1', hosts => '{a}', force => true)$$, $$batch('big', 2, 10)$$, 'cycle(1)');
SELECT is(answer('SELECT job FROM sched_reservations'), '', 'nothing is reserved for a job that a window keeps out');
CALL given('cycle(100)');
SELECT is(answer('SELECT job FROM sched_reservations'), 'big', 'until it is over');

CALL calendar(2);
CALL given($$sched_submit('run', 'cpu=1', duration => '60 s')$$, $$batch('big', 2, 50)$$);
INSERT INTO sched_windows VALUES ('w', span(100, 200), '0', '{a}');
CALL given('cycle(0)');
SELECT is(seconds(backfill_until), 200, 'a reservation starts after a window that its job would run into') FROM sched_reservations;
UPDATE sched_windows SET during = span(110, 200);
CALL given('cycle(0)');
SELECT is(seconds(backfill_until), 60, 'and before one that leaves it time') FROM sched_reservations;

CALL calendar(2, 2, 2);
UPDATE sched_hosts SET attributes = '{"rack": 1}' WHERE name < 'c';
INSERT INTO sched_windows (name, during, condition) VALUES ('w', '(,)', 'host.rack == 1');
SELECT is(open_to(0), 'c', 'a condition chooses the hosts');
UPDATE sched_hosts SET attributes = '{"rack": 2}' WHERE name = 'b';
INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('d', 'cpu=2', '{"rack": 1}');
SELECT is(open_to(0), 'b c', 'and follows them');
UPDATE sched_windows SET hosts = '{a, b}';
SELECT is(open_to(0), 'b c d', 'with names too, a host must meet both');
UPDATE sched_windows SET during = tstzrange(moment(10), moment(20), '(]');
SELECT is(open_to(10) || ', ' || open_to(20), 'a b c d, b c d', 'the bounds count as they are written');

CALL calendar(2, 2);
CALL given($$sched_submit('j', 'cpu=1', duration => '90 s')$$, $$sched_submit('k', 'cpu=1', duration => '110 s')$$);
INSERT INTO sched_windows (name, during, condition) VALUES ('w', span(100, 200), 'true');
CALL clock(50);
SELECT is(outcome($$SELECT sched_resize('j', 'cpu=1.5')$$) || outcome($$SELECT sched_resize('j', 'cpu=1')$$), 'okok',
          'running work is judged by its own end when it grows');
SELECT is(outcome($$SELECT sched_resize('k', 'cpu=1.5')$$), 'SP001', 'so what runs into the window cannot');
SELECT is(outcome($$SELECT sched_move('k')$$) || outcome($$SELECT sched_move('j')$$), 'SP001ok', 'and likewise when it moves');

CALL calendar(9);
INSERT INTO sched_queues (path, submit_acl) VALUES ('root', '*'), ('root.ops', '*'), ('root.ops.db', '*'), ('root.opsx', '*');
INSERT INTO sched_windows VALUES ('w', span(0, 100), NULL, '{a}', NULL, ' Ops ');
SELECT is(submit($$'j', 'cpu=1', queue => 'root.ops.db'$$), '1:a', 'a window lets in work below its queue, however that is typed');
SELECT is(submit($$'k', 'cpu=1', queue => 'root.opsx'$$), 'SP001', 'and no other');

CREATE ROLE window_operator;
CREATE ROLE window_admin;
SELECT sched_grant('window_operator', 'operate'), sched_grant('window_admin', 'admin');
SET LOCAL ROLE window_operator;
SELECT is(answer('SELECT name FROM sched_windows') || outcome('DELETE FROM sched_windows'), 'w42501', 'operate reads windows');
SET LOCAL ROLE window_admin;
SELECT is(written($$'x', span(1, 2), '0', '{a}'$$), 'ok', 'and admin writes them');
RESET ROLE;

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
