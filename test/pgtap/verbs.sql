-- sched_release, sched_resize, and moves with sched_confirm and sched_revert.
BEGIN;
SELECT no_plan();
\ir claims.psql

CALL fleet(8, 8);
CALL given($$sched_submit('j', 'cpu=2', count => 4)$$);
SELECT is(sched_release('j', 2), 1, 'one instance is released');
SELECT is(placements('j') || ', ' || cpus(), '1:a 3:a 4:b, a=4 b=2', 'the others stay');
SELECT is(job_state('j'), 'placed 3/3', 'and the job does not want it back');
SELECT is(sched_release('j', 2), 0, 'releasing it again does nothing');
SELECT is(sched_release('unknown'), 0, 'nor does releasing an unknown job');
SELECT is(rows_of($$sched_resize('j', count => 5)$$), '1:a 2:b 3:a 4:b 5:a', 'instances take the lowest free number');
SELECT is(sched_release('j'), 5, 'a job is released whole');
SELECT is(job_state('j') || cpus(), '', 'and is gone');
CALL given($$sched_submit('j', 'cpu=2')$$, $$sched_release('j', 1)$$);
SELECT is(job_state('j'), '', 'a job ends with its last instance');
CALL given($$sched_submit('j', 'cpu=2', mode => 'batch')$$, $$sched_release('j')$$);
SELECT is(job_state('j'), '', 'a pending job can be released');

-- Resizing

CALL fleet(8, 8);
CALL given($$sched_submit('j', 'cpu=2', count => 2)$$, $$sched_submit('other', 'cpu=2', hosts => '{b}')$$);
SELECT is(rows_of($$sched_resize('j', 'cpu=6')$$), '1:a 2:b', 'a resize counts its own room as free');
SELECT is(cpus(), 'a=6 b=8', 'and charges the new amounts');
SELECT is(answer($$SELECT resources FROM sched_jobs WHERE name = 'j'$$), 'cpu=6', 'which the job shows');
SELECT is(rows_of($$sched_resize('j', 'cpu=7')$$), 'SP001', 'one instance that cannot grow refuses the resize');
SELECT is(rows_of($$sched_resize('j', 'cpu=9')$$), 'SP002', 'for good, if its host is too small');
SELECT is(rows_of($$sched_resize('j', count => 3)$$), 'SP002', 'as is a count that the empty fleet cannot hold');
SELECT is(cpus(), 'a=6 b=8', 'and nothing has changed');
SELECT is(rows_of($$sched_resize('j', 'cpu=3', 4)$$), '1:a 2:b 3:a 4:b', 'new instances use the room that shrinking frees');
SELECT is(rows_of($$sched_resize('j', 'cpu=6', 2)$$), '1:a 2:b', 'growing uses the room of the highest instances, which go');
SELECT is(rows_of($$sched_resize('j')$$), '1:a 2:b', 'a resize of nothing returns the rows');
UPDATE sched_hosts SET enabled = false WHERE name = 'a';
SELECT is(rows_of($$sched_resize('j', 'cpu=2')$$), '1:a 2:b', 'an instance may shrink on a disabled host');
SELECT matches(rows_of($$sched_resize('j', 'cpu=3')$$), '^SP00[12]$', 'but not grow there');
UPDATE sched_hosts SET enabled = true, capacity = 'cpu=0.5' WHERE name = 'a';
SELECT is(rows_of($$sched_resize('j', 'cpu=1')$$), '1:a 2:b', 'it may shrink on a host that stays overfull');
UPDATE sched_hosts SET capacity = 'cpu=8, memory=1Gi';
SELECT is(answer($$SELECT resources FROM sched_resize('j', 'memory=1Gi')$$), 'memory=1Gi memory=1Gi',
          'the amounts are replaced, not merged');
CALL given($$sched_submit('waits', 'cpu=1', mode => 'batch')$$);
SELECT is(rows_of($$sched_resize('waits', 'cpu=99', 3)$$) || job_state('waits'), 'pending 0/3', 'a pending job can be resized');
SELECT is(rows_of($$sched_resize('j', count => 0)$$), '22023', 'a count is at least 1');
SELECT books_balance();

-- Moving

CALL fleet(16, 8, 4);
CALL given($$sched_submit('j', 'cpu=2')$$);
SELECT is(rows_of($$sched_move('j')$$), '1:a/leaving 1:b/arriving', 'a move claims the best other host');
SELECT is(cpus() || ', ' || job_state('j'), 'a=2 b=2, placed 1/1', 'and holds both ends of one instance');
SELECT is(rows_of($$sched_revert('j')$$) || ', ' || cpus(), '1:a, a=2', 'revert frees the new end');
SELECT is(rows_of($$sched_move('j', exclude_hosts => '{b}')$$), '1:a/leaving 1:c/arriving', 'hosts can be excluded');
SELECT is(rows_of($$sched_confirm('j')$$) || ', ' || cpus(), '1:c, c=2', 'confirm frees the old end');
SELECT is(rows_of($$sched_confirm('j')$$), '1:c', 'confirming again changes nothing');
SELECT is(rows_of($$sched_revert('j')$$), '1:c', 'nor does a late revert');
SELECT is(rows_of($$sched_move('j', host => 'b', resources => 'cpu=6')$$), '1:b/arriving 1:c/leaving',
          'a move may name its host, and new amounts');
SELECT is(cpus(), 'b=6 c=2', 'each end has its own amounts');
SELECT is(rows_of($$sched_move('j', host => 'a')$$), '22023', 'an instance makes one move at a time');
SELECT is(rows_of($$sched_resize('j', 'cpu=1')$$), '22023', 'and is not resized meanwhile');
CALL given($$sched_confirm('j', 1)$$);
SELECT is(answer($$SELECT resources FROM sched_jobs$$) || ', ' || cpus(), 'cpu=6, b=6', 'the new amounts stay');
SELECT is(rows_of($$sched_move('j', host => 'c')$$), 'SP002', 'a named host is checked');
CALL given($$sched_submit('filler', 'cpu=12')$$);
SELECT is(rows_of($$sched_move('j')$$), 'SP001', 'a move with nowhere to go is refused');
SELECT is(placements('j'), '1:b', 'and changes nothing');
CALL given($$sched_release('filler')$$, $$sched_move('j')$$);
SELECT is(sched_release('j'), 1, 'a moving instance counts once');
SELECT is(cpus(), '', 'and both ends are freed');

CALL fleet(8, 8, 8);
CALL given($$sched_submit('j', 'cpu=1', count => 2)$$, $$sched_move('j', 1, 'c')$$, $$sched_move('j', 2, 'c')$$);
SELECT is(rows_of($$sched_confirm('j', 2)$$), '1:a/leaving 1:c/arriving 2:c', 'instances are confirmed one by one');
SELECT is(rows_of($$sched_revert('j', 1)$$), '1:a 2:c', 'and reverted');

SELECT is(rows_of(call), expected, call)
FROM (VALUES ($$sched_resize('unknown', 'cpu=1')$$, '42704'), ($$sched_move('unknown')$$, '42704'),
             ($$sched_confirm('unknown')$$, '42704'), ($$sched_move('j', 3)$$, '42704'),
             ($$sched_move('j', host => 'z')$$, '42704'), ($$sched_move('j', host => 'a')$$, '22023'),
             ($$sched_move(NULL)$$, '22023')) AS cases (call, expected);

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
