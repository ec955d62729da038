# A worker that is wanted comes back, and no job's plugin or trigger stops it for the others.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('worker_faults');
$node->init;
$node->append_conf('postgresql.conf',
	"restart_after_crash = on\nlog_statement = none\nlog_min_messages = debug1\nschedpg.worker_call_timeout = 100ms");
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }
sub eventually { return ok($node->poll_query_until('postgres', $_[0]), $_[1]); }
sub placed { return "SELECT state = 'placed' FROM sched_jobs WHERE name = '$_[0]'"; }
sub blamed { return "SELECT reason LIKE 'error: $_[1]' FROM sched_jobs WHERE name = '$_[0]'"; }

my $workers = "FROM pg_stat_activity WHERE backend_type = 'schedpg worker'";
my $jobs = 0;

sub serves
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$jobs++;
	sql("SELECT sched_submit('sound-$jobs', 'cpu=1', mode => 'batch')");
	return eventually(placed("sound-$jobs"), $name);
}

sql(q{CREATE EXTENSION schedpg; INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=1000')});
my $pid = sql(
	q{ALTER DATABASE postgres SET exit_on_error = on;
	SELECT format('ALTER DATABASE postgres SET %I = 1', name) FROM pg_settings
	WHERE name IN ('transaction_timeout', 'statement_timeout', 'lock_timeout') \gexec
	SELECT sched_start_worker();
	ALTER DATABASE postgres RESET ALL});
serves("the database's time-outs do not apply to the worker");

sql(q{
	CREATE TABLE switch AS SELECT true AS hangs;
	CREATE SEQUENCE calls;
	CREATE FUNCTION hang(host jsonb, server jsonb) RETURNS boolean STABLE LANGUAGE plpgsql AS $$ BEGIN
		IF server::text LIKE '%stuck%' AND (TABLE switch) THEN
			BEGIN
				PERFORM nextval('calls'), pg_sleep(600);
			EXCEPTION WHEN query_canceled THEN
				PERFORM pg_sleep(600);
			END;
		END IF;
		RETURN true;
	END $$;
	SELECT sched_register_predicate('hang', 'hang'), sched_register_provider('hang', '{hang}', '{}');
	SELECT sched_submit(name, 'cpu=1', provider => 'hang', mode => 'batch', attributes => jsonb_build_object(name, 1))
	FROM unnest('{stuck-1, stuck-2, fluent}'::text[]) name});
serves('a plugin that hangs, and catches its cancellation, holds up no other job');
eventually(placed('fluent'), 'not even one with the same plugin');
eventually(blamed('stuck-1', '%schedpg.worker_call_timeout (100 ms)'), 'its job is told why');
sql(q{SELECT setval('calls', 1); SELECT format('SELECT sched_submit(''wake-%s'', mode => ''batch''), pg_sleep(0.02)', n)
	FROM generate_series(1, 25) n \gexec});
cmp_ok(sql('SELECT last_value FROM calls'), '<', 12, 'and is not tried in every cycle');
sql('UPDATE switch SET hangs = false');
eventually(placed('stuck-2'), 'but starts once the plugin works');

sql(q{
	CREATE TABLE tenants AS SELECT 0 AS running;
	CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
	CREATE FUNCTION count_vm() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN UPDATE tenants SET running = running + 1; RETURN NULL; END';
	CREATE TRIGGER count_vm AFTER UPDATE OF host ON vms FOR EACH ROW EXECUTE FUNCTION count_vm();
	SELECT sched_attach('vms', mode => 'batch')});
my $blocker = $node->background_psql('postgres');
for ([ 1, 'UPDATE tenants SET running = running', 'a trigger that waits' ], [ 2, 'LOCK vms IN SHARE MODE', 'a locked table' ])
{
	my ($id, $lock, $name) = @$_;
	sql("INSERT INTO vms VALUES ($id, 'slot$id=1')");
	$blocker->query_safe("BEGIN; $lock");
	sql("INSERT INTO sched_hosts (name, capacity) VALUES ('for-$id', 'slot$id=1')");
	eventually(blamed("vms/$id", '%worker_call_timeout%'), "$name becomes its row's reason");
	serves('and holds up no other job');
	$blocker->query_safe('COMMIT');
	eventually("SELECT host IS NOT NULL FROM vms WHERE id = $id", 'the row starts afterwards');
}
$blocker->quit;

# As in a database that awaits ALTER EXTENSION UPDATE.
my $offset = -s $node->logfile;
sql(q{UPDATE pg_extension SET extversion = '0.1.0' WHERE extname = 'schedpg';
	ALTER TABLE sched_job_rows RENAME TO not_yet});
eventually("SELECT query LIKE '%failed%' $workers", 'a table is not as the library needs it');
my $seen = sql("SELECT state_change $workers");
eventually("SELECT state_change > '$seen' AND query LIKE '%failed%' $workers", 'the worker tries again');
is(scalar(() = slurp_file($node->logfile, $offset) =~ /Run ALTER EXTENSION/g), 1, 'and logs the cause once');
sql(q{ALTER TABLE not_yet RENAME TO sched_job_rows;
	UPDATE pg_extension SET extversion = default_version FROM pg_available_extensions WHERE name = extname});
serves('it resumes when the table is there');
is(sql("SELECT pid $workers"), $pid, 'all in one process');

is( sql(qq{BEGIN;
		SELECT FROM pg_terminate_backend($pid, 60000);
		SELECT problem, object FROM sched_check();
		SELECT FROM sched_submit('orphan', 'cpu=1', mode => 'batch');
		SELECT reason FROM sched_jobs WHERE name = 'orphan';
		COMMIT}),
	"worker|postgres\nwaiting for the next cycle, but the worker is not running",
	'a terminated worker is missed');
eventually(placed('orphan'), 'and comes back, without preloading');
is(sql('SELECT * FROM sched_check()'), '', 'after which nothing is missed');

$pid = sql("SELECT pid $workers");
kill 'KILL', $pid;
eventually("SELECT pid <> $pid $workers", 'it comes back after a crash');
serves('and works');

sql('CREATE DATABASE doomed');
$node->safe_psql('doomed', 'CREATE EXTENSION schedpg; SELECT sched_start_worker()');
$offset = -s $node->logfile;
sql('DROP DATABASE doomed WITH (FORCE)');
ok($node->wait_for_log(qr/unregistering background worker "schedpg worker"/, $offset),
	'the worker of a dropped database is given up');

$node->append_conf('postgresql.conf', 'shared_preload_libraries = schedpg');
$node->restart;
sql('CREATE DATABASE restored');
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=restored', $dump ], 'restore');
is($node->safe_psql('restored', 'SELECT problem FROM sched_check()'), 'worker', 'a restore starts no worker');
$node->safe_psql('restored', q{SELECT sched_submit('new', 'cpu=1', mode => 'batch')});
ok($node->poll_query_until('restored', placed('new')), 'with preloading, the first new work does');

done_testing();
