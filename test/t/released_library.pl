# Between installing a new version and ALTER EXTENSION, its library serves an older schema. There each call and each write
# either does what it does after the update, or is refused with the advice to update.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Released;
use Test::More;

my $node = new_server('main');
$node->start;
create_roles($node);

# Gives a statement's rows and what it leaves stored, or else its error. Either way the statement is rolled back.
my $outcome = <<'SQL';
CREATE FUNCTION pg_temp.outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text := '';
	answer record;
	hint text;
BEGIN
	IF statement ~ '^SELECT|RETURNING' THEN
		FOR answer IN EXECUTE statement LOOP result := result || answer::text; END LOOP;
	ELSE
		EXECUTE statement;
	END IF;
	SELECT result || string_agg(stored, '' ORDER BY stored) INTO result FROM (
		SELECT (job, instance, host, devices, resources, state)::text FROM sched_placement_rows
		UNION ALL SELECT (name, count, placed, queue, resources)::text FROM sched_job_rows
		UNION ALL SELECT (host, instances, used)::text FROM sched_host_totals
		UNION ALL SELECT 'end') AS tables (stored);
	RAISE SQLSTATE 'UNDO0';
EXCEPTION
	WHEN SQLSTATE 'UNDO0' THEN
		RETURN 'gives ' || replace(result, E'\n', ' ');
	WHEN OTHERS THEN
		GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
		RETURN replace(format('raises %s: %s HINT: %s', SQLSTATE, SQLERRM, hint), E'\n', ' ');
END $$;
SQL

sub outcomes
{
	my ($database, @statements) = @_;
	my @outcomes = split /\n/, $node->safe_psql($database, $outcome . join '', map { "BEGIN; SELECT pg_temp.outcome(\$call\$$_\$call\$); ROLLBACK;" } @statements);
	return @outcomes == @statements ? @outcomes : die 'a statement has no outcome';
}

# A read of each of the release's tables and views, and the writes that any table takes.
my $uses_of_relations = <<'SQL';
SELECT format(statement, relname, (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = 1))
FROM pg_class c JOIN (VALUES
	('{r, v}', 'SELECT t::text FROM %I t ORDER BY 1'), ('{r}', 'UPDATE %1$I SET %2$I = %2$I'), ('{r}', 'DELETE FROM %I'), ('{r}', 'TRUNCATE %I')
) AS uses (kinds, statement) ON relkind = ANY (kinds::"char"[])
WHERE relnamespace = 'sched'::regnamespace AND obj_description(c.oid, 'pg_class') NOT LIKE 'internal:%'
ORDER BY 1
SQL

for my $version (releases())
{
	local $ENV{PGOPTIONS} = slurp_file("test/released/$version/options");
	restore_in_place($node, 'outdated', $version);

	# While a worker is wanted, even a sched_start_worker that is rolled back starts one, which would change the answers.
	$node->safe_psql('outdated', 'DELETE FROM sched_worker_rows');
	$node->safe_psql('postgres', 'CREATE DATABASE updated TEMPLATE outdated');
	$node->safe_psql('updated', 'ALTER EXTENSION schedpg UPDATE');

	my @calls = grep { !/^--/ } split /\n/, slurp_file("test/released/$version/calls.sql");
	# The functions of the type read no table.
	my @functions = slurp_file("test/released/$version/interface.out") =~ /^(?!sched_resources_)(sched_\w+)\(/mg;
	is(join(' ', grep { "@calls" !~ /\b$_\(/ } @functions), '', "$version: calls.sql has every function");

	my @statements = (@calls, split /\n/, $node->safe_psql('outdated', $uses_of_relations));
	my @before = outcomes('outdated', @statements);
	my @after = outcomes('updated', @statements);
	is(join("\n", map { "$calls[$_] $after[$_]" } grep { $after[$_] !~ /^gives/ } 0 .. $#calls), '', "$version: each call works after the update");
	for my $i (0 .. $#statements)
	{
		my $refused = $before[$i] =~ /^raises 55000: .* HINT: .*ALTER EXTENSION schedpg UPDATE/;
		ok($refused || $before[$i] eq $after[$i], "$version: $statements[$i]")
		  or diag "before the update it $before[$i]\nand afterwards it $after[$i]";
	}

	my @own_groups = map { qq{SELECT sched_submit('own', options => '{"groups": [$_]}')::text} } '{"policy": "apart"}', '{"policy": "apart", "name": "x"}';
	like($_, qr/^raises 55000: /, "$version: the option groups needs the update") for $version eq '0.1.0' ? outcomes('outdated', @own_groups) : ();

	# Whatever is let through and committed leaves sound books for the update.
	$node->psql('outdated', slurp_file("test/released/$version/work.sql") =~ s/^-- A release gives back.*//msr, on_error_stop => 0, stderr => \my $refusals);
	$node->safe_psql('outdated', 'ALTER EXTENSION schedpg UPDATE');
	is_sound($node, 'outdated', "$version, updated after further work");

	$node->safe_psql('postgres', "DROP DATABASE $_ WITH (FORCE)") for 'outdated', 'updated';
}

done_testing();
