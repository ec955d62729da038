# pg_upgrade keeps everything. The old server is the one that OLD_PG_CONFIG named, or else of this same version.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $old = new_server('old', install_path => $ENV{SCHEDPG_OUTER_INSTALL});
my $new = new_server('new');
diag('from PostgreSQL ' . $old->pg_version . ' to ' . $new->pg_version) if $ENV{SCHEDPG_OUTER_INSTALL};

$old->start;
$old->safe_psql('postgres', 'CREATE EXTENSION schedpg');
fill($old, 'postgres');
my $state = state_of($old, 'postgres');

# A second database has a busy worker. Its holds lapse one after another, before the upgrade and all through it.
my $busy = 'busy';
$old->safe_psql('postgres', "CREATE DATABASE $busy");
$old->safe_psql(
	$busy, q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=100');
	SELECT FROM generate_series(1, 100) n, sched_submit('held-' || n, 'cpu=1', hold => n * interval '100ms');
	SELECT FROM generate_series(1, 100) n, sched_submit('next-' || n, 'cpu=1', mode => 'batch');
	SELECT sched_start_worker()});
$old->poll_query_until($busy, q{SELECT count(*) > 0 FROM sched_events WHERE action = 'placed'}) or die 'the worker is idle';
$old->stop;
my $stopped_at = Time::HiRes::time;
sleep 0.2;

# pg_upgrade starts both servers, and neither may run a worker.
my $preload = "-c shared_preload_libraries=schedpg";

chdir $new->basedir or die $!;
command_ok(
	[
		'pg_upgrade', '--no-sync', "--old-options=$preload", "--new-options=$preload",
		'--socketdir=' . $new->host,
		'--old-datadir=' . $old->data_dir, '--old-bindir=' . $old->config_data('--bindir'), '--old-port=' . $old->port,
		'--new-datadir=' . $new->data_dir, '--new-bindir=' . $new->config_data('--bindir'), '--new-port=' . $new->port
	],
	'pg_upgrade')
  or diag(map { substr slurp_file($_), -1000 } glob $new->data_dir . '/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log');
chdir $ENV{TESTDIR} or die $!;

$_->start for $old, $new;
is_faithful($new, 'postgres', $state, further_work($old, 'postgres'), 'upgraded');

$new->safe_psql('postgres', 'DROP TABLE vms');
is($new->safe_psql('postgres', q{SELECT count(*) FROM sched_jobs WHERE name LIKE 'vms/%'}),
	'0', 'dropping an attached table still releases its jobs');

is($_->safe_psql($busy, "SELECT count(*) FROM sched_events WHERE at > to_timestamp($stopped_at)"),
	'0', 'no worker ran in the ' . $_->name . ' server during the upgrade')
  for $old, $new;

$new->append_conf('postgresql.conf', 'shared_preload_libraries = schedpg');
$new->restart;
ok($new->poll_query_until($busy, "SELECT count(*) > 0 FROM sched_events WHERE at > to_timestamp($stopped_at)"),
	'the worker goes on after the upgrade');
$new->safe_psql($busy, 'VACUUM FREEZE');
is_sound($new, $busy, 'with a busy worker');

done_testing();
