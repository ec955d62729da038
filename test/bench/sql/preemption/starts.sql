-- Full hosts that run 20 jobs each, of four sizes and three priorities. Four teams hold more than their guarantees,
-- and a fifth holds nothing. A plain start asks for a resource that only some spare hosts have.
SET schedpg.preemption = on;
SET schedpg.preemption_delay = 0;
SET schedpg.stop_grace = 0;
INSERT INTO sched_hosts (name, capacity)
SELECT 'h' || n, 'cpu=20, memory=80Gi'::sched_resources FROM generate_series(1, size()) n
UNION ALL
SELECT 'spare' || n, 'slots=20' FROM generate_series(1, 50) n;
INSERT INTO sched_queues (path, guaranteed, submit_acl, properties)
SELECT 'root.team' || n, format('cpu=%s, memory=%sGi', 4 * size(), 16 * size())::sched_resources, '*',
       '{"priority.policy": "fence"}'
FROM generate_series(0, 4) n;

-- Victims do not wait again, so that each cycle has one job to serve.
CALL step('fill', $$
    SELECT sched_submit('j' || n, format('cpu=1, memory=%sGi', 1 + (hashint4(n) & 3))::sched_resources,
                        hosts => ARRAY['h' || 1 + n % size()], queue => 'root.team' || 1 + (hashint4(-n) & 3),
                        priority => abs(hashint4(n + 7777777) % 3), options => '{"restart": false}')
    FROM generate_series(($1 - 1) * size(), $1 * size() - 1) n $$, 20);
VACUUM ANALYZE;

CREATE SEQUENCE starts;
CREATE FUNCTION start(resources sched_resources, team integer, priority integer, victims integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    placed integer;
    others integer;
BEGIN
    PERFORM sched_submit('new' || nextval('starts'), resources, queue => 'root.team' || team,
                         priority => priority, mode => 'batch');
    SELECT count(*) FILTER (WHERE action = 'placed'), count(*) FILTER (WHERE action = 'preempted')
    INTO placed, others FROM sched_run();
    ASSERT placed = 1 AND others = victims, format('%s started, and %s were evicted', placed, others);
END $$;

CALL step('first', $$ SELECT start('cpu=1, memory=1Gi', 0, 0, 1) $$);
SELECT format('CALL step(%L, %L, %s)', label || ' ' || round, 'SELECT ' || call, size() / 100)
FROM generate_series(1, 5) round,
     (VALUES ('plain', $$ start('slots=1', 0, 0, 0) $$),
             ('priority', $$ start('cpu=1, memory=1Gi', 1, 5, 1) $$),
             ('reclaim', $$ start('cpu=1, memory=1Gi', 0, 0, 1) $$),
             ('wide', $$ start('cpu=4, memory=4Gi', 0, 0, 4) $$)) AS cases (label, call)
ORDER BY round \gexec

UPDATE sched_queues SET max = sched_resources('cpu', (SELECT count(*) FROM sched_jobs WHERE queue = path))
WHERE path = 'root.team2';
SELECT format('CALL step(%L, %L, %s)', 'max ' || round, $$ SELECT start('cpu=1, memory=1Gi', 2, 5, 1) $$,
              size() / 100)
FROM generate_series(1, 5) round \gexec

-- Many askers in one cycle, each of which is promised its room.
SET schedpg.stop_grace = '1h';
SELECT count(*) FROM generate_series(1, size() / 10) n,
     sched_submit('asker' || n, 'cpu=1, memory=1Gi', queue => 'root.team1', priority => 5, mode => 'batch');
CALL step('promises', $$
    SELECT expect(count(*) = size() / 10, 'each asker has a victim') FROM sched_run() WHERE action = 'preempted' $$);
SELECT expect(NOT EXISTS (SELECT FROM sched_check()), 'sched_check finds nothing');
