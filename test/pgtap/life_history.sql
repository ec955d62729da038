-- The periods that each verb writes, their pruning, and the clock that dates them.
BEGIN;
SELECT no_plan();
\ir life.psql

CALL scene(4, 4);
CALL given($$sched_submit('j', 'cpu=1', owner => 'ann', attributes => '{"project": "p"}', mode => 'batch')$$);
SELECT is(history('j'), '', 'pending work has no history');
CALL given('cycle(5)');
SELECT id_of('j') AS id \gset
CALL clock(10);
CALL given($$sched_resize('j', 'cpu=2')$$, $$sched_resize('j', 'cpu=2')$$, $$sched_move('j')$$);
CALL clock(20);
CALL given($$sched_revert('j')$$, $$sched_move('j', resources => 'cpu=3')$$);
CALL clock(30);
CALL given($$sched_confirm('j')$$);
CALL clock(40);
CALL given($$sched_drain('b', lost => true)$$);
CALL clock(50);
CALL given($$sched_report(id_of('j'), 'failed', 'exit 3')$$);
SELECT is(history('j'), '1:a 5-10 changed, 1:a 10-30 moved, 1:b 30-40 lost, 1:a 40-50 failed', 'periods follow each other');
SELECT is(answer($$SELECT concat(resources, '/' || detail) FROM sched_history ORDER BY began_at$$), 'cpu=1 cpu=2 cpu=3 cpu=3/exit 3',
          'each with its amounts, and the agent''s detail');
SELECT is(concat_ws(' ', placement = :id, owner, attributes, seconds(submitted_at)), 't ann {"project": "p"} 0', 'and outlive their job')
FROM sched_history WHERE outcome = 'moved';

CALL scene(8);
CALL given($$sched_submit('held', 'cpu=1', hold => '10 s')$$, $$sched_submit('many', 'cpu=1', count => 3)$$,
           $$sched_submit('said', 'cpu=1')$$, $$sched_requeue('said')$$, 'cycle(10)', $$sched_resize('many', count => 2)$$,
           $$sched_report(id_of('said'), 'interrupted', 'signal 15')$$);
CALL clock(20);
CALL given($$sched_release('many', 1)$$);
SELECT is(history('held'), '1:a 0-10 expired', 'a hold that lapses');
SELECT is(history('many'), '1:a 0-20 released, 2:a 0-, 3:a 0-10 released', 'a release and a lower count');
SELECT is(outcome || ' ' || detail, 'requeued signal 15', 'a stop keeps the agent''s detail') FROM sched_history WHERE job = 'said';
CALL clock(-5);
CALL given($$sched_resize('many', 'cpu=2')$$, $$sched_resize('many', 'cpu=3')$$, $$sched_release('many')$$);
SELECT is_empty('SELECT FROM sched_history WHERE ended_at < began_at', 'no period is negative when the clock goes back');

CALL scene(4, 4);
CALL given($$sched_submit('j', 'cpu=1')$$, $$sched_move('j')$$);
CALL clock(10);
CALL given($$sched_drain('b', lost => true)$$);
SELECT is(history('j'), '1:a 0-', 'a move that loses its target ends no period');

CALL scene(4);
INSERT INTO sched_devices (host, name, resource) VALUES ('a', 'gpu0', 'gpu'), ('a', 'gpu1', 'gpu');
CALL given($$sched_submit('j', 'gpu=1')$$, $$sched_resize('j', 'gpu=2')$$);
SELECT is(answer('SELECT cardinality(devices) FROM sched_history ORDER BY ended_at'), '1 2', 'each period has its devices');
SELECT is(cardinality(devices), 2, 'and so has a heartbeat') FROM sched_heartbeat('a');

CALL scene(4);
CALL given($$sched_submit('old', 'cpu=1')$$, $$sched_release('old')$$, $$sched_submit('runs', 'cpu=1')$$);
CREATE FUNCTION kept() RETURNS text LANGUAGE sql RETURN answer('SELECT job FROM sched_history ORDER BY 1');
SELECT is(cycle(399 * 86400) || kept(), 'old runs', 'history is kept for 400 days');
SET LOCAL schedpg.history_keep = 0;
SELECT is(cycle(401 * 86400) || kept(), 'old runs', 'or at 0 for ever');
RESET schedpg.history_keep;
SELECT is(cycle(401 * 86400) || kept(), 'runs', 'a cycle prunes what has ended');
SET LOCAL schedpg.history_keep = '1h';
CALL given($$sched_release('runs')$$);
CALL clock(402 * 86400);
CALL given($$sched_submit('busy', '', count => 70)$$, $$sched_release('busy')$$);
SELECT is(answer('SELECT DISTINCT job FROM sched_history'), 'busy', 'and so do releases, where no cycle runs');
SET LOCAL schedpg.history_keep = -1;
CALL given($$sched_submit('none', 'cpu=1')$$, $$sched_release('none')$$);
SELECT is(history('none'), '', 'at -1 none is written');
SELECT is(cycle(402 * 86400) || kept(), '', 'or kept');

SELECT is(outcome('DELETE FROM ' || name), '55000', name || ' cannot be written')
FROM unnest('{sched_history, sched_requests, sched_heartbeats}'::text[]) AS name;

SELECT throws_like(format('SET LOCAL schedpg.clock = %L', value), '%"' || value || '"%', 'the clock refuses ' || value)
FROM unnest('{teatime, infinity}'::text[]) AS value;
SET LOCAL TimeZone = 'UTC';
SET LOCAL schedpg.clock = '2030-01-01 00:01';
SET LOCAL TimeZone = 'Asia/Tokyo';
CALL given($$sched_submit('zoned', 'cpu=1')$$);
SELECT is(seconds(submitted_at), 60, 'the clock is read in the time zone in which it was set') FROM sched_jobs;
SET LOCAL schedpg.clock = ' ';
CALL given($$sched_submit('real', 'cpu=1')$$);
SELECT ok(submitted_at BETWEEN now() AND clock_timestamp(), 'a blank clock is real time') FROM sched_jobs WHERE name = 'real';

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
