# The agent in examples/, with real processes on four hosts. Tasks run until the test opens a gate, so no step races their end.
use strict;
use warnings FATAL => 'all';

use Fcntl ':flock';
use Inventory;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time usleep);

my $node = new_server('main');
$node->append_conf('postgresql.conf', $_)
  for "shared_preload_libraries = 'schedpg'", "schedpg.evacuate_after = '2s'", 'schedpg.evacuate_max_share = 1';
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

my @hosts = qw(h1 h2 h3 h4);
sql('CREATE EXTENSION schedpg; SELECT sched_start_worker();' . join '', map { qq{
	CREATE ROLE $_ LOGIN;
	SELECT sched_grant('$_', 'agent');
	INSERT INTO sched_hosts (name, capacity, tags, attributes) VALUES ('$_', 'cpu=4', '{$_}', '{"agent": "$_"}');} } @hosts);

my $directory = $node->basedir;
my $journal = "$directory/journal";
append_to_file($journal, '');
open my $gate, '>', "$directory/gate" or die $!;
flock $gate, LOCK_EX or die $!;

# The tasks keep their own record. The kernel's lock tells each whether another copy of it is alive.
my $task = <<"SH";
note() { echo "\$1 \$SCHEDPG_JOB/\$SCHEDPG_INSTANCE \$SCHEDPG_HOST \$\$ \$PPID" >>'$journal'; }
exec 8>"$directory/\$SCHEDPG_JOB.\$SCHEDPG_INSTANCE.lock"
flock -n 8 || { note twice; flock 8; }
note start
flock -s '$directory/gate' true
note end
SH

sub noted
{
	my ($event, $name) = @_;
	return grep { $_->{event} eq $event && (!$name || $_->{name} eq $name) }
	  map { my %entry; @entry{qw(event name host pid keeper)} = split; \%entry } split /\n/, slurp_file($journal);
}

sub hosts_of { return join ' ', map { $_->{host} } noted('start', shift); }

sub is_alive
{
	my ($pid) = @_;
	open my $stat, '<', "/proc/$pid/stat" or return 0;
	return (<$stat> // ') Z') !~ /\) Z/;
}

sub copies_of { return scalar grep { is_alive($_->{pid}) } noted('start', shift); }

sub eventually
{
	my ($name, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	until ($condition->())
	{
		if (time > $deadline)
		{
			fail($name);
			die slurp_file($journal), sql('TABLE sched_history; TABLE sched_jobs');
		}
		usleep(100_000);
	}
	return pass($name);
}

sub outcomes_of
{
	my ($job) = @_;
	return sql(qq{
		SELECT string_agg(concat_ws(': ', outcome, detail), ', ' ORDER BY ended_at)
		FROM sched_history WHERE job = '$job' AND ended_at IS NOT NULL});
}

sub submit
{
	my ($job, $command, $arguments) = @_;
	sql(qq{SELECT sched_submit('$job', 'cpu=1', attributes => jsonb_build_object('command', \$sh\$$command\$sh\$), $arguments)});
	return;
}

sub run_on
{
	my ($host, $job, $prelude) = @_;
	submit($job, ($prelude // '') . "\n$task", "prefer_tags => '{$host}'");
	eventually("$job starts on $host", sub { hosts_of("$job/1") eq $host });
	return;
}

sub agent_command
{
	my ($role, @arguments) = @_;
	return [ 'env', 'PGHOST=' . $node->host, 'PGPORT=' . $node->port, 'PGDATABASE=postgres', "PGUSER=$role",
		'/usr/bin/python3', 'examples/agent/agent.py', @arguments ];
}

my %agents;
END { local $?; $_->kill_kill for values %agents }

sub start_agent
{
	my ($host, $ttl) = @_;
	$agents{$host} = IPC::Run::start(agent_command($host, $host, "$directory/$host", "--ttl=$ttl"),
		'>>', "$PostgreSQL::Test::Utils::log_path/$host.log", '2>&1');
	return;
}

sub kill_agent
{
	my $agent = delete $agents{ +shift };
	$agent->signal('KILL');
	$agent->finish;
	return;
}

sub refusal
{
	IPC::Run::run(agent_command(@_), '>&', \my $output) and die 'the agent succeeded';
	return $output;
}

# With this ttl nothing lapses on a slow machine, and only notifications can make the agents act in time.
my $long = 12 * $PostgreSQL::Test::Utils::timeout_default;
mkdir $_ or die $! for "$directory/h1", "$directory/h1/2024";
start_agent($_, $long) for @hosts;
run_on($_, "on-$_") for @hosts;

like(refusal('h1', 'h2', "$directory/other"), qr/^permission denied to speak for host "h2"/, "another's host is refused");
like(refusal('h1', 'h1', "$directory/h1"), qr/^another agent uses/, 'so is a second agent');

submit('held', 'true', "hold => '1 day', prefer_tags => '{h1}'");
sql(q{SELECT sched_move('held', host => 'h2'); SELECT sched_submit('foreign', 'cpu=1', hosts => '{h2}')});
submit('broken', 'exit 3', "mode => 'batch', hosts => '{h2}'");
eventually('a failure is reported', sub { outcomes_of('broken') eq 'failed: exit 3' });
is(sql(q{SELECT job, state, started_at FROM sched_heartbeat('h2', '1 day') WHERE job <> 'on-h2'}),
	"held|held|\nforeign|active|", 'held work, and work with no command, are left alone');
sql(q{SELECT sched_release('held'), sched_release('foreign')});

run_on('h1', 'cancelled', q{trap '' TERM});
sql(q{SELECT sched_release('cancelled')});
submit('successor', "flock -n '$directory/cancelled.1.lock' true", "hosts => '{h1}'");
eventually('more work is given its host', sub { outcomes_of('successor') });
is(outcomes_of('successor'), 'done: exit 0', 'and starts only when the cancelled task is dead, though that ignores SIGTERM');

run_on('h1', 'requeued');
sql(q{SELECT sched_requeue('requeued')});
eventually('a requeued task starts again', sub { noted('start', 'requeued/1') == 2 });
is(outcomes_of('requeued'), 'requeued: stopped', 'after its agent has stopped it');

# With no worker only the agent can end a stop. Nobody notifies it, so it is started anew.
run_on('h1', 'stubborn', q{trap '' TERM});
sql(q{SELECT sched_stop_worker()});
$node->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'schedpg worker'}) or die;
kill_agent('h1');
sql(q{SET schedpg.stop_grace = '1s'; SELECT sched_requeue('stubborn')});
start_agent('h1', $long);
eventually('a task that ignores SIGTERM is killed when its grace ends', sub { outcomes_of('stubborn') eq 'requeued: killed' });
sql(q{SELECT sched_release('stubborn'), sched_start_worker()});

run_on('h1', 'moved');
sql(q{SELECT sched_move('moved', host => 'h2')});
eventually('a moved task goes on at its new host', sub { hosts_of('moved/1') eq 'h1 h2' && copies_of('moved/1') == 1 });
is(outcomes_of('moved'), 'moved', 'and the move is confirmed');

# While h2 has no agent, one of its tasks ends, one is cancelled and one arrives.
submit('unseen', "until [ -e '$directory/go' ]; do sleep 0.1; done", "hosts => '{h2}'");
run_on('h2', 'forgotten');
kill_agent('h2');
append_to_file("$directory/go", '');
sql(q{SELECT sched_release('forgotten')});
submit('late', $task, "prefer_tags => '{h2}'");
start_agent('h2', $long);
eventually('a new agent catches up',
	sub { hosts_of('late/1') eq 'h2' && !copies_of('forgotten/1') && outcomes_of('unseen') eq 'done: exit 0' });

$node->restart;
run_on('h1', 'after-restart');
is(hosts_of("on-$_/1") . ' ' . copies_of("on-$_/1"), "$_ 1", "the first process on $_ has run through all of that") for @hosts;

# h3 dies with all its processes. h4 is cut off, and must stop its work unaided.
for my $host (qw(h3 h4))
{
	kill_agent($host);
	start_agent($host, 3);
}
eventually('two hosts have a short ttl',
	sub { sql(q{SELECT count(*) FROM sched_heartbeats WHERE alive_until - seen_at = '3s'}) == 2 });
kill_agent('h3');
kill 'KILL', map { $_->{keeper} } grep { $_->{host} eq 'h3' && is_alive($_->{pid}) } noted('start');
sql(q{ALTER ROLE h4 NOLOGIN; SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'h4'});
for my $host (qw(h3 h4))
{
	eventually("the work of $host starts elsewhere", sub { hosts_of("on-$host/1") =~ / h[12]$/ });
	like(outcomes_of("on-$host"), qr/\blost\b/, 'and was lost');
}
kill_agent('h4');
sql('ALTER ROLE h4 LOGIN');
start_agent($_, $long) for qw(h3 h4);
eventually('both hosts come back', sub { sql('SELECT bool_and(alive) FROM sched_heartbeats') eq 't' });
run_on($_, "back-on-$_") for qw(h3 h4);

# A reboot that is quicker than the ttl: the agent finds its work gone.
kill_agent('h3');
kill 'KILL', map { $_->{keeper} } noted('start', 'back-on-h3/1');
eventually('a task dies with its keeper', sub { !copies_of('back-on-h3/1') });
start_agent('h3', $long);
eventually('and starts again', sub { noted('start', 'back-on-h3/1') == 2 });

# More tasks than there is room for, with a restart and a killed agent in their midst.
submit('array', $task, "count => 24, min_count => 1, mode => 'batch'");
eventually('an array starts', sub { noted('start', 'array/1') });
close $gate;
kill_agent('h1');
$node->restart;
start_agent('h1', $long);
eventually('no job is left', sub { sql('SELECT count(*) FROM sched_jobs') == 0 });

my @tasks = sort((map { "array/$_" } 1 .. 24),
	map { "$_/1" } qw(requeued moved late after-restart back-on-h3 back-on-h4), map { "on-$_" } @hosts);
is_deeply([ sort map { $_->{name} } noted('end') ], \@tasks, 'every task that was not cancelled ran to its end, once');
is_deeply([ sort split /\n/, sql(q{
	SELECT job || '/' || instance FROM sched_history WHERE outcome = 'done' AND job NOT IN ('successor', 'unseen')}) ],
	\@tasks, 'and the history agrees');
is_deeply([ grep { $_ ne 'moved/1' } map { $_->{name} } noted('twice') ], [], 'only the two ends of a move ran at once');
ok(rmdir "$directory/h1/2024", "what is not the agent's stays in its directory");
eventually('no process or state is left', sub { !copies_of(undef) && !(() = glob "$directory/h[1-4]/*") });
is_sound($node, 'postgres', 'at the end');

done_testing();
