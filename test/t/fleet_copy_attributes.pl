# Updates of attributes reach every copy without a reload, and leave no garbage behind.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;

my $node = start_fleet('main');
my ($reader, $writer) = map { $node->background_psql('postgres') } 1 .. 2;

# SQL that sets an attribute on the hosts that match a pattern.
sub set
{
	my ($hosts, $key, $value) = @_;
	return "UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('$key', $value) WHERE name LIKE '$hosts';";
}

sub hosts_where
{
	my ($condition) = @_;
	return $reader->query_safe(
		"SELECT string_agg(host, ' ' ORDER BY host) FROM sched_place('cpu=1', condition => '$condition')");
}

$writer->query_safe(q{INSERT INTO sched_hosts (name, capacity) SELECT 'more' || n, 'disk=1Gi' FROM generate_series(1, 2000) n});
is(hosts_where('host.load > 0'), '', 'the copy is loaded');

my $before = reloads($reader);

$writer->query_safe(set('a', 'load', 1) . set('b', 'seen', 1));
is(hosts_where('host.load > 0'), 'a', 'an attribute that was read before is followed');
is(hosts_where('host.seen == 1'), 'b', 'and so is one that was not');
$writer->query_safe(set('%', 'load', 2));
is(hosts_where('host.load == 2'), 'a b', 'an update of every host');
$writer->query_safe('BEGIN;' . join('', map { set('%', 'load', $_) } 3 .. 12) . grow('a') . 'COMMIT');
is(hosts_where('host.load == 12 && host.allocatable.cpu == 2'), 'a b', 'more updates than one transaction logs');

$reader->query_safe('BEGIN;' . set('a', 'load', 0));
is(hosts_where('host.load == 12'), 'b', 'an update of its own');
$reader->query_safe('ROLLBACK');
is(hosts_where('host.load == 12'), 'a b', 'and its rollback');

my $prunings = join '', map { set('b', 'seen', $_) } 1 .. 60;

$writer->query_safe('SET schedpg.change_log_keep = 8;' . set('a', 'load', 13) . $prunings);
is(hosts_where('host.load == 12'), 'b', 'an update that was pruned before it was read');

my $most = 0;

for my $round (1 .. 20)
{
	$writer->query_safe(set('%', 'padding', "name || repeat('x', 400) || $round") . set('a', 'load', 100 + $round));
	is(hosts_where('host.load > 100 && host.load % 2 == 0'), $round % 2 ? '' : 'a', "round $round of new values");

	my $bytes = $reader->query_safe('SELECT bytes FROM sched_copy_stats()');

	$most = $bytes if $bytes > $most;
}
cmp_ok($most, '<', 10 * 2**20, 'values that no host has any more are freed');
is(reloads($reader), $before, 'none of this has cost a reload');

$writer->query_safe(grow('b') . $prunings);
is($reader->query_safe('SELECT seen()'), 'a=2 b=3', 'another change that was pruned among them is not lost');

$_->quit for $reader, $writer;
done_testing();
