-- Reading and writing queues.yaml.
BEGIN;
\ir queues_outcome.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.with_queue(settings text) RETURNS text LANGUAGE sql
	RETURN E'partitions:\n- queues:\n  - name: a\n    ' || replace(settings, E'\n', E'\n    ');

-- Errors give the line, the key and the cause
SELECT is(pg_temp.load(pg_temp.with_queue(settings)), '22023 invalid queue configuration at line ' || message,
	to_json(settings)::text)
FROM (VALUES
	('maxApplications: 3', '4, key "maxApplications": keys are written in lower case, as "maxapplications"'),
	('resources: {limit: 1}', '4, key "limit": unknown key; the keys here are guaranteed, max'),
	('name: b', '4, key "name": the key is already given at line 3'),
	('parent: "true"', '4, key "parent": expected true or false without quotes, found "true"'),
	('maxapplications: "3"', '4, key "maxapplications": expected a whole number from 0 to 2147483647 without quotes, found "3"'),
	('maxapplications: -1', '4, key "maxapplications": expected a whole number from 0 to 2147483647 without quotes, found "-1"'),
	('queues: b', '4, key "queues": expected a list, found "b"'),
	('submitacl: [x]', '4, key "submitacl": expected a single value, found a list'),
	('submitacl: *all', '4, key "submitacl": no complete value before this has the anchor "all"'),
	('submitacl: "a\0"', '4, key "submitacl": text cannot hold a zero byte'),
	('submitacl: @', '4, key "submitacl": found character that cannot start any token'),
	(E'\nsubmitacl: \x01', '5: control characters are not allowed'),
	(E'resources:\n  max:\n    memory: 8Ei', '6, key "memory": "8Ei" does not fit in 64 bits'),
	('resources: {max: {vcore: 10P}}', '4, key "vcore": "10P" does not fit in 64 bits'),
	('resources: {max: {vcore: 1, cpu: 1}}', '4, key "max": resource "cpu" is given more than once'),
	('resources: {max: {a b: 1}}', '4, key "a b": invalid resource name "a b"'),
	(E'resources:\n  max: {vcore: 1}\n  guaranteed: {vcore: 2}',
	 '6, key "guaranteed": root.a is guaranteed cpu=2, above its max of cpu=1')
) AS t (settings, message);

SELECT matches(pg_temp.load(pg_temp.with_queue(format('resources: {max: {memory: "%s"}}', amount))),
	'^22023 .* is not a quantity', format('memory: "%s"', amount))
FROM unnest('{1.5Gi, 100m, 1K, -1, +1, 1e3, 1GB, Gi, ""}'::text[]) AS amount;

SELECT matches(pg_temp.load(E'kind: ConfigMap\ndata:\n  queues.yaml: |\n    partitions:\n    - queue: []\n'),
	'at line 5, key "queue"', 'a line in a ConfigMap counts from the top of the file');
SELECT matches(pg_temp.load(E'kind: ConfigMap\ndata: {}'), '^22023 .*no ConfigMap has "queues.yaml"', 'a ConfigMap without queues');
SELECT matches(pg_temp.load('yunikornDefaults: {log.level: INFO}'), '^22023 .*hold no "queues.yaml"', 'Helm values without queues');
SELECT matches(pg_temp.load('yunikorn: {yunikornDefaults: {service.policyGroup: lab, queues.yaml: x}}'),
	'^22023 .*hold no "lab.yaml"', 'or without those of their policy group');
SELECT matches(pg_temp.load(E'yunikornDefaults:\n  queues.yaml: |\n    partitions:\n    - queue: []\n'),
	'at line 4, key "queue"', 'a line in Helm values counts from the top of the file');
SELECT matches(pg_temp.load(E'partitions: []\n---\npartitions: []'), 'line 3: a second configuration', 'two documents');
SELECT is(pg_temp.load('# nothing'), '22023 queue configuration is empty', 'an empty file');
SELECT is(pg_temp.load(NULL), '22023 argument "config" cannot be null', 'no file');
SELECT is(pg_temp.load('partitions: [{name: gpu, queues: []}]'), '42704 queue configuration has no partition "default"',
	'a partition that is not there');
SELECT matches(pg_temp.load('partitions: [{queues: []}, {name: Default, queues: []}]'), 'defined twice', 'one name for two');
SELECT matches(pg_temp.load('partitions: [{queues: []}, {name: b, queues: [{name: a.b}]}]'), 'not a queue name',
	'the other partitions are checked too');

-- Other ways to write the same file
\set plain 'partitions:\n- queues:\n  - name: a\n    submitacl: "*"\n    resources: {max: {vcore: 500m, memory: 1Gi}}\n  - name: b\n    submitacl: "*"\n    resources: {max: {vcore: 500m, memory: 1Gi}}\n'
SELECT sched_load_queues(:'plain') \gset
SELECT pg_temp.tables() AS tables \gset
SELECT is(max::text, 'cpu=500m, memory=1Gi', 'amounts') FROM sched_queues WHERE path = 'root.a';

CREATE FUNCTION pg_temp.loaded(config text) RETURNS text LANGUAGE sql AS $$
	SELECT sched_load_queues('partitions: []');
	SELECT sched_load_queues(config);
	SELECT pg_temp.tables();
$$;
SELECT is(pg_temp.loaded(config), :'tables', form) FROM (VALUES
	('a byte order mark and CRLF', E'\uFEFF' || replace(:'plain', E'\n', E'\r\n')),
	('document markers', E'---\n' || :'plain' || E'---\n'),
	('names in capitals', replace(:'plain', 'name: a', 'name: A')),
	('blanks in amounts', replace(:'plain', '1Gi', '" 1024 Mi "')),
	('anchors and merge keys',
	 'partitions: [{queues: [&a {name: a, submitacl: "*", resources: {max: {vcore: 500m, memory: 1Gi}}}, {<<: *a, name: b}]}]'),
	('JSON with tabs', replace(jsonb_pretty('{"partitions": [{"queues": [
		{"name": "a", "submitacl": "*", "parent": false, "resources": {"max": {"vcore": "500m", "memory": 1073741824}}},
		{"name": "b", "submitacl": "*", "limits": null, "resources": {"max": {"vcore": "500m", "memory": "1Gi"}}}]}]}'), '    ', E'\t')),
	('a ConfigMap as JSON', jsonb_build_object('kind', 'ConfigMap', 'data', jsonb_build_object('queues.yaml', :'plain'))::text),
	('a ConfigMap among manifests',
	 E'kind: Namespace\n---\nkind: ConfigMap\ndata:\n  queues.yaml: |\n    ' || replace(:'plain', E'\n', E'\n    ')),
	('Helm values', E'image: {tag: latest}\nyunikornDefaults:\n  queues.yaml: |\n    ' || replace(:'plain', E'\n', E'\n    ')),
	('Helm values with a map for the text', E'yunikornDefaults:\n  queues.yaml:\n    ' || replace(:'plain', E'\n', E'\n    ')),
	('the values of a larger chart', format('{data: 1, yunikorn: {yunikornDefaults: {queues.yaml: %s}}}', to_json(:'plain'::text))),
	('a policy group', format('yunikornDefaults: {service.policyGroup: lab, lab.yaml: %s}', to_json(:'plain'::text))),
	('a list of manifests', format('{kind: List, items: [{kind: ConfigMap, data: {queues.yaml: %s}}]}', to_json(:'plain'::text)))
) AS t (form, config);

SELECT throws_ok($$SELECT sched_load_queues('partitions: [{queues: [{name: c}, {name: C}]}]')$$, '22023');
SELECT is(pg_temp.tables(), :'tables', 'a bad file changes nothing');

SELECT sched_load_queues(pg_temp.with_queue('resources: {max: {vcore: 0, memory: 0}}')) \gset
SELECT is(max, NULL, 'a max of all zeros is no max') FROM sched_queues WHERE path = 'root.a';
SELECT sched_load_queues(pg_temp.with_queue('resources: {max: {gpu: 0, memory: 1E}}')) \gset
SELECT is(max::text, 'gpu=0, memory=1E', 'one zero forbids, and 1E is exact') FROM sched_queues WHERE path = 'root.a';
SELECT is(pg_temp.load(pg_temp.with_queue('childtemplate: {resources: {max: {memory: lots}}}')), 'ok',
	'a leaf''s template is not read');
SELECT matches(pg_temp.load(pg_temp.with_queue(E'parent: true\nchildtemplate: {resources: {max: {memory: lots}}}')),
	'not a quantity', 'a parent''s is');

-- Access lists and patterns mean what they mean to YuniKorn
CREATE FUNCTION pg_temp.admits(acl text, pattern text, owner text) RETURNS boolean LANGUAGE sql AS $$
	SELECT sched_load_queues(format('partitions: [{queues: [{name: a, submitacl: %s}],
		placementrules: [{name: provided, filter: {users: [%s]}}]}]', to_json(acl), to_json(pattern)));
	SELECT (sched_route(owner, queue => 'a')).queue IS NOT NULL;
$$;
SELECT is(pg_temp.admits(acl, '.*', 'ann'), admitted, 'the access list ' || to_json(acl))
FROM (VALUES (E'*\n', true), (E'\t*\r\n', true), (E' *\n', true), (E'bo *\n', false), (E'*\n*', false)) AS t (acl, admitted);

SELECT is(ARRAY[pg_temp.admits('*', pattern, matching), pg_temp.admits('*', pattern, other)], '{t, f}', pattern)
FROM (VALUES
	('^[a-z0-9-_]+$', 'a-b_1', 'aB'), ('^[\w-.]+$', 'a-b.c', 'a@b'), ('^[[:alpha:]-_]+$', 'a-_', 'a1'),
	('^a[+--]$', 'a-', 'a.'), ('^a[--/]$', 'a.', 'a0'), ('^[]a-]+$', 'a-', 'b'), ('^[(?=a]$', 'a', 'b'),
	('(?i:svc)', 'my-SvC', 'sv'), ('^(?i:svc)-a$', 'SVC-a', 'SVC-A'), ('^a(?i)b|^c', 'C', 'AB'),
	('^(a(?i)b)c', 'aBc', 'aBC'), ('(?i)^a(?-i:b)c', 'AbC', 'ABC'), ('(?i)^ann$', 'ANN', 'ANNA'),
	('^(?i:[b-d]+)$', 'bCD', 'bE'), ('^(?i:[^b-d])$', 'E', 'C'), ('^(?i:[[:upper:]]\d\x41)', 'b1a', 'bda'),
	('(?i)^\u004A$', 'j', 'k'), ('^*_test$', 'a_test', 'a_tests'),
	('(?sU)^a.+$', 'ab', 'a'), ('^\Qa.b\E$', 'a.b', 'axb'), ('^\x{61}\x62c$', 'abc', 'ab')
) AS t (pattern, matching, other);

SELECT throws_like(format($$SELECT pg_temp.admits('*', %L, 'a')$$, pattern), '%is not a valid regular expression%', pattern)
FROM unnest(ARRAY['[a', '[a-', '[z-a]', '[[:alpha', '(?i', '(?i:a', '(?i:a))(', '^\', '[\', '^\x{', '(?P<a']) AS pattern;

-- The path of fixed rules
SELECT matches(pg_temp.load(format('partitions: [{placementrules: [%s], queues: [{name: Big}, {name: p, queues: [{name: c}]}]}]', rule)),
	outcome, rule)
FROM (VALUES
	('{name: fixed, value: big}', 'only if its names are in lower case'),
	('{name: Fixed, value: missing}', '^ok'),
	('{name: user, parent: {name: fixed, value: p}}', 'needs "parent: true"'),
	('{name: fixed, value: p}', '^ok')
) AS t (rule, outcome);

-- Whatever loads leaves tables that can be changed and dumped, though capitals fold and old queues drain.
CREATE FUNCTION pg_temp.after_loading(busy_queue text, config text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	outcome text;
BEGIN
	IF busy_queue IS NOT NULL THEN
		PERFORM sched_load_queues('partitions: [{queues: [{name: root, submitacl: "*", queues: ['
			|| CASE busy_queue WHEN 'root.a' THEN '{name: a}' ELSE '{name: a, queues: [{name: b}]}' END || ']}]}]');
		PERFORM sched_submit('busy', 'cpu=1', queue => busy_queue, mode => 'wait');
	END IF;
	IF pg_temp.load(config) = 'ok' THEN
		PERFORM sched_load_queues(config);
		outcome := pg_temp.attempt($q$INSERT INTO sched_queues (path) VALUES ('root.new')$q$)
			|| ', ' || pg_temp.load(sched_dump_queues());
	END IF;
	RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN RETURN outcome;
END $$;

CREATE TEMP TABLE outcomes AS
SELECT busy_queue, config, pg_temp.after_loading(busy_queue, config) AS outcome
FROM unnest(ARRAY[NULL, 'root.a', 'root.a.b']) AS busy_queue,
	unnest(ARRAY['a', 'A', 'z']) AS name,
	unnest(ARRAY['', ', parent: true']) AS flag,
	unnest(ARRAY['', '{name: b}', '{name: B}', '{name: B, parent: true}']) AS children,
	unnest(ARRAY['a', 'a.b', 'a.b.c']) AS path,
	unnest(ARRAY['name: fixed, value: %s', 'name: user, parent: {name: fixed, value: %s}']) AS rule,
	unnest(ARRAY['true', 'false']) AS creates,
	format('partitions: [{placementrules: [{%s, create: %s}], queues: [{name: %s%s, queues: [%s]}]}]',
		format(rule, path), creates, name, flag, children) AS config;
SELECT cmp_ok(count(outcome), '>', 300::bigint, 'many of the files load') FROM outcomes;
SELECT is_empty($$SELECT * FROM outcomes WHERE outcome <> 'ok, ok'$$, 'and each leaves a valid tree');

-- Dumps
SELECT sched_load_queues('partitions: [{placementrules: [{name: Fixed, value: missing}, {name: fixed, value: p}],
	nodesortpolicy: {type: binpacking},
	queues: [{name: p, properties: {"<<": "~", é: "a\nb", e: }, queues: [{name: "null"}, {name: "007"}]}]}]') \gset
SELECT ok(pg_temp.survives_dump(), 'awkward names, properties and rules survive a dump');
SELECT matches(sched_dump_queues(), E'nodesortpolicy:\n    type: binpacking', 'so does the node sort policy');

SELECT sched_load_queues('partitions: []') \gset
SELECT is(sched_dump_queues(), E'partitions: []\n', 'no queues');
INSERT INTO sched_queues (path, leaf, max, limits) VALUES
	('root', false, NULL, NULL), ('root.a', true, 'gpu=0', NULL), ('root.b', true, 'gpu=0.5, memory=1.5Gi', NULL),
	('root.c', true, 'memory=100E', NULL), ('root.d', true, 'cpu=1.5, memory=1.5Gi', NULL);
SELECT ok(pg_temp.survives_dump(), 'amounts that YuniKorn cannot say survive a dump');
SELECT matches(sched_dump_queues(), 'vcore: 1500m\s+memory: 1536Mi', 'the others are in its syntax');

-- Limits
SELECT matches(pg_temp.load(repeat(' ', 8 * 1024 * 1024 + 1)), '^54000 queue configuration is too large', 'size');
SELECT matches(pg_temp.load((SELECT string_agg(format('%%TAG !t%s! tag:x', i), E'\n') || E'\n---\npartitions: []'
	FROM generate_series(1, 3000) i)), '^ok', 'directives have no limit of their own');
SELECT matches(pg_temp.load(repeat('[', 1000000)), '^54000 .*nested more than 100 deep', 'depth of values');
SELECT matches(pg_temp.load((SELECT E'a0: &a0 [x, x]\n' || string_agg(format('a%s: &a%1$s [*a%s, *a%2$s]', i, i - 1), E'\n')
	FROM generate_series(1, 60) i)), '^54000 .*aliases written out', 'aliases that multiply');
SELECT matches(pg_temp.load('a: &a ' || repeat('x', 1000000) || E'\nb: [' || repeat('*a, ', 100) || ']'),
	'^54000 .*aliases written out', 'aliases of long text');
SELECT matches(pg_temp.load('partitions: &a [*a]'), '^22023 .*no complete value', 'an alias within itself');
SELECT matches(pg_temp.load('partitions: [{' || repeat('queues: [{name: q, ', levels) || repeat('}]', levels + 1)),
	outcome, levels || ' levels below the root')
FROM (VALUES (31, '^ok'), (32, '^54000 .*more than 32 deep')) AS t (levels, outcome);
SELECT matches(pg_temp.load('partitions: [{queues: [], placementrules: [' || repeat('{name: user, parent: ', 40)
	|| repeat('}', 40) || ']}]'), '^54000 .*rules are nested', 'depth of rules');
SELECT matches(pg_temp.load('partitions: [{queues: [], placementrules: [' || repeat('{name: user}, ', 1001) || ']}]'),
	'^54000 .*more than 1000 rules', 'number of rules');
SELECT matches(pg_temp.load((SELECT 'partitions: [{queues: [' || string_agg(format('{name: q%s}', i), ',') || ']}]'
	FROM generate_series(1, 50000) i)), '^54000 .*more than 50000 queues', 'number of queues');

SELECT * FROM finish();
ROLLBACK;
