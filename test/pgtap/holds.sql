-- Holds: claims that lapse unless they are confirmed.
BEGIN;
SELECT no_plan();
\ir claims.psql

CALL fleet(8, 8);
SELECT is(submit($$'j', 'cpu=8', count => 2, hold => '1 hour'$$), '1:a/held 2:b/held', 'a hold is a placement');
SELECT is(submit($$'k', 'cpu=1'$$), 'SP001', 'that takes its room');
SELECT is(rows_of($$sched_confirm('j', 1)$$), '1:a 2:b/held', 'one instance is confirmed');
SELECT is(rows_of($$sched_revert('j')$$) || ', ' || cpus(), '1:a, a=8', 'revert undoes only what is still held');
CALL given($$sched_submit('k', 'cpu=1', hold => '1 hour')$$);
SELECT is(rows_of($$sched_resize('k', 'cpu=2')$$), '1:b/held', 'a resize keeps the hold');
SELECT is(rows_of($$sched_revert('k')$$) || job_state('k'), '', 'reverting a whole job ends it');

CALL fleet(8, 8);
CALL given($$sched_submit('j', '', hold => '1 hour')$$);
SELECT is(answer($$SELECT scores -> 'creating' FROM sched_explain() ORDER BY host$$), '50 100', 'creating counts holds');
CALL given($$sched_confirm('j')$$);
SELECT is(answer($$SELECT scores ? 'creating' FROM sched_explain()$$), 'false false', 'and opts out when there are none');
CALL fleet(64, 4);
SELECT is(submit($$'j', 'cpu=1', count => 2, hold => '1 hour'$$), '1:a/held 2:b/held', 'it sees those of the same call');

-- Lapsing

CALL fleet(4, 4, 4, 4, 4, 4);
CALL given($$sched_submit('late', 'cpu=4', count => 2, hosts => '{a, b}', hold => '1 ms')$$,
           $$sched_submit('grower', 'cpu=1', hosts => '{c}')$$, $$sched_submit('on-c', 'cpu=3', hosts => '{c}', hold => '1 ms')$$,
           $$sched_submit('on-d', 'cpu=4', hosts => '{d}', hold => '1 ms')$$,
           $$sched_submit('on-e', 'cpu=4', hosts => '{e}', hold => '1 hour')$$,
           $$sched_submit('on-f', 'cpu=4', hosts => '{f}', hold => '1 ms')$$, 'pg_sleep(0.01)');
SELECT is(rows_of($$sched_confirm('late')$$), 'SP005', 'a lapsed hold cannot be confirmed');
SELECT is(submit($$'j', 'cpu=4', exclude_hosts => '{b, c, d, f}'$$), '1:a', 'a submit takes its room');
SELECT is(job_state('late') || placements('late'), '', 'and ends the whole job');
SELECT is(job_state('on-e'), 'placed 1/1', 'a hold that has not lapsed stays');
CALL fleet(4, 4);
CALL given($$sched_submit('grower', 'cpu=1')$$, $$sched_submit('late', 'cpu=3', hosts => '{a}', hold => '1 ms')$$, 'pg_sleep(0.01)');
SELECT is(rows_of($$sched_resize('grower', 'cpu=4')$$), '1:a', 'a resize takes the room of a lapsed hold');
CALL given($$sched_submit('later', 'cpu=4', hold => '1 ms')$$, 'pg_sleep(0.01)');
SELECT is(rows_of($$sched_move('grower')$$), '1:a/leaving 1:b/arriving', 'so does a move');
CALL given($$sched_revert('grower')$$, $$sched_submit('latest', 'cpu=4', hold => '1 ms')$$, 'pg_sleep(0.01)');
SELECT is(answer($$SELECT to_host FROM sched_drain('a')$$), 'b', 'and a drain');

CALL fleet(4);
CALL given($$sched_submit('again', 'cpu=4', hold => '0')$$);
CREATE TABLE first_try AS SELECT id FROM sched_placements;
SELECT is(submit($$'again', 'cpu=4', hold => '0'$$), '1:a/held', 'a job whose hold has lapsed can be submitted again');
SELECT is(answer('SELECT id > (TABLE first_try) FROM sched_placements'), 'true', 'and gets a new hold');
CALL given('sched_run()');
SELECT is(rows_of($$sched_confirm('again')$$), '42704', 'once a cycle has ended it, the job is unknown');

CALL fleet(4);
CALL given($$sched_submit('kept', 'cpu=4', hold => '500 ms')$$, $$sched_confirm('kept')$$, 'pg_sleep(0.5)');
SELECT is(submit($$'j', 'cpu=1'$$), 'SP001', 'a confirmed hold never lapses');

SELECT books_balance();
-- What a refusal reads of the holds that have lapsed.
CREATE FUNCTION index_work(index regclass, arguments text, OUT scans bigint, OUT entries bigint) LANGUAGE plpgsql AS $$
BEGIN
    scans := pg_stat_get_xact_numscans(index);
    entries := pg_stat_get_xact_tuples_fetched(index);
    PERFORM submit(arguments);
    scans := pg_stat_get_xact_numscans(index) - scans;
    entries := pg_stat_get_xact_tuples_fetched(index) - entries;
END $$;

CALL fleet(100, 200);
CALL given($$sched_submit('full', 'cpu=200')$$, $$generate_series(1, 100) AS n, sched_submit('l' || n, 'cpu=1', hold => '1 s')$$,
           'pg_sleep(1)');
SELECT cmp_ok(entries, '<', 10::bigint, 'a request that fits nowhere does not read them')
FROM index_work('sched_placement_rows_held', $$'j', 'gpu=1', mode => 'try'$$);
SELECT cmp_ok(scans, '<', 10::bigint, 'one that could fit does not look their jobs up one by one')
FROM index_work('sched_placement_rows_pkey', $$'j', 'cpu=200', mode => 'try'$$);
CALL fleet(4);
CALL given($$sched_submit('stays', 'cpu=1')$$, $$sched_submit('lapses', 'cpu=3', hold => '0')$$);
SELECT is(submit($$'j', 'cpu=3', condition => 'host.instances > 0'$$), '1:a', 'they give way to a request that no empty host suits');

SELECT * FROM finish();
ROLLBACK;
