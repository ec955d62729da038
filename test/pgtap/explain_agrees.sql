-- What `fits` and sched_explain_job foretell is what the verbs then do.
BEGIN;
SELECT no_plan();
\ir claims.psql

CALL fleet(10, 10, 10, 10, 1);
UPDATE sched_hosts SET attributes = jsonb_build_object('rack', translate(name, 'abcde', '11233'));
INSERT INTO sched_placement_groups (name, policy, topology, max_per_domain, strict) VALUES
    ('hosts', 'apart', NULL, 1, true), ('racks', 'apart', 'rack', 1, true), ('threes', 'apart', 'rack', 3, true),
    ('soft', 'apart', NULL, 1, false), ('near', 'together', 'rack', 1, true), ('even', 'balanced', 'rack', 1, true);

-- fits

CREATE FUNCTION fits(groups text[], resources text DEFAULT 'cpu=1') RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT host || '=' || fits FROM sched_place(%L, placement_groups => %L) ORDER BY host$$, resources, groups));

SELECT is(fits('{hosts}'), 'a=1 b=1 c=1 d=1 e=1', 'fits counts a group that is apart by host');
SELECT is(fits('{threes}'), 'a=3 b=0 c=3 d=3 e=0', 'or by rack, whose hosts share its places in the order of rank');
SELECT is(fits('{threes, hosts}'), 'a=1 b=1 c=1 d=1 e=1', 'the tightest of several');
SELECT is(fits('{threes}', ''), 'a=3 b=0 c=3 d=3 e=0', 'also when nothing else bounds it');
SELECT is(fits('{threes}', 'cpu=5'), 'a=2 b=1 c=2 d=2', 'what one host cannot take is left for the next');
SELECT is(fits('{soft}'), 'a=10 b=10 c=10 d=10 e=1', 'a soft group bounds nothing');
CALL given($$sched_submit('two', 'cpu=1', count => 2, hosts => '{a}', placement_groups => '{threes}')$$);
SELECT is(fits('{threes}'), 'a=0 b=1 c=3 d=3 e=0', 'members take their places, for the whole rack');

-- sched_explain_job and sched_move

CREATE FUNCTION moves_to(job text, host text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sched_move(job, host => host), sched_revert(job);
    RETURN true;
EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' OR SQLSTATE 'SP003' THEN
    RETURN false;
END $$;

-- The other hosts that sched_explain_job passes, and then those that sched_move accepts.
CREATE FUNCTION targets(job text) RETURNS text LANGUAGE sql AS $$
    WITH verdicts AS MATERIALIZED (
        SELECT host, ok FROM sched_explain_job(job) WHERE host NOT IN (SELECT host FROM sched_placements p WHERE p.job = $1))
    SELECT concat(string_agg(host, '' ORDER BY host) FILTER (WHERE ok), '/',
                  string_agg(host, '' ORDER BY host) FILTER (WHERE moves_to(job, host)))
    FROM verdicts
$$;

CALL given($$sched_release('two')$$,
           $$sched_submit('apart', 'cpu=2', placement_groups => '{racks}')$$,
           $$sched_submit('peer', 'cpu=2', placement_groups => '{racks}', hosts => '{c}')$$);
SELECT is(targets('apart'), 'bd/bd', 'a member is not in its own way within its rack');
CALL given($$sched_release('apart')$$, $$sched_release('peer')$$, $$sched_submit('alone', 'cpu=2', placement_groups => '{near}')$$);
SELECT matches(targets('alone'), '^(b.*)/\1$', 'the two agree on the only member of a together group');
CALL given($$sched_release('alone')$$, $$sched_submit('level', 'cpu=2', placement_groups => '{even}')$$);
SELECT is(targets('level'), 'bcd/bcd', 'and of a balanced one');
CALL given($$sched_release('level')$$, $$sched_submit('adopted', 'cpu=2', hosts => '{a}', force => true)$$);
SELECT is(targets('adopted'), 'bcd/bcd', 'an adopted job is not bound to its first host');

-- sched_explain_job and quotas

CREATE FUNCTION verdicts(job text) RETURNS text LANGUAGE sql
RETURN answer(format($$SELECT CASE WHEN ok THEN 'ok' ELSE predicate END FROM sched_explain_job(%L) ORDER BY host$$, job));

UPDATE sched_hosts SET tags = '{ssd}' WHERE name = 'b';
INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root.small', '*', 'cpu=4');
CALL given($$sched_submit('large', 'cpu=5', queue => 'root.small', mode => 'batch')$$,
           $$sched_submit('many', 'cpu=2', count => 3, queue => 'root.small', mode => 'batch')$$,
           $$sched_submit('cheap', 'cpu=5', options => '{"overrides": {"ssd": "cpu=4"}}', queue => 'root.small', mode => 'batch')$$);
SELECT is(verdicts('large'), 'quota quota quota quota capacity', 'no host passes for a job that can never fit its quota');
SELECT is(verdicts('many'), 'quota quota quota quota capacity', 'nor for one whose minimum cannot');
SELECT is(verdicts('cheap'), 'quota ok quota quota capacity', 'with overrides, only the hosts that are cheap enough pass');
CALL given('sched_run()');
SELECT is(placements('cheap'), '1:b', 'which is where the cycle puts it');
SELECT is(targets('cheap'), '/', 'and from where it cannot move to a dear one');
CALL given($$sched_release('cheap')$$, $$sched_submit('full', 'cpu=4', queue => 'root.small')$$);
SELECT matches(targets('full'), '^(...)/\1$', 'a job that fills its quota may still move');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
