# Every released version updates to exactly what a fresh installation has. test/released has their scripts.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Released;
use Test::More;

my $node = new_server('main');
$node->start;

my $members = slurp_file('test/t/extension_members.sql');
my $scripts = $node->config_data('--sharedir') . '/extension/schedpg';
my $current = $node->safe_psql('postgres', q{SELECT default_version FROM pg_available_extensions WHERE name = 'schedpg'});

my @written;
END { unlink @written }

sub write_script
{
	my ($versions, $sql) = @_;
	push @written, "$scripts--$versions.sql";
	append_to_file($written[-1], $sql);
	return;
}

sub facts_after
{
	my ($sql) = @_;
	return map { $_ => 1 } split /\n/, $node->safe_psql('postgres', "BEGIN; $sql; $members ROLLBACK");
}

my %fresh = facts_after('CREATE EXTENSION schedpg');

sub differences_from
{
	my ($version) = @_;
	my %updated = facts_after("CREATE EXTENSION schedpg VERSION '$version'; ALTER EXTENSION schedpg UPDATE");
	return join "\n", (map { "missing: $_" } grep { !$updated{$_} } sort keys %fresh),
	  (map { "extra: $_" } grep { !$fresh{$_} } sort keys %updated);
}

for my $version (releases())
{
	my $file = "test/released/schedpg--$version.sql";
	if ($version eq $current)
	{
		ok(slurp_file($file) eq slurp_file("$scripts--$current.sql"), "$version is released, and has not changed");
		next;
	}
	offer_script($node, $version);
	is(differences_from($version), '', "$version updates to a fresh $current");
}

# The comparison itself is tried on made-up versions: how each differs from today's, and what mends it.
my @changes = (
	[ 'sched_tags', 'ALTER TABLE sched_tags ADD old integer', undef ],
	[ 'sched_hosts', 'ALTER TABLE sched_hosts ALTER enabled DROP DEFAULT', 'ALTER TABLE sched_hosts ALTER enabled SET DEFAULT true' ],
	[ 'sched_eval', 'ALTER FUNCTION sched_eval STRICT', 'ALTER FUNCTION sched_eval CALLED ON NULL INPUT' ],
	[ 'sched_release', 'GRANT ALL ON FUNCTION sched_release TO PUBLIC', 'REVOKE ALL ON FUNCTION sched_release FROM PUBLIC' ],
	[ 'sched_jobs', 'ALTER VIEW sched_jobs RENAME reason TO why', 'ALTER VIEW sched_jobs RENAME why TO reason' ],
	[ 'sched_candidate', 'ALTER TYPE sched_candidate ALTER ATTRIBUTE fits TYPE integer',
		'ALTER TYPE sched_candidate ALTER ATTRIBUTE fits TYPE bigint' ],
	[ 'sched_change', 'ALTER TABLE sched_hosts DISABLE TRIGGER sched_change', 'ALTER TABLE sched_hosts ENABLE ALWAYS TRIGGER sched_change' ],
	[ 'old_index', 'CREATE INDEX old_index ON sched_hosts (enabled)', 'DROP INDEX old_index' ],
	[ 'dumped', q{SELECT pg_extension_config_dump('sched_tags', 'WHERE false')}, q{SELECT pg_extension_config_dump('sched_tags', '')} ],
	[ 'comment', q{COMMENT ON COLUMN sched_jobs.name IS 'old'}, undef ]);

my $install = slurp_file("$scripts--$current.sql");
for my $i (0 .. $#changes)
{
	my ($culprit, $change) = @{ $changes[$i] };
	write_script("0.0.$i", "$install$change;");
	write_script("0.0.$i--$current", '');
	like(differences_from("0.0.$i"), qr/\Q$culprit\E/, "an update that overlooks \"$change\" is caught");
}

my @mended = grep { $_->[2] } @changes;
write_script('0.0.99', $install . join '', map { "$_->[1];" } @mended);
write_script("0.0.99--$current", join '', map { "$_->[2];" } @mended);
is(differences_from('0.0.99'), '', 'an update that overlooks nothing passes');

done_testing();
