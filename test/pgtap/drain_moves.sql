-- Drains that meet open moves, `together` groups that move whole, and the ids of placements.
BEGIN;
SELECT no_plan();
\ir claims.psql

-- A drain's rows as job.instance>host, with a star for a reason.
CREATE FUNCTION drain(arguments text) RETURNS text LANGUAGE sql
RETURN answer($$SELECT concat(job, '.', instance, '>', to_host, CASE WHEN reason <> '' THEN '*' END)
                FROM sched_drain($$ || arguments || ') ORDER BY job, instance');

CREATE FUNCTION ids(job text) RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT host || '#' || id FROM sched_placements WHERE job = %L ORDER BY host$$, job));

-- Open moves

CREATE PROCEDURE migrating() LANGUAGE plpgsql AS $$
BEGIN
    CALL fleet(8, 8, 8);
    PERFORM sched_submit('vm', 'cpu=2');
    PERFORM sched_move('vm', host => 'b');
END $$;

CALL migrating();
SELECT ids('vm') AS before \gset
SELECT is(drain($$'a'$$), 'vm.1>b*', 'an instance that is leaving keeps its target, and gets a reason');
SELECT is(drain($$'b'$$), 'vm.1>*', 'one that is arriving gets a reason');
SELECT is(placements('vm'), '1:a/leaving 1:b/arriving', 'the move is still open');
SELECT is(ids('vm'), :'before', 'between the same placements');
SELECT is(rows_of($$sched_confirm('vm')$$), '1:b', 'and ends where it was going');
SELECT is(drain($$'b'$$), 'vm.1>c', 'from where the next drain moves it on');

CALL migrating();
CALL given($$sched_drain('a', lost => true)$$);
SELECT is(placements('vm'), '1:b', 'when the source is lost, the target remains');
CALL migrating();
CALL given($$sched_drain('b', lost => true)$$);
SELECT is(placements('vm'), '1:a/leaving 1:c/arriving', 'when the target is lost, the move gets another');

-- Whole moves

INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'rack');

-- Hosts a and b are rack 1, and are full. Host c is rack 2, and holds one member. Hosts d and e are rack 3, and hold both.
CREATE PROCEDURE racks() LANGUAGE plpgsql AS $$
BEGIN
    CALL fleet(4, 3, 4, 4, 3);
    UPDATE sched_hosts SET attributes = jsonb_build_object('rack', translate(name, 'abcde', '11233'));
END $$;

CREATE PROCEDURE pair() LANGUAGE plpgsql AS $$
BEGIN
    CALL racks();
    PERFORM sched_submit('x', 'cpu=4', placement_groups => '{near}');
    PERFORM sched_submit('y', 'cpu=3', placement_groups => '{near}');
END $$;

CREATE FUNCTION both_jobs() RETURNS text LANGUAGE sql RETURN placements('x') || ', ' || placements('y');
\set moving '1:a/leaving 1:d/arriving, 1:b/leaving 1:e/arriving'

CALL pair();
SELECT is(both_jobs(), '1:a, 1:b', 'a group fills its rack');
SELECT is(drain($$'a'$$), 'x.1>d y.1>e', 'it moves whole, and the member on another host gets a row');
SELECT is(both_jobs(), :'moving', 'both hold both ends');
SELECT is(submit($$'z', 'cpu=0', placement_groups => '{near}', hosts => '{c}'$$), 'SP001', 'a third rack takes no member meanwhile');
SELECT books_balance();
CALL given($$sched_confirm('x')$$, $$sched_confirm('x')$$);
SELECT is(both_jobs(), :'moving', 'a confirmed member keeps both ends, however often it is confirmed');
SELECT is(rows_of($$sched_confirm('y')$$), '1:e', 'until the last is confirmed');
SELECT is(both_jobs() || ', ' || cpus(), '1:d, 1:e, d=4 e=3', 'which frees all the old ends');
SELECT books_balance();

CALL pair();
CALL given($$sched_drain('a')$$, $$sched_revert('y')$$);
SELECT is(both_jobs(), '1:a, 1:b', 'reverting one member reverts all');
CALL given($$sched_drain('a')$$, $$sched_confirm('x')$$, $$sched_revert('y')$$);
SELECT is(both_jobs(), '1:a, 1:b', 'also one that was confirmed');
CALL given($$sched_drain('a')$$, $$sched_confirm('y')$$);
SELECT is(both_jobs(), :'moving', 'whose confirmation does not count for the next move');
CALL given($$sched_release('x')$$);
SELECT is(both_jobs(), ', 1:e', 'releasing the last unconfirmed member completes the move');
SELECT books_balance();

CALL pair();
CALL given($$sched_drain('a')$$, $$sched_release('x')$$);
SELECT is(placements('y'), '1:b/leaving 1:e/arriving', 'a release confirms no other member');

CALL pair();
UPDATE sched_hosts SET capacity = 'cpu=7' WHERE name = 'b';
SELECT is(drain($$'a'$$), 'x.1>b', 'a group stays in a domain that has room');
CALL pair();
UPDATE sched_hosts SET enabled = false WHERE name = 'e';
SELECT is(drain($$'a'$$), 'x.1>*', 'and where no other domain holds it whole');
SELECT is(both_jobs(), '1:a, 1:b', 'nothing has moved then');

CALL racks();
CALL given($$sched_submit('j', 'cpu=3', count => 2, placement_groups => '{near}')$$, $$sched_drain('a')$$, $$sched_confirm('j', 1)$$);
SELECT is(cpus(), 'a=3 b=3 d=3 e=3', 'the instances of one job wait for each other too');
CALL given($$sched_confirm('j', 2)$$);
SELECT is(cpus(), 'd=3 e=3', 'until the last');

-- Whole moves and lost hosts

CALL pair();
SELECT is(drain($$'a', lost => true$$), 'x.1>d y.1>e', 'a group moves whole from a lost host');
SELECT is(both_jobs(), '1:d, 1:b/leaving 1:e/arriving', 'only the lost end is freed at once');
CALL given($$sched_confirm('y')$$);
SELECT is(both_jobs(), '1:d, 1:e', 'the survivor''s confirmation completes it');
SELECT books_balance();

CALL pair();
CALL given($$sched_drain('a')$$, $$sched_confirm('y')$$, $$sched_drain('a', lost => true)$$);
SELECT is(both_jobs(), '1:d, 1:e', 'losing the source of the last unconfirmed member completes the move');
SELECT books_balance();

CALL pair();
CALL given($$sched_drain('a')$$, $$sched_drain('e', lost => true)$$);
SELECT is(both_jobs(), '1:a, 1:b', 'losing one member''s target reverts all');
SELECT books_balance();

-- Whole moves of attached rows

CALL racks();
CREATE TABLE vms (id text PRIMARY KEY, cpus integer, host text, options jsonb DEFAULT '{}');
CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('resources', 'cpu=' || (vm).cpus, 'placement_groups', '["near"]'::jsonb, 'options', (vm).options);
CREATE FUNCTION vm_hosts() RETURNS text LANGUAGE sql RETURN answer('SELECT host FROM vms ORDER BY id');
CALL given($$sched_attach('vms', request => 'vm_request')$$);
INSERT INTO vms VALUES ('x', 4), ('y', 3);
SELECT is(drain($$'a'$$), 'vms/x.1>d vms/y.1>e', 'attached rows move whole');
CALL given($$sched_confirm('vms/x')$$);
SELECT is(vm_hosts(), 'd b', 'a confirmed row shows its new host while another is open');
CALL given($$sched_revert('vms/y')$$);
SELECT is(vm_hosts() || ' ' || cpus(), 'a b a=4 b=3', 'and its old one after a revert');
CALL given($$sched_drain('a')$$, $$sched_confirm('vms/x')$$, $$sched_confirm('vms/y')$$);
SELECT is(vm_hosts(), 'd e', 'the last confirmation writes every row');
UPDATE sched_hosts SET enabled = true;
CALL given($$sched_drain('d')$$, $$sched_confirm('vms/x')$$);
DELETE FROM vms WHERE id = 'y';
SELECT is(vm_hosts() || ' ' || cpus(), 'a a=4', 'so does deleting the last unconfirmed row');
SELECT books_balance();

-- A placement keeps its id while it stays on its host.

SELECT ids('vms/x') AS before \gset
UPDATE vms SET cpus = 2;
SELECT is(ids('vms/x'), :'before', 'an attached row keeps its id through a resize');
UPDATE vms SET options = '{"overrides": {"ssd": "cpu=1"}}';
SELECT is(ids('vms/x'), :'before', 'and through a change that is checked as a new claim');
DELETE FROM vms;

CALL fleet(8, 8);
CALL given($$sched_submit('j', 'cpu=2', hold => '1 hour')$$);
SELECT ids('j') AS before \gset
CREATE FUNCTION ids_after(VARIADIC calls text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL given(VARIADIC calls);
    RETURN ids('j');
END $$;
SELECT is(ids_after($$sched_confirm('j')$$), :'before', 'a hold keeps its id when it is confirmed');
SELECT is(ids_after($$sched_resize('j', 'cpu=3')$$), :'before', 'through a resize');
SELECT is(ids_after($$sched_resize('j', count => 2)$$, $$sched_resize('j', count => 1)$$), :'before', 'while others come and go');
SELECT is(ids_after($$sched_move('j')$$, $$sched_revert('j')$$), :'before', 'through a move that is reverted');
SELECT ids_after($$sched_move('j')$$) AS ends \gset
SELECT is(split_part(:'ends', ' ', 1), :'before', 'as the leaving end');
SELECT is(ids_after($$sched_confirm('j')$$), split_part(:'ends', ' ', 2), 'the arriving end keeps its own when it is confirmed');
CALL given($$sched_move('j')$$);
SELECT ids('j') AS ends \gset
SELECT is(ids_after($$sched_drain('b', lost => true)$$), split_part(:'ends', ' ', 1), 'and when the source is lost');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
