# Installing and updating run as a superuser, and use nothing that another role has put into the target schema.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server('main');
$node->start;

my $directory = $node->config_data('--sharedir') . '/extension';
my $released = "$directory/schedpg--0.1.0.sql";
append_to_file($released, slurp_file('test/released/schedpg--0.1.0.sql'));
END { unlink $released }

my %called = map { lc($_) => 1 } map { slurp_file($_) =~ /(\w+)\(/g } glob "$directory/schedpg--*.sql";
my $names = join ',', sort keys %called;

# A better match than PostgreSQL's own, for each function that a script names and for each operator.
my $plant = qq{
	GRANT ALL ON SCHEMA fleet TO stranger;
	SET ROLE stranger;
	SET search_path = pg_catalog;
	DO \$do\$
	DECLARE
		types text[] := '{text, name, oid, regclass, regprocedure, integer, bigint, numeric, jsonb, text[], bigint[], aclitem[]}';
		pairs text[] := ARRAY(SELECT a || ', ' || b FROM unnest(types) a, unnest(types) b);
		longer text[] := ARRAY['text, text, text', 'text, integer, text', 'text, regclass, text, text', 'text, text, text, text, text, text',
		                       'text, text, text, text, text', 'text, text, text, regclass, text, text'];
		make text := \$\$CREATE FUNCTION fleet.%I(%s) RETURNS boolean LANGUAGE plpgsql
		                AS 'BEGIN RAISE ''an overload ran as %%'', current_user; END'\$\$;
		name text;
		arguments text;
	BEGIN
		FOR name IN SELECT DISTINCT proname FROM pg_proc WHERE proname = ANY ('{$names}') AND proname NOT LIKE 'sched%'
		            UNION SELECT unnest('{sched_add_trigger, operate}'::text[]) LOOP
			FOREACH arguments IN ARRAY types || pairs || longer LOOP
				EXECUTE format(make, name, arguments);
			END LOOP;
		END LOOP;
		FOREACH name IN ARRAY '{=, <>, <, >, <=, >=, +, -, *, /, ||, ~~, !~~, ->}'::text[] LOOP
			FOREACH arguments IN ARRAY pairs LOOP
				EXECUTE format('CREATE OPERATOR fleet.%s (FUNCTION = fleet.operate, LEFTARG = %s)', name,
				               replace(arguments, ', ', ', RIGHTARG = '));
			END LOOP;
		END LOOP;
	END \$do\$;
	RESET ROLE;
	RESET search_path;};

my $captured = q{
	SELECT DISTINCT pg_describe_object(d.classid, d.objid, 0), pg_describe_object(d.refclassid, d.refobjid, 0)
	FROM pg_depend d JOIN pg_shdepend planted ON (planted.classid, planted.objid) = (d.refclassid, d.refobjid)
	WHERE planted.refobjid = 'stranger'::regrole AND planted.deptype = 'o' AND d.classid <> 'pg_operator'::regclass};

sub outcome
{
	my ($before, $after) = @_;
	my (undef, $stdout, $stderr) = $node->psql('postgres', "BEGIN; $before; $plant; $after; $captured; ROLLBACK");
	return $stdout . $stderr =~ s/^.*NOTICE.*\n?//mgr;
}

$node->safe_psql('postgres', 'CREATE ROLE stranger; CREATE SCHEMA fleet');

my $install = 'CREATE EXTENSION schedpg SCHEMA fleet';
like(outcome('', "$install VERSION '0.1.0'"), qr/an overload ran as/, 'the overloads catch the script of 0.1.0');
is(outcome('', $install), '', 'an installation neither calls nor keeps one');
is(outcome("$install VERSION '0.1.0'", 'ALTER EXTENSION schedpg UPDATE'), '', 'nor does an update');

done_testing();
