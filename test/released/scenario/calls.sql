-- A call of every function and each kind of write, one a line. Each is tried alone on the database of fill.sql.
SELECT sched_eval('1 < 2'), sched_resources('cpu', 2) + 'cpu=1'
SELECT * FROM sched_place('cpu=1', provider => 'picky')
SELECT * FROM sched_explain('gpu=0.5', provider => 'gpu')
SELECT * FROM sched_explain_job('huge')
SELECT * FROM sched_check() WHERE problem NOT LIKE '%worker%'
SELECT * FROM sched_route('eve')
SELECT sched_dump_queues()
SELECT * FROM sched_next_policy()
SELECT bytes >= 0 FROM sched_copy_stats()
SELECT * FROM sched_submit('new', 'cpu=1, gpu=0.5', queue => 'root.teams.ml', owner => 'bob')
SELECT * FROM sched_submit('new', 'cpu=1', mode => 'batch')
SELECT * FROM sched_submit('held', 'cpu=1', hold => '100 years', owner => 'bob')
SELECT * FROM sched_resize('pair', 'cpu=2')
SELECT * FROM sched_move('held')
SELECT * FROM sched_confirm('db')
SELECT * FROM sched_revert('db')
SELECT sched_release('train')
SELECT sched_load_workload('[{"name": "solve", "cpu": 1, "ram": 512}]')
SELECT * FROM sched_drain('h1')
SELECT * FROM sched_drain('h2', lost => true)
SELECT * FROM sched_run()
SELECT sched_start_worker() > 0
SELECT sched_stop_worker()
CREATE TABLE more (id integer PRIMARY KEY, resources text, host text); INSERT INTO more VALUES (1, 'cpu=1'); SELECT sched_attach('more')
SELECT sched_detach('vms')
SELECT sched_register_predicate('again', 'not_last')
SELECT sched_register_priority('again', 'rack_number')
SELECT sched_register_provider('again', '{}', '{low-load}')
SELECT sched_register_provider('again', '{}', '{}'), sched_unregister('provider', 'again')
SELECT sched_load_queues(sched_dump_queues())
SELECT sched_sweep_queues()
SELECT sched_load_policies('{"bin-packing": {"taskDist": 10}}')
SELECT sched_rebuild()
SELECT sched_grant('level_none', 'read')
INSERT INTO sched_hosts (name, capacity) VALUES ('h7', 'cpu=1')
UPDATE sched_hosts SET capacity = 'cpu=32, memory=64Gi' WHERE name = 'h1'
DELETE FROM sched_hosts WHERE name = 'in repair'
INSERT INTO sched_tags (name) VALUES ('new')
INSERT INTO sched_dynamic_tags VALUES ('new', 'new', 'host.rack > 1')
INSERT INTO sched_tag_policies VALUES ('new', 'ssd', 'server.project == "lab"', 'avoid')
INSERT INTO sched_devices (host, name, resource) VALUES ('h3', 'gpu0', 'gpu')
INSERT INTO sched_shapes VALUES ('gpu=1')
INSERT INTO sched_placement_groups (name, policy) VALUES ('new', 'apart')
INSERT INTO sched_queues (path) VALUES ('root.new')
INSERT INTO sched_queue_rules (position, rule) VALUES (9, 'provided')
INSERT INTO sched_policies (name, task_dist) VALUES ('bin-packing', 10)
INSERT INTO vms VALUES (9, 'cpu=1') RETURNING host
UPDATE vms SET resources = 'cpu=2' WHERE id = 1
UPDATE vms SET host = 'h6' WHERE id = 3
DELETE FROM vms
TRUNCATE vms
DROP TABLE vms
UPDATE pods SET deleted = NOT deleted
ALTER TABLE pods RENAME cores TO cpus
