# A program written against a release keeps working: its manual's examples answer as they did, and its interface is whole.
use strict;
use warnings FATAL => 'all';

use File::Basename;
use Inventory;
use PostgreSQL::Test::Utils;
use Released;
use Test::More;

my $node = new_server('main');
$node->start;

$node->safe_psql('postgres', 'CREATE EXTENSION schedpg');
my $interface = $node->safe_psql('postgres', slurp_file('sql/interface.sql'));
my %interface = map { $_ => 1 } split /\n/, $interface;

# The columns of each table, view and type, in their order.
sub columns_in
{
	my %columns;
	/^(sched_\w+)\.(.*)/ and $columns{$1} .= "$2, " for split /\n/, shift;
	return \%columns;
}
my $columns = columns_in($interface);

for my $version (releases())
{
	my $released = recorded($version, 'interface.out');
	is(join("\n", grep { !$interface{$_} } split /\n/, $released),
		'', "$version: no function, argument, operator, column or setting has changed or gone");

	# COPY and RETURNS SETOF would break on a further column.
	my $released_columns = columns_in($released);
	is_deeply({ map { $_ => $columns->{$_} } keys %$released_columns }, $released_columns, "$version: no column is added or moved");

	# A call that leaves arguments out could become ambiguous.
	my %functions = map { /^(sched_\w+)\(/ ? ($1 => 1) : () } split /\n/, $released;
	is(join("\n", grep { /^(\w+)\(/ && $functions{$1} && $released !~ /^\Q$_\E$/m } sort keys %interface),
		'', "$version: no function is overloaded");

	for my $page (map { basename($_, '.sql') } glob "test/released/$version/examples/*.sql")
	{
		$node->safe_psql('postgres', 'CREATE DATABASE example');
		answers_as_recorded($node, 'example', $version, "examples/$page", "$version: the examples of $page");
		$node->safe_psql('postgres', 'DROP DATABASE example WITH (FORCE)');
	}
}

done_testing();
