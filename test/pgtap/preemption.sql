-- What a preemption looks like from outside: grace and promises, events, history, reasons, shields and rights.
BEGIN;
SELECT no_plan();
\ir life.psql

CREATE FUNCTION reason(job text) RETURNS text LANGUAGE sql RETURN (SELECT reason FROM sched_jobs WHERE name = job);

CREATE FUNCTION why_not(job text) RETURNS text LANGUAGE sql RETURN substring(reason(job) FROM 'it cannot preempt, as (.*)');

-- The same from the refusal of a submit that asks to evict.
CREATE FUNCTION why_refused(need sched_resources, priority integer, queue text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM sched_submit('asker', need, priority => priority, queue => queue, options => '{"evict_others": true}');
    RETURN 'placed';
EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN substring(hint FROM 'It cannot preempt, as (.*?)\. On host');
END $$;

-- One host of 2 cpus that "low" fills, and "high", which wants it.
CREATE PROCEDURE contest(low_options jsonb DEFAULT NULL, high_options jsonb DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL scene(2);
    PERFORM sched_submit('low', 'cpu=2', options => low_options);
    PERFORM sched_submit('high', 'cpu=2', priority => 1, mode => 'batch', options => high_options);
END $$;

CALL contest();
SELECT is(cycle(100), '', 'nothing is evicted by default');
SELECT is(submit($$'now', 'cpu=2', priority => 1, options => '{"evict_others": true}'$$), 'SP001', 'even if a submit asks');
SELECT is(why_not('high'), NULL, 'and reasons say nothing of it');
SELECT is(why_refused('cpu=2', 1), 'schedpg.preemption is off', 'but a submit that asks is told');
SELECT is(why_refused('cpu=3', 1), NULL, 'unless no eviction could help');

SET LOCAL schedpg.preemption = on;
CALL contest();
SELECT is(cycle(29), '', 'a job waits out its delay');
SELECT is(why_not('high'), 'its preemption.delay is not over', 'and says so');
SELECT is(cycle(30), 'preempted:low.1@a', 'then its victim is stopped');
SELECT is(answer($$SELECT state || '/' || seconds(stop_by) FROM sched_heartbeat('a', '0')$$), 'stopping/60', 'with the grace');
SELECT is(answer('SELECT job FROM sched_reservations'), 'high', 'and it is promised the room');
CALL given($$sched_submit('higher', 'cpu=2', priority => 2, mode => 'batch')$$);
SELECT is(cycle(31), '', 'it evicts no more meanwhile');
SELECT is(reason('high'), 'waiting for instances to stop in the room that it has been promised', 'and says what it waits for');
CALL given($$report('low', 'interrupted')$$);
SELECT is(submit($$'thief', 'cpu=1', priority => 9$$), 'SP001', 'no claim gets the room');
SELECT is(cycle(32), 'placed:high.1@a', 'nor does a higher job that waits');
SELECT is(history('low'), '1:a 0-31 preempted', 'the history has the outcome');
SELECT is(detail, 'high', 'and the job that preempted') FROM sched_history WHERE job = 'low';
SELECT is(job_state('low') || ' ' || seconds(submitted_at), 'pending 0/1 0', 'the victim waits with its first submit time')
FROM sched_jobs WHERE name = 'low';

CALL scene(4, 4);
CALL given($$sched_submit('elastic', 'cpu=4', count => 2, min_count => 1)$$,
           $$sched_submit('anywhere', 'cpu=2', priority => 2, gang => 'g', gang_size => 2, mode => 'batch')$$,
           $$sched_submit('only-a', 'cpu=2', priority => 1, hosts => '{a}', gang => 'g', gang_size => 2, mode => 'batch')$$);
SELECT is(cycle(30), 'preempted:elastic.1@a', 'a job that can spare the instance in a gang''s way does not go whole');

CALL contest();
SELECT is(cycle(30) || ' ' || cycle(59) || cycle(60), 'preempted:low.1@a placed:high.1@a', 'a victim that never reports goes at its deadline');

CALL scene(2);
INSERT INTO sched_queues (path, guaranteed, submit_acl) VALUES ('root.owner', 'cpu=2', '*'), ('root.guest', NULL, '*');
CALL given($$sched_submit('low', 'cpu=1', count => 2, queue => 'guest')$$,
           $$sched_submit('high', 'cpu=1', count => 2, min_count => 1, queue => 'owner', mode => 'batch')$$,
           'cycle(30)', $$report('low', 'interrupted')$$);
SELECT is(cycle(31) || reason('high'), 'waiting for instances to stop in the room that it has been promised',
          'a job whose minimum fits still names the rest of its promise');
CALL scene(2);
DELETE FROM sched_queues;

-- Every asker meets the queue of the running job, which has no row in the configuration.
INSERT INTO sched_queues (path, guaranteed, submit_acl) VALUES ('root.owner', 'cpu=36', '*');
CALL given($$sched_submit('adopted', 'cpu=2', hosts => '{a}', force => true, options => '{"preemptible": false}')$$);
SELECT FROM generate_series(1, 8) AS n, sched_submit('w' || n, sched_resources('cpu', n * 0.1), queue => 'owner', mode => 'batch');
SELECT is(cycle(30) || why_not('w8'), 'job "adopted" is not preemptible', 'several askers can look into a dynamic queue');
CALL scene(2);
DELETE FROM sched_queues;

CALL contest();
CALL given('cycle(30)', $$sched_release('high')$$);
SELECT is(cycle(60), 'placed:low.1@a', 'a promise ends with its job');

CALL contest();
CALL given('cycle(30)', $$sched_alter('high', gated => true)$$, $$sched_alter('high', gated => false)$$, $$report('low', 'interrupted')$$);
SELECT is(answer('SELECT job FROM sched_reservations') || submit($$'next', 'cpu=2', priority => 9$$), '1:a',
          'or with its gate, though that opens before the next cycle');

CALL scene(2, 2);
CALL given($$sched_submit('old', 'cpu=2', hosts => '{a}')$$, $$sched_submit('young', 'cpu=2')$$,
           $$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
SELECT is(cycle(30), 'preempted:young.1@b', 'of equals the younger goes');
UPDATE sched_hosts SET enabled = false WHERE name = 'b';
SELECT is(cycle(31), 'preempted:old.1@a', 'a promise that cannot be kept is made anew');
UPDATE sched_hosts SET enabled = false;
CALL given('cycle(32)');
SELECT is(answer('SELECT job FROM sched_reservations'), '', 'or else given up');

CALL scene(2, 2);
CALL given($$sched_submit('leaves', 'cpu=2', hosts => '{a}', priority => 5, options => '{"restart": false}')$$,
           $$sched_submit('low', 'cpu=2')$$,
           $$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
CALL clock(20);
CALL given($$sched_requeue('leaves')$$);
SELECT is(cycle(30) || cycle(50), 'placed:high.1@a', 'nobody is evicted where work is stopping anyway');

SET LOCAL schedpg.stop_grace = 0;
CALL contest();
SAVEPOINT dry_run;
SELECT cycle(30) AS foreseen \gset
ROLLBACK TO dry_run;
SELECT is(all_placements(), 'low.1@a', 'a rollback undoes a preemption');
SELECT is(cycle(30), :'foreseen', 'and has foreseen it');
SELECT is(:'foreseen'::text, 'preempted:low.1@a placed:high.1@a', 'without a grace one cycle evicts and places');
SELECT is(answer($$SELECT action FROM (SELECT * FROM sched_events WHERE action NOT LIKE '%reserved' ORDER BY id DESC LIMIT 2) AS last
                   ORDER BY id$$), 'preempted placed', 'which the events record');

CALL contest('{"restart": false}');
CALL given('cycle(30)');
SELECT is(all_jobs(), 'high=1/1', 'a victim that is not to be restarted ends');

CALL contest('{"preemptible": false}');
SELECT is(cycle(30) || why_not('high'), 'job "low" is not preemptible', 'the option preemptible shields a job');
INSERT INTO sched_hosts (name, capacity) VALUES ('A', 'cpu=2');
CALL given($$sched_submit('later', 'cpu=2', priority => 0, options => '{"preemptible": false}', hosts => '{A}', force => true)$$);
SELECT is(cycle(31) || why_not('high'), 'job "later" is not preemptible', 'of several shields the reason names that on the first host by name');
CALL contest(NULL, '{"evict_others": false}');
SELECT is(cycle(30) || why_not('high'), 'its option evict_others is false', 'evict_others keeps one from preempting');

CALL scene(2, 2);
CALL given($$sched_submit('low', 'cpu=2')$$, $$sched_move('low')$$, $$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
SELECT is(cycle(30) || why_not('high'), 'job "low" is moving', 'a moving instance stays');

CALL scene(2);
CALL given($$sched_submit('low', 'cpu=1')$$, $$sched_submit('equal', 'cpu=1', priority => 1)$$,
           $$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
SELECT is(cycle(30) || why_not('high'), 'the work that it may evict would not make room for it', 'nobody is evicted in vain');

-- The job has found no victims, and each of these must make it look again.
CREATE FUNCTION after(change text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL scene(2);
    DELETE FROM sched_queues;
    INSERT INTO sched_queues (path, submit_acl) VALUES ('root.default', '*');
    PERFORM sched_submit('low', 'cpu=1'), sched_submit('equal', 'cpu=1', priority => 1);
    PERFORM sched_submit('high', 'cpu=2', priority => 1, mode => 'batch');
    ASSERT cycle(30) || cycle(31) || cycle(32) = '';
    EXECUTE change;
    RETURN cycle(33) || coalesce(why_not('high'), '');
END $$;
SELECT is(after('SELECT'), 'the work that it may evict would not make room for it', 'the reason stays while nothing changes');
SELECT alike(after(change), 'preempted:%placed:high.1@a', 'a job looks for victims again after ' || what)
FROM (VALUES ($$SELECT sched_release('equal')$$, 'a release'),
             ($$SELECT sched_alter('equal', priority => 0)$$, 'a change to a running job'),
             ($$SELECT sched_alter('high', priority => 2)$$, 'a change to itself'),
             ($$UPDATE sched_hosts SET capacity = 'cpu=3'$$, 'a change to a host')) AS cases (change, what);
SELECT is(after($$UPDATE sched_queues SET properties = '{"preemption.policy": "disabled"}'$$),
          'queue "root.default" has preemption.policy disabled', 'and after a change to a queue');
CALL scene(1);
DELETE FROM sched_queues;

CALL scene(3);
CALL given($$sched_submit('elastic', 'cpu=1', count => 2, min_count => 1)$$, $$sched_submit('young', 'cpu=1')$$,
           $$sched_submit('high', 'cpu=1', priority => 1, count => 3, min_count => 1, mode => 'batch')$$);
SELECT is(cycle(30), 'preempted:elastic.2@a placed:high.1@a', 'an instance above a minimum goes first');
SELECT is(cycle(31), '', 'and priority wins no more than a minimum');

CALL scene(1, 1);
CALL given($$sched_submit('one', 'cpu=1')$$, $$sched_submit('two', 'cpu=1')$$,
           $$sched_submit('first', 'cpu=1', priority => 1, mode => 'batch')$$, $$sched_submit('second', 'cpu=1', priority => 1, mode => 'batch')$$);
CALL clock(30);
SELECT is(answer($$SELECT job FROM sched_run(max_jobs => 1) WHERE action = 'placed'$$), 'first', 'max_jobs counts those that preempt');

-- A submit.
SET LOCAL schedpg.stop_grace = '30s';
CALL scene(2, 1);
CALL given($$sched_submit('low', 'cpu=2')$$);
SELECT is(submit($$'plain', 'cpu=2', priority => 1$$), 'SP001', 'a submit evicts only if it asks to');
SELECT is(submit($$'equal', 'cpu=2', options => '{"evict_others": true}'$$), 'SP001', 'and only by the rules');
SELECT is(submit($$'wide', 'cpu=2', count => 2, priority => 1, mode => 'try', options => '{"evict_others": true}'$$) ||
          submit($$'small', 'cpu=1', priority => 1, options => '{"evict_others": true}'$$) || ' ' || placements('low'),
          '1:b 1:a', 'and neither in vain nor without need');
CREATE ROLE preemption_submitter;
SELECT sched_grant('preemption_submitter', 'submit') \gset
SET LOCAL ROLE preemption_submitter;
SELECT is(submit($$'vm', 'cpu=2', priority => 1, options => '{"evict_others": true}'$$), '42501', 'it needs the level operate');
RESET ROLE;
SELECT is(submit($$'vm', 'cpu=2', priority => 1, options => '{"evict_others": true}'$$), '1:a', 'it waits for no delay');
SELECT is(history('low') || ' ' || job_state('low'), '1:a 0-0 preempted pending 0/1', 'and gives no grace');

CALL scene(1, 1);
CALL given($$sched_submit('held', 'cpu=1', priority => 5, hold => '10s')$$, $$sched_submit('low', 'cpu=1')$$);
CALL clock(10);
SELECT is(submit($$'vm', 'cpu=1', priority => 1, options => '{"evict_others": true}'$$) || ' ' || placements('low'),
          '1:a 1:b', 'the room of a lapsed hold is taken first');

CALL scene(2);
CALL given($$sched_submit('low', 'cpu=1')$$, $$sched_submit('top', 'cpu=1', priority => 9)$$);
SELECT is(why_refused('cpu=2', 1), 'the work that it may evict would not make room for it', 'a refusal says why nothing was evicted');

CALL scene(2);
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.spot', '*'), ('root.tenant', '*');
CALL given($$sched_submit('low', 'cpu=2', queue => 'root.spot')$$);
SELECT is(why_refused('cpu=2', 1, 'root.tenant'), 'no guarantee covers it, and nothing in its queue has a lower priority',
          'also between queues');

-- Queues.
CALL scene(4, 4);
INSERT INTO sched_queues (path, guaranteed, submit_acl) VALUES ('root.lent', 'cpu=5', '*'), ('root.borrows', 'cpu=3', '*');
CREATE PROCEDURE borrow(settings jsonb) LANGUAGE plpgsql AS $$
BEGIN
    CALL scene(4, 4);
    UPDATE sched_queues SET properties = settings WHERE path = 'root.borrows';
    PERFORM sched_submit('borrower', 'cpu=1', count => 8, min_count => 1, queue => 'root.borrows');
    PERFORM sched_submit('array', 'cpu=1', count => 20, min_count => 1, queue => 'root.lent', mode => 'batch');
END $$;

CALL borrow('{}');
CALL given('cycle(30)', $$report('borrower', 'interrupted', 8)$$, 'cycle(31)', 'cycle(60)');
SELECT is(all_jobs(), 'array=5/20 borrower=3/8', 'an array of tasks has its guarantee after one delay and one grace');
SELECT is(cycle(200), '', 'and then all is still');
CALL borrow('{"stop.grace": "5s"}');
CALL given('cycle(30)', 'cycle(35)');
SELECT is(all_jobs(), 'array=5/20 borrower=3/8', 'the grace is that of the victim''s queue');
CALL borrow('{"preemption.policy": "disabled"}');
SELECT is(cycle(30) || why_not('array'), 'queue "root.borrows" has preemption.policy disabled', 'a queue can be shielded');
CALL borrow('{"preemption.minruntime": "100s"}');
SELECT is(cycle(99) || why_not('array'), 'job "borrower" is within its preemption.minruntime', 'or its new work');
SELECT alike(cycle(100), 'preempted:borrower.%', 'for that long');
CALL borrow('{"priority.offset": "1"}');
SELECT alike(cycle(30) || why_not('array'), 'the work that queue "root.borrows" borrows has a higher priority%', 'a higher priority is not reclaimed');

CALL scene(9);
INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root.tight', 'cpu=2', '*');
CALL given($$sched_submit('low', 'cpu=2', queue => 'root.tight')$$,
           $$sched_submit('first', 'cpu=1', priority => 2, queue => 'root.tight', mode => 'batch')$$,
           $$sched_submit('second', 'cpu=2', priority => 1, queue => 'root.tight', mode => 'batch')$$);
SELECT is(cycle(30) || ' ' || cycle(60), 'preempted:low.1@a placed:first.1@a', 'the quota of one victim is not promised twice');

-- Of the queue's 6 cpus, 4 are promised and "overdue" has the other 2. Its duration is over before the promise is due.
CALL scene(4, 3, 3);
UPDATE sched_queues SET max = 'cpu=6' WHERE path = 'root.tight';
CALL given($$sched_submit('low', 'cpu=2', hosts => '{a}', queue => 'root.tight')$$,
           $$sched_submit('overdue', 'cpu=2', hosts => '{b}', priority => 1, duration => '40s', queue => 'root.tight')$$,
           $$sched_submit('high', 'cpu=4', priority => 2, queue => 'root.tight', mode => 'batch')$$, 'cycle(30)');
SELECT is(submit($$'plain', 'cpu=1', priority => 9, queue => 'root.tight'$$), 'SP003', 'a promise does not count on a duration, which ends nothing');
SELECT is(submit($$'vm', 'cpu=3', priority => 9, hosts => '{b}', queue => 'root.tight', options => '{"evict_others": true}'$$), 'SP003',
          'so a submit does not gain its victim''s quota twice');
SELECT is(submit($$'fits', 'cpu=2', priority => 9, hosts => '{b}', queue => 'root.tight', options => '{"evict_others": true}'$$), '1:b', 'but once');
SELECT alike(cycle(60), '%placed:high.1@a%', 'and the promise is kept');

-- Attached rows.
CREATE TABLE vms (name text PRIMARY KEY, options jsonb NOT NULL, host text);
CREATE TABLE pinned (name text PRIMARY KEY, options jsonb NOT NULL, host text NOT NULL);
CREATE FUNCTION request(vm vms) RETURNS jsonb LANGUAGE sql STABLE RETURN jsonb_build_object('resources', 'cpu=2', 'options', vm.options);
CREATE FUNCTION pinned_request(vm pinned) RETURNS jsonb LANGUAGE sql STABLE RETURN jsonb_build_object('resources', 'cpu=2', 'options', vm.options);
CALL scene(2);
DELETE FROM sched_queues;
CALL given($$sched_attach('vms', request => 'request')$$, $$sched_attach('pinned', request => 'pinned_request')$$);
INSERT INTO vms VALUES ('plain', '{}');
CALL given($$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
SELECT is(cycle(30) || why_not('high'), 'job "vms/plain" is not preemptible', 'a row is shielded by default');
DELETE FROM vms;
CALL given($$sched_release('high')$$);
INSERT INTO pinned VALUES ('spot', '{"preemptible": true}');
CALL given($$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
SELECT is(cycle(60) || why_not('high'), 'job "pinned/spot" is not preemptible, since its host column is NOT NULL',
          'and whatever it says, if it cannot be without a host');
SELECT is(submit($$'vm', 'cpu=2', priority => 2, options => '{"evict_others": true}'$$), 'SP001', 'against a submit too');
DELETE FROM pinned;
CALL given($$sched_release('high')$$);
INSERT INTO vms VALUES ('spot', '{"preemptible": true}');
CALL given($$sched_submit('high', 'cpu=2', priority => 1, mode => 'batch')$$);
SELECT is(cycle(90), 'preempted:vms/spot.1@a', 'a preemptible row is a victim');
SELECT is(host, 'a', 'which has its host during the grace') FROM vms;
SELECT is(cycle(120), 'placed:high.1@a', 'gives way');
SELECT is(host, NULL, 'and then has none') FROM vms;
CALL given($$sched_release('high')$$, 'cycle(121)');
SELECT is(host, 'a', 'until there is room again') FROM vms;
SELECT is(submit($$'vm', 'cpu=2', priority => 1, options => '{"evict_others": true}'$$), '1:a', 'a submit evicts it too');
SELECT is(host, NULL, 'and takes its host at once') FROM vms;

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
