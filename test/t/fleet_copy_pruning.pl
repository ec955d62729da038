# Pruning the change log loses no change, and costs readers that keep up no reload.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;

my $node = start_fleet('main');
my ($reader, $writer, $long_writer) = map { $node->background_psql('postgres') } 1 .. 3;
my $prune_early = 'SET schedpg.change_log_keep = 8';

sub log_rows
{
	return $node->safe_psql('postgres', 'SELECT count(*) FROM sched_change_log');
}

# The reader prunes a change that it has not read yet.
is($reader->query_safe('SELECT seen()'), 'a=1 b=2', 'the copy is loaded');
$writer->query_safe(grow('a'));
$reader->query_safe($prune_early);
$reader->query_safe(grow('b') x 60);
cmp_ok(log_rows(), '<', 30, 'committing writers prune the log');
is($reader->query_safe('SELECT seen()'), 'a=2 b=62', 'a pruner keeps the changes that it pruned');

my $before = reloads($reader);
$writer->query_safe($prune_early);
$writer->query_safe(grow('a') . grow('b') x 60);
is($reader->query_safe('SELECT seen()'), 'a=3 b=122', 'a reader that the log was pruned past sees every change');
is(reloads($reader), $before + 1, 'by reloading once');

$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT seen()');
$writer->query_safe(grow('a') . grow('b') x 60);
is($reader->query_safe('SELECT seen()'), 'a=3 b=122', 'pruning leaves an old snapshot alone');
is($reader->query_safe('COMMIT; SELECT seen()'), 'a=4 b=182', 'and the next one is current');

$long_writer->query_safe('BEGIN; ' . grow('a'));
$before = reloads($reader);
for (1 .. 50)
{
	$writer->query_safe(grow('b'));
	$reader->query_safe('SELECT seen()');
}
is(reloads($reader), $before, 'pruning while a long writer is open forces no reload');
$long_writer->query_safe('COMMIT');
is($reader->query_safe('SELECT seen()'), 'a=5 b=232', 'the long writer\'s change arrives');

# A published table without a replica identity refuses deletes.
$writer->query_safe('CREATE PUBLICATION everything FOR ALL TABLES');
$writer->query_safe(grow('b') x 60);
cmp_ok(log_rows(), '<', 30, 'a published log is pruned');

$_->quit for $reader, $writer, $long_writer;
done_testing();
