-- The queue properties that limit or complete what a job asks for, on each way in which a job arrives or changes.
BEGIN;
SELECT no_plan();
\ir life.psql
SET LOCAL client_min_messages = error;

CALL scene(100, 100);
SELECT sched_load_queues('
partitions:
  - placementrules: [{name: provided, create: true}, {name: fixed, value: root.capped.a}]
    queues:
      - name: root
        submitacl: "*"
        queues:
          - {name: free}
          - name: capped
            properties: {priority.max: " 10 ", time.limit: 1h}
            queues:
              - {name: a}
              - {name: roomy, properties: {priority.max: 20, time.limit: 2 hours}}
              - {name: lifted, properties: {priority.max: none, time.limit: None}}
              - {name: bad, properties: {priority.max: high, time.limit: "0", job.modes: "wait, soon", job.provider: nobody}}
          - {name: patient, properties: {job.modes: "Wait,batch"}}
          - {name: packed, parent: true, properties: {job.provider: Pack}}') \gset

CREATE FUNCTION put(job text, queue text, more text DEFAULT '') RETURNS text LANGUAGE sql
RETURN outcome(format('SELECT sched_submit(%L, ''cpu=1'', queue => %L %s)', job, 'root.' || queue, more));

CREATE FUNCTION limit_of(job text) RETURNS integer LANGUAGE sql
RETURN (SELECT seconds(deadline) FROM sched_placement_rows AS p WHERE p.job = limit_of.job);

SELECT is(put(what, queue, more), expected, what) FROM (VALUES
	('at the ceilings', 'capped.a', $$, priority => 10, options => '{"time_limit": "60min"}'$$, 'ok'),
	('above priority.max', 'capped.a', ', priority => 11', 'SP004'),
	('above it under try', 'capped.a', $$, priority => 11, mode => 'try'$$, 'SP004'),
	('above it under batch', 'capped.a', $$, priority => 11, mode => 'batch'$$, 'SP004'),
	('above time.limit', 'capped.a', $$, options => '{"time_limit": 3601}'$$, 'SP004'),
	('in a dynamic queue', 'capped.made', ', priority => 11', 'SP004'),
	('under a child''s own', 'capped.roomy', $$, priority => 20, options => '{"time_limit": "2h"}'$$, 'ok'),
	('under none', 'capped.lifted', $$, priority => 99, options => '{"time_limit": "9h"}'$$, 'ok'),
	('under bad values', 'capped.bad', $$, priority => 99, options => '{"time_limit": "9h"}'$$, 'ok'),
	('forced', 'capped.a', $$, priority => 99, force => true, hosts => '{a}'$$, 'ok'),
	('now, where it must wait', 'patient', '', 'SP004'),
	('try, where it must wait', 'patient', $$, mode => 'try'$$, 'SP004'),
	('wait', 'patient', $$, mode => 'wait'$$, 'ok')) AS t (what, queue, more, expected);

SELECT put('j', 'capped.a') \gset
SELECT is(limit_of('j'), 3600, 'time.limit is the default');
SELECT is(put('j', 'capped.a'), 'ok', 'and the submit can be repeated');

SELECT is(outcome($$SELECT sched_alter('j', priority => 11)$$), 'SP004', 'sched_alter: priority');
SELECT is(outcome($$SELECT sched_alter('j', time_limit => '2h')$$), 'SP004', 'time limit');
SELECT is(outcome($$SELECT sched_alter('j', options => '{"time_limit": "2h"}')$$), 'SP004', 'the same as an option');
SELECT is(outcome($$SELECT sched_alter('j', queue => 'root.patient')$$), 'SP004', 'a queue that refuses its mode');
CALL given($$sched_alter('j', time_limit => '1min')$$);
CALL given($$sched_alter('j', options => '{"time_limit": null}')$$);
SELECT is(limit_of('j'), 3600, 'removing its limit brings back the default');
CALL given($$sched_alter('j', queue => 'root.capped.roomy', priority => 15)$$);
SELECT is(limit_of('j'), 7200, 'a default follows the queue');
SELECT is(outcome($$SELECT sched_alter('j', queue => 'root.capped.a')$$), 'SP004', 'a job must be under the ceilings of its new queue');
CALL given($$sched_alter('j', queue => 'root.free')$$);
SELECT is(limit_of('j'), NULL, 'and leaves a default behind');
CALL given($$sched_alter('j', queue => 'root.capped.roomy', time_limit => '90min')$$);
SELECT is(outcome($$SELECT sched_alter('j', queue => 'root.capped.a', priority => 0)$$), 'SP004', 'but not a limit of its own');

UPDATE sched_queues SET properties = '{"priority.max": 1, "time.limit": "1min"}' WHERE path = 'root.capped.roomy';
SELECT is(outcome($$SELECT sched_alter('j', duration => '10s')$$), 'ok', 'lower ceilings do not freeze a job');
SELECT is(limit_of('j'), 5400, 'or cut it short');

CREATE TABLE vms (id integer PRIMARY KEY, request jsonb, host text);
CREATE FUNCTION request_of(vm vms) RETURNS jsonb LANGUAGE sql STABLE RETURN '{"resources": "cpu=1"}' || vm.request;
CALL given($$sched_attach('vms', request => 'request_of')$$);
CREATE FUNCTION change(id integer, more text) RETURNS text LANGUAGE sql
RETURN outcome(format('UPDATE vms SET request = request || %L WHERE id = %s', more, id));

SELECT is(outcome($$INSERT INTO vms VALUES (1, '{"priority": 11}')$$), 'SP004', 'a row: priority');
INSERT INTO vms VALUES (1, '{}'), (2, '{"queue": "root.patient", "mode": "wait"}');
SELECT is(limit_of('vms/1'), 3600, 'it gets the default limit');
SELECT is(change(1, '{"priority": 11}'), 'SP004', 'an update of its priority');
SELECT is(change(1, '{"options": {"time_limit": "2h"}}'), 'SP004', 'of its time limit');
SELECT is(change(1, '{"queue": "root.patient"}'), 'SP004', 'of its queue');
SELECT is(change(1, '{"priority": 5}') || limit_of('vms/1'), 'ok3600', 'another update keeps the default');
SELECT is(change(1, '{"options": {"overrides": {"big": "cpu=2"}}}') || limit_of('vms/1'), 'ok3600', 'so does one that claims anew');
SELECT is(change(2, '{"options": {"overrides": {"big": "cpu=2"}}}'), 'ok', 'which a row may do in a queue where jobs must wait');
SELECT is(change(2, '{"queue": "root.free"}') || change(2, '{"queue": "root.patient"}'), 'okok', 'as it may enter one');

SELECT sched_load_workload('[{"name": "task", "cpu": 1, "ram": 1}]') \gset
SELECT is(time_limit, '1h', 'a workload''s task gets the default limit') FROM sched_job_rows WHERE name = 'task';
UPDATE sched_queues SET properties = '{"job.modes": "now"}' WHERE path = 'root.capped.a';
SELECT is(outcome($$SELECT sched_load_workload('[{"name": "other", "cpu": 1, "ram": 1}]')$$), 'SP004', 'and needs the mode batch');

-- job.provider
CREATE FUNCTION hosts_used(job text, queue text, provider text DEFAULT NULL) RETURNS bigint LANGUAGE sql
RETURN (SELECT count(DISTINCT host) FROM sched_submit(job, 'cpu=10', count => 2, queue => queue, provider => provider));

DELETE FROM vms;
SELECT count(sched_release(name)) FROM sched_jobs \gset
SELECT is(hosts_used('spread', 'root.free'), 2::bigint, 'without job.provider instances spread');
SELECT is(hosts_used('named', 'root.packed.x', 'default'), 2::bigint, 'a job''s own provider comes first');
SELECT is(hosts_used('packed', 'root.packed.x'), 1::bigint, 'job.provider is inherited by the others');

SELECT sched_register_provider('own', '{}', '{}') \gset
UPDATE sched_queues SET properties = '{"job.provider": "own"}' WHERE path = 'root.free';
SELECT put('owned', 'free') \gset
SELECT throws_like($$SELECT sched_unregister('provider', 'own')$$, '%in use', 'a provider stays while a job has it from its queue');
CALL given($$sched_release('owned')$$);
CALL given($$sched_unregister('provider', 'own')$$);
SELECT is(put('orphan', 'free'), 'ok', 'one that has gone acts as the default');

SELECT * FROM finish();
ROLLBACK;
