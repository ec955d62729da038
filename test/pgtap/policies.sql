-- Elektron's policies and switching, where they depart from Elektron or meet the rest of schedpg.
BEGIN;
\ir cycle_helpers.psql
SET LOCAL schedpg.reservation_min_wait = '1d';
SELECT no_plan();

-- Tasks as "name:cpu:watts:instances".
CREATE FUNCTION pg_temp.load(tasks text) RETURNS integer
RETURN (SELECT sched_load_workload(jsonb_agg(jsonb_build_object(
                   'name', f[1], 'cpu', f[2]::numeric, 'ram', 1, 'watts', f[3]::numeric, 'inst', f[4]::integer)))
        FROM string_to_table(tasks, ' ') task, string_to_array(task, ':') f);

CREATE FUNCTION pg_temp.two_hosts(cpu integer, tasks text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_temp.fleet(VARIADIC array_fill(format('cpu=%s, memory=1Gi', cpu), '{2}'));
	PERFORM pg_temp.load(tasks);
END $$;

CREATE FUNCTION pg_temp.next(criterion text DEFAULT 'taskDist', size integer DEFAULT NULL) RETURNS text
RETURN (SELECT concat_ws(' ', policy, task_distribution, window_size) FROM sched_next_policy(criterion, size));

-- The four policies

SELECT pg_temp.two_hosts(9, 'c:1:30 a:1:10 b:1:20');
SELECT is(pg_temp.run('bin-packing'), 'a@h1 b@h1 c@h1', 'bin-packing skips no task when one runs out');
SELECT pg_temp.two_hosts(9, 'c:1:30 a:1:10 b:1:20 d:1:40');
SELECT is(pg_temp.run('max-greedymins'), 'd@h1 a@h1 b@h1 c@h1', 'nor does max-greedymins');
SELECT pg_temp.two_hosts(9, 'c:1:30:2 a:1:10');
SELECT is(pg_temp.run(' First-Fit '), 'c@h1 c@h2 a@h1', 'first-fit gives a host one instance a round');
SELECT pg_temp.two_hosts(4, 'x:5:90 y:5:80 z:5:1 a:1:10:2 b:1:20:2');
SELECT is(pg_temp.run('max-min'), 'b@h1 a@h1 b@h1 a@h1', 'max-min alternates until nothing fits');
SELECT pg_temp.two_hosts(9, 'a:1:10 b:1:10 c:1:10');
SELECT is(pg_temp.run('max-min'), 'c@h1 a@h1 b@h1', 'equal weights keep queue order, backwards on the heavy side');
SELECT pg_temp.two_hosts(9, 'a:1:10 b:1');
SELECT is(pg_temp.run('bin-packing'), 'b@h1 a@h1', 'missing watts weigh 0');

SELECT pg_temp.fleet(VARIADIC array_fill('cpu=2, memory=1Gi'::text, '{10}'));
SELECT sched_load_workload('[{"name": "pinned", "cpu": 1, "ram": 1, "watts": 90, "host": "h10"},
                             {"name": "free", "cpu": 1, "ram": 1, "watts": 10, "inst": 2}]');
SELECT is(pg_temp.run('max-min'), 'free@h1 free@h1 pinned@h10', 'a pin is exact, and is passed over elsewhere');

SELECT pg_temp.fleet('cpu=9, watts=100');
SELECT pg_temp.queue('heavy', 'cpu=1, watts=60'), pg_temp.queue('light', 'cpu=1, watts=30');
SELECT sched_submit('labelled', 'cpu=1, watts=1', attributes => '{"watts": 45}', mode => 'batch');
SELECT is(pg_temp.run('bin-packing'), 'light@h1 labelled@h1 heavy@h1', 'the attribute weighs, else the resource');

SELECT pg_temp.fleet(VARIADIC array_fill('cpu=9, memory=1Gi, watts=100'::text, '{3}'));
UPDATE sched_hosts SET tags = CASE name WHEN 'h1' THEN '{A}'::text[] WHEN 'h2' THEN '{B}' ELSE '{C}' END;
SELECT sched_load_workload('[{"name": "t", "cpu": 1, "ram": 1, "watts": 50, "inst": 9,
                              "class_to_watts": {"A": 100, "B": 25}}]', true, true);
SELECT is(pg_temp.run('bin-packing'), 't@h1 t@h2 t@h2 t@h2 t@h2 t@h3 t@h3',
	'a class is charged its own watts, and a class not in the map the plain ones');
SELECT matches(pg_temp.reason('t'), 'capacity', 'what is left has a reason');

-- Filters and gangs hold under each

CREATE FUNCTION pg_temp.constrained(policy text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_temp.fleet('cpu=4', 'cpu=4', 'cpu=4', 'cpu=4');
	UPDATE sched_hosts SET enabled = name <> 'h1', tags = CASE name WHEN 'h2' THEN '{old}'::text[] END;
	PERFORM pg_temp.queue('too-many', 'cpu=4', 4);
	PERFORM sched_submit('picky', 'cpu=4', exclude_tags => '{old}', count => 2, mode => 'batch');
	RETURN NEXT is(pg_temp.run(policy), 'picky@h3 picky@h4', policy || ': filters hold, and a gang is whole or absent');

	PERFORM pg_temp.fleet('cpu=4', 'cpu=4');
	PERFORM sched_submit('launcher', 'cpu=1', gang => 'g', gang_size => 2, mode => 'batch');
	PERFORM sched_submit('workers', 'cpu=4', count => 2, gang => 'g', gang_size => 2, mode => 'batch');
	RETURN NEXT is(pg_temp.run(policy), '', policy || ': a gang of several jobs does not start in part');
	UPDATE sched_hosts SET capacity = 'cpu=5' WHERE name = 'h2';
	RETURN NEXT is(pg_temp.run(policy), 'workers@h1 workers@h2 launcher@h2', policy || ': it starts largest first');
END $$;

INSERT INTO sched_policies (name, task_dist) VALUES ('max-min', 1), ('first-fit', 2);
SELECT pg_temp.constrained(policy)
FROM unnest('{first-fit, bin-packing, max-min, max-greedymins, taskDist, round-robin}'::text[]) policy;

SELECT pg_temp.fleet('cpu=4', 'cpu=4'), pg_temp.queue('g', 'cpu=1', 3);
SELECT is(pg_temp.run('first-fit'), 'g@h1 g@h2 g@h1', 'first-fit spreads a gang');
SELECT pg_temp.fleet('cpu=4', 'cpu=4'), pg_temp.queue('g', 'cpu=1', 5);
SELECT is(pg_temp.run('bin-packing'), 'g@h1 g@h1 g@h1 g@h1 g@h2', 'bin-packing packs one');

-- Windows and classes

SELECT sched_load_policies('{"max-min": {"taskDist": 1}, "first-fit": {"taskDist": 3},
                             "max-greedymins": {"taskDist": 5}, "bin-packing": {"taskDist": 0}}');
SELECT pg_temp.two_hosts(4, 'huge:9:1 a:1:10:4 b:2:90:5');
SELECT is(pg_temp.next(), 'max-min 2 6', 'the window leaves out what fits no host, and halfway takes the lower');
SELECT is(pg_temp.next(size => 6), 'max-greedymins 5 6', 'a given size has no test of fit');
SELECT is(pg_temp.next(size => 1), 'bin-packing 1', 'one class means bin-packing, even from outside the ring');
SELECT pg_temp.two_hosts(9, 'a:1:10 b:1:10.5:4');
SELECT is(pg_temp.next(), 'max-min 0.25 5', 'any two weights are two classes');
SELECT pg_temp.two_hosts(9, 'a:1:10 b:1:50 c:1:100');
SELECT is(pg_temp.next(), 'max-min 2 3', 'the cut has the least squared distance');
SELECT pg_temp.two_hosts(9, 'a:1:0.1 b:1:0.2 c:1:0.3');
SELECT is(pg_temp.next(), 'max-min 0.5 3', 'of two equal cuts, the lower');
UPDATE sched_policies SET task_dist = 1 WHERE name = 'first-fit';
SELECT is(pg_temp.next(), 'first-fit 0.5 3', 'of two equal policies, the first name');
SELECT pg_temp.fleet('cpu=1');
SELECT is(pg_temp.next(), 'bin-packing 0', 'an empty queue has an empty window');

-- The ring

CREATE FUNCTION pg_temp.windows(criterion text, size integer, tasks text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	before bigint;
BEGIN
	PERFORM pg_temp.two_hosts(9, tasks);
	before := max(id) FROM sched_cycles;
	PERFORM sched_run(criterion, size);
	RETURN string_agg(policy || ':' || placed, ' ' ORDER BY id) FROM sched_cycles WHERE id > before;
END $$;

SELECT is(pg_temp.windows('round-robin', 2, 'a:1:1:7'), 'first-fit:2 max-min:2 max-greedymins:2 first-fit:1',
	'round-robin starts at the lowest and wraps');
SELECT is(pg_temp.next('round-robin'), 'max-min 0', 'the ring keeps its place between runs');
SELECT is((SELECT name FROM sched_policies WHERE current), 'first-fit', 'and asking does not move it');
UPDATE sched_policies SET current = true WHERE name = 'max-min';
SELECT is(pg_temp.windows('rev-round-robin', 1, 'a:1:1:2'), 'first-fit:1 max-greedymins:1', 'it can be set');
UPDATE sched_policies SET current = false;
SELECT is(pg_temp.windows('rev-round-robin', 1, 'a:1:1:2'), 'max-greedymins:1 max-min:1',
	'rev-round-robin starts at the highest');
SELECT is(pg_temp.windows('taskDist', 6, 'a:1:1:5 b:1:9:3'), 'max-greedymins:6 bin-packing:2',
	'taskDist classifies each window by the instances inside it');
SELECT is_empty('SELECT FROM sched_policies WHERE current', 'a policy outside the ring leaves none current');

SELECT pg_temp.two_hosts(9, 'a:1:50 b:1:50 lightest:1:1');
SELECT is(pg_temp.run('taskDist', 2), 'a@h1 b@h1 lightest@h1', 'a policy sees only its window');
SELECT pg_temp.two_hosts(4, 'a:3:1:3 b:1:1');
SELECT is(pg_temp.run('taskDist', 3), 'a@h1 a@h2 b@h1', 'the next window opens behind what is stuck');

SELECT throws_ok($$INSERT INTO sched_policies VALUES ('score', 1)$$, '22023', 'unrecognized policy "score"');
SELECT throws_ok($$UPDATE sched_policies SET task_dist = -1$$, '22023');
SELECT throws_ok($$UPDATE sched_policies SET task_dist = 'NaN'$$, '22023');
SELECT throws_ok($$SELECT sched_next_policy('score')$$, '22023', 'unrecognized criterion "score"');
SELECT throws_ok($$SELECT sched_next_policy(window_size => 0)$$, '22023');
DELETE FROM sched_policies;
SELECT throws_ok($$SELECT sched_run('round-robin')$$, '22023', 'there is no policy to switch to');
SELECT is_empty('SELECT * FROM sched_check()');

SELECT * FROM finish();
ROLLBACK;
