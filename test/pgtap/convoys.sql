-- A "together" group that moves whole: members from a lost host, moves that lose their target, and attached rows.
BEGIN;
SELECT no_plan();
\ir claims.psql

CREATE FUNCTION everything() RETURNS text LANGUAGE sql
RETURN answer($$SELECT job || ':' || host || coalesce('/' || nullif(state, 'active'), '') FROM sched_placements ORDER BY 1$$);

INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'rack');

-- Job x is on a and y on b, in one rack. The other rack has c and d.
CREATE PROCEDURE pair(amounts text, hold interval DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL fleet(4, 4, 9, 8);
    UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name > 'b'), enabled = name = 'a';
    PERFORM sched_submit('x', amounts::sched_resources, placement_groups => '{near}', hold => hold);
    UPDATE sched_hosts SET enabled = name = 'b';
    PERFORM sched_submit('y', amounts::sched_resources, placement_groups => '{near}');
    UPDATE sched_hosts SET enabled = true;
END $$;

CREATE PROCEDURE lose_host_of(name text) LANGUAGE sql AS $$
    SELECT count(*) FROM sched_drain((SELECT max(host) FROM sched_placements WHERE job = name), lost => true)
$$;

CALL pair('cpu=3');
CALL lose_host_of('x');
SELECT matches(everything(), '^x:[cd] y:b/leaving y:[cd]/arriving$', 'the group leaves a rack that has no room');
SELECT books_balance();
SELECT matches((SELECT reason FROM sched_drain((SELECT host FROM sched_placements WHERE job = 'x')) WHERE job = 'x'),
               'ahead of its group', 'a drain leaves alone a member that waits for the others');
CALL given($$sched_revert('y')$$);
SELECT is(everything() || ', ' || job_state('x'), 'y:b, pending 0/1', 'so the group can still turn back');

CALL pair('cpu=3');
CALL lose_host_of('x');
CALL lose_host_of('x');
SELECT is(everything() || ', ' || job_state('x'), 'y:b, pending 0/1', 'losing that member''s new host turns the group back');
SELECT books_balance();

CALL pair('cpu=3', hold => '1 hour');
CALL lose_host_of('x');
CALL given($$sched_revert('x')$$);
SELECT is(everything(), 'y:b', 'reverting a member that is only held reverts all');

CALL pair('cpu=2');
CALL given($$sched_move('y', 1, 'a')$$, $$sched_drain('a', lost => true)$$, $$sched_revert('y')$$);
SELECT matches(everything(), '^(x:b )?y:b$', 'a move that has lost its target cannot split the group by being reverted');
SELECT books_balance();

CALL fleet(8, 8, 8);
UPDATE sched_hosts SET tags = '{slow}' WHERE name = 'b';
CALL given($$sched_submit('z', 'cpu=1', options => '{"overrides": {"slow": "cpu=4"}}')$$, $$sched_move('z', 1, 'b')$$,
           $$sched_drain('b', lost => true)$$, $$sched_confirm('z')$$);
SELECT is(cpus(), 'c=1', 'a move that has lost its target leaves that host''s override behind');

-- Rows of an attached table as members.
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('resources', vm.resources::text, 'placement_groups', jsonb_build_array('near'));
CALL given($$sched_attach('vms', request => 'vm_request')$$);
CREATE PROCEDURE moving_rows() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM vms;
    CALL fleet(4, 4, 9);
    UPDATE sched_hosts SET attributes = jsonb_build_object('rack', name > 'b');
    INSERT INTO vms VALUES (1, 'cpu=3', 'a'), (2, 'cpu=3', 'b');
    PERFORM sched_drain('a');
END $$;

CALL moving_rows();
SELECT is(everything(), 'vms/1:a/leaving vms/1:c/arriving vms/2:b/leaving vms/2:c/arriving', 'rows move whole too');
UPDATE vms SET host = 'c';
SELECT is(everything(), 'vms/1:c vms/2:c', 'one update confirms all the rows');
SELECT books_balance();

CALL moving_rows();
UPDATE vms SET host = 'c' WHERE id = 1;
CALL given($$sched_revert('vms/2')$$);
SELECT is(answer('SELECT host FROM vms ORDER BY id'), 'a b', 'a row that had arrived turns back with the rest');

CALL moving_rows();
UPDATE vms SET host = 'c' WHERE id = 1;
DELETE FROM vms WHERE id = 2;
SELECT is(everything(), 'vms/1:c', 'deleting the last row that is awaited ends the move');

CALL moving_rows();
UPDATE vms SET host = 'c' WHERE id = 1;
UPDATE vms SET host = 'a' WHERE id = 1;
SELECT is(everything(), 'vms/1:a vms/2:b', 'naming the old host again reverts all');
SELECT books_balance();

SELECT * FROM finish();
ROLLBACK;
