# Many clients at once ask for the last units of a pool, from different hosts. N units and more than N requests
# must give exactly N placements, at every isolation level.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('pools');
$node->init;
$node->append_conf('postgresql.conf', "max_connections = 20\nlog_statement = none\ndeadlock_timeout = 100ms");
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity, attributes)
	SELECT 'h' || i, 'cpu=64', jsonb_build_object('rack', i % 2) FROM generate_series(0, 11) i;
	INSERT INTO sched_pools (name, resource, capacity, topology, domain)
	VALUES ('net', 'ipv4', 24, NULL, NULL), ('feed0', 'power', 500, 'rack', '0'), ('feed1', 'power', 500, 'rack', '1');
	CREATE SEQUENCE numbers;
});

my $own_host = q{hosts => ARRAY['h' || :client_id]};
my $books = q{
	SELECT (SELECT count(*) FROM sched_placements), string_agg(used::text, ' ' ORDER BY pool) FROM sched_pool_usage;
	SELECT * FROM sched_check()};

# At READ COMMITTED no transaction may fail, not even by a deadlock.
sub race
{
	my ($name, $level, $each, $statements) = @_;
	my $tries = $level eq 'READ COMMITTED' ? 1 : 1000;

	$node->pgbench(
		"--no-vacuum --client=12 --transactions=$each --max-tries=$tries --random-seed=1",
		0, [qr/failed transactions: 0 /], [qr/^(pgbench: setting random seed to 1\n)?$/], $name,
		{ 'claim' => "SET default_transaction_isolation = '$level';\n$statements" });
	unlink $node->basedir . '/claim';
}

# The request, the requests of each client, and the placements and use that must result.
my @races = (
	[ qq{'ipv4=1', $own_host}, 2, '24|0 0 24' ],
	[ qq{'ipv4=1', $own_host}, 3, '24|0 0 24' ],
	[ qq{'ipv4=5', $own_host}, 1, '4|0 0 20' ],
	[ q{'cpu=1, power=100, ipv4=2'}, 1, '10|500 500 20' ],
	[ q{'ipv4=1', count => 4}, 1, '24|0 0 24' ]);

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	for my $race (@races)
	{
		my ($request, $each, $answer) = @$race;
		my $name = "$level, 12 x $each of $request";

		# The pause keeps each claim open while its rivals plan.
		race(
			$name, $level, $each, qq{
			BEGIN;
			SELECT count(*) FROM sched_submit(nextval('numbers')::text, $request, mode => 'try');
			\\sleep 2 ms
			COMMIT;});
		is($node->safe_psql('postgres', $books), $answer, "$name: $answer");
		$node->safe_psql('postgres', 'SELECT sched_release(name) FROM sched_jobs');
	}
}

# All clients together just fill the pool, so a refusal would be a false one. Its capacity changes meanwhile.
race(
	'claims, rollbacks, releases and new capacities', 'READ COMMITTED', 25, q{
	\set dice random(1, 8)
	BEGIN;
	SELECT count(*) FROM sched_submit('job' || :client_id, 'ipv4=2, power=50');
	\if :dice = 1
		ROLLBACK;
		UPDATE sched_pools SET capacity = 24 + :client_id % 2 WHERE name = 'net';
	\else
		COMMIT;
		SELECT sched_release('job' || :client_id);
	\endif});
is($node->safe_psql('postgres', $books), '0|0 0 0', 'which leave the books in balance');

# The accounts are not dumped. Rivals open them after a restore.
$node->safe_psql(
	'postgres', q{
	UPDATE sched_pools SET capacity = 24 WHERE name = 'net';
	SELECT sched_submit('old', 'ipv4=20');
	CREATE DATABASE restored});
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--jobs=3', '--exit-on-error', '--dbname=restored', $dump ], 'restore');
$node->pgbench(
	'--no-vacuum --client=12 --transactions=1', 0, [qr/failed transactions: 0 /], [qr/^$/], 'a race after it',
	{ 'claim' => qq{SELECT sched_submit(nextval('numbers')::text, 'ipv4=1', $own_host, mode => 'try')} },
	'restored');
is($node->safe_psql('restored', $books), '5|0 0 24', 'gives out only what was left');

done_testing();
