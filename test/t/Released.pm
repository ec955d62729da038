# What `make freeze` recorded of each release in test/released, and the means to hold today's version against it.
package Released;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(releases recorded answers_as_recorded levels create_roles offer_script restore_dump restore_in_place copy_by_dump);

sub releases
{
	my @versions = map { basename(dirname($_)) } glob 'test/released/*/dump.sql';
	return @versions ? @versions : die 'no release is frozen';
}

sub levels { return qw(none read submit operate admin) }

# The roles that a frozen database names. From here on the test connects as its owner.
sub create_roles
{
	my ($node) = @_;
	$node->safe_psql('postgres', join '', map { "CREATE ROLE level_$_;" } levels());
	$node->safe_psql('postgres', 'CREATE ROLE postgres SUPERUSER LOGIN') if $node->safe_psql('postgres', 'SELECT user') ne 'postgres';
	$ENV{PGUSER} = 'postgres';
	return;
}

# A recorded file, with the release's corrections applied. Each must have a reason, and match in exactly one place.
sub recorded
{
	my ($version, $file) = @_;
	my $text = slurp_file("test/released/$version/$file");
	my $corrections = slurp_file("test/released/$version/corrections.txt") =~ s/^(#.*)?\n//mgr;
	for my $correction (split /^(?=@)/m, $corrections)
	{
		my ($target, $wrong, $right) = $correction =~ /\A@ (\S+): \S.*\n((?:-.*\n)+)((?:\+.*\n)*)\z/
		  or die "a correction of $version is malformed:\n$correction";
		-e "test/released/$version/$target" or die "a correction names $target, which $version does not have";
		next if $target ne $file;
		s/^.//mg for $wrong, $right;
		($text =~ s/^\Q$wrong\E/$right/mg) == 1 or die "a correction of $version must match once:\n$correction";
	}
	return $text;
}

# Runs a release's script, named without ".sql", and compares what it gives with what the release gave.
sub answers_as_recorded
{
	my ($node, $database, $version, $script, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $expected = $node->basedir . '/expected.out';
	my ($actual, $differences) = ('', '');
	IPC::Run::run([ 'test/released/transcript', $node->connstr($database), "test/released/$version/$script.sql" ], '>', \$actual)
	  or die "$script.sql of $version did not run to its end: $actual";
	unlink $expected;
	append_to_file($expected, recorded($version, "$script.out"));
	IPC::Run::run([ 'diff', '-u', $expected, '-' ], '<', \$actual, '>&', \$differences);
	return is($differences, '', $name);
}

my @offered;
END { unlink @offered }

# Lets CREATE EXTENSION install a release's schema until the test ends. The library is today's.
sub offer_script
{
	my ($node, $version) = @_;
	my $script = $node->config_data('--sharedir') . "/extension/schedpg--$version.sql";
	return if -e $script;
	push @offered, $script;
	append_to_file($script, slurp_file("test/released/schedpg--$version.sql"));
	return;
}

# Creates the database from the release's dump, which installs today's version.
sub restore_dump
{
	my ($node, $database, $version) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, slurp_file("test/released/$version/dump.sql"));
	return;
}

# Creates the database as the release left it: its schema, and its bytes in every table. No trigger sees the rows arrive.
sub restore_in_place
{
	my ($node, $database, $version) = @_;
	my $schema = slurp_file("test/released/$version/dump.sql");
	$schema =~ s/^COPY .*?^\\\.\n//msg;
	$schema =~ s/^(CREATE EXTENSION .*schedpg.*);$/$1 VERSION '$version';/m or die 'the dump does not create the extension';

	offer_script($node, $version);
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, $schema);

	# ALTER TABLE would call today's library, and not leave the firing modes as they were. Each step has a new session.
	$node->safe_psql($database, q{CREATE TABLE modes AS SELECT oid, tgenabled FROM pg_trigger; UPDATE pg_trigger SET tgenabled = 'D'});
	$node->safe_psql($database, slurp_file("test/released/$version/stored.sql"));
	$node->safe_psql($database, 'UPDATE pg_trigger t SET tgenabled = m.tgenabled FROM modes m WHERE m.oid = t.oid; DROP TABLE modes');

	# The change log is keyed by transaction, and all of those must lie in this server's past.
	$node->safe_psql(
		$database, q{
		DO $$ BEGIN
			WHILE pg_current_xact_id()::text::bigint <= (SELECT max(xid) FROM sched.sched_change_log) LOOP COMMIT; END LOOP;
		END $$});
	return;
}

sub copy_by_dump
{
	my ($node, $from, $to) = @_;
	my $dump = $node->basedir . '/dump';
	$node->safe_psql('postgres', "CREATE DATABASE $to");
	$node->command_checks_all([ 'pg_dump', '--no-sync', '--format=custom', "--file=$dump", $from ], 0, [qr/^$/], [qr/^$/], "dump of $from");
	$node->command_ok([ 'pg_restore', '--exit-on-error', "--dbname=$to", $dump ], "restore of $from");
	return;
}

1;
