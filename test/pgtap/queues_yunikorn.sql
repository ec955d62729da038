-- The configurations that YuniKorn ships get its verdict, and survive a dump.
BEGIN;
\ir queues_outcome.psql

-- The server may not be allowed to read the files, so the client does.
\set files `cd "$SCHEDPG_DATA/yunikorn" 2>/dev/null && python3 -c 'import glob, json; print(json.dumps({f: open(f).read() for f in glob.glob("*.yaml")}))' || echo '{}'`
CREATE TEMP TABLE files AS SELECT key AS name, value AS config FROM jsonb_each_text(:'files');
SELECT count(*) = 0 AS absent FROM files \gset

\if :absent
SELECT plan(1);
SELECT skip('SCHEDPG_DATA has no directory yunikorn');
\else
SELECT plan(16);

SELECT matches(pg_temp.load(config), '^22023 .* line \d+, key "groups": .*named group before it', name || ' is refused')
FROM files WHERE name = 'core-limit.yaml';

CREATE FUNCTION pg_temp.loads_twice(config text, partition text DEFAULT NULL) RETURNS boolean LANGUAGE sql AS $$
	SELECT sched_load_queues(config, partition);
	SELECT EXISTS (SELECT FROM sched_queues) AND pg_temp.survives_dump();
$$;
SELECT ok(pg_temp.loads_twice(config), name || ' loads, and its dump gives the same tables')
FROM files WHERE name <> 'core-limit.yaml' ORDER BY name;

SELECT ok(pg_temp.loads_twice(config, 'GPU'), 'a second partition') FROM files WHERE name = 'core-queues.yaml';
SELECT results_eq('SELECT path::text COLLATE "default" FROM sched_queues ORDER BY 1',
	ARRAY['root', 'root.production', 'root.test'], 'its root is implied');

SELECT sched_load_queues(config) FROM files WHERE name = 'core-queues.yaml' \gset
SELECT is(max::text, 'cpu=80, memory=800G', 'vcore becomes cpu') FROM sched_queues WHERE path = 'root.advertisement';
SELECT is(jsonb_array_length(limits), 2, 'the partition''s limits become the root''s') FROM sched_queues WHERE path = 'root';
SELECT is((sched_route('ann', '{sandbox}', 'sandbox')).queue, 'root.sandbox.ann', 'a user rule under a provided one');

SELECT sched_load_queues(config) FROM files WHERE name = 'authz-placement-rules.yaml' \gset
SELECT is((sched_route('sue', '{group-b}', attributes => '{"namespace": "dev"}')).queue, 'root.tenants.group-b.dev',
	'a tag rule under a fixed one');
\endif

SELECT * FROM finish();
ROLLBACK;
