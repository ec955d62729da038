-- An instance that has been confirmed is never held again, however it comes to wait.
BEGIN;
SELECT no_plan();

CREATE FUNCTION pg_temp.states(name text) RETURNS text[] LANGUAGE sql AS
$$ SELECT array_agg(state || CASE WHEN held_until IS NULL THEN '' ELSE ' until' END ORDER BY state) FROM sched_placements WHERE job = name $$;
CREATE PROCEDURE pg_temp.lose(host text) LANGUAGE sql AS $$ SELECT count(*) FROM sched_drain(host, lost => true) $$;
CREATE PROCEDURE pg_temp.add(host text, cpus integer) LANGUAGE sql AS $$
    INSERT INTO sched_hosts (name, capacity) VALUES (host, sched_resources('cpu', cpus));
    SELECT count(*) FROM sched_run();
$$;

CALL pg_temp.add('a', 4);
SELECT FROM sched_submit('vm', 'cpu=4', hold => '1 hour'), sched_confirm('vm');
CALL pg_temp.lose('a');
CALL pg_temp.add('b', 4);
SELECT is(pg_temp.states('vm'), '{active}', 'it comes back active');
SELECT is(host, 'b', 'its submit is still recognised') FROM sched_submit('vm', 'cpu=4', hold => '1 hour');
CALL pg_temp.add('c', 4);
SELECT FROM sched_resize('vm', count => 2);
SELECT is(pg_temp.states('vm'), '{active, held until}', 'a new instance is held as before');

CALL pg_temp.lose('b');
SELECT FROM sched_revert('vm');
SELECT is(ARRAY[count, placed], '{1, 0}', 'undoing the other hold leaves the confirmed one waiting') FROM sched_jobs;
SELECT FROM sched_run();
SELECT is(pg_temp.states('vm'), '{active}', 'and it starts active');
SELECT FROM sched_release('vm');

SELECT FROM sched_submit('unsure', 'cpu=4', hold => '1 hour');
CALL pg_temp.lose('c');
CALL pg_temp.add('d', 4);
SELECT is(pg_temp.states('unsure'), '{held until}', 'an instance that was never confirmed is held again');
SELECT FROM sched_release('unsure');

CALL pg_temp.add('e', 4);
SELECT FROM sched_submit('pair', 'cpu=4', count => 2, hold => '200ms'), sched_confirm('pair', 1);
SELECT FROM sched_placements p, sched_drain(p.host, lost => true) WHERE p.instance = 1;
SELECT FROM pg_sleep(0.25);
SELECT FROM sched_run();
SELECT is(pg_temp.states('pair'), '{active}', 'the lapse of the other instance does not end it');
SELECT FROM sched_release('pair');

UPDATE sched_hosts SET enabled = name = 'a';
CREATE TABLE vms (id integer PRIMARY KEY, provider text, host text);
CREATE FUNCTION request_of(vm vms) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN jsonb_build_object('resources', 'cpu=4', 'hold', '1 hour', 'provider', vm.provider);
SELECT FROM sched_attach('vms', request => 'request_of', mode => 'wait');
INSERT INTO vms VALUES (1, 'default');
SELECT FROM sched_jobs, sched_confirm(name);
CALL pg_temp.lose('a');
UPDATE vms SET provider = 'pack';
CALL pg_temp.add('f', 4);
SELECT is(pg_temp.states(name), '{active}', 'nor is a row held again that changes while it waits') FROM sched_jobs;

SELECT is_empty('SELECT * FROM sched_check()', 'the books are in order');
SELECT * FROM finish();
ROLLBACK;
