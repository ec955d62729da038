# The recipe of docs/cells.md, with two servers as cells: one merged top 10, and a claim that goes to its cell.
use strict;
use warnings FATAL => 'all';

use Inventory;
use Test::More;

my $proxy = new_server('proxy');
plan skip_all => 'this server has no PL/Proxy' unless -e $proxy->config_data('--sharedir') . '/extension/plproxy.control';
$proxy->start;

my $hosts = q{
	INSERT INTO sched_hosts (name, capacity)
	SELECT 'h' || n, format('cpu=%s, memory=%sGi', 4 + n * 7 % 13, 16 + n * 5 % 3 * 16) FROM generate_series(1, 100) n};
my $setup = manual_example('cells.md', 'In the proxy');
my @cells = map { new_server($_) } qw(east west);

for my $number (0, 1)
{
	my $cell = $cells[$number];
	my ($name, $address) = ($cell->name, $cell->connstr . ' dbname=postgres');
	$cell->start;
	$cell->safe_psql('postgres', manual_example('cells.md', 'In each cell') =~ s/SELECT 0/SELECT $number/r);
	$cell->safe_psql('postgres', "$hosts WHERE n % 2 = $number");
	$setup =~ s/host=$name dbname=fleet/$address/ or die "the page has no cell $name";
}
$proxy->safe_psql('postgres', $setup);
$proxy->safe_psql('postgres', 'CREATE DATABASE whole');
$proxy->safe_psql('whole', "CREATE EXTENSION schedpg; $hosts");

sub sql { return $proxy->safe_psql('postgres', shift); }
sub jobs_in { return $cells[shift]->safe_psql('postgres', 'SELECT job, host FROM sched_placements'); }

sub top_ten_agrees
{
	my ($name) = @_;
	my $request = q{'cpu=4, memory=16Gi'};
	return is(sql("SELECT host, preference, score FROM fleet_place($request)"),
		$proxy->safe_psql('whole', "SELECT host, preference, score FROM sched_place($request)"), $name);
}

top_ten_agrees('the merged top 10 is that of one database with all the hosts');
is(sql(q{SELECT count(*), count(DISTINCT cell) FROM fleet_place('cpu=4, memory=16Gi')}), '10|2', 'and draws on both cells');

my ($cell, $host) = split /\|/, sql(manual_example('cells.md', 'Claim in the cell'));
is($host, $proxy->safe_psql('whole', q{SELECT host FROM sched_submit('web', 'cpu=4, memory=16Gi')}), 'a claim gets the best host');
is(jobs_in($cell), "web|$host", 'it is stored in that cell');
is(jobs_in(1 - $cell), '', 'and not in the other');
top_ten_agrees('the next top 10 takes it into account');
is(sql("SELECT host FROM cell_submit($cell, 'web', 'cpu=4, memory=16Gi')"), $host, 'a retry gets the same answer');
is(sql("SELECT cell_release($cell, 'web')") . jobs_in($cell), '1', 'a release is routed too');

my (undef, undef, $error) = $proxy->psql('postgres', "\\set VERBOSITY sqlstate\nSELECT cell_submit(0, 'huge', 'cpu=99')");
like($error, qr/SP002/, 'a refusal keeps its SQLSTATE');

sql(q{BEGIN; SELECT cell_submit(1, 'kept', 'cpu=1'); ROLLBACK});
like(jobs_in(1), qr/^kept\|/, 'a rollback in the proxy does not undo a claim');

$cells[1]->stop;
isnt($proxy->psql('postgres', q{SELECT fleet_place('cpu=1')}), 0, 'with a cell down there is no merged list');
is(sql(q{SELECT count(*) FROM cell_submit(0, 'alone', 'cpu=1')}), '1', 'but the other cell takes claims');

done_testing();
