-- A database that uses every feature. Its times are a century long, so that nothing lapses once it is frozen.
CREATE SCHEMA sched;
CREATE EXTENSION schedpg SCHEMA sched;

SELECT sched_grant(('level_' || level)::regrole, level) FROM unnest('{none, read, submit, operate, admin}'::text[]) level;

INSERT INTO sched_hosts (name, capacity, tags, attributes, reserved, overcommit)
SELECT 'h' || n, 'cpu=16, memory=64Gi', CASE WHEN n <= 4 THEN '{ssd}' ELSE '{}' END::text[],
       jsonb_build_object('rack', n % 3), 'memory=1Gi', '{"memory": 1.5}'
FROM generate_series(1, 6) n;
INSERT INTO sched_hosts (name, capacity, enabled) VALUES
    ('big1', 'tape=4', true), ('big2', 'tape=4', true), ('seats', 'seat=3', true), ('in repair', 'cpu=64', false);
INSERT INTO sched_devices (host, name, resource) SELECT 'h' || h, 'gpu' || g, 'gpu' FROM generate_series(1, 2) h, generate_series(0, 1) g;
INSERT INTO sched_shapes VALUES ('cpu=1, gpu=0.5', 'host.rack > 0', 2);
INSERT INTO sched_tags VALUES ('busy', 'avoid', 'tag-1', 'has much to do');
INSERT INTO sched_dynamic_tags VALUES ('busy', 'busy', 'host.instances > 5');
INSERT INTO sched_tag_policies VALUES ('shops', 'ssd', 'server.project == "shop"', 'require');
INSERT INTO sched_placement_groups (name, policy, topology, strict) VALUES
    ('replicas', 'apart', 'rack', true), ('close', 'together', 'rack', true), ('even', 'balanced', 'rack', true), ('loose', 'apart', NULL, false);
SELECT sched_load_policies('{"first-fit": {"taskDist": 1}, "max-min": {"taskDist": 5, "varCpuShare": 0.5}}');

CREATE FUNCTION not_last(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN host ->> 'name' <> 'h6';
CREATE FUNCTION count_hosts(server jsonb, hosts text[]) RETURNS jsonb LANGUAGE sql STABLE RETURN to_jsonb(cardinality(hosts));
CREATE FUNCTION rack_number(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql STABLE RETURN (host ->> 'rack')::float8;
CREATE FUNCTION as_rated(ratings float8[]) RETURNS float8[] LANGUAGE sql STABLE RETURN ratings;
SELECT sched_register_predicate('not-last', 'not_last', pre => 'count_hosts');
SELECT sched_register_priority('high-rack', 'rack_number', weight => 2, pre => 'count_hosts', reduce => 'as_rated');
SELECT sched_register_provider('picky', '{not-last}', '{high-rack, least-allocated}', '{"high-rack": 3}');

SELECT sched_load_queues('
partitions:
  - placementrules:
      - {name: provided}
      - {name: user, create: true, parent: {name: fixed, value: root.users}, filter: {type: deny, users: [guest]}}
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: users
            parent: true
            childtemplate: {resources: {max: {vcore: 60}}, maxapplications: 30}
          - name: teams
            resources: {max: {vcore: 10}}
            queues:
              - name: ml
                maxapplications: 5
                adminacl: ann
                properties: {application.sort.policy: fair}
                resources: {guaranteed: {vcore: 4}, max: {gpu: 3}}
                limits: [{users: ["*"], maxresources: {gpu: 2}}]');

SELECT sched_submit('db', 'cpu=2', count => 3, placement_groups => '{replicas}', provider => 'picky', owner => 'ann');
SELECT sched_submit('pair', 'cpu=1', count => 2, placement_groups => '{close}', attributes => '{"project": "shop"}', owner => 'ann');
SELECT sched_submit('web', 'cpu=500m, memory=1Gi', count => 3, placement_groups => '{even, loose}', prefer_tags => '{ssd}',
                    condition => 'host.rack >= 0', exclude_hosts => '{h6}', priority => 5, owner => 'ann');
SELECT sched_submit('train', 'cpu=2, gpu=2', queue => 'root.teams.ml', owner => 'ann', owner_groups => '{ml}', duration => '100 years');
SELECT sched_submit('infer', 'cpu=1, gpu=0.25', queue => 'root.teams.ml', owner => 'bob', provider => 'gpu');
SELECT sched_submit('held', 'cpu=1', hold => '100 years', owner => 'bob');
SELECT sched_submit('confirmed', 'cpu=1', hold => '100 years', owner => 'bob');
SELECT sched_confirm('confirmed');
SELECT sched_submit('adopted', 'cpu=1', hosts => '{h6}', force => true, options => '{"overrides": {"ssd": "cpu=2"}}', owner => 'bob');
SELECT sched_submit('grown', 'cpu=1', owner => 'bob');
SELECT sched_resize('grown', 'cpu=2', count => 2);
SELECT sched_submit('partial', 'seat=1', count => 5, min_count => 1, mode => 'wait', owner => 'bob');
SELECT sched_submit('backup', 'tape=1', count => 2, duration => '100 years', owner => 'bob');
SELECT sched_move('db', 2);
SELECT sched_move('grown', 1);
SET ROLE level_submit;
SELECT sched_submit('mine', 'cpu=1');
RESET ROLE;

CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('vms', mode => 'wait');
INSERT INTO vms SELECT n, 'cpu=1, memory=2Gi' FROM generate_series(1, 3) n;
INSERT INTO vms VALUES (4, 'fpga=1');
SELECT sched_move('vms/2');

CREATE TABLE pods (name text PRIMARY KEY, cores integer NOT NULL, node text, deleted boolean NOT NULL DEFAULT false);
CREATE FUNCTION pod_request(pod pods) RETURNS jsonb LANGUAGE sql STABLE
RETURN CASE WHEN NOT pod.deleted THEN jsonb_build_object('resources', format('cpu=%s', pod.cores), 'owner', 'cy') END;
INSERT INTO pods VALUES ('old', 1, 'h5', false), ('gone', 1, NULL, true);
SELECT sched_attach('pods', host_column => 'node', request => 'pod_request');
INSERT INTO pods VALUES ('new', 2);

SELECT sched_load_workload('[{"name": "index", "cpu": 1, "ram": 512, "watts": 20, "inst": 2}]');
SELECT sched_submit('left', 'cpu=1', mode => 'batch', owner => 'bob', gang => 'running', gang_size => 2);
SELECT sched_submit('right', 'cpu=1', mode => 'batch', owner => 'bob', gang => 'running', gang_size => 2);
SELECT sched_submit('launcher', 'cpu=1', mode => 'batch', owner => 'bob', gang => 'mpi', gang_size => 2);
SELECT sched_submit('huge', 'tape=4', count => 2, mode => 'batch', owner => 'bob', priority => 9);
SELECT sched_run('round-robin');
SELECT sched_submit('late', 'cpu=1', mode => 'batch', owner => 'bob');

-- As a restart without preloading leaves it: wanted and not running.
INSERT INTO sched_worker_rows VALUES ('score');

-- What users build on top.
CREATE TABLE budgets (team text PRIMARY KEY, amounts sched_resources NOT NULL DEFAULT 'cpu=1' CHECK (amounts <> 'cpu=13'));
CREATE INDEX ON budgets (amounts);
INSERT INTO budgets VALUES ('empty', ''), ('zero', 'cpu=0'), ('small', 'cpu=1m, example.com/dongle=1.5'),
    ('usual', 'cpu=8, memory=32Gi'), ('vast', 'memory=1000Ei');
INSERT INTO budgets SELECT 'wide', sum(sched_resources('volume-' || n, n)) FROM generate_series(1, 30) n;

-- The hash of a value decides where its row is stored.
CREATE TABLE sizes (amounts sched_resources) PARTITION BY HASH (amounts);
CREATE TABLE sizes_0 PARTITION OF sizes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE sizes_1 PARTITION OF sizes FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO sizes SELECT sched_resources('cpu', n) FROM generate_series(1, 8) n;

CREATE VIEW spending AS SELECT owner, sum(resources * placed) AS amounts FROM sched_jobs GROUP BY owner;
CREATE VIEW roomy AS SELECT * FROM sched_place('cpu=4', top => 3);
CREATE VIEW whereabouts AS SELECT * FROM sched_placements JOIN sched_host_usage USING (host);
CREATE FUNCTION waiting_jobs() RETURNS SETOF sched_jobs LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM sched_jobs WHERE state <> 'placed';
END;
CREATE FUNCTION jobs_of(who text) RETURNS SETOF sched_jobs LANGUAGE sql STABLE AS $$
    SELECT name, state, count, placed, resources, attributes, priority, queue, owner, reason, submitted_at FROM sched_jobs WHERE owner = who
$$;
CREATE FUNCTION launch(name text, amounts sched_resources) RETURNS SETOF sched_placement LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM sched_submit(name, amounts, owner => 'dee');
END;
CREATE FUNCTION tick() RETURNS SETOF sched_action LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM sched_run() WHERE action = 'placed';
END;
