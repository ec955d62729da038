-- A host that is down may return, so its refusal is permanent only if something else would refuse it then.
BEGIN;
SELECT plan(3);

SET LOCAL schedpg.clock = '2030-01-01 00:00+00';
INSERT INTO sched_hosts (name, capacity, enabled)
VALUES ('large', 'cpu=8', true), ('off', 'cpu=8', false), ('small', 'cpu=1', true);
SELECT count(*) FROM sched_hosts, sched_heartbeat(name);
SET LOCAL schedpg.clock = '2030-01-01 00:02+00';
SELECT count(*) FROM sched_run();

CREATE TEMP VIEW verdicts AS SELECT host, predicate || ' ' || permanent AS verdict FROM sched_explain('cpu=4');
SELECT is(verdict, 'alive false', 'a heartbeat would help') FROM verdicts WHERE host = 'large';
SELECT is(verdict, 'alive true', 'it would not make a host large enough') FROM verdicts WHERE host = 'small';
SELECT is(verdict, 'enabled true', 'nor enable one') FROM verdicts WHERE host = 'off';

SELECT * FROM finish();
ROLLBACK;
