# The background worker: starting, waking, errors, stopping and restarts; and cycles that run at once.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('worker');
$node->init;
$node->append_conf('postgresql.conf', "max_prepared_transactions = 2\nautovacuum = off\nlog_statement = none");
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

sub eventually
{
	my ($query, $name) = @_;
	return ok($node->poll_query_until('postgres', $query), $name);
}

sub placed { return "SELECT state = 'placed' FROM sched_jobs WHERE name = '$_[0]'"; }

my $workers = "FROM pg_stat_activity WHERE backend_type = 'schedpg worker'";

sql(q{CREATE EXTENSION schedpg; INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=4')});
sql('BEGIN; SELECT sched_start_worker(); ROLLBACK');
eventually("SELECT count(*) = 0 $workers", 'a start that is rolled back leaves no worker');

sql('ALTER DATABASE postgres SET default_transaction_read_only = on');
my $pid = sql('BEGIN READ WRITE; SELECT sched_start_worker(); ALTER DATABASE postgres RESET ALL; COMMIT');
is(sql(q{SELECT sched_start_worker('first-fit')}), $pid, 'starting again only changes the policy');
is(sql("SELECT pid $workers"), $pid, 'there is one worker, without preloading');

sql(q{SELECT sched_submit('running', 'cpu=4'); SELECT sched_submit('waiting', 'cpu=4', mode => 'wait')});
eventually('SELECT count(host) = 1 FROM sched_reservations', 'it reserves');
like(
	sql(q{
		LISTEN schedpg;
		SELECT sched_release('running');
		DO $$ BEGIN
			FOR i IN 1..3000 LOOP
				EXIT WHEN EXISTS (SELECT FROM sched_placements WHERE job = 'waiting');
				PERFORM pg_sleep(0.01);
			END LOOP;
		END $$;
		SELECT pg_sleep(0.2)}),
	qr/notification "schedpg" with payload "3"/,
	'a release starts the waiting job, and the notification names the last event');
eventually("SELECT query = 'schedpg: first-fit has placed 1, and 0 are pending' $workers", 'it shows its progress');

sql(q{SELECT sched_submit('never', 'cpu=99', mode => 'wait')});
eventually("SELECT query LIKE '% 1 are pending' $workers", 'it has seen the job that cannot start');
my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my ($before, $seen) = (sql($next_xid), sql("SELECT state_change $workers"));
eventually("SELECT state_change > '$seen' AND state = 'idle' $workers", 'it looks again by itself');
is(sql($next_xid), $before, 'and writes nothing while nothing changes');

sql(q{SELECT sched_release('waiting'), sched_submit('held', 'cpu=4', hold => '200ms');
	SELECT sched_submit('after-hold', 'cpu=4', mode => 'wait')});
eventually(placed('after-hold'), 'a hold that lapses makes room');

sql(q{SELECT sched_submit('after-prepared', 'cpu=1', mode => 'wait');
	BEGIN; SELECT sched_release('after-hold'); PREPARE TRANSACTION 'release'});
sql(q{INSERT INTO sched_hosts (name, capacity) VALUES ('h2', 'gpu=1');
	SELECT sched_submit('elsewhere', 'gpu=1', mode => 'batch')});
eventually(placed('elsewhere'), 'a locked host holds up nothing else');
sql(q{COMMIT PREPARED 'release'});
eventually(placed('after-prepared'), 'a prepared release is noticed');

sql(q{
	CREATE TABLE divisor AS SELECT 0 AS n;
	CREATE FUNCTION fragile(host jsonb, server jsonb) RETURNS boolean STABLE RETURN (SELECT 1 / n > 0 FROM divisor);
	SELECT sched_register_predicate('fragile', 'fragile'), sched_register_provider('fragile', '{fragile}', '{}');
	SELECT sched_submit('fragile', 'cpu=1', provider => 'fragile', mode => 'batch');
	SELECT sched_submit('sound', 'cpu=1', mode => 'batch')});
eventually(placed('sound'), 'a plugin that raises holds up only its job');
sql('UPDATE divisor SET n = 1');
eventually(placed('fragile'), 'which starts once the plugin works');

sql(q{INSERT INTO sched_policies VALUES ('max-min', 1); SELECT sched_start_worker('taskDist');
	DELETE FROM sched_policies; SELECT sched_submit('after-error', 'cpu=1', mode => 'batch')});
eventually("SELECT query LIKE '%failed%' $workers", 'a whole cycle can fail');
sql('SELECT sched_start_worker()');
eventually(placed('after-error'), 'and the next one works');
is(sql("SELECT pid $workers"), $pid, 'all in one process');

sql(q{UPDATE sched_hosts SET capacity = 'gpu=1, slots=6000' WHERE name = 'h2';
	SELECT count(*) FROM generate_series(1, 6000) n, sched_submit('bulk-' || n, 'slots=1', mode => 'batch')});
eventually(placed('bulk-6000'), 'a long queue is served');
is(sql('SELECT max(placed) FROM sched_cycles'), 5000, 'in batches');

sql('BEGIN; SELECT sched_stop_worker(); ROLLBACK');
is(sql("SELECT pid $workers"), $pid, 'a stop that is rolled back stops nothing');
is(sql('SELECT sched_stop_worker(), sched_start_worker()'), "t|$pid", 'nor does one that a start follows');
is(sql('SELECT sched_stop_worker(); SELECT sched_stop_worker()'), "t\nf", 'a stop returns once the worker has left');
eventually("SELECT count(*) = 0 $workers", 'and it exits');

# Cycles at each isolation level, the worker, and claims, all at once.
sql(q{SELECT count(sched_release(name)) FROM sched_jobs; DELETE FROM sched_hosts;
	INSERT INTO sched_hosts (name, capacity) SELECT 'n' || n, 'cpu=200' FROM generate_series(1, 5) n;
	CREATE SEQUENCE names; SELECT sched_start_worker()});
my $cursor = sql('SELECT max(id) FROM sched_events');
$node->pgbench(
	'--no-vacuum --client=6 --transactions=60 --max-tries=1000 --random-seed=1',
	0,
	[qr{processed: 360/360}],
	[qr{\Apgbench: setting random seed to 1\n\z}],
	'cycles race',
	{
		'060_submit@4' => q{SELECT sched_submit('j' || nextval('names'), 'cpu=1', count => 2, mode => 'batch');},
		'060_claim' => q{SELECT sched_submit('c' || nextval('names'), 'cpu=1', mode => 'try');},
		'060_run' => 'SELECT sched_run();',
		'060_repeatable' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT sched_run('first-fit');\nCOMMIT;",
		'060_serializable' => "BEGIN ISOLATION LEVEL SERIALIZABLE;\nSELECT sched_run('max-min');\nCOMMIT;"
	});
eventually(q{SELECT count(*) = 0 FROM sched_jobs WHERE state <> 'placed'}, 'every job starts');
is( sql(qq{
		SELECT count(*) = (SELECT count(*) FROM sched_placements WHERE job LIKE 'j%'),
		       count(*) = count(DISTINCT (job, instance))
		FROM sched_events WHERE id > $cursor AND action = 'placed';
		SELECT count(*) = max(id) FROM sched_events;
		SELECT count(*) FROM sched_check()}),
	"t|t\nt\n0",
	'once, and the events have no gap');

$node->restart;
is(sql("SELECT count(*) $workers"), 0, 'without preloading, a restart ends the worker');

sql(q{SELECT sched_submit('big', 'cpu=200', mode => 'batch'); SELECT sched_run();
	INSERT INTO sched_policies VALUES ('max-min', 1, NULL, true); CREATE DATABASE other; CREATE DATABASE restored});
my $dump = $node->basedir . '/dump';
my $state = q{SELECT job, host FROM sched_reservations; SELECT max(id) FROM sched_events; TABLE sched_policies;
	SELECT count(*) FROM sched_explain('cpu=1') WHERE predicate = 'reservation'};
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--jobs=2', '--exit-on-error', '--dbname=restored', $dump ], 'restore');
like(sql($state), qr/^big\|n\d\n.*\n1$/s, 'a host is reserved');
is($node->safe_psql('restored', $state), sql($state), 'the reservation, the events and the ring are restored');
sql('DROP DATABASE restored');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'schedpg'");
$node->restart;
sql(q{SELECT sched_submit('after-restart', 'cpu=1', mode => 'batch')});
eventually(placed('after-restart'), 'with it, the worker returns');
eventually("SELECT array_agg(datname) = '{postgres}' $workers", 'only where it was started');

$node->safe_psql('other', 'BEGIN; CREATE EXTENSION schedpg; SELECT sched_start_worker(); COMMIT');
eventually("SELECT count(*) = 2 $workers AND state = 'idle'", 'each database has its own');
$node->safe_psql('other', 'DROP EXTENSION schedpg');
eventually("SELECT count(*) = 1 $workers", 'which leaves with the extension');

$node->stop;
done_testing();
