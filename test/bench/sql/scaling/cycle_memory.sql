-- For each kind of difference, one cycle over size() jobs that all differ in that way, on 2,000 hosts.
INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT 'h' || n, 'cpu=64, memory=256Gi', ARRAY['t' || n], jsonb_build_object('rack', n / 20, 'ip', '10.0.' || n)
FROM generate_series(1, 2000) n;
INSERT INTO sched_placement_groups (name, policy, topology) SELECT 'g' || n, 'apart', 'rack' FROM generate_series(1, size()) n;

SELECT format('CALL step(%L, %L, before => %L)', kind,
              format($$SELECT expect(count(*) = %s * size(), 'all that fits is placed')
                       FROM sched_run() WHERE action = 'placed'$$, placed),
              format($$SELECT sched_release(name) FROM sched_jobs;
                       SELECT FROM generate_series(0, size() - 1) n, sched_submit('p' || n, %s, mode => 'batch')$$, request))
FROM (VALUES
    ('like jobs', 1, $$'cpu=1'$$),
    ('own resources', 0, $$format('cpu=1, licence%s=1', n)::sched_resources$$),
    ('own conditions', 1, $$'cpu=1', condition => 'host.rack != ' || n$$),
    ('own conditions on use', 1, $$'cpu=1', condition => 'host.free.memory > ' || n$$),
    ('own excluded tags', 1, $$'cpu=1', exclude_tags => ARRAY['t' || n]$$),
    ('own preferred tags', 1, $$'cpu=1', prefer_tags => ARRAY['t' || n]$$),
    ('own projects', 1, $$'cpu=1', attributes => jsonb_build_object('project', 'p' || n)$$),
    ('own groups', 2, $$'cpu=1', count => 2, placement_groups => ARRAY['g' || n + 1]$$),
    ('own sizes', 1, $$format('cpu=1, memory=%sMi', n + 1)::sched_resources$$),
    ('own hosts', 1, $$'cpu=1', hosts => ARRAY['h' || 1 + n % 2000]$$),
    ('gangs of four', 1, $$'cpu=1', gang => 'g' || n / 4, gang_size => 4$$)) kinds (kind, placed, request) \gexec
