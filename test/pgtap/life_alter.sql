-- sched_alter, gated jobs, and sched_requests.
BEGIN;
SELECT no_plan();
\ir life.psql

CALL scene(1);
CALL given($$sched_submit('first', 'cpu=1', mode => 'batch')$$, $$sched_submit('second', 'cpu=1', mode => 'batch', priority => 5)$$,
           $$sched_alter('first', priority => 5)$$);
SELECT is(cycle(0), 'placed:first.1@a', 'a new priority keeps the job''s place among its new equals');
SELECT is(answer('SELECT blocked_by FROM sched_requests ORDER BY job'), '- capacity', 'blocked_by names the refusal');
CALL given($$sched_alter('first')$$, $$sched_alter('first', options => '{}')$$);
SELECT is(concat(priority, reason, ' ', history(name)), '5 1:a 0-', 'what is not given stays') FROM sched_jobs WHERE name = 'first';
SELECT is(submit($$'first', 'cpu=1', mode => 'batch', priority => 5$$), '1:a', 'a repeated submit may give the new priority');
CALL given($$sched_alter('second', gated => true)$$);
SELECT is(concat(blocked_by, reason), 'is gated, until sched_alter lifts that', 'a gate is no refusal')
FROM sched_requests JOIN sched_jobs ON name = job WHERE job = 'second';

SELECT throws_like('SELECT sched_alter(' || arguments || ')', message, arguments) FROM (VALUES
    ($$'nobody'$$, '%"nobody" does not exist'),
    ($$NULL$$, '%"job" cannot be null'),
    ($$'first', duration => '-1 s'$$, '%"duration" cannot be negative'),
    ($$'first', time_limit => '-1 s'$$, '%"time_limit" cannot be negative'),
    ($$'first', renew_hold => '-1 s'$$, '%"renew_hold" cannot be negative'),
    ($$'second', options => '{"time_limit": "300000 years"}'$$, '%out of range'),
    ($$'first', options => '{"colour": 1}'$$, '%option "colour"%'),
    ($$'first', options => '{"overrides": {}}'$$, 'cannot alter option "overrides"'),
    ($$'first', options => '[]'$$, '%options%object%'),
    ($$'first', options => '7'$$, '%options%object%')
) AS cases (arguments, message);

CALL clock(50);
CALL given($$sched_alter('first', time_limit => '100 s')$$, $$sched_alter('first', options => '{"Restart": false}')$$);
SELECT is(cycle(99), '', 'a new time limit');
SELECT is(cycle(100), 'timed-out:first.1@a', 'counts from the placement');

CALL scene(4);
CALL given($$sched_submit('longer', 'cpu=1', options => '{"time_limit": 10}')$$, $$sched_alter('longer', time_limit => '20 s')$$,
           $$sched_submit('endless', 'cpu=1', options => '{"time_limit": 10}')$$,
           $$sched_alter('endless', options => '{"time_limit": null}')$$);
SELECT is((request #>> '{options, time_limit}')::interval, '20 s', 'the request shows the limit that holds')
FROM sched_requests WHERE job = 'longer';
SELECT is(cycle(19), '', 'a limit can be raised');
SELECT is(cycle(20), 'timed-out:longer.1@a', 'or removed');
SELECT is(concat(duration, time_limit), '', 'and takes its duration along') FROM sched_requests WHERE job = 'endless';

CALL scene(4);
CALL given($$sched_submit('held', 'cpu=1', count => 2, hold => '10 s')$$, $$sched_confirm('held', 2)$$);
CALL clock(5);
CALL given($$sched_alter('held', renew_hold => '10 s')$$);
SELECT is(answer('SELECT seconds(held_until) FROM sched_placements ORDER BY instance'), '15 -', 'renew_hold counts from now');
CALL clock(15);
SELECT throws_like($$SELECT sched_alter('held', renew_hold => '10 s')$$, '%lapsed%', 'and cannot revive a lapsed hold');

-- A client repeats its submit, and does not know that the job has been altered.
CALL scene(4);
CREATE FUNCTION retry(more text DEFAULT $$, priority => 1, duration => '1 h', options => '{"Restart": true}'$$) RETURNS text LANGUAGE sql
RETURN submit($$'j', 'cpu=1'$$ || more);
CALL given('retry()');
SELECT is(outcome(format($$SELECT sched_alter('j', %s)$$, change)) || ' ' || retry(), 'ok 1:a', 'a submit can be repeated after ' || change)
FROM unnest(ARRAY['priority => 2', $$duration => '2 h'$$, $$options => '{"restart": false}'$$, $$time_limit => '3 h'$$, 'priority => 3']) AS change;
SELECT is(concat_ws(' ', request -> 'priority', extract(hour FROM duration), request #> '{options, restart}'), '3 2 false', 'and changes nothing')
FROM sched_requests;
SELECT is(retry(more), '42710', 'another request is still refused: ' || more)
FROM unnest(ARRAY[$$, priority => 2, duration => '1 h', options => '{"Restart": true}'$$, $$, priority => 1, options => '{"Restart": true}'$$,
                  $$, priority => 1, duration => '1 h'$$]) AS more;
CALL given($$sched_release('j')$$, $$retry('')$$, $$sched_resize('j', 'cpu=2')$$,
           $$sched_alter('j', priority => 1, duration => '1 h', options => '{"gated": true}')$$);
SELECT is(retry(''), '1:a', 'one that gave no terms can be repeated too');

-- Gates.
CALL scene(4);
SELECT is(submit(format($$%L, 'cpu=1', mode => %1$L, options => '{"gated": true}'$$, mode)), '', 'a gated job is not placed under ' || mode)
FROM unnest('{now, try, wait, batch}'::text[]) AS mode;
SELECT is(cycle(0) || all_jobs(), 'batch=0/1 now=0/1 try=0/1 wait=0/1', 'nor by a cycle');
SELECT is(submit($$'after', 'cpu=4', mode => 'wait'$$), '1:a', 'it holds nothing up');
CALL given($$sched_release('after')$$, $$sched_alter('now', gated => false)$$, $$sched_alter('try', options => '{"gated": false}')$$,
           $$sched_alter('wait', priority => 1)$$, $$sched_alter('now', options => '{"restart": true}')$$);
SELECT is(cycle(1), 'placed:now.1@a placed:try.1@a', 'until sched_alter lifts the gate');
SELECT is(submit($$'now', 'cpu=1', options => '{"gated": true, "restart": true}'$$), '1:a', 'which a repeated submit does not close');
SELECT is(answer($$SELECT concat(gated, coalesce(request #>> '{options, gated}', 'false')::boolean) FROM sched_requests ORDER BY job$$),
          'tt ff ff tt', 'sched_requests shows which are gated');
CALL given($$sched_alter('now', gated => true)$$, $$sched_resize('now', count => 2)$$);
SELECT is(cycle(2) || job_state('now'), 'partial 1/2', 'a gate leaves what runs, and keeps the rest waiting');

CREATE FUNCTION placed_by(policy text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL scene(4);
    PERFORM sched_submit('gated', 'cpu=1', mode => 'batch', priority => 1, options => '{"gated": true}');
    PERFORM sched_submit('free', 'cpu=1', mode => 'batch');
    RETURN (SELECT string_agg(job, ' ') FROM sched_run(policy));
END $$;
SELECT is(placed_by(policy), 'free', policy || ' passes over a gated job')
FROM unnest('{first-fit, bin-packing, max-min, max-greedymins}'::text[]) AS policy;

CALL scene(2);
CALL given($$sched_submit('small', 'cpu=1')$$, $$sched_submit('big', 'cpu=2', mode => 'batch')$$, 'cycle(0)', 'cycle(600)');
SELECT is(answer('SELECT job FROM sched_reservations'), 'big', 'a job that has a reservation');
CALL given($$sched_alter('big', gated => true)$$, $$sched_submit('next', 'cpu=1', mode => 'batch')$$);
SELECT is(cycle(601) || answer('SELECT job FROM sched_reservations'), 'placed:next.1@a', 'loses it to a gate');

CALL scene(2);
CALL given($$sched_submit('g1', 'cpu=1', gang => 'g', gang_size => 2, mode => 'wait', options => '{"gated": true}')$$,
           $$sched_submit('g2', 'cpu=1', gang => 'g', gang_size => 2, mode => 'wait')$$);
SELECT is(cycle(0) || all_placements(), '', 'a gated member does not count toward its gang');
CALL given($$sched_alter('g1', gated => false)$$);
SELECT is(cycle(1), 'placed:g1.1@a placed:g2.1@a', 'until it is let go');

SELECT is_empty($$SELECT jsonb_object_keys(request) FROM sched_requests
                  EXCEPT SELECT unnest(proargnames) FROM pg_proc WHERE proname = 'sched_submit'$$,
                'a request is keyed like the arguments of sched_submit');
SELECT ok(request @> '{"resources": "cpu=1", "gang": "g", "gang_size": 2, "mode": "wait", "count": 1}', 'and has their values')
FROM sched_requests WHERE job = 'g2';

-- Queues.
CALL scene(8);
INSERT INTO sched_queues (path, submit_acl, max) VALUES
    ('root', NULL, NULL), ('root.p', '*', 'cpu=3'), ('root.p.x', NULL, NULL), ('root.p.y', NULL, NULL),
    ('root.small', '*', 'cpu=1'), ('root.closed', 'nobody', NULL);
CREATE FUNCTION usage() RETURNS text LANGUAGE sql
RETURN answer($$SELECT concat(path, ':', used, '+', pending) FROM sched_queue_usage WHERE jobs + pending_jobs > 0 AND path <> 'root' ORDER BY path$$);
CALL given($$sched_submit('j', 'cpu=3', queue => 'root.p.x', owner => 'ann')$$,
           $$sched_submit('w', 'cpu=1', queue => 'root.p.x', mode => 'wait')$$);
SELECT is(blocked_by, 'quota', 'a quota is named too') FROM sched_requests WHERE job = 'w';
SELECT is(outcome(format($$SELECT sched_alter('j', queue => %L)$$, queue)), code, 'a change to ' || queue || ' is refused')
FROM (VALUES ('root.small', 'SP003'), ('root.closed', 'SP004'), ('root.nowhere', 'SP004'), ('root.p', 'SP004')) AS cases (queue, code);
CALL clock(10);
CALL given($$sched_alter('j', queue => 'root.p.y')$$, $$sched_alter('j', queue => 'root.p.y')$$, $$sched_alter('w', queue => 'root.small')$$);
SELECT is(usage(), 'root.p:cpu=3+ root.p.y:cpu=3+ root.small:+cpu=1', 'use follows the job, and a full parent is not asked twice');
SELECT is(answer($$SELECT concat(queue, '/', seconds(began_at), '/', outcome) FROM sched_history WHERE job = 'j' ORDER BY began_at$$),
          'root.p.x/0/changed root.p.y/10/', 'a change of queue ends one period and begins the next');
SELECT is(cycle(11), 'placed:w.1@a', 'a pending job starts in its new queue');
SELECT is(submit($$'j', 'cpu=3', queue => 'root.p.x', owner => 'ann'$$), '1:a', 'the first submit is still known');
SELECT books_balance();

SELECT * FROM finish();
ROLLBACK;
