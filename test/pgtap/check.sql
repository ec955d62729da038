-- sched_check finds what a superuser can break by writing to the internal tables.
BEGIN;
SELECT no_plan();
\ir claims.psql

CALL fleet(8, 8, 8);
CALL given($$sched_submit('j', 'cpu=2', count => 2)$$, $$sched_submit('held', 'cpu=1', hold => '1 hour')$$,
           $$sched_move('j', 2)$$, $$sched_submit('waits', 'cpu=1', mode => 'batch')$$);
SELECT is_empty('SELECT * FROM sched_check()', 'holds, moves and pending jobs are no problem');

CREATE FUNCTION found_after(damage text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    objects text;
BEGIN
    EXECUTE damage;
    SELECT string_agg(DISTINCT object, ' ') INTO objects FROM sched_check() WHERE problem <> '' AND detail <> '';
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN objects;
END $$;

SELECT is(found_after(damage), expected, what)
FROM (VALUES
    ($$UPDATE sched_host_totals SET used = used + 'cpu=1m' WHERE host = 'a'$$, 'a', 'a total that is too high'),
    ($$UPDATE sched_host_totals SET used = '' WHERE host = 'b'$$, 'b', 'a total that is too low'),
    ($$UPDATE sched_host_totals SET used = used + 'watts=1' WHERE host = 'c'$$, 'c', 'a resource that nothing uses'),
    ($$UPDATE sched_host_totals SET instances = instances + 1 WHERE host = 'a'$$, 'a', 'a wrong count of instances'),
    ($$DELETE FROM sched_host_totals WHERE host = 'b'$$, 'b', 'a missing total'),
    ($$UPDATE sched_job_rows SET placed = 1 WHERE name = 'j'$$, 'j', 'a job that miscounts its instances'),
    ($$UPDATE sched_hosts SET capacity = 'cpu=1' WHERE name = 'a'$$, 'a', 'a host that holds more than its allocatable')
) AS cases (damage, expected, what);

UPDATE sched_host_totals SET used = 'cpu=8', instances = 7;
SELECT is(submit($$'k', 'cpu=1'$$), 'SP001', 'wrong totals refuse work');
CALL given('sched_rebuild()');
SELECT books_balance();
SELECT matches(submit($$'k', 'cpu=1'$$), '^1:', 'until sched_rebuild mends them');

SELECT * FROM finish();
ROLLBACK;
