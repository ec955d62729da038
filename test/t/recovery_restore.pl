# With every table in use, a dump restores whole: in parallel, in any order, and in a schema of any name.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server('main');
$node->start;

sub create_database
{
	my ($name) = @_;
	$node->safe_psql('postgres', qq{CREATE DATABASE $name; ALTER DATABASE $name SET search_path = public, "Odd schema"});
	return;
}

create_database('original');
$node->safe_psql('original', 'CREATE SCHEMA "Odd schema"; CREATE EXTENSION schedpg SCHEMA "Odd schema"');
fill($node, 'original');

isnt($node->safe_psql('original', "SELECT count(*) FROM $_"), '0', "$_ is in use") for dumped_tables($node, 'original');
is( $node->safe_psql(
		'original', q{
		SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class, pg_extension
		WHERE extname = 'schedpg' AND relnamespace = extnamespace AND relkind IN ('r', 'S') AND pg_class.oid <> ALL (extconfig)}),
	'sched_change_log sched_host_totals sched_pool_accounts sched_queue_accounts',
	'only what is derived is left out of a dump');

my $dump = $node->basedir . '/dump';
my $state = state_of($node, 'original');
$node->command_checks_all([ 'pg_dump', '--no-sync', '--format=directory', '--jobs=2', "--file=$dump", 'original' ],
	0, [qr/^$/], [qr/^$/], 'pg_dump has nothing to say');
$node->safe_psql('postgres', 'CREATE DATABASE untouched TEMPLATE original');
my $work = further_work($node, 'original');
like($work, qr/^\Q$_\E\|0$/m, "the original refuses work that is $_") for 'over a limit', 'over a quota', 'beside its group';
like($work, qr/^5\|fpga=1\|h7$/m, 'and gives a waiting row its host');
like($work, qr/^array\|2\|active\|f\narray\|3\|active\|t\nsolve\|1\|active\|f\nstopping\|1\|active\|f$/m,
	'and restarts what may restart, under its own number');
like($work, qr/^gated\|pending\|/m, 'and keeps a gate shut');
like($work, qr/^\Q$_\E$/m, "and has $_ in its history") for 'array|1|done|so says the agent', 'once|1|interrupted|', 'stopping|1|requeued|';

# A parallel restore may load the tables in any order, and this is the opposite of the usual one.
my @contents = split /^/, (run_command([ 'pg_restore', '--list', $dump ]))[0] . "\n";
my @data = grep { $contents[$_] =~ / TABLE DATA / } 0 .. $#contents;
@contents[@data] = reverse @contents[@data];
append_to_file("$dump.list", join '', @contents);

my %restores = (parallel => '--jobs=4', backwards => "--use-list=$dump.list", atomic => '--single-transaction');
for my $way (sort keys %restores)
{
	create_database($way);
	$node->command_ok([ 'pg_restore', '--exit-on-error', "--dbname=$way", $restores{$way}, $dump ], "$way restore");
	is_faithful($node, $way, $state, $work, $way);
}

# Scripts, with each setting that varies in what they begin with. People edit out the one that empties search_path.
my %scripts = (copy => [], inserts => ['--inserts'], secured => ['--enable-row-security'], edited => []);
for my $way (sort keys %scripts)
{
	my ($script) = run_command([ 'pg_dump', @{ $scripts{$way} }, $node->connstr('untouched') ]);
	$script =~ s/^SELECT pg_catalog.set_config\('search_path'.*//m or die 'search_path is not set' if $way eq 'edited';
	create_database($way);
	$node->safe_psql($way, $script);
	is_faithful($node, $way, $state, $work, "script $way");
}

# Only the rows, into a database that has the schema. With the triggers off, nothing makes the totals.
for my $way ('rows', 'untriggered')
{
	my @restore = ('pg_restore', '--exit-on-error', "--dbname=$way", $dump);
	create_database($way);
	$node->command_ok([ @restore, '--section=pre-data' ], "$way: the tables");
	$node->command_ok([ @restore, '--data-only', $way eq 'rows' ? () : '--disable-triggers' ], "$way: the rows");
	$node->command_ok([ @restore, '--section=post-data' ], "$way: the rest");
	$node->safe_psql($way, 'SELECT sched_rebuild()') if $way eq 'untriggered';
	is_faithful($node, $way, $state, $work, $way);
}

# A backup role is rarely a superuser.
$node->safe_psql('postgres', 'CREATE ROLE backup LOGIN IN ROLE pg_read_all_data');
$node->command_ok([ 'pg_dump', '--no-sync', '--username=backup', "--file=$dump.sql", 'original' ],
	'pg_read_all_data is enough to dump');

done_testing();
