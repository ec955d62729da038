-- sched_submit: counts, modes, repetition, force, overrides, and what later requests see of it.
BEGIN;
SELECT no_plan();
\ir claims.psql

CALL fleet(8, 16, 4);
SELECT is(answer($$SELECT to_json(p) FROM sched_submit('web', 'cpu=2') AS p$$),
          '{"job":"web","instance":1,"host":"b","devices":[],"resources":"cpu=2","state":"active"}',
          'an instance goes to the best host');
SELECT is(answer($$SELECT (job, instance, host, devices, resources, state) FROM sched_placements$$),
          '(web,1,b,{},cpu=2,active)', 'sched_placements has it');
SELECT is(answer($$SELECT (host, enabled, allocatable, used, free, instances) FROM sched_host_usage ORDER BY host$$),
          '(a,t,cpu=8,"",cpu=8,0) (b,t,cpu=16,cpu=2,cpu=14,1) (c,t,cpu=4,"",cpu=4,0)', 'so has sched_host_usage');
SELECT is(answer($$SELECT (name, state, count, placed, resources, priority, queue, owner = current_user, reason)
                   FROM sched_jobs$$), '(web,placed,1,1,cpu=2,0,,t,)', 'and sched_jobs');
SELECT is(answer($$SELECT (fits, free) FROM sched_place('cpu=2', hosts => '{b}')$$), '(7,cpu=14)', 'sched_place sees it');
SELECT is(submit($$'nothing'$$), '1:a', 'a request may be empty');
SELECT is(submit($$'nulls', 'cpu=1', count => NULL, mode => NULL, priority => NULL, force => NULL$$), '1:a',
          'NULL means not given');

SAVEPOINT what_if;
CALL given($$sched_submit('undone', 'cpu=4', count => 5)$$);
ROLLBACK TO what_if;
SELECT is(cpus(), 'a=1 b=2', 'a rollback undoes a claim');
SELECT is(submit($$'undone', 'cpu=14'$$), '1:b', 'and frees its name and its room');

-- Counts

CALL fleet(8, 8, 8);
SELECT is(submit($$'j', 'cpu=2', count => 4$$), '1:a 2:b 3:c 4:a', 'each instance sees the earlier ones');
CALL fleet(8, 8, 8);
SELECT is(submit($$'j', 'cpu=3', count => 3, provider => 'pack'$$), '1:a 2:a 3:b', 'also when packing');
CALL fleet(4, 4);
SELECT is(submit($$'j', 'cpu=2', count => 5$$), 'SP002', 'more instances than the empty fleet holds can never fit');
SELECT is(job_state('j') || cpus(), '', 'a refusal leaves nothing');
SELECT is(submit($$'j', 'cpu=2', count => 5, min_count => 2$$), '1:a 2:b 3:a 4:b', 'min_count takes what fits');
SELECT is(job_state('j'), 'placed 4/4', 'and drops the rest');
SELECT is(submit($$'j', 'cpu=2', count => 5, min_count => 2$$), '1:a 2:b 3:a 4:b', 'such a call can be repeated');
CALL given($$sched_release('j', 4)$$);
SELECT is(submit($$'k', 'cpu=2', count => 3, min_count => 2$$), 'SP001', 'fewer than min_count is a refusal');
SELECT is(cpus(), 'a=4 b=2', 'that places none');

CALL fleet(4);
SELECT is(answer($$SELECT count(*) FROM generate_series(1, 6) AS n, sched_submit('j' || n, 'cpu=1', mode => 'try')$$),
          '4', 'calls in one statement see each other');
CALL fleet(1);
SELECT is(answer($$SELECT count(*) FROM sched_submit('j', 'cpu=1m', count => 2000, min_count => 1)$$), '1000',
          'thousandths add up exactly');

-- Modes

CALL fleet(4, 4);
CALL given($$sched_submit('filler', 'cpu=3', count => 2)$$);
SELECT is(submit($$'j', 'cpu=2'$$), 'SP001', 'now: no room yet');
SELECT is(submit($$'j', 'cpu=5'$$), 'SP002', 'now: larger than every host');
SELECT is(submit($$'j', 'cpu=1', require_tags => '{ssd}'$$), 'SP002', 'now: no host has the tag');
SELECT is(submit($$'j', 'cpu=2', mode => 'try'$$) || job_state('j'), '', 'try: no rows, and nothing stored');
SELECT is(submit($$'j', 'cpu=5', mode => 'try'$$) || job_state('j'), '', 'try: the same for what can never fit');
SELECT is(submit($$'waits', 'cpu=2', mode => 'wait'$$), '', 'wait: no rows');
SELECT is(job_state('waits'), 'pending 0/1', 'wait: the job is pending');
SELECT matches(reason, 'capacity', 'wait: with a reason') FROM sched_jobs WHERE name = 'waits';
SELECT is(answer($$SELECT (host, ok, predicate, reason, permanent) FROM sched_explain_job('waits') WHERE host = 'a'$$),
          '(a,f,capacity,"needs cpu=2, has 1 free",f)', 'sched_explain_job has the figures');
SELECT is(answer($$SELECT * FROM sched_explain_job('unknown')$$), '42704', 'for a job that exists');
SELECT is(submit($$'later', 'cpu=1', mode => 'batch'$$) || job_state('later'), 'pending 0/1', 'batch: pending though it fits');
SELECT is(submit($$'huge', 'cpu=99', mode => 'batch'$$) || job_state('huge'), 'pending 0/1', 'batch: or fits nowhere');
SELECT is(submit($$'j', 'cpu=1', mode => ' Try '$$), '1:a', 'a mode''s case and blanks do not matter');

CALL fleet(4);
CALL given($$sched_submit('filler', 'cpu=4')$$, $$sched_submit('first', 'cpu=3', mode => 'wait')$$, $$sched_release('filler')$$);
SELECT is(submit($$'second', 'cpu=2', mode => 'wait'$$) || job_state('second'), 'pending 0/1',
          'wait: leaves the room to an earlier job that could use it');
SELECT is(submit($$'urgent', 'cpu=1', mode => 'wait', priority => 1$$), '1:a', 'wait: a higher priority comes first');
SELECT is(submit($$'ahead', 'cpu=2'$$), '1:a', 'now: goes ahead of pending jobs');
CALL fleet(4);
CALL given($$sched_submit('huge', 'cpu=99', mode => 'batch')$$);
SELECT is(submit($$'j', 'cpu=2', count => 3, min_count => 1, mode => 'wait'$$), '1:a 2:a',
          'wait: a job that cannot use the room holds up nothing');
SELECT is(job_state('j'), 'partial 2/3', 'wait: instances that do not fit stay pending');

-- Repetition

CALL fleet(4, 4);
CALL given($$sched_submit('j', 'cpu=4', count => 2, attributes => '{"a": 1, "b": 2}')$$,
           $$sched_submit('waits', 'cpu=1', mode => 'wait')$$);
CREATE TEMP TABLE earlier AS TABLE sched_placements;
SELECT is(submit($$'j', 'CPU = 4000m', count => 2, attributes => '{"b": 2, "a": 1}'$$), '1:a 2:b',
          'the same request, however spelt, returns the current rows of a full fleet');
SELECT set_eq('TABLE sched_placements', 'TABLE earlier', 'and changes nothing');
SELECT is(submit($$'waits', 'cpu=1', mode => 'wait'$$) || job_state('waits'), 'pending 0/1', 'a pending job stays one');
SELECT is(submit($$'j', attributes => '{"a": 1, "b": 2}', $$ || rest), '42710', 'another request: ' || rest)
FROM unnest(ARRAY[$$resources => 'cpu=3', count => 2$$, $$resources => 'cpu=4'$$,
                  $$resources => 'cpu=4', count => 2, prefer_tags => '{ssd}'$$,
                  $$resources => 'cpu=4', count => 2, priority => 1$$,
                  $$resources => 'cpu=4', count => 2, owner => 'another'$$]) AS rest;
CALL given($$sched_resize('j', 'cpu=1', 1)$$);
SELECT is(submit($$'j', 'cpu=4', count => 2, attributes => '{"a": 1, "b": 2}'$$), '1:a',
          'a late repeat of the original call does not undo a resize');
CALL given($$sched_release('j')$$);
SELECT is(submit($$'j', 'cpu=3'$$), '1:a', 'release frees the name');
SELECT ok(id > ALL (SELECT id FROM earlier), 'but not the ids') FROM sched_placements;

-- Turning to mode "now" never passes a pending job off as placed.
CALL fleet(4);
CALL given($$sched_submit('some', 'cpu=2', count => 3, min_count => 1, mode => 'wait')$$,
           $$sched_submit('none', 'cpu=4', mode => 'wait')$$);
SELECT is(submit($$'none', 'cpu=4'$$), 'SP001', 'now: a job that is pending is refused');
SELECT is(error_detail($$SELECT sched_submit('none', 'cpu=4')$$), reason, 'with its reason') FROM sched_jobs WHERE name = 'none';
SELECT is(submit(format($$'none', 'cpu=4', mode => %L$$, mode)), '', mode || ': it is a repeat')
FROM unnest('{try, wait, batch}'::text[]) AS mode;
SELECT is(submit($$'some', 'cpu=2', count => 3, min_count => 1$$), '1:a 2:a', 'now: so is a job that has its minimum');
CALL fleet(4);
CALL given($$sched_submit('pair', 'cpu=1', count => 2)$$, $$sched_release('pair', 2)$$);
SELECT is(submit($$'pair', 'cpu=1', count => 2$$), '1:a', 'now: and one that has released an instance');

-- Overrides and force

CALL fleet(8, 8);
UPDATE sched_hosts SET tags = '{slow}' WHERE name = 'b';
CALL given($$sched_submit('j', 'cpu=2', count => 2, options => '{"overrides": {"slow": "cpu=3"}}')$$);
SELECT is(cpus(), 'a=2 b=3', 'each host is charged its own amounts');
UPDATE sched_hosts SET tags = '{}';
CALL given($$sched_release('j')$$);
SELECT is(answer($$SELECT free FROM sched_host_usage$$), 'cpu=8 cpu=8', 'release gives back what was stored');

CALL fleet(2, 8);
UPDATE sched_hosts SET enabled = false WHERE name = 'a';
SELECT is(submit($$'j', 'cpu=4', hosts => '{a}', force => true$$), '1:a', 'force passes capacity and host state');
SELECT is(answer($$SELECT (used, free -> 'cpu') FROM sched_host_usage WHERE host = 'a'$$), '(cpu=4,0)', 'free stops at 0');
SELECT is(rows_of($$sched_move('j')$$), '1:a/leaving 1:b/arriving', 'force does not pin a later move');
SELECT is(submit($$'k', 'cpu=1', force => true$$), '22023', 'force needs a host');
SELECT is(submit($$'k', 'cpu=1', hosts => '{a, b}', force => true$$), '22023', 'and only one');

-- Hosts that have placements

CALL fleet(8, 8);
CALL given($$sched_submit('j', 'cpu=4')$$);
SELECT is(outcome($$DELETE FROM sched_hosts WHERE name = 'a'$$), '23503', 'a host with placements cannot be deleted');
SELECT isnt(outcome($$TRUNCATE sched_hosts CASCADE$$), 'ok', 'nor truncated away');
SELECT is(outcome($$UPDATE sched_hosts SET capacity = 'cpu=2' WHERE name = 'a'$$), 'ok', 'its capacity may drop below its use');
SELECT is(submit($$'k', 'cpu=1m', hosts => '{a}'$$), 'SP001', 'and then it takes nothing');
UPDATE sched_hosts SET overcommit = '{"cpu": 4}', reserved = 'cpu=1' WHERE name = 'a';
SELECT is(submit($$'k', 'cpu=1', hosts => '{a}', count => 9, min_count => 1$$), '1:a 2:a 3:a', 'claims stop at allocatable');

-- What depends on placements

CALL fleet(8, 8);
CALL given($$sched_submit('j', 'cpu=2', attributes => '{"project": "shop"}')$$);
SELECT is(answer(format('SELECT host FROM sched_place(condition => %L)', condition)), expected, condition)
FROM (VALUES ('host.instances == 1', 'a'), ('host.instances == 0', 'b'), ('host.free.cpu == 6', 'a'),
             ('host.used.cpu == 2', 'a'), ('host.allocatable.cpu == 8', 'a b')) AS cases (condition, expected);
SELECT is(answer($$SELECT scores -> 'avoid-same-host' FROM sched_explain(attributes => '{"project": "shop"}') ORDER BY host$$),
          '50 100', 'avoid-same-host counts the project''s instances');
SELECT is(answer($$SELECT host FROM sched_place(attributes => '{"project": "blog"}')$$), 'a b', 'and no others');
CALL given($$sched_register_provider('roomy', '{}', '{capacity}')$$, $$sched_register_provider('idle', '{}', '{low-load}')$$,
           $$sched_resize('j', 'cpu=4')$$);
SELECT is(answer($$SELECT host FROM sched_place('cpu=1', provider => 'roomy')$$), 'b a', 'capacity follows use');
SELECT is(answer($$SELECT score FROM sched_place('cpu=1', provider => 'idle')$$), '100 0', 'so does low-load');

CALL fleet(64, 4);
SELECT is(submit($$'j', 'cpu=1', count => 2, attributes => '{"project": "shop"}'$$), '1:a 2:b',
          'avoid-same-host sees the earlier instances of a call');
CALL fleet(64, 4);
SELECT is(submit($$'j', 'cpu=1', count => 3, min_count => 1, condition => 'host.instances == 0'$$), '1:a 2:b',
          'so does a condition');
SELECT is(submit($$'k', 'cpu=1', condition => 'host.instances == 0'$$), 'SP001', 'whose refusal a release could lift');
CALL fleet(64, 4);
INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('busy', 'busy', 'host.instances >= 2');
SELECT is(submit($$'j', 'cpu=1', count => 3, exclude_tags => '{busy}'$$), '1:a 2:a 3:b', 'and a dynamic tag');
DELETE FROM sched_dynamic_tags;
CALL fleet(64, 4);
CREATE FUNCTION is_empty_host(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN host -> 'instances' = '0';
CALL given($$sched_register_predicate('empty', 'is_empty_host')$$, $$sched_register_provider('alone', '{empty}', '{}')$$);
SELECT is(submit($$'j', 'cpu=1', count => 3, min_count => 1, provider => 'alone'$$), '1:a 2:b', 'and a plugin');
SELECT is(submit($$'mine', condition => 'server.name == "mine" && server.owner == "ann"', owner => 'ann',
                   attributes => '{"owner": "bob"}'$$), '1:a', 'conditions see the job''s name and its true owner');

CALL fleet(8, 8);
CALL given($$sched_submit('small', '')$$);
SELECT is(submit($$'metal', 'cpu=8', provider => 'baremetal'$$), '1:b', 'whole-host needs an empty host');
SELECT is(submit($$'joins', '', hosts => '{b}'$$), 'SP001', 'which nothing joins later');
CALL given($$sched_release('metal')$$);
SELECT is(submit($$'joins', '', hosts => '{b}'$$), '1:b', 'until it is released');

-- Bad arguments

SELECT is(submit(arguments), expected, arguments)
FROM (VALUES ($$NULL, 'cpu=1'$$, '22023'), ($$'', 'cpu=1'$$, '22023'), ($$repeat('x', 100000)$$, '54000'),
             ($$'x', count => 0$$, '22023'), ($$'x', count => -1$$, '22023'), ($$'x', count => 2147483647$$, '54000'),
             ($$'x', min_count => 0$$, '22023'), ($$'x', count => 2, min_count => 3$$, '22023'),
             ($$'x', mode => 'soon'$$, '22023'), ($$'x', hold => '-1 s'$$, '22023'), ($$'x', duration => '-1 s'$$, '22023'),
             ($$'x', gang_size => 2$$, '22023'), ($$'x', options => '{"typo": 1}'$$, '22023'),
             ($$'x', condition => 'host.a ==', mode => 'batch'$$, '42601'),
             ($$'x', hosts => '{z}', mode => 'try'$$, '42704'), ($$'x', hosts => '{z}', mode => 'batch'$$, '42704'),
             ($$'x', provider => 'none', mode => 'batch'$$, '42704')) AS cases (arguments, expected);

SELECT books_balance();
SET LOCAL transaction_read_only = on;
SELECT is(submit($$'x', 'cpu=1'$$), '25006', 'a read-only transaction cannot claim');

SELECT * FROM finish();
ROLLBACK;
