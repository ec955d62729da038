-- Under the worker and beside size() others, an urgent job shares a limit, a group or a host with a stream of claims.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64' FROM generate_series(1, 1000) n;
\ir common/two_queues.sql
INSERT INTO sched_placement_groups (name, policy) VALUES ('g', 'apart');
SELECT FROM generate_series(1, size()) n, sched_submit('p' || n, 'gpu=1', queue => 'root.free', mode => 'batch');
SELECT sched_start_worker();

SELECT format('CALL step(%L, %L, 5, until => %L, meanwhile => %L)', 'start beside claims on ' || shared,
              format($$SELECT sched_submit(%L || $1, 'cpu=1', priority => 1000, mode => 'batch', %s)$$, shared, request),
              format('EXISTS (SELECT FROM sched_placements WHERE job = %L || $1)', shared),
              format($$SELECT sched_release('rival'); SELECT sched_submit('rival', 'cpu=1', %s)$$, request))
FROM (VALUES ('other hosts', $$queue => 'root.free'$$),
             ('its limit', $$queue => 'root.limited'$$),
             ('its group', $$queue => 'root.free', placement_groups => '{g}'$$),
             ('its host', $$queue => 'root.free', hosts => '{h7}'$$)) kinds (shared, request) \gexec
