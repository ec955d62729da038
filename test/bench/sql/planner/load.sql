-- :hosts hosts in five zones. The first zone is empty and tagged, and a fifth of each other zone is.
-- Each case has room for :hosts / 5 instances, and not for two more.
INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT 'h' || n, format('cpu=64, memory=%sMi', 250000 + n)::sched_resources,
       CASE WHEN n % 5 = 0 THEN '{first}'::text[] ELSE '{}' END,
       jsonb_build_object('zone', n % 5, 'rack', n / 50)
FROM generate_series(0, :hosts - 1) n;
SELECT count(placed) AS full
FROM generate_series(0, :hosts - 1) n, sched_submit('full' || n, 'cpu=64', hosts => ARRAY['h' || n]) placed
WHERE n % 5 > 0 AND n / 5 % 5 > 0 \gset

INSERT INTO sched_placement_groups (name, policy, topology, max_per_domain)
VALUES ('apart', 'apart', NULL, 1), ('racks', 'apart', 'rack', 10), ('balanced', 'balanced', 'zone', 1),
       ('together', 'together', 'zone', 1);

CREATE TABLE cases (name text, cpu integer, tags text[], groups text[]);
INSERT INTO cases VALUES ('none', 40, '{first}', NULL), ('apart', 1, '{first}', '{apart}'), ('racks', 1, NULL, '{racks}'),
                         ('balanced', 40, NULL, '{balanced}'), ('together', 40, NULL, '{together}');

-- Milliseconds that the submit takes which starts the work, or is refused. Nothing stays.
-- The form is one 'job', a gang of 'like' jobs, or a gang of 'unlike' ones.
CREATE FUNCTION time_start(form text, case_name text, instances integer, fits boolean) RETURNS float8
LANGUAGE plpgsql AS $$
DECLARE
    given cases := (SELECT cases FROM cases WHERE name = case_name);
    jobs integer := CASE form WHEN 'job' THEN 1 ELSE instances END;
    began timestamptz;
    took interval;
BEGIN
    BEGIN
        FOR n IN 1..jobs LOOP
            began := clock_timestamp();
            PERFORM sched_submit('j' || n, format('cpu=%s, memory=%sMi', given.cpu,
                                                  CASE form WHEN 'unlike' THEN 100 + n ELSE 100 END)::sched_resources,
                                 count => instances / jobs, require_tags => given.tags, placement_groups => given.groups,
                                 gang => CASE WHEN jobs > 1 THEN 'gang' END, gang_size => CASE WHEN jobs > 1 THEN jobs END);
        END LOOP;
        took := clock_timestamp() - began;
        ASSERT fits AND (SELECT count(*) FROM sched_placements WHERE job LIKE 'j%') = instances, 'placed wrongly';
        RAISE 'take it back';
    EXCEPTION
        WHEN raise_exception THEN
        WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' THEN
            took := clock_timestamp() - began;
            ASSERT NOT fits, 'refused wrongly';
    END;
    RETURN 1000 * extract(epoch FROM took);
END $$;
VACUUM (FREEZE, ANALYZE);
