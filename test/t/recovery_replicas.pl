# A standby answers, and claims once it is promoted. A logical subscriber can take over in the same way.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = new_server('primary');
$primary->append_conf('postgresql.conf', 'max_replication_slots = 20');
$primary->start;
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $subscriber = new_server('subscriber');
$subscriber->append_conf('postgresql.conf', $_)
  for 'wal_retrieve_retry_interval = 20ms', 'max_logical_replication_workers = 8', 'max_worker_processes = 12';
$subscriber->start;
my %subscriptions = (postgres => 'streamed', copied => 'copied', in_binary => 'in_binary', listed => 'listed');
$subscriber->safe_psql('postgres', "CREATE DATABASE $_") for 'copied', 'in_binary', 'listed';

$primary->safe_psql('postgres', 'CREATE DATABASE model');
$primary->safe_psql('model', 'CREATE EXTENSION schedpg');
fill($primary, 'model');
my ($schema) = run_command([ 'pg_dump', '--schema-only', $primary->connstr('model') ]);

# A subscription is sent each change as it happens, or starts by copying the tables. Each database has its own oids.
sub subscribe
{
	my ($database, $name, $publication, $binary) = @_;
	my $source = $primary->connstr . ' dbname=postgres';
	$subscriber->safe_psql($database, $schema);
	$subscriber->safe_psql($database,
		"CREATE SUBSCRIPTION $name CONNECTION '$source' PUBLICATION $publication WITH (binary = $binary)");
	$subscriber->wait_for_subscription_sync($primary, $name, $database);
	return;
}

$primary->safe_psql('postgres', 'CREATE EXTENSION schedpg');
$primary->safe_psql('postgres', manual_example('operations.md', 'On the publisher'));
subscribe('postgres', 'streamed', 'everything', 'false');
subscribe('in_binary', 'in_binary', 'everything', 'true');
fill($primary, 'postgres');
for my $database ('postgres', 'in_binary')
{
	$subscriber->safe_psql($database, "ALTER SUBSCRIPTION $subscriptions{$database} REFRESH PUBLICATION");
	$subscriber->wait_for_subscription_sync($primary, $subscriptions{$database}, $database);
}
subscribe('copied', 'copied', 'everything', 'false');
$primary->safe_psql('postgres', manual_example('operations.md', 'Instead, on the publisher'));
subscribe('listed', 'listed', 'listed', 'true');

# This prunes the change log, and writes and removes totals and accounts.
$primary->safe_psql('postgres',
	'SET schedpg.change_log_keep = 8;' . q{
	INSERT INTO sched_hosts (name, capacity) VALUES ('brief', 'tape=1');
	SELECT sched_submit('brief', 'tape=1', queue => 'root.teams.ml', owner => 'cy');
	SELECT sched_release('brief');
	DELETE FROM sched_hosts WHERE name = 'brief';} x 10);
$primary->wait_for_catchup($_) for $standby, values %subscriptions;

is($subscriber->safe_psql('in_binary', 'CREATE TABLE other (); DROP TABLE other; SELECT relation FROM sched_attachments'),
	'vms', 'an attachment that arrives in binary names the table of the subscriber, and outlasts a DROP');
unlike(slurp_file($subscriber->logfile), qr/conflict detected on relation "public.sched_change_log"/,
	'pruning the log causes no conflict');
SKIP:
{
	skip 'PostgreSQL counts conflicts from version 18 on', 1 if $subscriber->pg_version < 18;
	is( $subscriber->safe_psql(
			'postgres', q{
			SELECT confl_update_missing + confl_delete_missing FROM pg_stat_subscription_stats WHERE subname = 'listed'}),
		'0', 'nor does anything else, where the derived tables are not published');
}

my $state = state_of($primary, 'postgres');
is(state_of($standby, 'postgres'), $state, 'the standby has the same state and gives the same answers');
is($standby->safe_psql('postgres', 'SELECT * FROM sched_check()'), '', 'and can be audited');
for my $verb (
	q{sched_submit('x', 'cpu=1')}, q{sched_release('db')}, q{sched_resize('db', 'cpu=1')}, q{sched_move('db')},
	q{sched_confirm('db')}, q{sched_revert('db')}, q{sched_drain('h1')}, 'sched_run()', 'sched_start_worker()',
	'sched_stop_worker()', 'sched_rebuild()', 'sched_sweep_queues()', q{sched_detach('vms')},
	q{sched_load_queues('partitions: []')}, q{sched_load_policies('{}')}, q{sched_load_workload('[]')},
	q{sched_unregister('provider', 'picky')})
{
	my (undef, undef, $error) = $standby->psql('postgres', "\\set VERBOSITY sqlstate\nSELECT $verb");
	like($error, qr/ERROR:  25006/, "the standby refuses $verb");
}

# The primary's open claim never commits, and must leave nothing behind.
my $open = $primary->background_psql('postgres');
$open->query_safe(q{BEGIN; SELECT sched_submit('doomed', 'cpu=3'); SELECT pg_switch_wal()});
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
$standby->promote;
$open->quit;

for my $database (sort keys %subscriptions)
{
	$subscriber->safe_psql($database, "ALTER SUBSCRIPTION $subscriptions{$database} DISABLE");
	$subscriber->safe_psql($database, manual_example('operations.md', 'On the subscriber'));
	$subscriber->safe_psql($database, "DROP SUBSCRIPTION $subscriptions{$database}");
}

my $work = further_work($primary, 'postgres');
is_faithful($standby, 'postgres', $state, $work, 'promoted');
is_faithful($subscriber, $_, $state, $work, "subscriber $_") for sort keys %subscriptions;

done_testing();
