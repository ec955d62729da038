# A claim on many hosts gets through although one of them changes during each of its plans.
use strict;
use warnings FATAL => 'all';

use Claims;
use FleetCopy;
use IPC::Run;
use Test::More;

my $node = start_server('main');

# The predicate makes a plan last through many heartbeats, and counts the plans.
$node->safe_psql(
	'postgres', q{
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=8' FROM generate_series(1, 20) n;
	CREATE SEQUENCE beats;
	CREATE SEQUENCE plans;
	CREATE FUNCTION slowly(host jsonb, server jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
	BEGIN
		IF host ->> 'name' = 'h1' THEN
			PERFORM pg_sleep(0.1);
			IF nextval('plans') > 100 THEN
				RAISE 'starved';
			END IF;
		END IF;
		RETURN true;
	END $$;
	SELECT sched_register_predicate('slowly', 'slowly');
	SELECT sched_register_provider('slow', '{slowly}', '{}');
	CREATE TABLE finished ();
	CREATE PROCEDURE beat() LANGUAGE plpgsql AS $$
	BEGIN
		FOR n IN 1..30000 LOOP
			EXIT WHEN EXISTS (TABLE finished);
			UPDATE sched_hosts SET attributes = jsonb_build_object('beat', nextval('beats')) WHERE name = 'h' || n % 20 + 1;
			COMMIT;
			PERFORM pg_sleep(0.001);
		END LOOP;
	END $$;
});

my $heart = IPC::Run::start([ 'psql', '-Xq', '-d', $node->connstr('postgres'), '-c', 'CALL beat()' ]);
$node->poll_query_until('postgres', 'SELECT is_called FROM beats') or die 'no heartbeat';

for (
	[ 'a submit', q{sched_submit('wide', 'cpu=5', count => 20, provider => 'slow')} ],
	[ 'a resize', q{sched_resize('wide', 'cpu=6')} ])
{
	my ($name, $call) = @$_;
	my (undef, $rows, $error) = $node->psql('postgres', "ALTER SEQUENCE plans RESTART; SELECT count(*) FROM $call");
	is("$rows$error", '20', "$name of every host ends");
}

$node->safe_psql('postgres', 'INSERT INTO finished DEFAULT VALUES');
ok($heart->finish, 'no heartbeat fails');
books_balance($node, 'postgres', 'afterwards');

done_testing();
