-- Hosts that fall silent, and the evacuation of their work.
BEGIN;
SELECT no_plan();
\ir life.psql

CREATE PROCEDURE beat(ttl interval, hosts text) LANGUAGE sql
AS $$SELECT sched_heartbeat(host, ttl) FROM string_to_table(hosts, NULL) AS host$$;
CREATE FUNCTION down() RETURNS text LANGUAGE sql RETURN answer('SELECT host FROM sched_heartbeats WHERE NOT alive ORDER BY 1');

CALL scene(2, 2);
CALL given($$sched_submit('j', 'cpu=1')$$, $$sched_heartbeat('a')$$);
SELECT is(answer($$SELECT concat_ws(' ', host, alive, seconds(seen_at), seconds(alive_until)) FROM sched_heartbeats$$), 'a t 0 60',
          'a heartbeat is good for a minute');
SELECT is(cycle(59) || down(), '', 'until then the host is up');
CALL clock(60);
SELECT is(down(), '', 'only a cycle marks it down');
SELECT is(cycle(60) || down(), 'a', 'and leaves alone a host that never had a heartbeat');
SELECT is(submit($$'k', 'cpu=1', hosts => '{a}'$$), 'SP001', 'a host that is down refuses work, but not for good');
SELECT is(submit($$'k', 'cpu=1', hosts => '{a}', mode => 'wait'$$), '', 'so work can wait for it');
SELECT is(blocked_by, 'alive', 'under the predicate alive') FROM sched_requests WHERE job = 'k';
SELECT is(cycle(100000) || placements('j'), '1:a', 'by default nothing is evacuated');
CALL beat('10 s', 'a');
SELECT is(down() || cycle(100001), 'placed:k.1@a', 'the next heartbeat marks it up');
SELECT is(cycle(100010) || down(), 'a', 'for its new ttl');
SELECT is(answer($$SELECT job FROM sched_heartbeat('a', '0')$$), 'j k', 'a ttl of 0 still lists the work');
CALL given($$sched_release('k')$$);
SELECT is(answer('SELECT host FROM sched_heartbeats') || submit($$'k', 'cpu=1', hosts => '{a}'$$), '1:a', 'and stops watching the host');

CALL scene(2);
CALL beat('1 s', 'a');
CALL given('cycle(1)');
UPDATE sched_hosts SET capacity = 'cpu=3';
SELECT is(submit($$'j', 'cpu=1'$$), 'SP001', 'an edit does not bring a host up');
CALL fleet(2);
SELECT is(answer('SELECT host FROM sched_heartbeats') || submit($$'j', 'cpu=1'$$), '1:a', 'a new host of the same name is not watched');

SET LOCAL schedpg.evacuate_after = '100s';
CALL scene(8, 1);
CALL given($$sched_submit('moves', 'cpu=1', priority => 1, options => '{"time_limit": 150}')$$,
           $$sched_submit('waits', 'cpu=2')$$,
           $$sched_submit('ends', 'cpu=2', options => '{"restart": false}')$$,
           $$sched_submit('stays', 'cpu=2', options => '{"evacuate": false}')$$);
CALL beat('10 s', 'a');
SELECT is(cycle(109), '', 'work stays while its host has not been down for long');
SELECT is(cycle(110), 'lost:ends.1@a lost:moves.1@a placed:moves.1@b lost:waits.1@a', 'and is then lost');
SELECT is(setting || '/' || reset_val, '0/0', 'the short wait for its locks is not left to the session') FROM pg_settings WHERE name = 'lock_timeout';
SELECT is(all_jobs() || ' ' || all_placements(), 'moves=1/1 stays=1/1 waits=0/1 moves.1@b stays.1@a', 'each job as its options say');
SELECT is(history('moves'), '1:a 0-110 lost, 1:b 110-', 'the history has the loss');
SELECT ok(enabled, 'the host stays enabled') FROM sched_hosts WHERE name = 'a';
SELECT is(cycle(259), '', 'a time limit begins anew');
CALL given($$sched_release('moves')$$, $$sched_alter('stays', options => '{"evacuate": true}')$$);
SELECT is(cycle(260), 'lost:stays.1@a', 'a job that gives up its exemption is evacuated after all');
SELECT is(answer($$SELECT job FROM sched_heartbeat('a')$$), '', 'an agent that comes back finds its work unlisted');
SELECT is(cycle(261), 'placed:waits.1@a placed:stays.1@a', 'and gets work again');
SELECT is(cycle(419) || down(), 'a', 'when it is down once more');
CALL beat('10 s', 'a');
SELECT is(cycle(420), '', 'a heartbeat at the last moment saves its work');

CALL scene(4, 4, 4);
CALL given($$sched_submit('out', 'cpu=1', exclude_hosts => '{c}')$$, $$sched_move('out', host => 'b')$$,
           $$sched_submit('stops', 'cpu=1', hosts => '{a}')$$);
CALL beat('10 s', 'a');
CALL clock(100);
CALL given($$sched_requeue('stops')$$, 'cycle(110)');
SELECT is(all_placements() || ' ' || all_jobs(), 'out.1@b out=1/1 stops=0/1', 'a move away is finished, and a stop is over');

CALL scene(1, 1);
CALL given($$sched_submit('g1', 'cpu=1', gang => 'g', gang_size => 2, mode => 'wait')$$,
           $$sched_submit('g2', 'cpu=1', gang => 'g', gang_size => 2, mode => 'wait')$$);
CALL beat('10 s', 'a');
CALL given('cycle(110)');
SELECT is(all_placements(), 'g2.1@b/stopping', 'the rest of a gang that falls below its minimum is stopped');
SELECT is(cycle(140) || all_jobs(), 'g1=0/1 g2=0/1', 'and waits again');
CALL beat('1 h', 'a');
SELECT is(cycle(141), 'placed:g1.1@a placed:g2.1@b', 'to start whole');

CALL scene(4, 4, 4);
CALL given($$sched_submit('in', 'cpu=1')$$, $$sched_move('in', host => 'b')$$);
CALL beat('10 s', 'b');
CALL given('cycle(110)');
SELECT is(all_placements() || ' ' || history('in'), 'in.1@a/leaving in.1@c/arriving 1:a 0-', 'a move that loses its target gets another');
SELECT is(outcome($$SELECT sched_revert('in'); SELECT sched_move('in', host => 'b')$$), 'SP001', 'nothing moves to a host that is down');

CALL scene(2, 2, 2);
CALL given($$sched_submit('g1', 'cpu=2', gang => 'g', gang_size => 2, mode => 'wait')$$,
           $$sched_submit('g2', 'cpu=2', gang => 'g', gang_size => 2, mode => 'wait')$$);
CALL beat('10 s', 'a');
SELECT is(cycle(110) || ' ' || all_placements(), 'lost:g1.1@a placed:g1.1@c g1.1@c g2.1@b', 'a gang whose member finds a host goes on');

SET LOCAL schedpg.evacuate_max_share = 1;
CALL scene(2, 2, 2);
CALL given($$sched_submit('j', 'cpu=1')$$, $$sched_move('j', host => 'b')$$);
CALL beat('10 s', 'ab');
CALL given('cycle(110)');
SELECT is(all_placements(), 'j.1@c', 'a move can lose both its ends');
RESET schedpg.evacuate_max_share;

-- The hosts that lose their work when those of ten fall silent, each of which runs one job.
CREATE FUNCTION evacuated(silent text, disabled text DEFAULT '', unwatched text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL scene(1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
    PERFORM sched_submit('j', 'cpu=1', count => 10);
    CALL beat('1 day', 'abcdefghij');
    CALL beat('10 s', silent);
    CALL beat('0', unwatched);
    UPDATE sched_hosts SET enabled = false WHERE strpos(disabled, name) > 0;
    PERFORM cycle(110);
    RETURN answer($q$SELECT host FROM sched_history WHERE outcome = 'lost' ORDER BY 1$q$);
END $$;

SELECT is(evacuated('abcd'), '', 'nothing is evacuated while more than the share is down');
CALL beat('1 day', 'd');
SELECT matches(cycle(111), '^lost:j.1@a lost:j.2@b lost:j.3@c$', 'but at the share it is');
CALL beat('1 s', 'ef');
SELECT is(cycle(212), 'lost:j.5@e lost:j.6@f', 'evacuated hosts do not count as down');
CALL beat('1 s', 'gh');
SELECT is(cycle(313), '', 'nor as watched');
SELECT is(evacuated('a', unwatched => 'bcdefghij'), 'a', 'one host is never too many');
SELECT is(evacuated('ab', unwatched => 'ghij'), '', 'the share is of those watched');
SELECT is(evacuated('abcd', disabled => 'cd'), 'a b c d', 'disabled hosts do not count as down');
SELECT is(evacuated('abc', disabled => 'j'), '', 'nor as watched');
SET LOCAL schedpg.evacuate_max_share = 1;
SELECT is(evacuated('abcdefghij'), 'a b c d e f g h i j', 'a share of 1 turns the guard off');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
