-- One machine, the log's jobs, and the procedure that plays them. Times are the log's seconds.
LOAD 'schedpg';
CREATE EXTENSION schedpg;
SET synchronous_commit = off;
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET jit = off;
SET schedpg.history_keep = -1;
SELECT set_config(key, value, false) FROM jsonb_each_text(:'settings') \g /dev/null

INSERT INTO sched_hosts (name, capacity) VALUES ('machine', sched_resources('cpu', :processors));
INSERT INTO sched_queues (path, leaf, submit_acl, properties) VALUES ('root', false, '*', :'properties');
\if :queue_per_user
INSERT INTO sched_queues (path) SELECT format('root.u%s', n) FROM generate_series(1, :users) n;
\else
INSERT INTO sched_queues (path) VALUES ('root.default');
\endif

CREATE UNLOGGED TABLE jobs (id int PRIMARY KEY, submit bigint, run bigint, size bigint, estimate bigint, owner text, queue text);
CREATE INDEX ON jobs (submit, id);
CREATE UNLOGGED TABLE starts (id int, at bigint, ends bigint);
CREATE INDEX ON starts (ends, id);

-- Plays each second in which a job ends or arrives, from "since" up to but not including "until".
-- All of a second's ends and arrivals come before its cycle.
CREATE PROCEDURE play(since bigint, until bigint) LANGUAGE plpgsql AS $$
DECLARE
    waiting int := (SELECT count(*) FROM sched_jobs WHERE state = 'pending');
    next_end bigint := (SELECT min(ends) FROM starts WHERE ends >= since);
    next_arrival bigint := (SELECT min(submit) FROM jobs WHERE submit >= since);
    instant bigint;
    changed int;
BEGIN
    LOOP
        instant := least(next_end, next_arrival);
        EXIT WHEN instant IS NULL OR instant >= until;
        PERFORM set_config('schedpg.clock', to_timestamp(instant)::text, false);
        IF instant = next_end THEN
            PERFORM sched_release(id::text) FROM starts WHERE ends = instant;
        END IF;
        IF instant = next_arrival THEN
            SELECT count(*) INTO changed
            FROM (SELECT * FROM jobs WHERE submit = instant ORDER BY id) j
            LEFT JOIN sched_submit(id::text, sched_resources('cpu', size), mode => 'batch', owner => owner, queue => queue,
                                   duration => make_interval(secs => estimate)) ON true;
            waiting := waiting + changed;
            next_arrival := (SELECT min(submit) FROM jobs WHERE submit > instant);
        END IF;
        IF waiting > 0 THEN
            INSERT INTO starts
            SELECT job::int, instant, instant + (SELECT run FROM jobs WHERE id = job::int)
            FROM sched_run() WHERE action = 'placed';
            GET DIAGNOSTICS changed = ROW_COUNT;
            waiting := waiting - changed;
        END IF;
        next_end := (SELECT min(ends) FROM starts WHERE ends > instant);
        COMMIT;
    END LOOP;
END $$;

-- A year passes in seconds, which is too fast for autovacuum.
SELECT 'VACUUM (TRUNCATE false) ' || string_agg(tablename, ', ') AS vacuum
FROM pg_tables WHERE schemaname = 'public' AND tablename LIKE 'sched%' \gset
