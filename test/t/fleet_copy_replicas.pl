# The copy is exact on a standby, after its promotion, and on a logical subscriber.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;

my $primary = start_fleet('primary');
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $writer = $primary->background_psql('postgres');
my $reader = $standby->background_psql('postgres');

sub seen_on_standby
{
	$primary->wait_for_catchup($standby);
	return $reader->query_safe('SELECT seen()');
}

is(seen_on_standby(), 'a=1 b=2', 'a standby answers');

# A standby's snapshot lists open transactions as subtransactions, and this commit leaves its xmax alone.
$writer->query_safe('BEGIN; ' . grow('a'));
$primary->safe_psql('postgres', grow('b'));
is(seen_on_standby(), 'a=1 b=3', 'it does not see an open transaction');
$writer->query_safe('COMMIT');
is(seen_on_standby(), 'a=2 b=3', 'it sees that transaction commit after a later one');

$writer->query_safe('BEGIN; ' . ('SAVEPOINT s; ' . grow('a')) x 100);
$primary->safe_psql('postgres', grow('b'));
is(seen_on_standby(), 'a=2 b=4', 'nor does it see one with more subtransactions than a snapshot holds');
$writer->query_safe('COMMIT');
is(seen_on_standby(), 'a=102 b=4', 'until that commits');

$writer->query_safe('SET schedpg.change_log_keep = 8;' . grow('a') . grow('b') x 60);
is(seen_on_standby(), 'a=103 b=64', 'it notices that the log was pruned past it');

$standby->promote;
$standby->safe_psql('postgres', grow('a'));
is($reader->query_safe('SELECT seen()'), 'a=104 b=64', 'a copy made in recovery follows writes after promotion');
$reader->quit;
$standby->stop;

# Publishing all tables includes the change log, whose transaction ids mean nothing on the subscriber.
my $subscriber = start_server('subscriber');
$reader = $subscriber->background_psql('postgres');
is($reader->query_safe('SELECT seen()'), 'none', 'the subscriber starts empty');
$writer->query_safe('CREATE PUBLICATION everything FOR ALL TABLES');
my $source = $primary->connstr . ' dbname=postgres';
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION fleet CONNECTION '$source' PUBLICATION everything");
$subscriber->wait_for_subscription_sync($primary, 'fleet');
is($reader->query_safe('SELECT seen()'), 'a=103 b=64', 'it sees the initial copy');

for (
	[ 'an update', grow('a'), 'a=104 b=64' ],
	[ 'writes that prune', grow('b') x 60, 'a=104 b=124' ],
	[ 'an insert', "INSERT INTO sched_hosts (name, capacity, tags) VALUES ('c', 'cpu=3', '{old}')",
		'a=104 b=124 c=3' ],
	[ 'a delete', "DELETE FROM sched_hosts WHERE name = 'b'", 'a=104 c=3' ],
	[ 'configuration', "INSERT INTO sched_tags (name, default_strategy) VALUES ('old', 'exclude')", 'a=104' ],
	[ 'a truncation', 'SET client_min_messages = warning; TRUNCATE sched_hosts CASCADE', 'none' ])
{
	my ($change, $sql, $expected) = @$_;
	$writer->query_safe($sql);
	$primary->wait_for_catchup('fleet');
	is($reader->query_safe('SELECT seen()'), $expected, "the subscriber sees $change");
}

$_->quit for $reader, $writer;
done_testing();
