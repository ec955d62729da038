-- Kinds of fault that other schedulers have had, as far as one session can show them. The races are in
-- test/isolation/specs/claims-*.spec and test/t/claims_*.pl.
BEGIN;
SELECT no_plan();
\ir claims.psql

-- Leaks: a request that ends badly keeps nothing.

CALL fleet(2, 2);
CREATE FUNCTION fails_on_second(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN 1 / (1 - (host ->> 'instances')::integer) > 0;
CALL given($$sched_register_predicate('fragile', 'fails_on_second')$$, $$sched_register_provider('fragile', '{fragile}', '{}')$$);
SELECT is(submit($$'j', 'cpu=1', count => 5$$), 'SP002', 'a refusal after four instances fitted');
SELECT is(submit($$'j', 'cpu=1', count => 5, mode => 'try'$$), '', 'the same without an error to undo it');
SELECT is(submit($$'j', 'cpu=1', count => 4, provider => 'fragile'$$), '22012', 'an error in a plugin half-way');
SELECT is(outcome($$SELECT 1 / (instance - 4) FROM sched_submit('j', 'cpu=1', count => 4)$$), '22012', 'an error after the claim');
SELECT is(answer($$SELECT sum(fits) FROM sched_place('cpu=1')$$), '4', 'leave all of the room');
SELECT is(submit($$'j', 'cpu=1', count => 4$$), '1:a 2:b 3:a 4:b', 'which can be claimed');

-- Counter underflow: every verb sent twice has one effect.

CALL fleet(8, 8);
CALL given($$sched_submit('stays', 'cpu=1', count => 2)$$);
SELECT is(outcome('SELECT ' || call) || outcome('SELECT ' || call) || ' ' || cpus(), 'okok ' || expected, 'twice: ' || call)
FROM (VALUES ($$sched_submit('j', 'cpu=2', count => 2, hold => '1 hour')$$, 'a=3 b=3'), ($$sched_confirm('j')$$, 'a=3 b=3'),
             ($$sched_resize('j', 'cpu=3')$$, 'a=4 b=4'), ($$sched_release('j', 2)$$, 'a=4 b=1'),
             ($$sched_release('j')$$, 'a=1 b=1')) AS cases (call, expected);
CALL given($$sched_move('stays', 1)$$);
SELECT is(rows_of($$sched_move('stays', 1)$$) || ' ' || cpus(), '22023 a=1 b=2', 'a second move is refused');
CALL given($$sched_revert('stays')$$, $$sched_revert('stays')$$);
SELECT is(cpus(), 'a=1 b=1', 'a second revert frees nothing');

-- Incomplete reason: nine hosts, out for five reasons.

CALL fleet(8, 8, 8, 8, 8, 8, 8, 8, 2);
CALL given($$sched_submit('filler', 'cpu=5', hosts => '{g, h}', count => 2)$$);
UPDATE sched_hosts SET enabled = name <> 'a', tags = CASE WHEN name IN ('c', 'd') THEN '{old}' ELSE '{}' END::text[],
                       attributes = jsonb_build_object('ready', name NOT IN ('e', 'f'));
\set request '''cpu=4'', exclude_hosts => ''{b}'', exclude_tags => ''{old}'', condition => ''host.ready'''
SELECT is(submit($$'j', $$ || :'request'), 'SP001', 'room would help on two hosts');
SELECT matches(error_detail($$SELECT sched_submit('j', $$ || :'request' || ')'),
               format('%1$s\W+%2$s\M|\m%2$s [^0-9]*%1$s', predicate, hosts), format('the detail counts %s for %s', hosts, predicate))
FROM (VALUES ('enabled', 1), ('hosts', 1), ('tags', 2), ('condition', 2), ('capacity', 3)) AS counts (predicate, hosts);
SELECT is(count(*) FILTER (WHERE NOT ok AND reason <> ''), 9::bigint, 'each host has a reason') FROM sched_explain(:request);
SELECT results_eq(format('SELECT reason, permanent FROM sched_explain(%s) WHERE host >= ''h'' ORDER BY host', :'request'),
                  $$VALUES ('needs cpu=4, has 3 free', false), ('needs cpu=4, has 2 free', true)$$,
                  'a shortage shows what is asked and what is free');

-- Units

CALL fleet(8);
UPDATE sched_hosts SET capacity = 'cpu=8, memory=8Gi';
SELECT is(answer(format($$SELECT resources -> 'memory' FROM sched_submit(%L, %L)$$, amount, 'memory=' || amount)), expected,
          'memory=' || amount)
FROM (VALUES ('1G', '1000000000'), ('1Gi', '1073741824'), ('1.5Gi', '1610612736'), ('100m', '22P02'), ('NaN', '22P02'),
             ('', '22P02')) AS cases (amount, expected);
SELECT matches(submit($$'j', 'memory=-1'$$), '^22', 'a negative amount is an error');
SELECT is(submit($$'j', 'memroy=1Gi'$$), 'SP002', 'so is a misspelt resource');

-- Overflow

SELECT is(submit($$'j', 'memory=50E'$$), '22003', '50E is out of range');
SELECT is(submit($$'j', 'memory=8Pi'$$), 'SP002', 'the largest request fits no small host');
CALL fleet(1);
INSERT INTO sched_hosts (name, capacity) SELECT 'vast' || n, 'memory=8Pi' FROM generate_series(1, 1100) AS n;
SELECT is(answer($$SELECT count(*) FROM sched_submit('j', 'memory=8Pi', count => 1101, min_count => 1)$$), '1100',
          'count x size may pass 2^63');
SELECT is(sum(used) -> 'memory', 1100 * 2::numeric ^ 53, 'and the fleet''s sum is exact') FROM sched_host_usage;
SELECT is(submit($$'k', 'memory=1'$$), 'SP001', 'not one more byte fits');
SELECT is(submit($$'k', 'memory=8Pi', hosts => '{vast1}', force => true$$), '22003', 'force cannot wrap a host''s total');

-- Side doors: no way leads to a host that the job's request forbids.

CALL fleet(8, 8);
UPDATE sched_hosts SET tags = '{old}' WHERE name = 'b';
CALL given($$sched_submit('j', 'cpu=5', exclude_tags => '{old}')$$);
SELECT is(submit($$'k', 'cpu=1', exclude_tags => '{old}', hosts => '{b}'$$), 'SP002', 'not naming it');
SELECT is(rows_of($$sched_move('j', host => 'b')$$), 'SP002', 'not a move');
SELECT is(rows_of($$sched_resize('j', count => 2)$$), 'SP002', 'not a further instance');
SELECT is(answer($$SELECT to_host FROM sched_drain('a')$$), '-', 'not a drain');
SELECT is(outcome($$UPDATE sched_placements SET host = 'b'$$), '55000', 'not an update of the view');
SELECT is(outcome($$DELETE FROM sched_jobs$$), '55000', 'nor are jobs ended that way');
SELECT is(answer($$SELECT to_host FROM sched_drain('a', lost => true)$$), '-', 'not the loss of its host');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
