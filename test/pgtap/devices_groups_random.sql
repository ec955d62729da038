-- A seeded mix of verbs and changes. The shortcuts must give the plain answer, and no rule may break.
BEGIN;
SELECT no_plan();
\ir submitted.psql
SELECT setseed(0.4);

CREATE FUNCTION pg_temp.any_of(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(random() * cardinality(choices))];

INSERT INTO sched_hosts (name, capacity, attributes, tags)
SELECT 'h' || i, pg_temp.any_of('cpu=8', 'cpu=16', 'cpu=24'),
       jsonb_strip_nulls(jsonb_build_object('rack', nullif(i % 13, 0), 'zone', i % 3)), ARRAY['t' || i % 2]
FROM generate_series(1, 140) i;
INSERT INTO sched_devices (host, name, resource, capacity)
SELECT 'h' || i, 'g' || d, 'gpu', CASE WHEN i % 5 = 0 THEN d ELSE 1 END
FROM generate_series(1, 140) i, generate_series(1, i % 4) d;
INSERT INTO sched_placement_groups (name, policy, topology, strict, max_per_domain)
SELECT concat_ws('-', policy, topology, strict), policy, topology, strict,
    CASE WHEN policy = 'apart' AND topology = 'rack' THEN 2 ELSE 1 END
FROM unnest('{together,apart,balanced}'::text[]) policy, unnest('{rack,zone,NULL}'::text[]) topology,
    unnest('{t,f}'::boolean[]) strict;

CREATE FUNCTION pg_temp.any_request() RETURNS text LANGUAGE sql
RETURN format('%L, provider => %L, placement_groups => %L, options => %L',
              pg_temp.any_of('cpu=1', 'cpu=3') || pg_temp.any_of('', ', gpu=0.3', ', gpu=0.5', ', gpu=1', ', gpu=2', ', gpu=3.5'),
              pg_temp.any_of('default', 'pack', 'gpu', 'gpu'),
              ARRAY(SELECT name FROM sched_placement_groups WHERE random() < 0.07 ORDER BY name),
              pg_temp.any_of('{}', '{}', '{}', '{"overrides": {"t1": "gpu=0.25"}}'));

CREATE TEMP TABLE faults (step integer, what text);

DO $$
DECLARE
    request text;
    some_job text;
BEGIN
    FOR step IN 1..500 LOOP
        request := pg_temp.any_request();
        some_job := (SELECT name FROM sched_jobs ORDER BY md5(name || step) LIMIT 1);
        INSERT INTO faults SELECT step, request WHERE NOT pg_temp.paths_agree(request);
        BEGIN
            CASE floor(random() * 12)
            WHEN 0 THEN PERFORM sched_release(some_job) WHERE some_job IS NOT NULL;
            WHEN 1 THEN PERFORM sched_move(some_job), sched_confirm(some_job) WHERE some_job IS NOT NULL;
            WHEN 2 THEN PERFORM sched_resize(some_job, pg_temp.any_of('gpu=0.2', 'gpu=0.8', 'gpu=2')::sched_resources)
            WHERE some_job IS NOT NULL;
            WHEN 3 THEN UPDATE sched_devices SET enabled = NOT enabled WHERE host = 'h' || step % 140 AND name = 'g1';
            WHEN 4 THEN UPDATE sched_hosts SET enabled = NOT enabled WHERE name = 'h' || step % 140;
            WHEN 5 THEN UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('rack', step % 15)
                        WHERE name = 'h' || step % 140 AND name NOT IN (SELECT host FROM sched_placements);
            ELSE PERFORM pg_temp.submitted('j' || step, request || ', count => 3, min_count => 1');
            END CASE;
        EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' THEN
            NULL;
        END;
        IF step = 300 THEN
            INSERT INTO sched_shapes VALUES ('cpu=2, gpu=0.5', NULL, 3), ('cpu=4, gpu=2', 'host.zone == 1', 1),
                ('gpu=1', 'host.instances < 2', 1);
        END IF;
    END LOOP;
END $$;

SELECT is_empty('TABLE faults', 'the fast path gives the plain answers');
SELECT cmp_ok(count(*), '>', 100::bigint, 'much was placed on devices') FROM sched_placements WHERE devices <> '{}';
SELECT is_empty($$
    SELECT d.host, d.name FROM sched_devices d JOIN sched_placements p ON p.host = d.host AND d.name = ANY (p.devices)
    GROUP BY d.host, d.name
    HAVING sum(CASE WHEN cardinality(p.devices) = 1 THEN p.resources -> 'gpu' ELSE d.capacity END) > d.capacity
$$, 'no device is overbooked');
SELECT is_empty($$
    SELECT p.id FROM sched_placements p
    WHERE p.resources -> 'gpu' > (SELECT coalesce(sum(capacity), 0) FROM sched_devices
    WHERE host = p.host AND name = ANY (p.devices))
$$, 'every placement has devices enough');
SELECT is_empty('SELECT * FROM sched_check()', 'nothing is broken');

SELECT * FROM finish();
ROLLBACK;
