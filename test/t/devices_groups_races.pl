# Many clients at once ask for a few GPUs, or for the places of a strict group. N places and N or more requests
# must give exactly N placements, at every isolation level.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('races');
$node->init;
$node->append_conf('postgresql.conf', "max_connections = 20\nlog_statement = none\ndeadlock_timeout = 100ms");
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity, attributes)
	SELECT 'h' || i, 'cpu=16', jsonb_build_object('rack', i % 4) FROM generate_series(1, 12) i;
	INSERT INTO sched_devices (host, name, resource) SELECT 'h1', 'gpu' || i, 'gpu' FROM generate_series(1, 8) i;
	INSERT INTO sched_placement_groups (name, policy, topology, max_per_domain)
	VALUES ('apart', 'apart', 'rack', 2), ('near', 'together', NULL, 1), ('even', 'balanced', 'rack', 1);
	CREATE SEQUENCE numbers;
});

my $rack_counts = q{
	SELECT string_agg(count::text, ' ') FROM (
		SELECT count(*) FROM sched_placements JOIN sched_hosts ON name = host GROUP BY attributes -> 'rack') racks};
my $devices = 'SELECT count(*), count(DISTINCT devices) FROM sched_placements';

# The request, the clients, the requests of each, a question and its right answer.
my @races = (
	[ q{'gpu=1'}, 8, 1, $devices, '8|8' ],
	[ q{'gpu=1'}, 9, 1, $devices, '8|8' ],
	[ q{'gpu=0.3', provider => 'gpu'}, 8, 4, $devices, '24|8' ],
	[ q{'gpu=2'}, 8, 1, 'SELECT count(*), count(DISTINCT d) FROM sched_placements, unnest(devices) d', '8|8' ],
	[ q{'cpu=1', placement_groups => '{apart}'}, 8, 2, $rack_counts, '2 2 2 2' ],
	[ q{'cpu=1', placement_groups => '{even}'}, 8, 3, $rack_counts, '6 6 6 6' ],
	[ q{'cpu=1', placement_groups => '{near}'}, 8, 3, 'SELECT count(*), count(DISTINCT host) FROM sched_placements', '16|1' ]);

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	for my $race (@races)
	{
		my ($request, $clients, $each, $question, $answer) = @$race;
		my $name = "$level, $clients x $each of $request";

		# The pause keeps each claim open while its rivals plan.
		$node->pgbench(
			"--no-vacuum --client=$clients --transactions=$each --max-tries=1000",
			0, [qr/failed transactions: 0 /], [qr/^$/], $name,
			{
				'claim' => qq{
				BEGIN ISOLATION LEVEL $level;
				SELECT count(*) FROM sched_submit(nextval('numbers')::text, $request, mode => 'try');
				\\sleep 2 ms
				COMMIT;}
			});
		unlink $node->basedir . '/claim';
		is($node->safe_psql('postgres', "$question; SELECT * FROM sched_check()"), $answer, "$name: $answer");
		$node->safe_psql('postgres', 'SELECT sched_release(name) FROM sched_jobs');
	}
}

# Devices, groups and shapes come back from a parallel restore, with the use that placements make of them.
$node->safe_psql(
	'postgres', q{
	INSERT INTO sched_shapes VALUES ('cpu=1, gpu=0.5', 'host.rack == 1', 2);
	SELECT sched_submit('share', 'gpu=0.3', count => 5, provider => 'gpu'), sched_submit('whole', 'gpu=1.5');
	SELECT sched_submit('replicas', 'cpu=1', count => 7, placement_groups => '{apart}');
	UPDATE sched_devices SET enabled = false WHERE name = 'gpu1';
	CREATE DATABASE restored;
});
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--jobs=3', '--exit-on-error', '--dbname=restored', $dump ], 'restore');
for my $question (
	'SELECT * FROM sched_device_usage ORDER BY host, device',
	q{SELECT * FROM sched_place('gpu=0.2', provider => 'gpu')},
	q{SELECT * FROM sched_explain('cpu=1', placement_groups => '{apart}')})
{
	is($node->safe_psql('restored', $question), $node->safe_psql('postgres', $question), "restored: $question");
}

done_testing();
