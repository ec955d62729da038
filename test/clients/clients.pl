# The programs in examples/, today's and each release's, directly and through PgBouncer in transaction mode.
use strict;
use warnings FATAL => 'all';

use Inventory;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my $node = new_server('main');
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

sql(q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=4');
	CREATE ROLE app LOGIN;
	SELECT sched_grant('app', 'submit');
	ALTER ROLE app SET default_transaction_isolation = 'repeatable read';
});

my ($host, $port, $directory) = ($node->host, $node->port, $node->basedir);
my $pool_port = PostgreSQL::Test::Cluster::get_free_port();
append_to_file("$directory/users.txt", qq{"app" ""\n});
append_to_file("$directory/pgbouncer.ini", <<"INI");
[databases]
postgres = host=$host port=$port
[pgbouncer]
unix_socket_dir = $host
listen_port = $pool_port
auth_type = trust
auth_file = $directory/users.txt
pool_mode = transaction
default_pool_size = 2
INI
my $pooler = IPC::Run::start([ '/usr/sbin/pgbouncer', "$directory/pgbouncer.ini" ], '>&', "$directory/pgbouncer.log");
END { local $?; $pooler->kill_kill if $pooler }
for (1 .. 600) { -e "$host/.s.PGSQL.$pool_port" ? last : usleep(100_000) }

# The system's Python is the one that has the system's psycopg.
my %programs = (psycopg => [ '/usr/bin/python3', 'examples/python/submit.py' ], 'node-postgres' => [ 'node', 'examples/node/submit.js' ]);
for my $clients (glob 'test/released/*/clients')
{
	$programs{"psycopg of $clients"} = [ '/usr/bin/python3', "$clients/submit.py" ];
	$programs{"node-postgres of $clients"} = [ 'NODE_PATH=examples/node/node_modules', 'node', "$clients/submit.js" ];
}
my %ports = (direct => $port, pooled => $pool_port);

# Returns a function that waits for the program, and gives all that it printed.
sub launch
{
	my @command = @_;
	my $output = '';
	my $run = IPC::Run::start(\@command, '>&', \$output);
	return sub { $run->finish; $output };
}

for my $client (sort keys %programs)
{
	for my $route (sort keys %ports)
	{
		my $name = "$client, $route";
		my @submit = ('env', "PGHOST=$host", "PGPORT=$ports{$route}", 'PGUSER=app', 'PGDATABASE=postgres', @{ $programs{$client} });

		is(launch(@submit, "it's", 'cpu=1', 2)->(), "h1 h1\n", "$name: $_") for 'a claim', 'its repetition';
		like(launch(@submit, 'huge', 'cpu=5')->(), qr/^fits nowhere: \S/, "$name: a refusal");

		# The client waits for this claim, which its snapshot then cannot see.
		my $rival = $node->background_psql('postgres');
		$rival->query_safe(q{BEGIN; SELECT sched_submit('rival', 'cpu=1')});
		my $loser = launch(@submit, 'loser', 'cpu=1');
		$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or die 'it does not wait';
		$rival->query_safe('COMMIT');
		$rival->quit;
		is($loser->(), "retrying after 40001\nh1\n", "$name: a retry");

		sql('SELECT sched_release(name) FROM sched_jobs');
		my @outputs = map { $_->() } map { launch(@submit, "job$_", 'cpu=1') } 1 .. 6;
		is(scalar(grep { /^h1$/m } @outputs), 4, "$name: four of six clients get the four slots");
		is(scalar(grep { /^no room now: \S/m } @outputs), 2, "$name: and two are told to come back");
		is_sound($node, 'postgres', $name);
		sql('SELECT sched_release(name) FROM sched_jobs');
	}
}

done_testing();
