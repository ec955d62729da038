# Eight clients, N slots and N or more requests give exactly N placements, at every isolation level.
use strict;
use warnings FATAL => 'all';

use Claims;
use FleetCopy;
use Test::More;

my $CLIENTS = 8;
my $node = start_server('main', 'deadlock_timeout = 20ms');
$node->safe_psql(
	'postgres', q{
	CREATE TABLE vms (id uuid PRIMARY KEY, resources sched_resources, host text);
	SELECT sched_attach('vms');
});

# Where requests equal slots, one false refusal loses a placement. Where they exceed them, only overbooking adds one.
my $submit = q{SELECT * FROM sched_submit(gen_random_uuid()::text, 'cpu=1'%s);};
my @races = (
	# name, hosts, slots a host, requests a client, statement
	[ 'one host, a request a slot', 1, 8, 1, sprintf($submit, '') ],
	[ 'a request a slot', 40, 4, 20, sprintf($submit, '') ],
	[ 'twice as many requests', 40, 4, 40, sprintf($submit, q{, mode => 'try'}) ],
	[ 'packing', 20, 4, 10, sprintf($submit, q{, provider => 'pack'}) ],
	[ 'jobs of four', 40, 4, 5, sprintf($submit, ', count => 4') ],
	[ 'attached rows', 20, 4, 10, q{INSERT INTO vms VALUES (gen_random_uuid(), 'cpu=1');} ]);

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	for (@races)
	{
		my ($name, $hosts, $slots, $requests, $statement) = @$_;
		$node->safe_psql(
			'postgres', qq{
			DELETE FROM vms;
			SELECT sched_release(name) FROM sched_jobs;
			DELETE FROM sched_hosts;
			INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=$slots' FROM generate_series(1, $hosts) n;
		});

		# pgbench retries 40001 and 40P01, and fails on any other error.
		my $total = $CLIENTS * $requests;
		$node->pgbench(
			"--no-vacuum --client=$CLIENTS --transactions=$requests --max-tries=10000",
			0, [qr{actually processed: $total/$total}], [qr/\A\z/],
			"$level, $name",
			{ "$level $name" =~ s/\W+/_/gr => "BEGIN ISOLATION LEVEL $level;\n$statement\nCOMMIT;\n" });
		is( $node->safe_psql(
				'postgres',
				'SELECT count(*), min(n), max(n) FROM (SELECT count(*) AS n FROM sched_placements GROUP BY host) p'),
			"$hosts|$slots|$slots",
			"$level, $name: every slot is taken once");
	}
	books_balance($node, 'postgres', $level);
}

done_testing();
