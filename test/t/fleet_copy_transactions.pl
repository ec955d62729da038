# The copy follows prepared transactions and imported snapshots, and survives an error while it is refreshed.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;

my $node = start_fleet('main', 'max_prepared_transactions = 2');
my $reader = $node->background_psql('postgres', on_error_stop => 0);
my $other = $node->background_psql('postgres');

is($reader->query_safe('BEGIN; ' . grow('a') . 'SELECT seen()'), 'a=2 b=2', 'an own write is seen');
is($reader->query_safe("PREPARE TRANSACTION 'kept'; SELECT seen()"), 'a=1 b=2', 'PREPARE hides it');
$other->query_safe("COMMIT PREPARED 'kept'");
is($reader->query_safe('SELECT seen()'), 'a=2 b=2', 'COMMIT PREPARED by another session brings it back');

$reader->query_safe('BEGIN; ' . grow('b') . "SELECT seen(); PREPARE TRANSACTION 'dropped'");
$other->query_safe("ROLLBACK PREPARED 'dropped'");
is($reader->query_safe('SELECT seen()'), 'a=2 b=2', 'ROLLBACK PREPARED does not');

my $snapshot = $other->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
$reader->query_safe('BEGIN; ' . grow('b') . 'SELECT seen(); COMMIT');
$reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'");
is($reader->query_safe('SELECT seen()'), 'a=2 b=2', 'an older, imported snapshot hides an own commit');
is($reader->query_safe('COMMIT; SELECT seen()'), 'a=2 b=3', 'and a new one shows it');
$other->query_safe('COMMIT');

# Timeouts of rising length strike at different points of a catch-up (100 hosts) and of a reload (all).
$other->query_safe(
	"INSERT INTO sched_hosts (name, capacity) SELECT 'many' || n, 'disk=1Gi' FROM generate_series(1, 10000) n");
my ($cpus, $interrupted) = (2, 0);
for my $changed ('many1__', 'many%')
{
	for my $milliseconds (1, 2, 4, 8)
	{
		$other->query_safe(
			"UPDATE sched_hosts SET capacity = capacity + 'disk=1Gi' WHERE name LIKE '$changed';" . grow('a'));
		$cpus++;
		$reader->query("SET statement_timeout = $milliseconds; SELECT answer()");
		$interrupted++ if $reader->{stderr} =~ /statement timeout/;
		$reader->query('RESET statement_timeout');
		$reader->{stderr} = '';
		is($reader->query_safe('SELECT seen()'), "a=$cpus b=3", "exact after $milliseconds ms to refresh $changed");
	}
}
cmp_ok($interrupted, '>', 0, 'some refreshes were interrupted');

$_->quit for $reader, $other;
done_testing();
