# What users stored with a release opens whole: updated in place, restored from its dump, and dumped once more after that.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Released;
use Test::More;

my $node = new_server('main');
$node->start;
create_roles($node);

my $grant_levels = join '', map { "SELECT FROM sched.sched_grant('level_$_', '$_');" } levels();
my $revoke_levels = join '', map { "SELECT FROM sched.sched_grant('level_$_', 'none');" } levels();

sub lines_of { return [ sort split /\n/, $node->safe_psql(shift, "SET search_path = ''; " . shift) ] }

# Names the lines that only one of two lists has.
sub has_same_lines
{
	my ($actual, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my %surplus;
	$surplus{$_}++ for @$actual;
	$surplus{$_}-- for @$expected;
	return is(join("\n", map { ($surplus{$_} > 0 ? 'extra: ' : 'missing: ') . $_ } grep { $surplus{$_} } sort keys %surplus), '', $name);
}

sub members_of { return lines_of(shift, "BEGIN; $revoke_levels" . slurp_file('test/t/extension_members.sql') . 'ROLLBACK') }

sub privileges_in
{
	return lines_of(
		shift, q{
		SELECT grantee::regrole, privilege_type, is_grantable, object
		FROM (SELECT oid::regclass::text, relacl FROM pg_class WHERE relnamespace = 'sched'::regnamespace
		      UNION ALL SELECT oid::regprocedure::text, proacl FROM pg_proc WHERE pronamespace = 'sched'::regnamespace
		      UNION ALL SELECT nspname, nspacl FROM pg_namespace WHERE nspname = 'sched') AS objects (object, acl), aclexplode(acl)});
}

$node->safe_psql('postgres', "CREATE SCHEMA sched; CREATE EXTENSION schedpg SCHEMA sched; $grant_levels");
my $fresh_members = members_of('postgres');
my $fresh_privileges = privileges_in('postgres');

# The rows are those of the release's dump, in the columns that it had.
sub has_dumped_rows
{
	my ($database, $version, $name) = @_;
	my $dump = recorded($version, 'dump.sql');
	my ($copies, @rows) = ('');
	while ($dump =~ /^COPY (\S+) (\(.*?\)) FROM stdin;\n(.*?)^\\\.\n/msg)
	{
		my ($table, $columns, $data) = ($1, $2, $3);
		$copies .= "COPY (SELECT '$table', " . substr($columns, 1, -1) . " FROM $table) TO STDOUT;";
		push @rows, map { "$table\t$_" } split /\n/, $data;
	}
	@rows or die "the dump of $version has no rows";
	return has_same_lines(lines_of($database, "$copies SELECT 'end'"), [ @rows, 'end' ], "$name: the rows are unchanged");
}

# Uses the database up.
sub is_whole
{
	my ($database, $version, $name) = @_;
	has_same_lines(members_of($database), $fresh_members, "$name: the extension equals a fresh one");
	has_same_lines(privileges_in($database), $fresh_privileges, "$name: each role has the privileges of its level");
	has_dumped_rows($database, $version, $name);
	answers_as_recorded($node, $database, $version, 'questions', "$name: it answers as before, and sched_check is clean");
	is( $node->safe_psql(
			$database, qq{
			CREATE TEMP TABLE received (LIKE budgets);
			\\copy received FROM 'test/released/$version/budgets.copy' (FORMAT binary)
			SELECT bool_and(b.amounts IS NOT DISTINCT FROM r.amounts) FROM budgets b FULL JOIN received r USING (team)}),
		't', "$name: a binary COPY of amounts loads");
	answers_as_recorded($node, $database, $version, 'work', "$name: work goes on");
	$node->safe_psql('postgres', "DROP DATABASE $database WITH (FORCE)");
	return;
}

for my $version (releases())
{
	local $ENV{PGOPTIONS} = slurp_file("test/released/$version/options");

	restore_in_place($node, 'updated', $version);
	my $released_privileges = privileges_in('updated');
	copy_by_dump($node, 'updated', 'early');
	$node->safe_psql('updated', q{SET search_path = ''; ALTER EXTENSION schedpg UPDATE});
	copy_by_dump($node, 'updated', 'again');
	is_whole('updated', $version, "$version, updated in place");
	is_whole('again', $version, "$version, updated, dumped and restored");

	# A dump from before the update has no grants on newer objects, so the manual says to give the levels again.
	restore_dump($node, 'restored', $version);
	my %kept = map { $_ => 1 } @{ privileges_in('restored') };
	is(join("\n", grep { /^level_/ && !$kept{$_} } @$released_privileges), '', "$version, restored: the roles keep what they had");
	$node->safe_psql($_, $grant_levels) for 'restored', 'early';
	is_whole('restored', $version, "$version, restored from its dump");
	is_whole('early', $version, "$version, dumped with today's library before the update");
}

done_testing();
