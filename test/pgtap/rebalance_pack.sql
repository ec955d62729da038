-- The goal "pack" of sched_rebalance.
BEGIN;
SELECT no_plan();
\ir claims.psql

-- Replaces the fleet. Each argument is a host's capacity and then its instances, separated by "|".
-- The hosts are a, b, c..., and the jobs on a are a1, a2... An instance may end in "@group".
CREATE PROCEDURE scene(VARIADIC hosts text[]) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sched_release(name) FROM sched_jobs;
    DELETE FROM sched_hosts;
    INSERT INTO sched_hosts (name, capacity)
    SELECT chr(96 + n::integer), split_part(host, '|', 1)::sched_resources
    FROM unnest(hosts) WITH ORDINALITY AS h (host, n);
    PERFORM FROM unnest(hosts) WITH ORDINALITY AS h (host, n),
                 unnest((string_to_array(host, '|'))[2:]) WITH ORDINALITY AS i (instance, m),
                 sched_submit(chr(96 + n::integer) || m, split_part(instance, '@', 1)::sched_resources,
                              hosts => ARRAY[chr(96 + n::integer)], force => true,
                              placement_groups => string_to_array(trim(split_part(instance, '@', 2)), ','));
END $$;

-- A plan as job>host, with the wave unless it is the first.
CREATE FUNCTION moves(arguments text DEFAULT '') RETURNS text LANGUAGE sql
RETURN answer($$SELECT concat(job, '>', to_host, '@' || nullif(wave, 1)) FROM sched_rebalance('pack'$$
              || arguments || ') ORDER BY wave, job, to_host');

CREATE FUNCTION in_use() RETURNS integer LANGUAGE sql RETURN (SELECT count(DISTINCT host) FROM sched_placements);

CREATE FUNCTION planned(max_moves integer DEFAULT 50) RETURNS integer LANGUAGE sql
RETURN (SELECT count(DISTINCT from_host) FROM sched_rebalance('pack', max_moves) WHERE reason LIKE 'empties%');

-- Starts wave 1 and confirms it until no rows come, and returns the number of hosts that were emptied.
CREATE FUNCTION settle(max_moves integer DEFAULT 50, options jsonb DEFAULT NULL) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    before integer := in_use();
    jobs text[];
BEGIN
    FOR round IN 1..100 LOOP
        jobs := ARRAY(SELECT DISTINCT job FROM sched_rebalance('pack', max_moves, options => options, apply => true)
                      WHERE wave = 1);
        IF jobs = '{}' THEN
            RETURN before - in_use();
        END IF;
        PERFORM sched_confirm(job) FROM unnest(jobs) AS job;
    END LOOP;
    RAISE 'there is still a plan after 100 rounds';
END $$;

INSERT INTO sched_placement_groups (name, policy, strict) VALUES ('pair', 'apart', true), ('soft', 'apart', false);

-- Which hosts are emptied.
SELECT is(moves(), '', 'a fleet without hosts has no plan');

CALL scene('cpu=8 | cpu=2 | cpu=2', 'cpu=8 | cpu=3', 'cpu=8');
SELECT is(moves(), 'b1>a', 'the host that takes fewest moves is emptied, and the idle one takes nothing');
SELECT is(answer($$SELECT reason FROM sched_rebalance('pack')$$), 'empties host "b"', 'the reason names the host');
SELECT is(moves($$, hosts => '{a}'$$), 'a1>b a2>b', 'only a listed host is emptied');
SELECT is(moves($$, 1, hosts => '{a}'$$), '', 'a host is emptied wholly or left alone');
SELECT is(moves($$, options => '{"movable": "server.resources.cpu < 3"}'$$), 'a1>b a2>b', 'a host is left if its work must stay');

CALL scene('cpu=8 | cpu=3', 'cpu=8 | cpu=1');
SELECT is(moves(), 'b1>a', 'for as many moves, the lighter host is emptied');

CALL scene('cpu=8 | cpu=5', 'cpu=8 | cpu=5', 'cpu=8 | cpu=5', 'cpu=64');
SELECT is(moves(), '', 'a plan that empties no host is empty, though the room would add up');

CALL scene('cpu=4 | cpu=1 | cpu=1', 'cpu=4 | cpu=1 | cpu=2', 'cpu=8 | cpu=1');
SELECT is(moves(), 'a1>c a2>c b1>c b2>c', 'two small hosts are emptied rather than a large one');
SELECT is(planned(1), 1, 'unless the moves are too few for that');

CALL scene('cpu=8 | cpu=1', 'cpu=8 | cpu=2 | cpu=2');
UPDATE sched_hosts SET enabled = false WHERE name = 'b';
SELECT is(moves(), 'b1>a b2>a', 'a disabled host can be emptied, and takes nothing');

CALL scene('cpu=1 | cpu=0', 'cpu=1 | cpu=0 | cpu=0');
SELECT is(moves(), 'a1>b', 'instances that ask for nothing are packed too');

-- Pushing others aside.
CALL scene('cpu=8 | cpu=4', 'cpu=8 | cpu=4 | cpu=2', 'cpu=8 | cpu=6');
SELECT is(moves($$, hosts => '{a}'$$), 'b2>c a1>b@2', 'an instance on a host that is not listed makes way');
SELECT is(answer($$SELECT reason FROM sched_rebalance('pack', hosts => '{a}') WHERE wave = 1$$),
          'makes room on host "b"', 'and its reason says so');
SELECT is(moves($$, 1, hosts => '{a}'$$), '', 'that move counts towards max_moves');
SELECT is(moves($$, hosts => '{a}', options => '{"movable": "server.resources.cpu > 2"}'$$), '',
          'an instance that must stay does not make way');

CALL scene('cpu=8 | cpu=4 @pair', 'cpu=8 | cpu=1 @pair | cpu=3', 'cpu=8 | cpu=7');
SELECT is(moves($$, hosts => '{a}'$$), 'b1>c a1>b@2', 'a member of the same group makes way');

CALL scene('cpu=8 | cpu=4 @soft', 'cpu=8 | cpu=1 @soft | cpu=3', 'cpu=8 | cpu=7');
SELECT is(moves($$, hosts => '{a}'$$), 'b1>c a1>b@2', 'as does one of a soft group');

CALL scene('cpu=8 | cpu=1 @soft', 'cpu=8 | cpu=1 @soft');
SELECT is(moves(), '', 'no host is emptied at the cost of a soft group');

CALL scene('cpu=8 | cpu=5', 'cpu=8 | cpu=3 | cpu=3', 'cpu=8 | cpu=5 | cpu=1', 'cpu=8 | cpu=7');
SELECT is(moves($$, hosts => '{a}'$$), 'c2>d b1>c@2 a1>b@3', 'one that makes way can push another');

-- Hosts that are each full of another resource: 10 of one kind and 10 of the other. Only the smaller
-- instances fit another host as it is.
CALL scene(VARIADIC '{}');
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'x=24, y=24' FROM generate_series(1, 20) AS n;
SELECT count(*) AS instances
FROM generate_series(1, 20) AS n, unnest('{1, 2, 4, 4, 4, 8}'::integer[]) WITH ORDINALITY AS u (size, m),
     sched_submit(concat('j', n, '-', m),
                  format(CASE n % 2 WHEN 0 THEN 'x=%s, y=%s' ELSE 'y=%s, x=%s' END, size, size / 4.0)::sched_resources,
                  hosts => ARRAY['h' || n], force => true) \gset
SELECT cmp_ok(planned(200), '>=', 7, 'exchanges mix hosts that are full of different resources; 8 is the bound');
SELECT cmp_ok(settle(200), '>=', 7, 'and planning again after each wave gets as far');
SELECT books_balance();

-- Shared devices, where the amounts of a host do not tell what fits.
CALL scene('cpu=8', 'cpu=8', 'cpu=8');
INSERT INTO sched_devices (host, name, resource)
SELECT name, 'gpu' || n, 'gpu' FROM sched_hosts, generate_series(0, 1) AS n;
CALL given($$sched_submit('a1', 'gpu=1', hosts => '{a}', force => true)$$,
           $$sched_submit('b1', 'gpu=0.7', hosts => '{b}', force => true)$$,
           $$sched_submit('b2', 'gpu=0.4', hosts => '{b}', force => true)$$,
           $$sched_submit('c1', 'gpu=0.6', hosts => '{c}', force => true)$$,
           $$sched_submit('c2', 'gpu=0.6', hosts => '{c}', force => true)$$);
SELECT is(moves($$, hosts => '{a}'$$), 'b2>c a1>b@2', 'a device is cleared for an instance that needs all of it');
SELECT is(settle(), 1, 'and the plan can be carried out');

-- An instance can be smaller on another host.
CALL scene('cpu=8', 'cpu=4 | cpu=1');
UPDATE sched_hosts SET tags = '{fast}' WHERE name = 'b';
CALL given($$sched_submit('a1', 'cpu=8', options => '{"overrides": {"fast": "cpu=3"}}', hosts => '{a}', force => true)$$);
SELECT is(moves(), 'a1>b', 'an override is taken into account');

-- Planning again while a host is half emptied.
CALL scene('cpu=8 | cpu=1 | cpu=1 | cpu=1', 'cpu=8 | cpu=1 | cpu=1 | cpu=1 | cpu=1');
CALL given($$sched_rebalance('pack', apply => true, options => '{"max_per_host": 1}')$$);
SELECT is(answer($$SELECT from_host FROM sched_rebalance('pack')$$), 'a a', 'an open move counts as done');
CALL given($$sched_placements AS p, sched_confirm(p.job) WHERE p.state = 'arriving'$$);
SELECT is(settle(options => '{"max_per_host": 1}') || ' ' || cpus(), '1 b=7', 'the host is finished, a move at a time');

CALL scene('cpu=8 | cpu=4', 'cpu=8 | cpu=4', 'cpu=8 | cpu=6 | cpu=2');
CALL given($$sched_move('c2', host => 'b')$$, $$sched_confirm('c2')$$);
SELECT is(moves($$, hosts => '{a}'$$), '', 'the instance that has just moved is not pushed back');

-- Both a1 and b1 would fit c if c1 left first. But then c is idle, and the next plan gives it nothing.
CALL scene('cpu=5 | cpu=5', 'cpu=5 | cpu=5', 'cpu=10 | cpu=6', 'cpu=7 | cpu=1');
SELECT is(planned(), 1, 'no wave leaves a host idle that a later one needs');
SELECT is(settle(), 1, 'so planning again empties as many hosts');

-- A fleet with devices, pools and groups by rack, whose moves cannot be made in just any order.
CALL scene(VARIADIC '{}');
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, 'cpu=32', jsonb_build_object('rack', 'r' || n % 4) FROM generate_series(1, 24) AS n;
INSERT INTO sched_devices (host, name, resource)
SELECT name, 'gpu' || n, 'gpu' FROM sched_hosts, generate_series(0, 3) AS n;
INSERT INTO sched_pools (name, resource, capacity, topology, domain)
SELECT 'power' || n, 'watts', 300, 'rack', 'r' || n FROM generate_series(0, 3) AS n;
INSERT INTO sched_placement_groups (name, policy, topology)
SELECT 'g' || n, 'apart', 'rack' FROM generate_series(1, 50) AS n;
SELECT count(*) AS instances
FROM generate_series(1, 50) AS n,
     sched_submit('j' || n, format('cpu=%s, gpu=%s, watts=10', 1 + n % 7, 0.2 + n * 7 % 9 / 10.0)::sched_resources,
                  count => 2, placement_groups => ARRAY['g' || n]) \gset
SELECT in_use() - ceil(sum(resources -> 'gpu') / 4)::integer AS bound FROM sched_placements \gset
SELECT cmp_ok(planned(1000), '>=', :bound - 1, 'such a fleet is packed to within a host of the bound');
SELECT is(moves(', 1000'), moves(', 1000'), 'the answer repeats');
SELECT cmp_ok(settle(10), '>=', :bound - 1, 'also by plans of ten moves');
SELECT books_balance();

CALL scene('units=9000000000000000 | units=8999999999999999.999', 'units=1 | units=0.001');
SELECT is(moves(), 'b1>a', 'the last thousandth of a huge amount is room');

CALL scene('cpu=8 | cpu=4', 'cpu=8 | cpu=2', 'cpu=8 | cpu=1');
SELECT is(moves($$, options => '{"destination": "host.name == \"c\""}'$$), 'a1>c b1>c', 'only one host may take work');

SELECT * FROM finish();
ROLLBACK;
