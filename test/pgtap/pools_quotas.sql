-- What a waiting instance keeps of sticky pools counts against its quotas, and is charged once when it starts again.
BEGIN;
SELECT no_plan();
\ir pools_life.psql
SET LOCAL schedpg.stop_grace = 0;

-- The racks, with two queues: root.q has the limit, and root.other has vol=4.
CREATE PROCEDURE limited(max sched_resources, limits jsonb DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL racks();
    DELETE FROM sched_queues;
    INSERT INTO sched_queues (path, submit_acl, max, limits)
    VALUES ('root', '*', NULL, NULL), ('root.q', NULL, max, limits), ('root.other', NULL, 'vol=4', NULL);
END $$;

CREATE FUNCTION put(job text, resources text, more text DEFAULT '') RETURNS text LANGUAGE sql
RETURN submit(format($$%L, %L, queue => 'root.q'%s$$, job, resources, more));

-- As "used / pending / jobs".
CREATE FUNCTION usage(queue text DEFAULT 'root.q') RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' / ', used, pending, jobs) FROM sched_queue_usage WHERE path = queue);

CREATE FUNCTION problems() RETURNS text LANGUAGE sql RETURN answer('SELECT problem FROM sched_check()');

CALL limited('vol=6');
CALL given($$put('vm', 'cpu=1, vol=5')$$, $$sched_requeue('vm')$$);
SELECT is(usage() || ', ' || usage('root'), 'vol=5 / cpu=1 / 0, vol=5 / cpu=1 / 0', 'a kept share is used, and not pending too');
SELECT is(put('next', 'cpu=1, vol=5'), 'SP003', 'others cannot have its quota');
SELECT is(put('small', 'vol=1'), '1:a', 'but can have the rest');
SELECT is(problems(), '', 'the audit counts it');
CALL given('sched_rebuild()');
SELECT is(put('next', 'vol=1'), 'SP003', 'so does a rebuild');
UPDATE sched_queues SET max = 'vol=2, cpu=9' WHERE path = 'root.q';
SELECT is(answer('SELECT detail FROM sched_check()'), 'queue root.q is limited to vol=2 and uses vol=6', 'and a new limit');
SELECT is(answer($$SELECT DISTINCT predicate FROM sched_explain_job('vm') WHERE host <> 'c' AND predicate IS NOT NULL$$), '',
          'its explanation does not hold its own volume against it');
SELECT is(answer($$SELECT seconds(expected_start) FROM sched_forecast('vm')$$), '0', 'nor does a forecast');
SELECT is(cycle(1) || ' ' || usage(), 'placed:vm.1@a cpu=1, vol=6 /  / 2', 'it starts again, even under a lowered limit');
UPDATE sched_queues SET max = 'vol=6, cpu=9' WHERE path = 'root.q';
SELECT is(problems(), '', 'and is charged once');
CALL given($$sched_requeue('vm')$$, $$sched_release('vm')$$);
SELECT is(put('next', 'vol=5') || problems(), '1:a', 'a release frees what was kept');

-- Each policy has its own way to a placement.
CREATE FUNCTION restart_under(policy text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL limited('vol=6');
    CALL given($a$put('set', 'cpu=1, vol=3', ', count => 2, min_count => 1')$a$, $a$sched_requeue('set')$a$);
    PERFORM sched_run(policy);
    RETURN job_state('set') || problems();
END $$;
SELECT is(restart_under(policy), 'placed 2/2', 'instances that fill their quota start again under ' || policy)
FROM unnest('{score, first-fit, bin-packing, max-min, max-greedymins}'::text[]) AS policy;

CALL limited(NULL, '[{"users": ["*"], "maxresources": "vol=6"}]');
CALL given($$put('vm', 'cpu=1, vol=5', ', owner => ''al''')$$, $$sched_requeue('vm')$$);
SELECT is(put('al2', 'vol=2', $$, owner => 'al'$$) || ' ' || put('bo', 'vol=2', $$, owner => 'bo'$$), 'SP003 1:a',
          'it counts against its owner''s limit, and nobody else''s');

-- Instances that keep different amounts.
CALL limited('vol=7');
CALL given($$put('set', 'cpu=1, vol=3', ', count => 3, min_count => 1, mode => ''wait''')$$, $$sched_requeue('set')$$, 'cycle(1)');
SELECT is(usage() || problems(), 'cpu=2, vol=6 / cpu=1, vol=3 / 1', 'an instance that keeps nothing has no credit');
SELECT is(answer('SELECT reason FROM sched_jobs'), 'job "set" is over quota: queue root.q is limited to vol=7, uses 6 and needs 3 more',
          'and is told so');
CALL given($$sched_requeue('set')$$, $$sched_resize('set', count => 1)$$);
SELECT is(usage() || problems(), 'vol=3 / cpu=1 / 0', 'a lower count gives shares up');
CALL given($$sched_resize('set', 'cpu=1, vol=2')$$);
SELECT is(usage() || problems(), 'vol=2 / cpu=1 / 0', 'as does a smaller size');
CALL given($$sched_resize('set', 'cpu=1, vol=8')$$);
SELECT is(cycle(2) || answer('SELECT reason FROM sched_jobs'),
          'job "set" is over quota: queue root.q is limited to vol=7, uses 2 and needs 6 more', 'one that has grown needs the difference');

CALL limited('vol=6');
CALL given($$put('all', 'cpu=1, vol=2', ', count => 2')$$, $$sched_requeue('all')$$, $$sched_resize('all', count => 3)$$,
           $$put('small', 'vol=1')$$);
SELECT is(cycle(1), '', 'a minimum waits for what its new instance lacks');
CALL given($$sched_release('small')$$, 'cycle(2)');
SELECT is(job_state('all') || problems(), 'placed 3/3', 'and for no more');

-- Another queue.
CALL limited('vol=9');
CALL given($$put('big', 'cpu=1, vol=5')$$, $$put('vm', 'cpu=1, vol=4')$$, $$sched_requeue('big')$$, $$sched_requeue('vm')$$);
SELECT is(outcome($$SELECT sched_alter('big', queue => 'root.other')$$), 'SP003', 'a new queue must afford what is kept');
CALL given($$sched_alter('vm', queue => 'root.other')$$);
SELECT is(usage() || ', ' || usage('root.other') || problems(), 'vol=5 / cpu=1 / 0, vol=4 / cpu=1 / 0', 'and takes over the charge');

-- Lost hosts.
CALL limited('vol=6');
UPDATE sched_hosts SET enabled = name = 'a';
CALL given($$put('vm', 'cpu=1, vol=6')$$);
UPDATE sched_hosts SET enabled = true;
CALL given($$sched_drain('a', lost => true)$$);
SELECT is(placements('vm') || problems(), '1:b', 'lost work that fills its quota starts elsewhere');
CALL given($$sched_drain('b', lost => true)$$);
SELECT is(usage() || ' ' || put('next', 'vol=1') || problems(), 'vol=6 / cpu=1 / 0 SP003', 'or waits, and stays charged');

-- Preemption.
SET LOCAL schedpg.preemption = on;
CALL limited('vol=6');
CALL given($$put('low', 'cpu=1, vol=5')$$, $$put('high', 'cpu=1, vol=5', ', priority => 1, mode => ''batch''')$$);
SELECT is(cycle(60), '', 'nobody is evicted for quota that it would keep');
SELECT is(put('urgent', 'vol=5', $$, priority => 1, options => '{"evict_others": true}'$$), 'SP003', 'nor by a submit');

CALL limited('vol=6, cpu=2');
CALL given($$put('vm', 'cpu=2, vol=6', ', priority => 1')$$, $$sched_requeue('vm')$$, $$put('low', 'cpu=1', ', hosts => ''{c}''')$$);
SELECT is(cycle(60) || problems(), 'preempted:low.1@c placed:vm.1@a', 'a keeper evicts for the quota that it does lack');

CALL limited('vol=6, cpu=2');
CALL given($$put('vm', 'vol=5')$$, $$sched_requeue('vm')$$, $$sched_alter('vm', gated => true)$$, $$put('low', 'cpu=2')$$,
           $$put('high', 'cpu=2, vol=4', ', priority => 1, mode => ''batch''')$$);
SELECT is(cycle(60), '', 'victims are no use while a kept share is in the way');
CALL given($$sched_release('vm')$$);
SELECT is(cycle(61), 'preempted:low.1@a placed:high.1@a', 'and are found once it has gone');
RESET schedpg.preemption;

CALL limited('vol=6');
SET LOCAL schedpg.preemption = on;
CALL given($$put('low', 'cpu=1, vol=5', $o$, options => '{"restart": false}'$o$)$$,
           $$put('high', 'vol=5', $o$, priority => 1, mode => 'batch'$o$)$$);
SELECT is(cycle(30) || problems(), 'preempted:low.1@a placed:high.1@a', 'a victim that is not to be restarted frees the quota of its share');
RESET schedpg.preemption;

-- Reservations of quota, and the forecast.
CALL limited('vol=6, cpu=2');
CALL given($$put('vm', 'cpu=1, vol=5', ', duration => ''100 s''')$$,
           $$put('first', 'cpu=2, vol=5', ', priority => 1, mode => ''batch''')$$, 'cycle(1)');
SELECT is(answer('SELECT job FROM sched_reservations'), 'first', 'a job reserves quota that running work will free');
CALL given($$sched_requeue('vm')$$);
SELECT is(answer($$SELECT job || '=' || seconds(expected_start) FROM sched_forecast() ORDER BY job$$), 'first=101 vm=1',
          'a forecast frees a kept share when its instance ends');
SELECT is(cycle(2), 'placed:vm.1@a', 'the job does not hold off the keeper that it waits for');

CALL limited('vol=6, cpu=2');
CALL given($$put('vm', 'cpu=2, vol=4', ', priority => 1')$$, $$sched_requeue('vm')$$, $$put('busy', 'cpu=1')$$, 'cycle(1)',
           $$put('disk', 'vol=2', ', mode => ''batch''')$$, $$put('more', 'cpu=1', ', mode => ''batch''')$$);
SELECT is(cycle(2) || ' ' || answer('SELECT job FROM sched_reservations'), 'placed:disk.1@a vm', 'a keeper reserves only what it lacks');

-- Attached rows, which claim anew when their owner changes.
CALL limited(NULL, '[{"users": ["small"], "maxresources": "vol=1"}, {"users": ["*"], "maxresources": "vol=6"}]');
CREATE TABLE vms (id integer PRIMARY KEY, host text, owner text);
CREATE FUNCTION request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('resources', 'cpu=1, vol=5', 'queue', 'root.q', 'owner', vm.owner);
CALL given($$sched_attach('vms', request => 'request', mode => 'wait')$$);
INSERT INTO vms VALUES (1, NULL, 'al');
UPDATE sched_hosts SET enabled = false;
CALL given($$sched_requeue('vms/1')$$);
SELECT is(outcome($$UPDATE vms SET owner = 'small'$$), 'SP003', 'a waiting row cannot bring its share under a limit that is too small');
UPDATE vms SET owner = 'bo';
UPDATE sched_hosts SET enabled = true;
SELECT is(put('bo', 'vol=2', $$, owner => 'bo'$$) || ' ' || put('al', 'vol=2', $$, owner => 'al'$$) || problems(), 'SP003 1:a',
          'the charge goes with it to a new owner');
UPDATE sched_hosts SET enabled = false;
UPDATE sched_queues SET max = 'vol=3', limits = NULL WHERE path = 'root.q';
SELECT is(outcome($$UPDATE vms SET owner = 'cy'$$), 'ok', 'a limit that it stays under has paid, though it has been lowered');

SELECT * FROM finish();
ROLLBACK;
