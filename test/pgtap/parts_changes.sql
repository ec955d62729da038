-- Resizing parts where they are, and adopting work on the devices and pools that it has.
BEGIN;
SELECT no_plan();
\ir pools_life.psql

CREATE PROCEDURE disks() LANGUAGE sql AS $$
    INSERT INTO sched_devices (host, name, resource, capacity)
    VALUES ('a', 'd1', 'ssd', 10), ('a', 'd2', 'ssd', 10), ('b', 'e1', 'ssd', 20), ('b', 'e2', 'ssd', 20)
$$;

-- sched_resize.
CALL racks();
CALL disks();
CALL given($$sched_submit('vm', 'cpu=1, vol=2', hosts => '{a}',
                          options => '{"parts": [{"resources": "ssd=4", "count": 2, "distinct": true}, {"resources": "vol=6"}]}')$$,
           $$sched_resize('vm', 'cpu=2, vol=4')$$);
SELECT is(parts('vm'), '0:s1=4 1:d1=4 2:d2=4 3:s1=6', 'sched_resize keeps the parts');
SELECT is(amounts('vm') || ' ' || pools(), 'cpu=2, ssd=8, vol=10 s1=10', 'on top of the new amounts');
SELECT is(outcome($$SELECT sched_resize('vm', 'cpu=2, vol=5')$$), 'SP002', 'it cannot outgrow its pool');
CALL given($$sched_resize('vm', 'cpu=2, watts=1')$$);
SELECT is(pools(), 'power=1 s1=6', 'it gives one pool up and takes another');
SELECT books_balance();

-- Adoption by force.
CALL racks();
CALL disks();
CALL given($$sched_submit('old', 'cpu=1', hosts => '{a}', force => true,
                          options => '{"parts": [{"resources": "ssd=8", "names": ["d2"]}, {"resources": "vol=8", "names": ["s1"]}]}')$$,
           $$sched_submit('older', 'cpu=1', hosts => '{a}', force => true,
                          options => '{"parts": [{"resources": "ssd=8", "names": ["d2"]}, {"resources": "vol=8", "names": ["s1"]}]}')$$);
SELECT is(parts('old') || ' ' || parts('older'), '1:d2=8 2:s1=8 1:d2=8 2:s1=8', 'force adopts work where it is, past capacity');
SELECT is(outcome($$SELECT sched_submit('lost', 'cpu=1', hosts => '{a}', force => true,
                                        options => '{"parts": [{"resources": "ssd=1", "names": ["e1"]}]}')$$),
          '22023', 'but not on a device of another host');
CALL given($$sched_move('old')$$, $$sched_confirm('old')$$);
SELECT is(parts('old') || ' ' || pools(), '1:e1=8 2:s1=8 s1=16', 'the names do not bind a later move');
CALL racks();
CALL disks();
CALL given($$sched_submit('bound', 'cpu=1', options => '{"parts": [{"resources": "ssd=8", "names": ["d2"]}]}')$$);
SELECT is(outcome($$SELECT sched_move('bound')$$), 'SP002', 'without force they do');

-- Attached rows.
CALL racks();
CALL disks();
CREATE TABLE vms (id integer PRIMARY KEY, options jsonb, host text, owner text);
CREATE FUNCTION request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_strip_nulls(jsonb_build_object('resources', 'cpu=1', 'options', vm.options, 'owner', vm.owner));
CREATE FUNCTION change(path text[], value jsonb) RETURNS text LANGUAGE sql
RETURN outcome(format('UPDATE vms SET options = jsonb_set(options, %L, %L) WHERE id = 1', path, value));
INSERT INTO sched_pools (name, resource, capacity, sticky) VALUES ('s0', 'vol', 100, true);
INSERT INTO vms VALUES (1, '{"parts": [{"resources": "ssd=4", "names": ["d2"]}, {"resources": "vol=4", "names": ["s1"]}]}', 'a'),
                       (2, '{"parts": [{"resources": "ssd=3", "names": ["d2"]}]}', 'a');
CALL given($$sched_attach('vms', request => 'request')$$);
SELECT id_of('vms/1') AS id \gset
SELECT is(parts('vms/1'), '1:d2=4 2:s1=4', 'sched_attach adopts rows where they are');
SELECT is(change('{parts,0,resources}', '"ssd=7"') || change('{parts,1,resources}', '"vol=10"'), 'okok', 'a row''s parts grow');
SELECT is(parts('vms/1') || ' ' || amounts('vms/1'), '1:d2=7 2:s1=10 cpu=1, ssd=7, vol=10', 'on the devices and pools that they have');
SELECT is(id_of('vms/1'), :'id'::bigint, 'in the same placement');
SELECT is(change('{parts,0,resources}', '"ssd=8"'), 'SP001', 'a part does not change its device to grow');
SELECT is(change('{parts,1,resources}', '"vol=11"'), 'SP002', 'nor its pool');
SELECT is(change('{parts,2}', '{"resources": "ssd=9"}'), 'ok', 'a part can be added');
SELECT is(parts('vms/1'), '1:d2=7 2:s1=10 3:d1=9', 'beside the others');
UPDATE vms SET options = options #- '{parts,2}';
SELECT is(change('{parts,1,resources}', '"vol=6"') || ' ' || parts('vms/1') || ' ' || pools(), 'ok 1:d2=7 2:s1=6 s1=6',
          'parts can go and shrink');
SELECT books_balance();

SELECT is(change('{migrate}', 'true') || change('{parts,0,resources}', '"ssd=15"'), 'okok', 'with migrate, a part that outgrows its device');
SELECT is(placements('vms/1') || ' ' || parts('vms/1') || ' ' || pools(),
          '1:a/leaving 1:b/arriving 1:d2=7 2:s1=6 1:e1=15 2:s1=6 s1=6', 'opens a move');
CALL given($$sched_revert('vms/1')$$, $$sched_move('vms/1')$$);
SELECT is(amounts('vms/1'), 'cpu=1, ssd=7, vol=6 cpu=1, ssd=7, vol=6', 'if that is reverted, the job has its old parts');
CALL given($$sched_revert('vms/1')$$);
UPDATE vms SET id = id;
CALL given($$sched_confirm('vms/1')$$);
SELECT is(placements('vms/1') || ' ' || amounts('vms/1'), '1:b cpu=1, ssd=15, vol=6', 'until the next update tries again');
SELECT books_balance();

UPDATE vms SET host = 'a', options = '{"parts": [{"resources": "ssd=5"}, {"resources": "vol=7"}]}' WHERE id = 1;
SELECT is(placements('vms/1') || ' ' || amounts('vms/1') || ' ' || pools(), '1:a cpu=1, ssd=5, vol=7 s1=7', 'one update moves and resizes');
SELECT parts('vms/1') AS had \gset
UPDATE vms SET owner = 'somebody' WHERE id = 1;
SELECT is(parts('vms/1'), :'had', 'a row that claims anew keeps its devices and pools');
CALL given($$report('vms/1', 'interrupted')$$);
UPDATE vms SET host = 'b' WHERE id = 1;
SELECT is(placements('vms/1') || ' ' || pools(), '1:b s1=7', 'a waiting row that is given a host keeps its pool');
DELETE FROM vms;
SELECT is(pools(), '', 'deleting the rows gives all back');
SELECT books_balance();

-- Adoption where room is short.
CREATE PROCEDURE adopt(VARIADIC lists jsonb[]) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sched_detach('vms');
    DELETE FROM vms;
    CALL racks();
    CALL disks();
    INSERT INTO vms SELECT id, jsonb_build_object('parts', list), 'a' FROM unnest(lists) WITH ORDINALITY AS l (list, id);
    PERFORM sched_attach('vms', request => 'request');
END $$;
CALL adopt('[{"resources": "ssd=9", "names": ["d1"]}]', '[{"resources": "ssd=4", "count": 2, "names": ["d1", "d2"]}]');
SELECT is(parts('vms/2'), '1:d2=4 2:d1=4', 'a mirror is adopted on both of its disks, though one is full');
CALL adopt('[{"resources": "ssd=9", "count": 2}]', '[{"resources": "ssd=4", "count": 3, "distinct": true}]');
SELECT is(answer($$SELECT count(DISTINCT device) FROM sched_parts WHERE job = 'vms/2'$$), '2', 'distinct copies spread as far as they can');
CALL adopt('[{"resources": "ssd=9"}, {"resources": "ssd=8", "names": ["d1"]}, {"resources": "ssd=3", "names": ["d1"]}]');
SELECT is(parts('vms/1'), '1:d2=9 2:d1=8 3:d1=3', 'a part with no names keeps out of the way of those with');
CALL adopt('[{"resources": "ssd=8"}]', '[{"resources": "ssd=8", "names": ["d1"]}]');
SELECT is(parts('vms/1') || ' ' || parts('vms/2'), '1:d2=8 1:d1=8', 'and so does a row');
CALL adopt('[{"resources": "ssd=12", "names": ["d1"]}]');
SELECT is(parts('vms/1') || ' ' || answer('SELECT problem FROM sched_check()'), '1:d1=12 overbooked',
          'a device that is too small is charged in full, and listed');
CALL adopt('[{"resources": "ssd=2, cpu=1", "names": ["d2"]}]');
SELECT is(change('{parts,0,resources}', '"ssd=3, cpu=2"') || ' ' || parts('vms/1'), 'ok 1:d2=3 1:=2',
          'what was adopted on plain capacity is resized there');

-- The names of an adopted row never bind it again.
CALL adopt('[{"resources": "ssd=4", "names": ["d2"]}]');
UPDATE vms SET owner = 'one';
UPDATE vms SET owner = 'another';
SELECT is(outcome($$SELECT sched_move('vms/1')$$), 'ok', 'an adopted row moves after it has claimed anew');
CALL adopt('[{"resources": "ssd=4", "names": ["d2"]}]');
CALL given($$report('vms/1', 'interrupted')$$);
SELECT is(outcome($$UPDATE vms SET host = 'b'$$) || ' ' || parts('vms/1'), 'ok 1:e1=4', 'and starts on another host after a wait');
UPDATE vms SET owner = 'one', options = jsonb_set(options, '{parts,1}', '{"resources": "ssd=1", "names": ["e2"]}');
SELECT is(parts('vms/1'), '1:e1=4 2:e2=1', 'a new part goes by its names');

-- One statement gives room back before it asks for any.
CALL adopt('[{"resources": "vol=2"}]', '[{"resources": "vol=8"}]');
UPDATE vms SET options = volume(CASE id WHEN 1 THEN 8 ELSE 2 END);
SELECT is(parts('vms/1') || ' ' || parts('vms/2'), '1:s1=8 1:s1=2', 'two rows trade the sizes of their parts');

-- New filters of a part must allow what serves it.
CALL adopt('[{"resources": "ssd=2", "names": ["d1"], "require_tags": ["gone"]}, {"resources": "vol=2"}]');
INSERT INTO sched_device_traits (host, device, tags) VALUES ('a', 'd1', '{slow}');
SELECT is(change(path, value), code, format('%s as %s gives %s', path, value, code))
FROM (VALUES ('{parts,0,names}'::text[], '["d2"]'::jsonb, 'SP002'),
             ('{parts,0,require_tags}', '["gone", "nvme"]', 'SP002'),
             ('{parts,0,exclude_tags}', '["slow"]', 'SP002'),
             ('{parts,0,condition}', '"device.capacity > 10"', 'SP002'),
             ('{parts,0,align}', '"numa"', 'SP002'),
             ('{parts,1,names}', '["s2"]', 'SP002'),
             ('{parts,0,names}', 'null', 'ok'),
             ('{parts,0,require_tags}', '["gone", "slow"]', 'ok'),
             ('{parts,0,condition}', '"device.used == 0"', 'ok')) AS c (path, value, code);
SELECT is(outcome($$UPDATE vms SET host = 'b', options = '{"parts": [{"resources": "ssd=2"}, {"resources": "vol=2", "require_tags": ["x"]}]}'$$),
          'SP002', 'a sticky pool must pass them on another host too');
UPDATE vms SET host = 'b', options = '{"parts": [{"resources": "ssd=2", "exclude_tags": ["slow"]}, {"resources": "vol=2"}]}';
SELECT is(parts('vms/1'), '1:e1=2 2:s1=2', 'a device that is left behind need not');
SELECT is(change('{parts,0,Resources}', '"ssd=1"'), '22023', 'a key cannot be given twice');
SELECT books_balance();

-- A row that waits keeps its sticky pools by the same rules.
CALL adopt('[{"resources": "ssd=2"}, {"resources": "vol=6"}]');
CALL given($$report('vms/1', 'interrupted')$$);
SELECT is(change(path, value) || ' ' || pools(), code || ' s1=6', format('while it waits, %s as %s gives %s', path, value, code))
FROM (VALUES ('{parts,1,names}'::text[], '["s2"]'::jsonb, 'SP002'),
             ('{parts,1,require_tags}', '["fast"]', 'SP002'),
             ('{parts,1,names}', '["s1"]', 'ok'),
             ('{parts,1,condition}', '"device.capacity > 5"', 'ok'),
             ('{parts,0,names}', '["d2"]', 'ok')) AS c (path, value, code);
UPDATE vms SET options = options #- '{parts,0}';
SELECT is(pools(), '', 'a share goes with its position');
SELECT books_balance();

-- A migration that does not end as it began.
CREATE PROCEDURE migrating() LANGUAGE plpgsql AS $$
BEGIN
    CALL adopt('[{"resources": "ssd=4"}]');
    INSERT INTO sched_devices (host, name, resource, capacity) VALUES ('c', 'f1', 'ssd', 15);
    UPDATE sched_devices SET enabled = false WHERE name IN ('d2', 'f1');
    UPDATE vms SET options = '{"migrate": true, "parts": [{"resources": "ssd=15"}]}';
    UPDATE sched_devices SET enabled = true WHERE name = 'f1';
END $$;
CALL migrating();
SELECT is(placements('vms/1'), '1:a/leaving 1:b/arriving', 'a row migrates');
UPDATE vms SET host = 'c';
SELECT is(placements('vms/1') || ' ' || parts('vms/1'), '1:c 1:f1=15', 'given a third host, it takes its new size there');
CALL migrating();
CALL given($$sched_requeue('vms/1')$$, 'cycle(100)', $$sched_move('vms/1')$$, $$sched_revert('vms/1')$$);
SELECT is(answer($$SELECT concat(request->>'resources', ' ', request#>>'{options,parts,0,resources}') FROM sched_requests$$),
          'cpu=1 ssd=15', 'once it has started anew, no reverted move brings its old parts back');
SELECT books_balance();

SELECT * FROM finish();
ROLLBACK;
