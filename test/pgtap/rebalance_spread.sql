-- The goal "spread" of sched_rebalance.
BEGIN;
SELECT no_plan();
\ir claims.psql

-- Starts that many instances of a job on one host, and leaves them free to move.
CREATE PROCEDURE put(job text, host text, resources sched_resources, count integer DEFAULT 1,
                     groups text[] DEFAULT NULL, options jsonb DEFAULT NULL, exclude_tags text[] DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    others text[];
BEGIN
    WITH disabled AS (UPDATE sched_hosts SET enabled = false WHERE enabled AND name <> host RETURNING name)
    SELECT array_agg(name) INTO others FROM disabled;
    PERFORM sched_submit(job, resources, count => count, placement_groups => groups, options => options,
                         exclude_tags => exclude_tags);
    UPDATE sched_hosts SET enabled = true WHERE name = ANY (others);
END $$;

-- A plan as job>host, with the wave unless it is the first.
CREATE FUNCTION moves(arguments text DEFAULT '') RETURNS text LANGUAGE sql
RETURN answer($$SELECT concat(job, '>', to_host, '@' || nullif(wave, 1)) FROM sched_rebalance('spread'$$
              || arguments || ') ORDER BY wave, job, to_host');

-- The measure that each wave must lower.
CREATE FUNCTION unevenness() RETURNS numeric LANGUAGE sql AS $$
    SELECT sum(part) FROM (
        SELECT (sum(amount ^ 2 / capacity) - sum(amount) ^ 2 / sum(capacity)) / avg(capacity) AS part
        FROM sched_host_usage AS u, unnest('{cpu,memory,gpu}'::text[]) AS resource,
             LATERAL (SELECT coalesce(u.used -> resource, 0)::numeric(60, 40), u.allocatable -> resource)
                  AS a (amount, capacity)
        WHERE enabled AND capacity > 0 GROUP BY resource) AS parts
$$;

-- Starts wave 1 and confirms it until no rows come, and returns the number of rounds.
CREATE FUNCTION settle(max_moves integer DEFAULT 50, options jsonb DEFAULT NULL) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    before numeric;
    jobs text[];
BEGIN
    FOR round IN 0..200 LOOP
        before := unevenness();
        jobs := ARRAY(SELECT DISTINCT job FROM sched_rebalance('spread', max_moves, options => options, apply => true)
                      WHERE wave = 1);
        IF jobs = '{}' THEN
            RETURN round;
        END IF;
        PERFORM sched_confirm(job) FROM unnest(jobs) AS job;
        IF unevenness() >= before THEN
            RAISE 'round % took the unevenness from % to %', round, before, unevenness();
        END IF;
    END LOOP;
    RAISE 'planning does not end';
END $$;

-- One resource

CALL fleet(8, 8, 8);
SELECT is(moves(), '', 'an idle fleet is even');
CALL put('web', 'a', 'cpu=2', 3);
SELECT is(moves(), 'web>b web>c', 'idle hosts take their share');
SELECT is(answer($$SELECT DISTINCT reason FROM sched_rebalance('spread')$$), 'unloads host "a"', 'with a reason');
SELECT is(moves(', 1'), 'web>b', 'max_moves bounds the plan');
SELECT is(moves($$, options => '{"max_per_host": 1}'$$), 'web>b web>c@2', 'a limit on a wave does not shorten it');
SELECT is(settle(), 1, 'one round does it');
SELECT is(cpus(), 'a=2 b=2 c=2', 'and the fleet is even');

CALL fleet(8, 8);
CALL put('small', 'a', 'cpu=1', 4);
CALL put('large', 'a', 'cpu=4');
SELECT is(moves(), 'large>b', 'one large move does what four small ones would');
SELECT is(moves($$, options => '{"movable": "server.name == \"small\""}'$$), 'small>b small>b small>b small>b',
          'unless it may not be made');

CALL fleet(8, 8);
CALL put('web', 'a', 'cpu=2', 2);
CALL put('db', 'b', 'cpu=2');
CALL put('nothing', 'a', '', 3);
SELECT is(moves(), '', 'no move only trades the places of two hosts, or carries nothing');

CALL fleet(8, 24);
CALL put('web', 'a', 'cpu=1', 8);
SELECT is(settle(), 1, 'hosts of different sizes');
SELECT is(cpus(), 'a=2 b=6', 'get the same share, and not the same amount');

CALL fleet(100, 5);
CALL put('web', 'a', 'cpu=4', 15);
SELECT is(moves(), '', 'no host is taken above the highest load that there was');

-- The floor

CALL fleet(1000, 1000);
CALL put('web', 'a', 'cpu=1', 510);
CALL put('db', 'b', 'cpu=1', 490);
SELECT is(moves(), '', 'a fleet that is nearly even is left alone');

CALL fleet(1e9, 1e9);
CALL put('web', 'a', 'cpu=1m', 10);
SELECT is(settle(), 1, 'instances of any smallness are spread');
SELECT is(cpus(), 'a=0.005 b=0.005', 'evenly');

CALL fleet(100);
INSERT INTO sched_hosts (name, capacity) SELECT 'n' || n, 'cpu=100' FROM generate_series(1, 2000) AS n;
CALL given($$sched_submit('base', 'cpu=50', count => 2001)$$);
CALL put('extra', 'n1500', 'cpu=1', 20);
SELECT is(answer($$SELECT concat_ws(',', count(*), count(DISTINCT to_host)) FROM sched_rebalance('spread')$$), '19,19',
          'one full host among very many is unloaded');

-- Several resources

CALL fleet(8, 8);
UPDATE sched_hosts SET capacity = 'cpu=16, memory=16Gi';
CALL put('sums', 'a', 'cpu=4, memory=512Mi', 2);
CALL put('cache', 'b', 'cpu=0.5, memory=4Gi', 2);
SELECT is(moves(), 'cache>a sums>b', 'hosts that are each full of another resource are mixed');

CALL fleet(8, 8);
UPDATE sched_hosts SET capacity = 'cpu=16, memory=16Gi';
CALL put('sums', 'a', 'cpu=4, memory=2Gi', 2);
CALL put('cache', 'b', 'cpu=2, memory=4Gi', 2);
SELECT is(moves(), 'cache>a sums>b', 'by a swap, where neither move gains alone');
SELECT is(moves(', 1'), '', 'which is not half made for lack of moves');
SELECT is(moves($$, options => '{"max_per_host": 1}'$$), '', 'or of room in the wave');
SELECT is(moves($$, options => '{"movable": "server.name == \"sums\""}'$$), '', 'or of leave to move');
INSERT INTO sched_hosts (name, capacity) VALUES ('c', 'cpu=1');
CALL put('nothing', 'a', '');
CALL given($$sched_move('nothing', host => 'c')$$);
SELECT is(moves($$, options => '{"max_per_host": 2}'$$), '', 'nor where an open move leaves room for only half');
SELECT is(settle(), 1, 'and it is not undone');

CALL fleet(16, 16, 16);
INSERT INTO sched_devices (host, name, resource, capacity)
SELECT host, 'gpu' || n, 'gpu', 1 FROM unnest('{a,c}'::text[]) AS host, generate_series(0, 3) AS n;
CALL put('train', 'a', 'gpu=1', 4);
SELECT is(moves(), 'train>c train>c', 'GPUs count among the hosts that have them');
SELECT is(settle(), 1, 'and the hosts without any cause no churn');

CALL fleet(16, 16);
UPDATE sched_hosts SET tags = '{fast}' WHERE name = 'b';
CALL put('web', 'a', 'cpu=2', 6, options => '{"overrides": {"fast": "cpu=1"}}');
SELECT is(settle(), 1, 'an instance counts as what it takes on each host');
SELECT is(cpus(), 'a=4 b=4', 'and does not move just to shrink');

CALL fleet(16, 16);
UPDATE sched_hosts SET tags = '{licensed}', capacity = 'cpu=16, gpu=2' WHERE name = 'b';
INSERT INTO sched_hosts (name, capacity, tags) VALUES ('c', 'gpu=2', '{other}');
CALL put('web', 'a', 'cpu=1', 2, options => '{"overrides": {"licensed": "gpu=2"}}');
SELECT is(moves(), '', 'nor to where it would fill a resource that is idle everywhere');

-- Hosts that count

CALL fleet(8, 8, 8, 8, 8);
CALL put('web', 'a', 'cpu=2', 4);
CALL put('db', 'b', 'cpu=2', 4);
UPDATE sched_hosts SET enabled = false WHERE name IN ('b', 'c');
INSERT INTO sched_windows (name, during, hosts) VALUES ('repairs', '(,)', '{d}');
SELECT is(moves(), 'web>e web>e', 'disabled and closed hosts neither give nor take');
UPDATE sched_windows SET hosts = '{a}';
SELECT is(moves(), '', 'however full they are');
DELETE FROM sched_windows;

CALL fleet(8, 8, 8);
CALL put('web', 'a', 'cpu=2', 4);
CALL put('db', 'b', 'cpu=2', 2);
SELECT is(moves($$, hosts => '{b}'$$), 'db>c', 'only the listed hosts are unloaded');
SELECT is(moves($$, hosts => '{}'$$), '', 'which may be none');

CALL fleet(8, 8, 8);
CALL put('web', 'a', 'cpu=2', 4, exclude_tags => '{old}');
CALL put('db', 'c', 'cpu=1');
UPDATE sched_hosts SET tags = '{old}' WHERE name = 'b';
SELECT is(settle(), 1, 'where the lightest host refuses, the next is taken');
SELECT is(placements('web') ~ ':b', false, 'and the request is obeyed');
SELECT is(cpus(), 'a=4 b=1 c=4', 'while other work uses the lightest');

CALL fleet(8, 8);
INSERT INTO sched_hosts (name, capacity, tags) SELECT 'n' || n, 'cpu=8', '{tied}' FROM generate_series(1, 300) AS n;
CALL given($$sched_submit('tied', 'cpu=2', count => 1200, require_tags => '{tied}')$$);
CALL put('web', 'a', 'cpu=1', 2);
SELECT is(moves(', 1'), 'web>b', 'many fuller hosts whose work is tied to them do not hide a move');

CALL fleet(8, 8);
CALL put('web', 'a', 'cpu=2', 4);
CALL given($$sched_move('web', 1)$$);
SELECT is(moves(), 'web>b', 'an open move counts as done');

-- Planning again

-- Hosts and instances of many sizes, some in groups, all crowded onto a third of the fleet.
CREATE PROCEDURE crowd(hosts integer, instances integer) LANGUAGE plpgsql AS $$
BEGIN
    CALL fleet(1);
    INSERT INTO sched_hosts (name, capacity, enabled)
    SELECT 'n' || n, format('cpu=%s, memory=%sGi', 8 << floor(random() * 3)::integer,
                            8 << floor(random() * 3)::integer)::sched_resources, n % 3 = 0
    FROM generate_series(1, hosts) AS n;
    PERFORM sched_submit('j' || n, format('cpu=%s, memory=%sGi', ceil(random() ^ 3 * 8), ceil(random() ^ 3 * 8))::sched_resources,
                         placement_groups => CASE WHEN random() < 0.5 THEN ARRAY['g' || n % 3] END, mode => 'try')
    FROM generate_series(1, instances) AS n;
    UPDATE sched_hosts SET enabled = true;
END $$;

INSERT INTO sched_placement_groups (name, policy, max_per_domain) SELECT 'g' || n, 'apart', 3 FROM generate_series(0, 2) AS n;

CREATE FUNCTION crowds_settle(crowds integer, options jsonb) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    settled integer := 0;
BEGIN
    FOR each IN 1..crowds LOOP
        CALL crowd(9, 30);
        settled := settled + (settle(50, options) > 0)::integer;
    END LOOP;
    RETURN settled;
END $$;

SELECT setseed(0.17);
SELECT is(crowds_settle(15, NULL), 15, 'each first wave lowers the measure by itself, and planning ends');
SELECT is(crowds_settle(15, '{"max_per_host": 1}'), 15, 'also where it is a small part of the plan');
SELECT books_balance();

SELECT FROM sched_jobs, sched_release(name);
DELETE FROM sched_hosts;
INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=8'), ('b', 'cpu=16'), ('c', 'cpu=8');
CALL put('web', 'a', 'cpu=2', 4);
SELECT is(moves(format(', options => %L', jsonb_build_object('destination', rule))), plan, 'spread where ' || rule)
FROM (VALUES ('host.name == "c"', 'web>c web>c'), ('host.name == "c" && source.name == "a"', 'web>c web>c'), ('false', ''))
     AS cases (rule, plan);

SELECT * FROM finish();
ROLLBACK;
