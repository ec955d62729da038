-- sched_forecast. test/seeded/forecast.py checks that it comes true.
BEGIN;
SELECT no_plan();
\ir life.psql
\ir calendar.psql

-- As "rank:job@second/blocked_by".
CREATE FUNCTION forecast(job text DEFAULT NULL) RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT concat(rank, ':', job, '@', seconds(expected_start), '/' || blocked_by) FROM sched_forecast(%L)$$, job));

CALL calendar(2);
SELECT is(forecast(), '', 'nothing waits');
CALL given($$sched_submit('run', 'cpu=2', duration => '100 s')$$, $$batch('x', 2, 50)$$, $$batch('y', 1, NULL)$$,
           $$batch('z', 2, 10)$$, $$batch('huge', 3, 10)$$,
           $$sched_submit('gated', 'cpu=1', mode => 'batch', options => '{"gated": true}')$$);
SELECT is(forecast(), '1:x@100/capacity 2:y@150/capacity 3:z@/capacity 4:huge@/capacity :gated@',
          'jobs follow each other, up to one of unknown length');
SELECT is(forecast('y'), '2:y@150/capacity', 'one job has the same row');
SELECT is(forecast('run'), '', 'a job that runs has none');
SELECT is(forecast('nobody'), '42704', 'and an unknown one is an error');
SELECT is(all_placements() || answer('SELECT job FROM sched_reservations') || cpus(), 'run.1@aa=2', 'it changes nothing');
SELECT is(cycle(100), '', 'not even what this backend knows');
CALL clock(130);
SELECT is(forecast('x'), '1:x@130', 'overdue work is expected to end at any moment');

CALL calendar(4);
CALL given($$sched_submit('run', 'cpu=3', duration => '100 s')$$, $$batch('big', 4, 50)$$, 'cycle(0)',
           $$batch('long', 1, 101)$$, $$batch('short', 1, 100)$$);
SELECT is(forecast(), '1:big@100/capacity 2:long@150/capacity 3:short@0', 'a reservation lets in only what ends in time');

CALL calendar(4);
CALL given($$sched_submit('one', 'cpu=2', duration => '10 s')$$, $$sched_submit('two', 'cpu=2', duration => '100 s')$$,
           $$batch('big', 4, 50)$$, $$batch('small', 2, 200)$$);
SELECT is(forecast(), '1:big@100/capacity 2:small@150/capacity', 'and so does one that has yet to be made');

CALL calendar(2);
INSERT INTO sched_windows VALUES ('w', span(100, 200), '0', '{a}');
CALL given($$batch('long', 1, 150)$$, $$batch('x', 2, 60)$$, $$batch('y', 1, 60)$$);
SELECT is(forecast(), '1:long@200/window 2:x@0 3:y@200/capacity', 'work goes around a window');

CALL calendar(1, 1);
CALL given($$sched_submit('one', 'cpu=1', duration => '10 s')$$, $$sched_submit('two', 'cpu=1', duration => '20 s')$$,
           $$sched_submit('g1', 'cpu=1', mode => 'batch', gang => 'g', gang_size => 2, duration => '5 s')$$);
SELECT is(forecast(), '1:g1@', 'a gang that is short has no start');
CALL given($$sched_submit('g2', 'cpu=1', mode => 'batch', gang => 'g', gang_size => 2)$$);
SELECT is(forecast(), '1:g1@20/capacity 2:g2@20/capacity', 'a whole one starts together');

SET LOCAL schedpg.reservation_min_wait = '1h';
CALL calendar(2);
CALL given($$sched_submit('array', 'cpu=1', count => 5, min_count => 1, mode => 'batch', duration => '10 s')$$, $$batch('x', 1, 1)$$);
SELECT is(forecast(), '1:array@0 2:x@20/capacity', 'an array starts with its first task, and all its tasks are played');

CALL calendar(1);
CALL given($$sched_submit('again', 'cpu=1', duration => '100 s')$$, $$batch('x', 1, 1)$$, $$sched_requeue('again')$$);
SELECT is(forecast(), '1:x@130/capacity', 'stopping work has its grace, and then comes first again');
RESET schedpg.reservation_min_wait;

CALL calendar(1);
CALL given($$sched_submit('held', 'cpu=1', hold => '10 s')$$, $$batch('x', 1, 1)$$);
SELECT is(forecast(), '1:x@/capacity', 'a hold is expected to be confirmed');
CALL clock(10);
SELECT is(forecast(), '1:x@10', 'unless it has lapsed');

CALL calendar(1);
CALL given($$sched_submit('run', 'cpu=1', duration => '100 s', options => '{"time_limit": 40}')$$, $$batch('x', 1, 1)$$);
SELECT is(forecast(), '1:x@40/capacity', 'a time limit cuts a duration short');

CALL calendar(8);
INSERT INTO sched_queues (path, submit_acl, max, max_jobs)
VALUES ('root', '*', NULL, NULL), ('root.a', '*', 'cpu=2', NULL), ('root.b', '*', NULL, 1);
CALL given($$batch('a1', 2, 10, 'root.a')$$, $$batch('a2', 2, 10, 'root.a')$$, $$batch('a3', 2, 10, 'root.a')$$,
           $$batch('b1', 1, 7, 'root.b')$$, $$batch('b2', 1, 7, 'root.b')$$);
SELECT is(forecast(), '1:a1@0 2:b1@0 3:b2@7/quota 4:a2@10/quota 5:a3@20/quota', 'quotas come free, and queues take turns');

SET LOCAL schedpg.preemption = on;
CALL calendar(1);
CALL given($$sched_submit('low', 'cpu=1', duration => '100 s', queue => 'root.a')$$,
           $$sched_submit('high', 'cpu=1', mode => 'batch', priority => 9, duration => '5 s', queue => 'root.a')$$);
SELECT is(forecast(), '1:high@100/capacity', 'no preemption is foreseen');
CALL given('cycle(60)');
SELECT is(answer($$SELECT seconds(expected_start) FROM sched_forecast('high')$$), '90', 'but a promise is kept');
RESET schedpg.preemption;

CREATE ROLE forecast_reader;
SET LOCAL ROLE forecast_reader;
SELECT is(forecast(), '42501', 'it needs a level');
RESET ROLE;
SELECT sched_grant('forecast_reader', 'read');
SELECT books_balance();
SAVEPOINT writable;
SET LOCAL ROLE forecast_reader;
SET LOCAL transaction_read_only = on;
SELECT answer('SELECT job FROM sched_forecast()') AS read_only \gset
ROLLBACK TO writable;
SELECT is(:'read_only'::text, 'high', 'read is enough, in a read-only transaction');

SELECT * FROM finish();
ROLLBACK;
