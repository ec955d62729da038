-- One example of each message about amounts, hosts, requests, plugins, claims, attached tables, devices, groups, queues
-- and rights.
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned

-- Amounts
SELECT 'cpu'::text::sched_resources;
SELECT 'cpu=many'::text::sched_resources;
SELECT 'memory=100m'::text::sched_resources;
SELECT 'memory=4000m'::text::sched_resources;
SELECT 'cpu=1, CPU=2'::text::sched_resources;
SELECT 'cpu=1e30'::text::sched_resources;
SELECT 'cpu=1e23'::sched_resources * 1000;
SELECT 'cpu=1'::sched_resources * -1;
SELECT sched_resources('two words', 1);
SELECT sched_resources(repeat('x', 1000), 1);
SELECT string_agg('r' || n || '=1', ',')::sched_resources FROM generate_series(1, 2000) AS n;
SELECT repeat('cpu=1,', 1000000)::sched_resources;
SELECT '[]'::jsonb::sched_resources;
SELECT '{"cpu": true}'::jsonb::sched_resources;

-- Hosts
INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=4'), ('b', 'cpu=4');
INSERT INTO sched_hosts (name, capacity) VALUES ('', 'cpu=4');
INSERT INTO sched_hosts (name, capacity) VALUES (repeat('x', 300), 'cpu=4');
UPDATE sched_hosts SET capacity = 'memory=9Pi';
UPDATE sched_hosts SET tags = '{NULL}';
UPDATE sched_hosts SET tags = ARRAY(SELECT generate_series(1, 2000)::text);
UPDATE sched_hosts SET attributes = '[]';
UPDATE sched_hosts SET attributes = jsonb_build_object('log', repeat('x', 2000000));
UPDATE sched_hosts SET overcommit = '{"cpu": -1}';
UPDATE sched_hosts SET overcommit = '{"cpu": 1, "CPU": 2}';
INSERT INTO sched_tags (name, default_strategy) VALUES ('ssd', 'like');

-- Requests
SELECT sched_place(hosts => '{z}');
SELECT sched_place(provider => 'best');
SELECT sched_place(top => -1);
SELECT sched_place(condition => 'host.rack ==');
SELECT sched_place(require_tags => ARRAY(SELECT generate_series(1, 2000)::text));
SELECT sched_place(options => '{"override": {}}');
SELECT sched_place(options => '{"overrides": 1}');

-- Plugins
CREATE FUNCTION echo(host jsonb, server jsonb) RETURNS jsonb LANGUAGE sql STABLE RETURN server -> 'echo';
CREATE FUNCTION rating(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql STABLE RETURN (server ->> 'rating')::float8;
CREATE FUNCTION scores(float8[]) RETURNS float8[] LANGUAGE sql STABLE RETURN $1[1:$1[1]::integer];
CREATE FUNCTION fickle(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql RETURN random() < 0.5;
CREATE FUNCTION pg_temp.fleeting(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN true;
CREATE FUNCTION meddle(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN sched_release('web') = 0;
SELECT sched_register_predicate('echo', 'echo'), sched_register_priority('rating', 'rating', reduce => 'scores'),
       sched_register_predicate('meddle', 'meddle');
SELECT sched_register_provider('echo', '{echo}', '{}'), sched_register_provider('rating', '{}', '{rating}'),
       sched_register_provider('meddle', '{meddle}', '{}');
SELECT sched_register_predicate('no_underscores', 'echo');
SELECT sched_register_predicate('hypervisor', 'echo');
SELECT sched_register_predicate('mine', 'missing');
SELECT sched_register_predicate('mine', 'scores');
SELECT sched_register_predicate('mine', 'rating');
SELECT sched_register_predicate('mine', 'fickle');
SELECT sched_register_predicate('mine', 'pg_temp.fleeting');
SELECT sched_register_provider('mine', '{missing}', '{}');
SELECT sched_register_provider('mine', '{}', '{}', '{"rating": 2}');
SELECT sched_register_provider('mine', '{}', '{rating}', '{"rating": -2}');
SELECT sched_unregister('predicate', 'echo');
SELECT sched_place(provider => 'echo', attributes => '{"echo": {}}');
SELECT sched_place(provider => 'echo', attributes => '{"echo": {"ok": true, "fits": "all"}}');
SELECT sched_place(provider => 'rating', attributes => '{"rating": "NaN"}');
SELECT sched_place(provider => 'rating', attributes => '{"rating": 1}');
SELECT sched_place(provider => 'rating', attributes => '{"rating": 101}');
SELECT sched_place(provider => 'meddle');

-- Submitting
SELECT host FROM sched_submit('web', 'cpu=2');
SELECT sched_submit('web', 'cpu=3');
SELECT sched_submit('big', 'cpu=5');
SELECT sched_submit('pair', 'cpu=3', count => 2);
SELECT sched_submit('j', 'cpu=3', hosts => '{a}');
SELECT sched_submit(NULL);
SELECT sched_submit('j', count => 0);
SELECT sched_submit('j', count => 2000000);
SELECT sched_submit('j', min_count => 2);
SELECT sched_submit('j', mode => 'soon');
SELECT sched_submit('j', hold => '-1 s');
SELECT sched_submit('j', gang => 'crew');
SELECT sched_submit('j', force => true);
SELECT sched_submit('j', 'memory=8Pi', count => 2, hosts => '{a}', force => true);

-- Changing a job
SELECT sched_resize('unknown', 'cpu=1');
SELECT sched_resize('web', 'cpu=5');
SELECT sched_move('web', 2);
SELECT sched_move('web', host => 'a');
SELECT sched_move('web', exclude_hosts => ARRAY(SELECT host FROM sched_host_usage));
SELECT host, state FROM sched_move('web');
SELECT sched_move('web');
SELECT sched_resize('web', 'cpu=1');
DELETE FROM sched_hosts WHERE name = 'a';
SELECT host, pg_sleep(0.01) FROM sched_submit('brief', hold => '1 ms');
SELECT sched_confirm('brief');

-- Attached tables
CREATE TABLE vms (id integer PRIMARY KEY, request jsonb, host text);
CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE RETURN vm.request;
CREATE TABLE keyless (resources sched_resources, host text);
CREATE UNLOGGED TABLE unlogged (LIKE vms INCLUDING ALL);
SELECT sched_attach('keyless');
SELECT sched_attach('unlogged');
SELECT sched_attach('vms');
SELECT sched_attach('vms', 'id', 'vm_request');
SELECT sched_detach('vms');
\set SHOW_CONTEXT errors
INSERT INTO vms VALUES (7, '{}', 'retired');
SELECT sched_attach('vms', request => 'vm_request');
UPDATE vms SET request = '{"count": 2}';
SELECT sched_attach('vms', request => 'vm_request');
DELETE FROM vms;
\set SHOW_CONTEXT never
SELECT sched_attach('vms', request => 'vm_request');
SELECT sched_attach('vms', request => 'vm_request');
INSERT INTO vms VALUES (1, '{"count": 2}');
INSERT INTO vms VALUES (1, '{"require_tags": [[]]}');
INSERT INTO vms VALUES (1, '{"resources": "cpu=1"}');
UPDATE vms SET id = 2;
SELECT sched_resize('vms/1', 'cpu=2');
SELECT host FROM sched_submit('vms/2');
INSERT INTO vms VALUES (2, '{}');

-- Devices
INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('g', 'cpu=8', '{"rack": "r1"}');
INSERT INTO sched_devices (host, name, resource) VALUES ('g', 'gpu0', 'gpu'), ('g', 'gpu1', 'gpu');
INSERT INTO sched_devices (host, name, resource) VALUES ('z', 'gpu0', 'gpu');
INSERT INTO sched_devices (host, name, resource) VALUES ('g', 'core0', 'cpu');
INSERT INTO sched_devices (host, name, resource, capacity) VALUES ('g', 'gpu2', 'gpu', 0);
INSERT INTO sched_shapes (resources, weight) VALUES ('gpu=1', -1);
SELECT devices FROM sched_submit('infer', 'gpu=0.6', count => 2);
SELECT sched_submit('j', 'gpu=0.5', hosts => '{g}');
DELETE FROM sched_devices WHERE name = 'gpu0';

-- Placement groups
INSERT INTO sched_placement_groups (name, policy) VALUES ('db', 'spread');
INSERT INTO sched_placement_groups (name, policy, max_skew) VALUES ('db', 'apart', 2);
INSERT INTO sched_placement_groups (name, policy, max_per_domain) VALUES ('db', 'apart', 0);
SELECT sched_place(placement_groups => '{db}');
INSERT INTO sched_placement_groups (name, policy, topology, max_per_domain) VALUES ('db', 'apart', 'rack', 2);
SELECT host FROM sched_submit('replicas', count => 2, placement_groups => '{db}');
SELECT sched_submit('j', placement_groups => '{db}', hosts => '{g}');
UPDATE sched_placement_groups SET max_per_domain = 1;
DELETE FROM sched_placement_groups;

-- Queues
INSERT INTO sched_queues (path) VALUES ('ml');
INSERT INTO sched_queues (path) VALUES ('root.eng.ml');
INSERT INTO sched_queues (path, max) VALUES ('root', 'cpu=4');
INSERT INTO sched_queues (path, max) VALUES ('root.eng', 'cpu=4'), ('root.eng.ml', 'cpu=8');
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.ml', 'ann bo cy');
INSERT INTO sched_queues (path, limits) VALUES ('root.ml', '[{"user": "ann"}]');
INSERT INTO sched_queues (path, max, max_jobs, submit_acl) VALUES ('root.ml', 'cpu=2', 1, 'ann');
INSERT INTO sched_queue_rules (position, rule) VALUES (1, 'group');
INSERT INTO sched_queue_rules (position, rule, value) VALUES (1, 'fixed', 'root.web');
SELECT sched_submit('j', owner => 'ann');
SELECT sched_submit('j', owner => 'bo', queue => 'root.ml');
SELECT sched_submit('j', 'cpu=3', owner => 'ann', queue => 'root.ml');
SELECT host FROM sched_submit('train', 'cpu=1', hosts => '{g}', owner => 'ann', queue => 'root.ml');
SELECT sched_submit('j', owner => 'ann', queue => 'root.ml');
DELETE FROM sched_queues;
SELECT sched_load_queues('');
SELECT sched_load_queues(E'partitions:\n\t- queues: []');
SELECT sched_load_queues('partitions: [{queues: [{name: ml, submitACL: ann}]}]');
SELECT sched_load_queues('partitions: [{queues: [{name: ml, resources: {max: {memory: 1.5Gi}}}]}]');
SELECT sched_load_queues('partitions: [{name: gpu, queues: []}]');
SELECT sched_release('train');
DELETE FROM sched_queues;

-- Rights
CREATE ROLE regress_tenant;
SELECT sched_grant('regress_tenant', 'root');
SELECT sched_grant(NULL, 'read');
SELECT sched_grant('regress_tenant', 'submit');
SET ROLE regress_tenant;
SELECT sched_submit('j', owner => 'another');
SELECT sched_grant('regress_tenant', 'admin');
RESET ROLE;
DROP OWNED BY regress_tenant;
DROP ROLE regress_tenant;
