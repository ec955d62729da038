-- One job's trouble holds up no other.
BEGIN;
\ir cycle_helpers.psql
SELECT no_plan();

SELECT pg_temp.fleet('cpu=8');
CREATE FUNCTION reads_file(host jsonb, server jsonb) RETURNS boolean STABLE RETURN pg_read_file('no-such-file') = '';
SELECT sched_register_predicate('file', 'reads_file'), sched_register_provider('file', '{file}', '{}');
SELECT sched_submit('unlucky', 'cpu=1', provider => 'file', mode => 'batch');
SELECT pg_temp.queue('sound', 'cpu=1');
SELECT is(pg_temp.run(), 'sound@h1', 'a plugin that lacks a file holds up only its job');
SELECT matches(pg_temp.reason('unlucky'), '^error: could not open file');

SELECT pg_temp.fleet('cpu=8');
CREATE FUNCTION raises(host jsonb, server jsonb) RETURNS boolean STABLE LANGUAGE plpgsql AS
	$$ BEGIN RAISE 'no' USING errcode = substring(server::text FROM 'code-(.....)'); END $$;
SELECT sched_register_predicate('raises', 'raises'), sched_register_provider('raises', '{raises}', '{}');
SELECT FROM unnest('{22012, 40001, 40P01, 53200, 55P03, 57014, 57P01, 58030, XX000}'::text[]) code,
	sched_submit(code, 'cpu=1', attributes => jsonb_build_object('raise', 'code-' || code), provider => 'raises', mode => 'batch');
SELECT pg_temp.queue('sound', 'cpu=1');
SELECT is(pg_temp.run(), 'sound@h1', 'nor does a plugin stop the cycle by the SQLSTATE that it raises');
SELECT is(count(*), 9::bigint, 'each job has the error as its reason') FROM sched_jobs WHERE reason = 'error: no';

SELECT throws_ok($$SELECT pg_temp.queue('endless', 'cpu=1', duration => '292000 years')$$, '22008', NULL,
	'a duration that could overflow while its job waits is refused');

SELECT pg_temp.fleet('cpu=8');
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text, ok boolean, CHECK (ok OR host IS NULL));
SELECT sched_attach('vms', mode => 'batch');
INSERT INTO vms VALUES (1, 'cpu=1', NULL, false), (2, 'cpu=1', NULL, false);
SELECT is(pg_temp.run(), '', 'two rows refuse their hosts');
UPDATE vms SET ok = true WHERE id = 2;
SELECT is(pg_temp.run(), 'vms/2@h1', 'one that is mended starts, though the other still refuses');

SELECT pg_temp.fleet('cpu=1', 'cpu=1', 'cpu=1', 'cpu=1', 'cpu=1');
SELECT sched_submit('ends', 'cpu=1', count => 3, min_count => 1, hosts => '{h4, h2}', mode => 'batch');
SELECT sched_submit('gone', 'cpu=1', hosts => '{h5}', mode => 'batch');
SELECT pg_temp.queue('any', 'cpu=1', 2, 1);
DELETE FROM sched_hosts WHERE name = 'h5';
SELECT is(pg_temp.run('bin-packing'), 'any@h1 ends@h2 any@h3 ends@h4', 'nor does a job whose only host has gone');

SELECT is_empty('SELECT * FROM sched_check()');
SELECT * FROM finish();
ROLLBACK;
