-- What a heartbeat lists, and what each report does to a placement in each state.
BEGIN;
SELECT no_plan();
\ir life.psql

CALL scene(8, 8);
CALL given($$sched_submit('j', 'cpu=2', hosts => '{a}', owner => 'ann', attributes => '{"run": "true"}')$$,
           $$sched_submit('other', 'cpu=1', hosts => '{b}')$$);
SELECT results_eq($$SELECT placement, job COLLATE "default", instance, state, started_at, stop_by, peer IS NULL, owner = 'ann',
                           resources::text, devices, attributes FROM sched_heartbeat('a')$$,
                  $$VALUES (id_of('j'), 'j', 1, 'active', NULL::timestamptz, NULL::timestamptz, true, true,
                            'cpu=2', '{}'::text[], '{"run": "true"}'::jsonb)$$,
                  'a heartbeat lists the work of its host, also what started at once');
CALL clock(5);
SELECT ok(report('j', 'running'), 'running is accepted');
CALL clock(9);
SELECT ok(report('j', E' Running\r\n'), 'also again, and as people type it');
SELECT is(seconds(started_at), 5, 'the first one sets started_at') FROM sched_heartbeat('a');
SELECT is(history('j'), '1:a 0-', 'and neither ends a period');

SELECT throws_ok(call, code, message, call) FROM (VALUES
    ($$SELECT sched_heartbeat('z')$$, '42704', 'host "z" does not exist'),
    ($$SELECT sched_heartbeat(NULL)$$, '22023', 'argument "host" cannot be null'),
    ($$SELECT sched_heartbeat('a', '-1 s')$$, '22023', '"ttl" cannot be negative'),
    ($$SELECT sched_heartbeat('a', '300000 years')$$, '22008', NULL),
    ($$SELECT sched_heartbeat('a', options => '{"colour": 1}')$$, '22023', 'unrecognized option "colour"'),
    ($$SELECT sched_heartbeat('a', options => '[]')$$, '22023', NULL),
    ($$SELECT sched_report(NULL, 'done')$$, '22023', 'argument "placement" cannot be null'),
    ($$SELECT report('j', NULL)$$, '22023', 'argument "status" cannot be null'),
    ($$SELECT sched_report(id_of('j'), 'done', repeat('x', 65537))$$, '54000', '"detail" is too long')
) AS cases (call, code, message);
SELECT throws_like($$SELECT sched_report(-1, 'finished')$$, '%status "finished"%', 'an unknown status is named, even when late');
SELECT ok(sched_report(id_of('other'), 'done', (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2048) AS n)),
          'the longest detail is accepted');
SELECT is(length(detail), 65536, 'and kept') FROM sched_history WHERE job = 'other';

-- The answer, the placements, the job and its history after a report at second 10. Nothing is kept.
CREATE FUNCTION effect(state text, status text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
    id bigint;
BEGIN
    PERFORM sched_submit('j', 'cpu=1', hold => CASE state WHEN 'held' THEN interval '1 min' WHEN 'lapsed' THEN '5 s' END);
    IF state IN ('leaving', 'arriving') THEN
        PERFORM sched_move('j');
    ELSIF state = 'stopping' THEN
        PERFORM sched_requeue('j');
    END IF;
    CALL clock(10);
    id := id_of('j', 1, replace(state, 'lapsed', 'held'));
    result := sched_report(id, status);
    result := concat_ws(' | ', result, placements('j'), all_jobs(), history('j'));
    PERFORM sched_report(id, status);
    IF result NOT LIKE concat_ws(' | ', '%', placements('j'), all_jobs(), history('j')) THEN
        result := 'a second report changed something';
    END IF;
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN result;
END $$;

CALL scene(8, 8);
SELECT is(effect(state, status), expected, status || ' on ' || state) FROM (VALUES
    ('active', 'confirmed', 'true | 1:a | j=1/1 | 1:a 0-'),
    ('active', 'done', 'true |  |  | 1:a 0-10 done'),
    ('active', 'failed', 'true |  |  | 1:a 0-10 failed'),
    ('active', 'interrupted', 'true |  | j=0/1 | 1:a 0-10 interrupted'),
    ('held', 'running', 'true | 1:a/held | j=1/1 | 1:a 0-'),
    ('held', 'confirmed', 'true | 1:a | j=1/1 | 1:a 0-'),
    ('held', 'done', 'true |  |  | 1:a 0-10 done'),
    ('held', 'interrupted', 'true |  | j=0/1 | 1:a 0-10 interrupted'),
    ('lapsed', 'confirmed', 'false | 1:a/held | j=1/1 | 1:a 0-'),
    ('leaving', 'running', 'true | 1:a/leaving 1:b/arriving | j=1/1 | 1:a 0-'),
    ('leaving', 'confirmed', 'false | 1:a/leaving 1:b/arriving | j=1/1 | 1:a 0-'),
    ('leaving', 'done', 'true |  |  | 1:a 0-10 done'),
    ('leaving', 'failed', 'true |  |  | 1:a 0-10 failed'),
    ('leaving', 'interrupted', 'true |  | j=0/1 | 1:a 0-10 interrupted'),
    ('arriving', 'running', 'true | 1:a/leaving 1:b/arriving | j=1/1 | 1:a 0-'),
    ('arriving', 'confirmed', 'true | 1:b | j=1/1 | 1:a 0-10 moved, 1:b 10-'),
    ('arriving', 'done', 'true |  |  | 1:a 0-10 done'),
    ('arriving', 'failed', 'true | 1:a | j=1/1 | 1:a 0-'),
    ('arriving', 'interrupted', 'true | 1:a | j=1/1 | 1:a 0-'),
    ('stopping', 'running', 'true | 1:a/stopping | j=1/1 | 1:a 0-'),
    ('stopping', 'confirmed', 'false | 1:a/stopping | j=1/1 | 1:a 0-'),
    ('stopping', 'done', 'true |  |  | 1:a 0-10 done'),
    ('stopping', 'failed', 'true |  | j=0/1 | 1:a 0-10 requeued'),
    ('stopping', 'interrupted', 'true |  | j=0/1 | 1:a 0-10 requeued')
) AS cases (state, status, expected);

CALL given($$sched_submit('j', 'cpu=1')$$, $$report('j', 'running')$$, $$sched_move('j')$$);
SELECT is(answer($$SELECT concat_ws('/', state, peer, seconds(started_at)) FROM unnest('{a, b}'::text[]) AS host, sched_heartbeat(host)$$),
          'leaving/b/0 arriving/a', 'each end of a move names the other host, and has its own start');
CALL given($$report('j', 'confirmed', 1, 'arriving')$$);
SELECT is(answer($$SELECT concat_ws('/', state, peer) FROM unnest('{a, b}'::text[]) AS host, sched_heartbeat(host)$$),
          'active', 'a confirmed move has no peer, and its old end is unlisted');

SELECT id_of('j') AS old \gset
CALL given($$report('j', 'running')$$, $$report('j', 'interrupted')$$);
SELECT is(cycle(1), 'placed:j.1@a', 'an interrupted job waits again, though its mode is now');
SELECT is(started_at, NULL, 'its successor has not started') FROM sched_heartbeat('a');
SELECT is(sched_report(:old, status), false, 'a late ' || status || ' returns false')
FROM unnest('{running, confirmed, done, failed, interrupted}'::text[]) AS status;
SELECT is(placements('j'), '1:a', 'and does not hit the successor');

CALL scene(4, 4);
CALL given($$sched_submit('j', 'cpu=1', hold => '1 h')$$, $$sched_move('j')$$);
CREATE FUNCTION duties() RETURNS text LANGUAGE sql
RETURN answer($$SELECT concat_ws('/', state, peer) FROM unnest('{a, b}'::text[]) AS host, sched_heartbeat(host)$$);
SELECT is(duties(), 'leaving/b held/a', 'a hold that moves gives its new host nothing to take over');
CALL given($$report('j', 'confirmed', 1, 'leaving')$$);
SELECT is(duties(), 'leaving/b arriving/a', 'until the hold is confirmed');

-- Arrays.
CALL scene(2);
CALL given($$sched_submit('t', 'cpu=1', count => 5, min_count => 1, mode => 'batch')$$);
SELECT is(cycle(0), 'placed:t.1@a placed:t.2@a', 'an array starts with its lowest numbers');
CALL given($$report('t', 'done')$$, $$report('t', 'interrupted', 2)$$);
SELECT is(all_jobs(), 't=0/4', 'only what ends for good lowers the count');
SELECT is(cycle(1), 'placed:t.2@a placed:t.3@a', 'a task that waits again keeps its number, and one that ended is not used again');
SELECT is(submit($$'t', 'cpu=1', count => 5, min_count => 1, mode => 'batch'$$), '2:a 3:a', 'a repeated submit is still known');
SELECT is(all_jobs(), 't=2/4', 'and adds nothing');
CALL given($$report('t', 'failed', 3)$$);
SELECT is(cycle(2), 'placed:t.4@a', 'nor is the number of a task that failed');
CALL given($$sched_release('t', 2)$$);
SELECT is(cycle(3), 'placed:t.2@a', 'a release frees a number');
CALL given($$report('t', 'done', 2)$$, $$sched_resize('t', count => 2)$$);
SELECT is(placements('t'), '4:a 5:a', 'a job that grows passes over the numbers that have ended');
CALL given($$report('t', 'done', 4)$$, $$report('t', 'done', 5)$$);
SELECT is(all_jobs(), '', 'the job goes with its last task');

CALL scene(3);
CALL given($$sched_submit('m', 'cpu=1', count => 3)$$, $$report('m', 'done', 2)$$);
SELECT is((request ->> 'count') || '/' || (request ->> 'min_count'), '2/2', 'min_count is at most count') FROM sched_requests;
CALL given($$report('m', 'interrupted', 3)$$, $$report('m', 'interrupted', 1)$$);
SELECT is(cycle(1), 'placed:m.1@a placed:m.3@a', 'so the rest can start again');

CALL scene(2);
CALL given($$sched_submit('once', 'cpu=1', options => '{"restart": false}')$$, $$report('once', 'interrupted')$$);
SELECT is(all_jobs() || history('once'), '1:a 0-0 interrupted', 'without restart, an interrupted instance ends');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
