-- Seeded queues under every policy, judged by sched_explain_job, by claims and by sums over the placements.
BEGIN;
\ir cycle_helpers.psql
SELECT plan(9);
SELECT setseed(0.6), sched_load_policies('{"first-fit": {"taskDist": 0.2}, "max-min": {"taskDist": 1},
                                           "max-greedymins": {"taskDist": 3}}');
INSERT INTO sched_placement_groups (name, policy, topology)
VALUES ('apart', 'apart', NULL), ('even', 'balanced', 'rack'), ('near', 'together', 'rack');
INSERT INTO sched_queues (path, submit_acl, max, max_jobs)
VALUES ('root', '*', NULL, NULL), ('root.q0', NULL, NULL, NULL), ('root.q1', NULL, 'cpu=12', 4);
CREATE SEQUENCE names;
CREATE TEMP TABLE seen (action text);

CREATE FUNCTION pg_temp.pick(n integer) RETURNS integer RETURN floor(random() * n);

CREATE FUNCTION pg_temp.submit(gang text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	instances integer := 1 + pg_temp.pick(4);
BEGIN
	PERFORM sched_submit('j' || nextval('names'), format('cpu=%s, memory=%s', 1 + pg_temp.pick(5), pg_temp.pick(4))::sched_resources,
		count => instances, min_count => 1 + pg_temp.pick(instances), priority => pg_temp.pick(2),
		queue => 'root.q' || pg_temp.pick(2), attributes => jsonb_build_object('watts', pg_temp.pick(9)),
		require_tags => CASE pg_temp.pick(5) WHEN 0 THEN '{ssd}'::text[] END,
		condition => CASE pg_temp.pick(8) WHEN 0 THEN 'host.instances > 0' END,
		options => CASE pg_temp.pick(8) WHEN 0 THEN '{"overrides": {"ssd": "cpu=2"}}'::jsonb END,
		placement_groups => array_remove(ARRAY[('{apart, even, near}'::text[])[pg_temp.pick(10)]], NULL),
		duration => CASE pg_temp.pick(2) WHEN 0 THEN (1 + pg_temp.pick(5)) * interval '10min' END,
		gang => gang, gang_size => CASE WHEN gang IS NOT NULL THEN 2 END, mode => ('{wait, batch}'::text[])[1 + pg_temp.pick(2)]);
END $$;

-- Whether the quota of the job's queue has room for one more instance on this host.
CREATE FUNCTION pg_temp.within_quota(job sched_job_rows, host_tags text[]) RETURNS boolean LANGUAGE sql AS $$
	SELECT job.queue <> 'root.q1'
	    OR count(DISTINCT p.job) FILTER (WHERE p.job <> job.name) < 4
	       AND coalesce(sum(p.resources -> 'cpu'), 0)
	           + CASE WHEN job.options ? 'overrides' AND 'ssd' = ANY (host_tags) THEN 2 ELSE job.resources -> 'cpu' END <= 12
	FROM sched_placements p JOIN sched_jobs j ON j.name = p.job WHERE j.queue = 'root.q1'
$$;

-- Whether these pending jobs would start if they were submitted again as a claim. It changes nothing.
CREATE FUNCTION pg_temp.would_start(jobs sched_job_rows[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
	started boolean;
BEGIN
	PERFORM sched_release(name) FROM unnest(jobs);
	SELECT count(*) > 0 INTO started
	FROM unnest(jobs) j, sched_submit(j.name, j.resources, require_tags => j.require_tags, condition => j.condition,
		options => j.options, placement_groups => j.placement_groups, count => j.count, min_count => j.min_count,
		queue => j.queue, gang => j.gang, gang_size => j.gang_size, mode => 'try');
	RAISE 'undo';
EXCEPTION WHEN raise_exception THEN
	RETURN started;
END $$;

CREATE FUNCTION pg_temp.problems(policy text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	freed text[];
BEGIN
	PERFORM pg_temp.fleet(VARIADIC array_agg(format('cpu=%s, memory=9', 4 + pg_temp.pick(8)))) FROM generate_series(1, 9);
	UPDATE sched_hosts SET attributes = jsonb_build_object('rack', pg_temp.pick(3)),
	                       tags = CASE pg_temp.pick(2) WHEN 0 THEN '{ssd}'::text[] END;
	FOR turn IN 1..25 LOOP
		PERFORM pg_temp.submit(NULL) FROM generate_series(1, 3);
		PERFORM pg_temp.submit('g' || turn) FROM generate_series(1, 2 * pg_temp.pick(2));
		INSERT INTO seen SELECT action FROM sched_run(policy, nullif(pg_temp.pick(4), 0));

		-- Releases can leave a balanced group uneven.
		RETURN QUERY SELECT c::text FROM sched_check() c WHERE problem <> 'group';
		RETURN QUERY SELECT h.name || ' is overbooked' FROM sched_hosts h JOIN sched_placements p ON p.host = h.name
			GROUP BY h.name HAVING NOT sum(p.resources) <@ h.capacity;
		RETURN QUERY SELECT name || ' has part of its minimum' FROM sched_job_rows WHERE placed BETWEEN 1 AND min_count - 1;
		RETURN QUERY SELECT gang || ' has started in part' FROM sched_job_rows WHERE gang IS NOT NULL
			GROUP BY gang HAVING bool_or(placed > 0) AND bool_or(placed = 0);
		RETURN QUERY SELECT name || ' has no current reason' FROM sched_jobs
			WHERE state <> 'placed' AND coalesce(reason, '') !~ 'no room|fits nowhere|over quota|has 1 of 2';

		-- Hosts that the election has just freed are for the next cycle.
		freed := ARRAY(SELECT host FROM sched_events WHERE action = 'unreserved' AND host IS NOT NULL
		                  AND at >= (SELECT max(started_at) FROM sched_cycles));
		RETURN QUERY SELECT j.name || ' was left though it fits' FROM sched_job_rows j
			WHERE placed < count AND (placed > 0 OR min_count = 1 AND gang IS NULL)
			  AND EXISTS (SELECT FROM sched_explain_job(j.name) e WHERE ok AND e.host <> ALL (freed) AND pg_temp.within_quota(j, e.tags))
			  AND (duration IS NULL OR NOT EXISTS (SELECT FROM sched_reservations));
		RETURN QUERY SELECT coalesce(gang, name) || ' was left though a claim starts it' FROM sched_job_rows j
			WHERE placed = 0 AND freed = '{}'
			GROUP BY coalesce(gang, name) HAVING pg_temp.would_start(array_agg(j ORDER BY arrival));
		PERFORM sched_release(name) FROM (SELECT name FROM sched_jobs ORDER BY name) jobs WHERE pg_temp.pick(5) = 0;
	END LOOP;
END $$;

SELECT is_empty(format('SELECT pg_temp.problems(%L)', policy), policy)
FROM unnest('{score, first-fit, bin-packing, max-min, max-greedymins, taskDist, round-robin, rev-round-robin}'::text[]) policy;
SELECT cmp_ok(min(count), '>', 30::bigint, 'the runs placed, reserved and unreserved')
FROM (SELECT count(seen.action) FROM unnest('{placed, reserved, unreserved}'::text[]) wanted
      LEFT JOIN seen ON seen.action = wanted GROUP BY wanted) counts;

SELECT * FROM finish();
ROLLBACK;
