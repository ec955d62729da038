-- A refusal is data: the SQLSTATE says what could help, and the error's fields say what was in the way.
BEGIN;
SELECT no_plan();
\ir claims.psql

-- The SQLSTATE, the constraint name and the column name.
CREATE FUNCTION refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    predicate text;
    resource text;
BEGIN
    EXECUTE statement;
    RAISE 'undo';
EXCEPTION
    WHEN raise_exception THEN RETURN 'ok';
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS predicate = CONSTRAINT_NAME, resource = COLUMN_NAME;
        RETURN concat_ws(' ', SQLSTATE, nullif(predicate, ''), nullif(resource, ''));
END $$;

CREATE FUNCTION job_refusal(request text) RETURNS text LANGUAGE sql RETURN refusal(format($$SELECT sched_submit('j', %s)$$, request));

-- The same beside a member that fits anywhere.
CREATE FUNCTION gang_refusal(request text) RETURNS text LANGUAGE sql RETURN refusal(format($$
    SELECT sched_submit('small', 'cpu=0.1', gang => 'g', gang_size => 2, queue => 'root.free', mode => 'batch');
    SELECT sched_submit('j', %s, gang => 'g', gang_size => 2)$$, request));

-- The constraint and the column

INSERT INTO sched_hosts (name, capacity, tags, attributes, enabled) VALUES
    ('a', 'cpu=8, memory=8Gi', '{ssd}', '{"rack": 1}', true), ('b', 'cpu=8, memory=8Gi', '{}', '{"rack": 1}', true),
    ('c', 'cpu=8, memory=8Gi', '{}', '{"rack": 2}', true), ('d', 'cpu=8, memory=8Gi', '{}', '{"rack": 3}', false);
INSERT INTO sched_devices (host, name, resource) VALUES ('a', 'g0', 'gpu'), ('a', 'g1', 'gpu');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('racks', 'apart', 'rack');
INSERT INTO sched_queues (path, submit_acl, max, max_jobs) VALUES
    ('root', '*', NULL, NULL), ('root.default', NULL, NULL, NULL), ('root.free', NULL, NULL, NULL),
    ('root.small', NULL, 'cpu=4, memory=2Gi', NULL), ('root.single', NULL, NULL, 1);
CALL given($$sched_submit('on-a', 'cpu=2, memory=2Gi, gpu=0.6', count => 2, hosts => '{a}')$$,
           $$sched_submit('member', 'cpu=1', placement_groups => '{racks}', hosts => '{b}', queue => 'root.single')$$);
CREATE FUNCTION never(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN false;
CALL given($$sched_register_predicate('picky', 'never')$$, $$sched_register_provider('picky', '{picky}', '{}')$$);

CREATE TEMP TABLE cases (request, expected) AS VALUES
    ($$'cpu=1', hosts => '{a}', exclude_hosts => '{a, d}'$$, 'SP002 hosts'),
    ($$'cpu=1', require_tags => '{nvme}'$$, 'SP002 tags'),
    ($$'cpu=1', require_tags => '{ssd}', condition => 'host.rack == 2'$$, 'SP002 condition'),
    ($$'cpu=9, memory=1Gi'$$, 'SP002 capacity cpu'),
    ($$'cpu=1, memory=9Gi'$$, 'SP002 capacity memory'),
    ($$'cpu=1, licence=1'$$, 'SP002 capacity licence'),
    ($$'cpu=5', require_tags => '{ssd}'$$, 'SP001 capacity cpu'),
    ($$'cpu=1, memory=5Gi', require_tags => '{ssd}'$$, 'SP001 capacity memory'),
    ($$'cpu=1, memory=5Gi', count => 3$$, 'SP001 capacity memory'),
    ($$'cpu=1, memory=5Gi', count => 5$$, 'SP002 capacity memory'),
    ($$'gpu=0.5'$$, 'SP001 devices gpu'),
    ($$'cpu=5', placement_groups => '{racks}', exclude_hosts => '{c}'$$, 'SP001 placement-groups'),
    ($$'cpu=1', placement_groups => '{racks}', count => 4$$, 'SP002 placement-groups'),
    ($$'cpu=5', queue => 'root.small'$$, 'SP003 quota cpu'),
    ($$'cpu=1, memory=1Gi', count => 3, queue => 'root.small'$$, 'SP003 quota memory'),
    ($$'cpu=1', queue => 'root.single'$$, 'SP003 quota');
SELECT is(job_refusal(request), expected, 'a job: ' || request) FROM cases;
SELECT is(gang_refusal(request), expected, 'a gang: ' || request) FROM cases;
SELECT matches(job_refusal($$'cpu=5', provider => 'picky'$$), '^SP00[12] picky$', 'a plugin goes by its name, and comes after capacity');

CALL given($$sched_submit('mover', 'cpu=1, memory=1Gi', exclude_tags => '{old}', queue => 'root.small')$$,
           $$sched_submit('second', 'cpu=1', placement_groups => '{racks}')$$);
SELECT is(placements('mover') || ' ' || placements('second'), '1:c 1:c', 'two jobs to move and resize');
SELECT is(refusal('SELECT ' || call), expected, call) FROM (VALUES
    ($$sched_move('second', host => 'a', resources => 'cpu=1, memory=9Gi')$$, 'SP002 capacity memory'),
    ($$sched_move('second', host => 'a', resources => 'cpu=5')$$, 'SP001 capacity cpu'),
    ($$sched_move('second', host => 'a', resources => 'gpu=0.5')$$, 'SP001 devices gpu'),
    ($$sched_move('second')$$, 'SP001 placement-groups'),
    ($$sched_move('mover', resources => 'cpu=5')$$, 'SP003 quota cpu'),
    ($$sched_resize('second', 'cpu=8')$$, 'SP001 capacity cpu'),
    ($$sched_resize('second', 'cpu=1, memory=9Gi')$$, 'SP002 capacity memory'),
    ($$sched_resize('second', count => 2)$$, 'SP001 placement-groups'),
    ($$sched_resize('mover', 'cpu=1, memory=3Gi')$$, 'SP003 quota memory'),
    ($$sched_resize('mover', count => 3)$$, 'SP003 quota memory')) AS verbs (call, expected);

CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
CALL given($$sched_attach('vms')$$);
SELECT is(refusal($$INSERT INTO vms VALUES (1, 'cpu=1, memory=9Gi')$$), 'SP002 capacity memory', 'an attached row');
INSERT INTO vms VALUES (1, 'cpu=5', 'b');
SELECT is(refusal($$UPDATE vms SET resources = 'cpu=8'$$), 'SP001 capacity cpu', 'its resize');
SELECT is(refusal($$UPDATE vms SET host = 'a'$$), 'SP001 capacity cpu', 'its move');
DROP TABLE vms;

-- What is disabled may come back, so the request need not change.

SELECT matches(job_refusal($$'cpu=1', condition => 'host.rack == 3'$$), '^SP001', 'a disabled rack');
SELECT matches(gang_refusal($$'cpu=1', condition => 'host.rack == 3'$$), '^SP001', 'the same for a gang');
SELECT matches(job_refusal($$'cpu=1', hosts => '{d}'$$), '^SP001', 'a disabled host that is named');
SELECT matches(refusal($$SELECT sched_move('mover', host => 'd')$$), '^SP001', 'a move to it');
SELECT matches(job_refusal($$'cpu=8', count => 4$$), '^SP001', 'a job that needs it beside the others');
SELECT matches(job_refusal($$'cpu=9', hosts => '{d}'$$), '^SP002', 'but not one that is too large for it');
CALL given($$sched_release('on-a')$$);
UPDATE sched_devices SET enabled = false WHERE name = 'g1';
SELECT matches(job_refusal($$'gpu=2'$$), '^SP001', 'a disabled device');
SELECT matches(gang_refusal($$'gpu=0.6', count => 2$$), '^SP001', 'the same for shares in a gang');
SELECT matches(job_refusal($$'gpu=3'$$), '^SP002', 'but not more devices than there are');
UPDATE sched_hosts SET enabled = false;
SELECT is(job_refusal($$'cpu=1'$$), 'SP001 enabled', 'a fleet that is all disabled');

-- A search that gives up has proved nothing. These hosts have an odd number of cpus, and the jobs even numbers.
-- The sums allow it, but each host must waste a cpu, and then they do not.

SELECT count(sched_release(name)) AS released FROM sched_jobs \gset
DELETE FROM sched_devices;
DELETE FROM sched_hosts;
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, sched_resources('cpu', 571 + 2 * n) FROM generate_series(1, 20) AS n;
CREATE TEMP TABLE sizes AS SELECT n, 136 + 2 * n AS cpus FROM generate_series(1, 59) AS n;
INSERT INTO sizes SELECT 60, (SELECT sum((capacity -> 'cpu') - 1) + 2 FROM sched_hosts) - sum(cpus) FROM sizes;
CALL given($$sizes, sched_submit('piece' || n, sched_resources('cpu', cpus), gang => 'g', gang_size => 60, mode => 'batch') WHERE n < 60$$);
\set last 'SELECT sched_submit(''last'', sched_resources(''cpu'', cpus), gang => ''g'', gang_size => 60) FROM sizes WHERE n = 60'
SELECT throws_ok(:'last', 'SP001', NULL, 'a search that gives up is SP001, even on an empty fleet');
SELECT throws_like(:'last', '%gave up%', 'and says so');

SELECT books_balance();
SELECT * FROM finish();
ROLLBACK;
