-- The option "groups", and how soft "together" groups choose their domains.
BEGIN;
SELECT no_plan();
\ir submitted.psql

-- A host's name begins with its rack. By score alone, rack a would get everything.
INSERT INTO sched_hosts (name, capacity, attributes) VALUES
    ('a1', 'cpu=64', '{"rack": "a"}'), ('a2', 'cpu=60', '{"rack": "a"}'),
    ('b1', 'cpu=16', '{"rack": "b"}'), ('c1', 'cpu=8', '{"rack": "c"}');

CREATE FUNCTION pg_temp.joins(job text, groups text, rest text DEFAULT '', amounts text DEFAULT 'cpu=1') RETURNS text LANGUAGE sql
RETURN pg_temp.submitted(job, format('%L, options => %L%s', amounts, '{"groups": ' || groups || '}', rest));
CREATE VIEW pg_temp.kept AS SELECT (SELECT count(*) FROM sched_group_rows) || ' ' || (SELECT count(*) FROM sched_group_job_rows) AS rows;
CREATE FUNCTION pg_temp.hosts_of(name text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(host, ' ' ORDER BY host) FROM sched_placements WHERE job LIKE name AND state <> 'leaving');
\set racks '[{"policy": "apart", "topology": "rack"}]'
\set web '[{"name": "web", "policy": "apart", "topology": "rack"}]'
\set near_web '[{"name": "web", "policy": "together"}]'

-- A group without a name is the job's.
SELECT is(pg_temp.joins('one', :'racks', ', count => 3'), 'a1 b1 c1', 'a job keeps its own rule');
SELECT is(pg_temp.joins('two', :'racks', ', count => 3'), 'a2 b1 c1', 'another job with that rule has another group');
SELECT is(pg_temp.joins('one', :'racks', ', count => 3'), 'a1 b1 c1', 'a submit can be repeated');
SELECT throws_ok($$SELECT pg_temp.joins('one', '[{"policy": "apart"}]', ', count => 3')$$, '42710', NULL, 'but not with another rule');
SELECT is(pg_temp.joins('four', :'racks', ', count => 4'), 'SP002', 'four never fit three racks');
SELECT throws_ok($$SELECT sched_resize('one', count => 4)$$, 'SP002', NULL, 'nor by growing');
SELECT throws_ok($$SELECT sched_move('two', host => 'b1', instance => 1)$$, 'SP001', NULL, 'a move keeps the rule');
SELECT is(array_agg(to_host), '{NULL,NULL}', 'so does a drain') FROM sched_drain('b1');
UPDATE sched_hosts SET enabled = true;
SELECT throws_ok($$SELECT sched_alter('one', options => '{"groups": []}')$$, '22023', 'cannot alter option "groups"');
SELECT is_empty('SELECT * FROM sched_check()', 'all is well');
UPDATE sched_hosts SET attributes = '{"rack": "b"}' WHERE name = 'c1';
SELECT set_eq('SELECT object FROM sched_check()', ARRAY['apart by rack of job one', 'apart by rack of job two'], 'a breach is reported');
UPDATE sched_hosts SET attributes = '{"rack": "c"}' WHERE name = 'c1';
SELECT is(rows, '0 0', 'nothing is kept for it but the job') FROM kept;
SELECT pg_temp.release_all();

-- Or its gang's.
SELECT pg_temp.joins('g' || n, :'racks', ', gang => ''g'', gang_size => 2') FROM generate_series(1, 3) n;
SELECT is(pg_temp.hosts_of('g_'), 'a1 b1 c1', 'the jobs of a gang share it, late ones too');
SELECT is(pg_temp.joins('g4', :'racks', ', gang => ''g'', gang_size => 2'), 'SP001', 'until no rack is left');
SELECT is(pg_temp.joins('h1', :'racks', ', gang => ''h'', gang_size => 1'), 'a2', 'another gang has its own');
SELECT pg_temp.release_all();
SELECT is(rows, '0 0', 'it goes with the gang') FROM kept;

-- One with a name is its owner's.
INSERT INTO sched_placement_groups (name, policy) VALUES ('web', 'together');
SELECT is(pg_temp.joins('w1', :'web'), 'a1', 'the table''s group of that name is another');
SELECT is(pg_temp.joins('w2', '{" Name": "web", "POLICY": " Apart", "topology": "rack", "strict": "yes", "max_per_domain": "1"}'),
          'b1', 'jobs share it, however they spell its rule');
SELECT is(pg_temp.joins('other', :'near_web', ', owner => ''ann'''), 'a2', 'another owner has its own');
SELECT throws_ok(format('SELECT pg_temp.joins(%L, %L, %L)', 'w3', :'near_web', rest), '22023', 'group "web" already has another rule')
FROM unnest(ARRAY['', ', mode => ''batch''', ', mode => ''try''', ', force => true, hosts => ''{a1}''']) rest;
SAVEPOINT asking;
SET LOCAL transaction_read_only = on;
SELECT array_agg(host)::text AS open FROM sched_place('cpu=1', options => jsonb_build_object('groups', :'web'::jsonb)) \gset
SELECT reason FROM sched_explain('cpu=1', options => jsonb_build_object('groups', :'web'::jsonb)) WHERE host = 'a2' \gset
SELECT sum(fits) AS fits FROM sched_place('cpu=1', options => jsonb_build_object('groups', :'racks'::jsonb)) \gset
ROLLBACK TO asking;
SELECT is(:'open'::text, '{c1}', 'a question that cannot write sees the members');
SELECT is(:'reason'::text, 'group "web" allows 1 member per rack, and rack "a" has 1', 'and names the group');
SELECT is(:fits, 3, 'one without a name is empty');
SELECT throws_ok(format('SELECT sched_place(options => %L)', '{"groups": ' || :'near_web' || '}'), '22023', NULL, 'a question cannot change the rule');
SELECT pg_temp.joins('w' || n, :'web', ', mode => ''batch''') FROM generate_series(3, 4) n;
SELECT count(*) FROM sched_run();
SELECT is(pg_temp.hosts_of('w_'), 'a1 b1 c1', 'the cycle keeps the rule');
SELECT sched_release('w' || n) FROM generate_series(1, 3) n;
SELECT throws_ok(format('SELECT pg_temp.joins(%L, %L)', 'w5', :'near_web'), '22023', NULL, 'a job that only waits keeps the group');
SELECT sched_release('w4');
SELECT is(pg_temp.joins('w5', :'near_web', ', count => 2'), 'a1 a1', 'after the last job the name is free');
SELECT pg_temp.release_all();
SELECT is(pg_temp.joins('large', :'web', ', mode => ''try''', 'cpu=99'), '', 'a job that is refused');
SELECT is(rows, '0 0', 'leaves nothing behind') FROM kept;
INSERT INTO sched_group_rows VALUES ('own:' || repeat('f', 32), 'apart', NULL, true, 1, 1);
SELECT pg_temp.joins('w1', :'web');
SELECT is(rows, '1 1', 'a new group clears away one that two releases have left') FROM kept;
SELECT pg_temp.release_all();

CREATE ROLE groups_submitter;
SELECT sched_grant('groups_submitter', 'submit');
SET ROLE groups_submitter;
SELECT count(DISTINCT host) AS hosts FROM sched_submit('mine', 'cpu=1', count => 3, options => jsonb_build_object('groups', :'web'::jsonb)) \gset
RESET ROLE;
SELECT is(:hosts, 3, 'the right to submit is enough');
SELECT pg_temp.release_all();

-- Attached rows
CREATE TABLE vms (id integer PRIMARY KEY, groups jsonb, host text);
CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_build_object('resources', 'cpu=1', 'options', jsonb_build_object('groups', (vm).groups));
SELECT sched_attach('vms', request => 'vm_request');
INSERT INTO vms VALUES (1, :'web'), (2, :'web');
SELECT is(string_agg(host, ' ' ORDER BY id), 'a1 b1', 'rows share a group') FROM vms;
SELECT throws_ok(format('UPDATE vms SET groups = %L WHERE id = 1', :'near_web'), '22023', NULL, 'one of two cannot change its rule');
UPDATE vms SET groups = NULL WHERE id = 2;
SELECT lives_ok(format('UPDATE vms SET groups = %L WHERE id = 1', :'near_web'), 'the last one can');
DELETE FROM vms;
SELECT is(rows, '0 0', 'it goes with the rows') FROM kept;

SELECT throws_ok(format('SELECT pg_temp.joins(%L, %L)', 'bad', groups), '22023', message)
FROM (VALUES
    ('"apart"', 'option "groups" must be a list of JSON objects'),
    ('[[]]', 'option "groups" must be a list of JSON objects'),
    ('[{}]', 'a group needs a "policy"'),
    ('[{"policy": "apart", "topolgy": "rack"}]', 'unrecognized key of a group "topolgy"'),
    ('[{"policy": "near"}]', 'unrecognized policy "near"'),
    ('[{"policy": "apart", "name": ""}]', 'placement group name cannot be empty'),
    ('[{"policy": "apart", "topology": ["rack"]}]', '"topology" of a group must be a single value'),
    ('[{"policy": "apart", "strict": "often"}]', '"strict" of a group must be true or false'),
    ('[{"policy": "apart", "max_per_domain": 1.5}]', '"max_per_domain" of a group must be an integer'),
    ('[{"policy": "apart", "max_per_domain": 1e20}]', '"max_per_domain" of a group must be an integer'),
    ('[{"policy": "apart", "max_per_domain": 0}]', 'max_per_domain of placement group "apart by host" must be at least 1, not 0'),
    ('[{"policy": "apart", "max_skew": 2}]', 'placement group "apart by host" has a max_skew, which the policy "apart" would ignore'),
    ('[{"name": "x", "policy": "apart"}, {"name": "x", "policy": "together"}]', 'group "x" already has another rule')
) AS mistakes (groups, message);
SELECT throws_ok(format('SELECT pg_temp.joins(%L, %L)', 'bad', jsonb_agg(jsonb_build_object('policy', 'apart', 'name', n))), '54000')
FROM generate_series(1, 65) n;

-- Soft "together". The best host is in block x, which is too small. Block z holds four, but in four racks.
DELETE FROM sched_hosts;
INSERT INTO sched_hosts (name, capacity, attributes, tags)
SELECT name, CASE left(name, 1) WHEN 'x' THEN 'gpu=8, cpu=64' ELSE 'gpu=8, cpu=8' END::sched_resources,
       jsonb_build_object('block', left(name, 1), 'rack', left(name, 2)), CASE left(name, 1) WHEN 'z' THEN '{new}'::text[] END
FROM unnest('{x1a,x1b,x1c,y1a,y1b,y2a,y2b,z1a,z2a,z3a,z4a}'::text[]) name;
CREATE FUNCTION pg_temp.gathered(topologies text[], rest text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text;
BEGIN
    PERFORM pg_temp.joins('trial', jsonb_agg(jsonb_build_object('policy', 'together', 'topology', t, 'strict', false))::text, rest, 'gpu=8, cpu=1')
    FROM unnest(topologies) t;
    answer := pg_temp.hosts_of('trial');
    PERFORM sched_release('trial');
    RETURN answer;
END $$;
SELECT is(pg_temp.gathered('{block}', ', count => 3'), 'x1a x1b x1c', 'the best host''s block, if that will do');
SELECT is(pg_temp.gathered('{block}', ', count => 4'), 'y1a y1b y2a y2b', 'otherwise the best of those that will');
SELECT is(pg_temp.gathered('{block}', ', count => 4, prefer_tags => ''{new}'''), 'z1a z2a z3a z4a', 'a preference chooses among them');
SELECT is(pg_temp.gathered('{block,rack}', ', count => 4, prefer_tags => ''{new}'''), 'y1a y1b y2a y2b', 'but a second group comes first');
SELECT is(pg_temp.gathered('{block}', ', count => 8'), 'y1a y1b y2a y2b z1a z2a z3a z4a', 'two blocks where one will not do');
SELECT is(pg_temp.gathered('{rack,block}', ', count => 7'), 'x1a x1b x1c y1a y1b y2a y2b', 'the fewest racks, and then the fewest blocks');
SELECT is(length(pg_temp.gathered('{block}', ', count => 20, min_count => 1')), 11 * 4 - 1, 'no instance is given up for it');

-- The leader is in no group, and would take a host of the only block that holds the others.
SELECT pg_temp.submitted('leader', $$'gpu=8, cpu=2', prefer_tags => '{new}', gang => 't', gang_size => 2$$);
SELECT is(pg_temp.gathered('{block}', ', count => 4, exclude_hosts => ''{y1a}'', gang => ''t'', gang_size => 2'),
          'z1a z2a z3a z4a', 'a job of the gang that is not in the group makes way');
SELECT pg_temp.release_all();

-- A strict group that moves whole is gathered where it arrives: block y has two racks of two, and z four of one.
UPDATE sched_hosts SET enabled = name LIKE 'x%';
SELECT is(pg_temp.joins('ring', '[{"policy": "together", "topology": "block"}, {"policy": "together", "topology": "rack", "strict": false}]',
                        ', count => 3, prefer_tags => ''{new}''', 'gpu=8'), 'x1a x1b x1c', 'a job fills its block');
UPDATE sched_hosts SET enabled = true;
SELECT is(count(to_host), 3::bigint, 'so a drain moves all of it') FROM sched_drain('x1a');
SELECT alike(pg_temp.hosts_of('ring'), 'y__ y__ y__', 'to the block in which it needs the fewest racks');
SELECT pg_temp.release_all();

-- A drain keeps to the domains of the other members, even against a preference.
SELECT pg_temp.joins('pair', '[{"policy": "together", "topology": "block", "strict": false}]',
                     ', count => 2, prefer_tags => ''{new}'', exclude_hosts => ''{z2a,z3a,z4a,x1b,x1c}''', 'gpu=8');
SELECT is(pg_temp.hosts_of('pair'), 'y1a y1b', 'a preferred host in a block that is too small is passed over');
SELECT is(to_host, 'y2a', 'and again by a drain') FROM sched_drain('y1a');
SELECT pg_temp.release_all();

-- Room that an eviction frees is used in the same way. Only the quota is short here, so any hosts would do.
UPDATE sched_hosts SET enabled = true;
SET LOCAL schedpg.preemption = on;
SET LOCAL schedpg.stop_grace = 0;
SET LOCAL schedpg.preemption_delay = 0;
INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root', NULL, '*'), ('root.ml', 'gpu=32', NULL);
SELECT pg_temp.submitted('low', $$'gpu=8', queue => 'root.ml'$$);
SELECT pg_temp.joins('high', '[{"policy": "together", "topology": "block", "strict": false}]',
                     ', count => 4, queue => ''root.ml'', priority => 9, mode => ''batch''', 'gpu=8, cpu=1');
SELECT is(count(*), 1::bigint, 'a job evicts another') FROM sched_run() WHERE action = 'preempted';
SELECT is(pg_temp.hosts_of('high'), 'y1a y1b y2a y2b', 'and gets one block');
SELECT is_empty('SELECT * FROM sched_check()', 'all is well at the end');

SELECT * FROM finish();
ROLLBACK;
