# A standby answers, and claims once it is promoted. A logical subscriber can take over in the same way.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = new_server('primary');
$primary->start;
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $subscriber = new_server('subscriber');
$subscriber->append_conf('postgresql.conf', 'wal_retrieve_retry_interval = 20ms');
$subscriber->start;
$subscriber->safe_psql('postgres', 'CREATE DATABASE copied');

$primary->safe_psql('postgres', 'CREATE DATABASE model');
$primary->safe_psql('model', 'CREATE EXTENSION schedpg');
fill($primary, 'model');
my ($schema) = run_command([ 'pg_dump', '--schema-only', $primary->connstr('model') ]);

# One subscription is sent each change as it happens, and the other starts by copying the tables.
sub subscribe
{
	my ($database, $name) = @_;
	my $source = $primary->connstr . ' dbname=postgres';
	$subscriber->safe_psql($database, $schema);
	$subscriber->safe_psql($database, "CREATE SUBSCRIPTION $name CONNECTION '$source' PUBLICATION everything");
	$subscriber->wait_for_subscription_sync($primary, $name, $database);
	return;
}

$primary->safe_psql('postgres', 'CREATE EXTENSION schedpg');
$primary->safe_psql('postgres', manual_example('operations.md', 'On the publisher'));
subscribe('postgres', 'streamed');
fill($primary, 'postgres');
$subscriber->safe_psql('postgres', 'ALTER SUBSCRIPTION streamed REFRESH PUBLICATION');
$subscriber->wait_for_subscription_sync($primary, 'streamed');
subscribe('copied', 'copied');
$primary->wait_for_catchup($_) for $standby, 'streamed', 'copied';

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

for my $database ('postgres', 'copied')
{
	my $name = $database eq 'copied' ? 'copied' : 'streamed';
	$subscriber->safe_psql($database, "DROP SUBSCRIPTION $name");
	$subscriber->safe_psql($database, manual_example('operations.md', 'On the subscriber'));
}

my $work = further_work($primary, 'postgres');
is_faithful($standby, 'postgres', $state, $work, 'promoted');
is_faithful($subscriber, $_, $state, $work, "subscriber $_") for 'postgres', 'copied';

done_testing();
