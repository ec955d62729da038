-- Quotas on every path that takes or gives back room.
BEGIN;
\ir queues_outcome.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.usage(queue text) RETURNS text LANGUAGE sql
	RETURN (SELECT format('%s in %s', used, jobs) FROM sched_queue_usage WHERE path = queue);
CREATE FUNCTION pg_temp.problems() RETURNS text LANGUAGE sql
	RETURN (SELECT string_agg(problem || ': ' || detail, '; ') FROM sched_check());
CREATE PROCEDURE pg_temp.release_all() LANGUAGE sql AS 'SELECT count(sched_release(name)) FROM sched_jobs';

INSERT INTO sched_hosts (name, capacity, tags) VALUES ('h1', 'cpu=32, gpu=4', '{old}'), ('h2', 'cpu=32, gpu=4', '{}');

SELECT count(*) FROM sched_submit('early', 'cpu=1', queue => 'a') \gset
SELECT is(queue, NULL, 'without queues a job has none') FROM sched_jobs;
SELECT is_empty('TABLE sched_queue_usage', 'and there is no usage');

INSERT INTO sched_queues (path, submit_acl, max) VALUES
	('root', '*', NULL), ('root.p', NULL, 'cpu=4'), ('root.p.a', NULL, 'cpu=3'), ('root.p.b', NULL, 'cpu=3, gpu=0'),
	('root.free', NULL, NULL);
SELECT is(sched_release('early'), 1, 'a job from before the queues can be released');

SELECT is(pg_temp.attempt(format($$SELECT sched_submit('j', queue => 'nowhere', mode => %L)$$, mode)),
	'SP004 job "j" is rejected by the queue rules', 'a rejection under ' || mode)
FROM unnest('{now, try, wait, batch}'::text[]) AS mode;

-- Every ancestor counts
SELECT count(*) FROM sched_submit('a', 'cpu=3', queue => 'root.p.a') \gset
SELECT is(pg_temp.attempt($$SELECT sched_submit('b', 'cpu=3', queue => 'root.p.b')$$),
	'SP003 job "b" is over quota: queue root.p is limited to cpu=4, uses 3 and needs 3 more', 'siblings cannot pass their parent');
SELECT is(pg_temp.attempt($$SELECT sched_submit('b', 'cpu=1', queue => 'root.p.a')$$),
	'SP003 job "b" is over quota: queue root.p.a is limited to cpu=3, uses 3 and needs 1 more', 'the leaf');
SELECT matches(pg_temp.attempt($$SELECT sched_submit('b', 'gpu=1', queue => 'root.p.b')$$), '^SP003 .*gpu=0', '0 forbids');
SELECT is(pg_temp.attempt($$SELECT sched_submit('b', 'gpu=1', queue => 'root.p.a')$$), 'ok', 'what is not listed is free');
SELECT is_empty($$SELECT sched_submit('b', 'cpu=3', queue => 'root.p.b', mode => 'try')$$, 'try gives no rows');
SELECT count(*) FROM sched_submit('b', 'cpu=400m', count => 5, min_count => 1, queue => 'root.p.b', mode => 'wait') \gset
SELECT is((placed, reason)::text, (2, 'job "b" is over quota: queue root.p is limited to cpu=4, uses 3 and needs 2 more')::text,
	'as many as the quota allows are placed, and the rest wait') FROM sched_jobs WHERE name = 'b';
SELECT is((used, pending, max, share, jobs, pending_jobs)::text, '(cpu=3.8,cpu=1.2,cpu=4,0.95,2,1)', 'usage covers the subtree')
FROM sched_queue_usage WHERE path = 'root.p';
SELECT is(share, 3.8::float8 / 64, 'the root''s share is of the fleet') FROM sched_queue_usage WHERE path = 'root';
CALL pg_temp.release_all();

-- What fails leaves no charge
SELECT matches(pg_temp.attempt($$SELECT sched_submit('x', 'cpu=3, gpu=5', queue => 'root.p.a')$$), '^SP002', 'no host fits');
SELECT is_empty($$SELECT sched_submit('x', 'cpu=3, gpu=5', queue => 'root.p.a', mode => 'try')$$, 'nor under try');
SELECT is(pg_temp.attempt($$SELECT sched_submit('x', 'cpu=3', queue => 'root.p.a')$$), 'ok', 'a savepoint is rolled back');
SELECT count(*) FROM sched_submit('a', 'cpu=1', count => 3, queue => 'root.p.a') \gset
SELECT count(*) FROM sched_submit('a', 'cpu=1', count => 3, queue => 'root.p.a') \gset
SELECT is(pg_temp.usage('root.p'), 'cpu=3 in 1', 'the whole quota is there, and a repeated call is charged once');
SELECT sched_release('a', 2), sched_release('a', 2) AS again \gset
SELECT is(pg_temp.problems(), NULL, 'a repeated release is refunded once');

-- Resize, move and drain
SELECT matches(pg_temp.attempt($$SELECT sched_resize('a', 'cpu=2')$$), '^SP003 .*uses 2 and needs 2 more', 'larger amounts');
SELECT matches(pg_temp.attempt($$SELECT sched_resize('a', count => 4)$$), '^SP003 .*uses 2 and needs 2 more', 'more instances');
SELECT count(*) FROM sched_resize('a', 'cpu=3', 1) \gset
SELECT count(*) FROM sched_move('a') \gset
SELECT is(pg_temp.usage('root.p'), 'cpu=3 in 1', 'a move within a full quota counts one end');
SELECT count(*) FROM sched_revert('a') \gset
SELECT matches(pg_temp.attempt($$SELECT sched_move('a', resources => 'cpu=4')$$), '^SP003 .*needs 1 more', 'a move that grows');
SELECT count(*) FROM sched_move('a', resources => 'cpu=1, gpu=1') \gset
SELECT is(pg_temp.usage('root.p'), 'cpu=3, gpu=1 in 1', 'the larger end of each resource counts');
SELECT count(*) FROM sched_confirm('a') \gset
SELECT is(pg_temp.usage('root.p'), 'cpu=1, gpu=1 in 1', 'until it is confirmed');
SELECT count(*) FROM sched_drain('h1', lost => true) \gset
SELECT count(*) FROM sched_drain('h2', lost => true) \gset
SELECT is(pg_temp.usage('root.p'), ' in 0', 'a job that has lost its host holds nothing');
SELECT is(pg_temp.problems(), NULL, 'and the accounts agree');
UPDATE sched_hosts SET enabled = true;
CALL pg_temp.release_all();

SELECT is(count(*), 1::bigint, 'overrides are charged as placed')
FROM sched_submit('o', 'cpu=1', count => 3, min_count => 1, hosts => '{h1}', queue => 'root.p.a',
                  options => '{"overrides": {"old": "cpu=2"}}');
CALL pg_temp.release_all();

SELECT is(array_agg(host), '{h2,h2}', 'where the best host is over quota, a cheaper one is taken')
FROM sched_submit('o', 'cpu=1', count => 2, prefer_tags => '{old}', queue => 'root.p.a',
                  options => '{"overrides": {"old": "cpu=2"}}');
SELECT matches(pg_temp.attempt($$SELECT sched_submit('dear', 'cpu=1', hosts => '{h1}', queue => 'root.p.a',
                                                     options => '{"overrides": {"old": "cpu=2"}}')$$),
	'^SP003 .*needs 2 more', 'if there is none, the quota is the reason');
CALL pg_temp.release_all();

SELECT count(*) FROM sched_submit('held', 'cpu=3', queue => 'root.p.a', hold => '0') \gset
SELECT count(*) FROM sched_submit('held elsewhere', 'cpu=1', queue => 'free', hold => '0') \gset
SELECT count(*) FROM sched_submit('b', 'cpu=3', queue => 'root.p.b') \gset
SELECT is(array_agg(name ORDER BY name), '{b,held elsewhere}', 'a lapsed hold gives way, if it is in the way') FROM sched_jobs;

SELECT count(*) FROM sched_submit('forced', 'cpu=2', hosts => '{h1}', queue => 'root.p.a', force => true) \gset
SELECT is(pg_temp.problems(), 'quota: queue root.p is limited to cpu=4 and uses cpu=5', 'force passes a quota, and is listed');
SELECT is(pg_temp.attempt($$SELECT sched_resize('forced', 'cpu=1.5')$$), 'ok', 'a job over quota may shrink');
CALL pg_temp.release_all();

CREATE TABLE vms (id integer PRIMARY KEY, host text, cpu integer);
CREATE FUNCTION vm_request(vms) RETURNS jsonb LANGUAGE sql STABLE
	RETURN jsonb_build_object('resources', 'cpu=' || $1.cpu, 'queue', 'root.p.a');
SELECT sched_attach('vms', request => 'vm_request') \gset
INSERT INTO vms (id, cpu) VALUES (1, 1), (2, 1);
SELECT matches(pg_temp.attempt('INSERT INTO vms (id, cpu) VALUES (3, 1), (4, 1)'), '^SP003 job "vms/4"', 'rows of an attached table');
SELECT matches(pg_temp.attempt('UPDATE vms SET cpu = 2'), '^SP003', 'and their updates');
DELETE FROM vms;

-- Limits that come and go while jobs run
SELECT count(*) FROM sched_submit('f', 'cpu=5', queue => 'free') \gset
UPDATE sched_queues SET max = 'cpu=6', max_jobs = 2 WHERE path = 'root.free';
SELECT matches(pg_temp.attempt($$SELECT sched_submit('g', 'cpu=2', queue => 'free')$$), 'uses 5 and needs 2', 'a new limit counts old jobs');
SELECT count(*) FROM sched_submit('g', queue => 'free') \gset
SELECT is(pg_temp.attempt($$SELECT sched_submit('h', queue => 'free')$$),
	'SP003 job "h" is over quota: queue root.free is limited to 2 jobs and runs 2', 'the count of jobs');
SELECT is(pg_temp.attempt($$SELECT sched_resize('g', count => 9)$$), 'ok', 'a job that runs may grow');
SELECT is(pg_temp.attempt(statement), '23503 cannot remove or rename queue "root.free" while it has jobs', statement)
FROM unnest(ARRAY[$$DELETE FROM sched_queues WHERE path = 'root.free'$$, 'TRUNCATE sched_queues',
                  $$UPDATE sched_queues SET path = 'root.g' WHERE path = 'root.free'$$]) AS statement;

UPDATE sched_queue_accounts SET used = 'cpu=1' WHERE key = 'root.free';
SELECT is(pg_temp.problems(), 'total: is charged {cpu=1} for 2 jobs, and holds {cpu=5} for 2', 'a corrupt account is found');
SELECT sched_rebuild() \gset
SELECT is(pg_temp.problems(), NULL, 'and mended');

SET LOCAL session_replication_role = replica;
UPDATE sched_queues SET max_jobs = NULL;
RESET session_replication_role;
SELECT matches(pg_temp.attempt($$SELECT sched_submit('h', 'cpu=2', queue => 'free')$$), 'uses 5 and needs 2',
	'after a restore, the first claim sums the accounts');

UPDATE sched_queues SET max = 'memory=1E, cpu=1E' WHERE path = 'root.free';
SELECT is(pg_temp.attempt($$SELECT sched_submit('h', 'cpu=2', queue => 'free')$$), 'ok', 'a quota of 1E does not wrap');
SELECT matches(pg_temp.attempt($$SELECT sched_submit('h', 'memory=8Pi', count => 1000000, queue => 'free')$$),
	'^SP003 .*limited to memory=1E, uses 0 and needs 7812.5Ei more', 'nor does count x size');
SELECT count(*) FROM generate_series(1, 300) i, sched_submit('zero' || i, sched_resources('r' || i, 0), queue => 'free') \gset
SELECT count(*) FROM generate_series(1, 300) i,
	sched_submit('odd' || i, sched_resources('r' || i, 1), queue => 'free', mode => 'batch') \gset
SELECT is(pg_temp.usage('root'), 'cpu=5 in 302', 'the names that jobs mention do not overflow a sum');
CALL pg_temp.release_all();

-- Users and groups
DELETE FROM sched_queues;
INSERT INTO sched_queues (path, submit_acl, limits) VALUES
	('root', '*', '[{"users": ["boss"], "maxapplications": 1}, {"users": ["*"], "maxresources": "cpu=4"}]'),
	('root.a', NULL, '[{"groups": ["ml", "web"], "maxresources": {"vcore": 5}}, {"groups": ["*"], "maxresources": {"cpu": 2}}]'),
	('root.b', NULL, NULL);
CREATE FUNCTION pg_temp.submit(job text, cpu integer, queue text, owner text, groups text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM sched_submit(job, sched_resources('cpu', cpu), queue => queue, owner => owner, owner_groups => groups);
	RETURN 'ok';
EXCEPTION WHEN SQLSTATE 'SP003' THEN
	RETURN split_part(SQLERRM, ': ', 2);
END $$;
SELECT is(pg_temp.submit(job, cpu, queue, owner, groups::text[]), outcome, job) FROM (VALUES
	('first', 3, 'a', 'ann', '{web,ml}', 'ok'),
	('a user''s limit spans the subtree', 2, 'b', 'ann', '{}', 'user ann in queue root is limited to cpu=4, uses 3 and needs 2 more'),
	('each user has an allowance', 4, 'b', 'bo', '{}', 'ok'),
	('members share one', 3, 'a', 'cy', '{ml}', 'group ml in queue root.a is limited to cpu=5, uses 3 and needs 3 more'),
	('only the first group listed is charged', 4, 'a', 'cy', '{web}', 'ok'),
	('other groups', 2, 'a', 'di', '{ops}', 'ok'),
	('share one pool', 1, 'a', 'ed', '{qa}', 'group * in queue root.a is limited to cpu=2, uses 2 and needs 1 more'),
	('a named user is not under *', 9, 'b', 'boss', '{}', 'ok'),
	('but under the named limit', 1, 'b', 'boss', '{}', 'user boss in queue root is limited to 1 job and runs 1')
) AS t (job, cpu, queue, owner, groups, outcome);
SELECT is(pg_temp.problems(), NULL, 'the accounts of users and groups agree');
CALL pg_temp.release_all();

-- Dynamic queues
\set config 'partitions: [{placementrules: [{name: provided, create: true}], queues: [{name: root, submitacl: "*", childtemplate: {resources: {max: {vcore: 2}}}, queues: [%s]}]}]'
SELECT sched_load_queues(format(:'config', '{name: old, queues: [{name: busy}, {name: idle}]}, {name: grows}')) \gset
SELECT is_empty($$SELECT sched_submit('d', 'cpu=3', queue => 'root.x.y', mode => 'try')$$, 'the template limits a new queue');
SELECT is_empty('SELECT FROM sched_queues WHERE dynamic', 'a job that is not stored creates none');
SELECT is(pg_temp.submit('d', 2, 'root.x.y', 'ann'), 'ok', 'one that is');
SELECT is(array_agg((path, leaf, max) ORDER BY path)::text, '{"(root.x,f,)","(root.x.y,t,cpu=2)"}', 'creates every level')
FROM sched_queues WHERE dynamic;
SELECT matches(pg_temp.attempt($$DELETE FROM sched_queues WHERE path = 'root.x'$$), '^23503', 'its parent cannot be deleted');
SELECT matches(pg_temp.attempt($$SELECT sched_submit('e', queue => 'root.x.y.z')$$), '^SP004', 'nothing goes below a dynamic leaf');

SELECT count(*) FROM sched_submit('e', 'cpu=1', queue => 'root.x.y', attributes => jsonb_build_object(
	'namespace.resourcequota', '{"resources": {"vcore": {"value": 3500}}}', 'namespace.resourcemaxapps', '7')) \gset
SELECT is((max, max_jobs)::text, '(cpu=3.5,7)', 'attributes set a dynamic leaf''s quota') FROM sched_queues WHERE path = 'root.x.y';
SELECT is(pg_temp.submit('f', 1, 'root.x.y', 'ann'), 'queue root.x.y is limited to cpu=3.5, uses 3 and needs 1 more', 'for later jobs too');
SELECT count(*) FROM sched_submit('f', 'cpu=9', queue => 'root.x.y',
	attributes => '{"namespace.resourceguaranteed": {"resources": {"gpu": {"value": 1}}}}') \gset
SELECT is((guaranteed, max)::text, '(gpu=1,)', 'a guarantee alone clears the max') FROM sched_queues WHERE path = 'root.x.y';
SELECT matches(pg_temp.attempt($$SELECT sched_submit('g', queue => 'root.x.y', attributes => '{"namespace.resourcequota": 4}')$$),
	'^22023 invalid value for attribute "namespace.resourcequota"', 'a quota in another form');

-- A reload with jobs running
SELECT pg_temp.submit('busy', 1, 'root.old.busy', 'ann'), pg_temp.submit('grows', 1, 'grows', 'ann') AS second \gset
CREATE TEMP TABLE placed AS TABLE sched_placements;
SELECT sched_load_queues(format(:'config', '{name: x, parent: true}, {name: grows, resources: {max: {vcore: 2}}, queues: [{name: new}]}')) \gset
SELECT set_eq('TABLE sched_placements', 'TABLE placed', 'a reload keeps every placement');
SELECT is(string_agg(concat(path, CASE WHEN draining THEN ' drains' WHEN dynamic THEN ' is dynamic' END), ', ' ORDER BY path),
	'root, root.grows, root.grows.new, root.old drains, root.old.busy drains, root.x, root.x.y is dynamic',
	'what it drops drains if it has jobs') FROM sched_queues;
SELECT matches(pg_temp.attempt($$SELECT sched_submit('g', queue => 'root.old.busy')$$), '^SP004', 'and takes no more');
SELECT matches(pg_temp.submit('g', 2, 'root.grows.new', 'ann'), 'uses 1 and needs 2', 'jobs of a leaf that became a parent still count');
SELECT doesnt_match(sched_dump_queues(), 'old|name: .?y', 'a dump has neither draining nor dynamic queues');
SELECT is(pg_temp.problems(), NULL, 'the accounts agree after it');
SELECT is(sched_sweep_queues(), 0, 'queues with jobs are not swept');
SELECT sched_load_queues(format(:'config', '{name: old, queues: [{name: busy}]}')) \gset
SELECT is(pg_temp.submit('g', 1, 'root.old.busy', 'ann'), 'ok', 'a queue that is listed again is active');
CALL pg_temp.release_all();
SELECT is(sched_sweep_queues(), 3, 'empty ones are swept');

-- The node sort policy
CREATE FUNCTION pg_temp.hosts_used(policy text, provider text DEFAULT NULL) RETURNS bigint LANGUAGE sql AS $$
	SELECT sched_release('n');
	SELECT sched_load_queues(format('partitions: [{nodesortpolicy: {type: %s}, queues: [{name: default, submitacl: "*"}]}]', policy));
	SELECT count(DISTINCT host) FROM sched_submit('n', 'cpu=1', count => 2, provider => provider);
$$;
SELECT is(pg_temp.hosts_used('fair'), 2::bigint, 'fair spreads');
SELECT is(pg_temp.hosts_used('binpacking'), 1::bigint, 'binpacking packs');
SELECT is(pg_temp.hosts_used('binpacking', 'default'), 2::bigint, 'unless the job names a provider');

SELECT * FROM finish();
ROLLBACK;
