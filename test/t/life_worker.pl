# What agents need of the server: time to come back after an outage, news of their hosts, and a worker that keeps time.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('primary');
$node->init(allows_streaming => 1);
$node->append_conf('postgresql.conf', $_)
  for 'log_statement = none', "timezone = 'UTC'", "schedpg.evacuate_after = '10min'";
$node->start;

my $database = 'postgres';
sub sql { return $node->safe_psql($database, shift); }

sub eventually
{
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($node->poll_query_until($database, $_[0]), $_[1]);
}

# Runs a cycle at a time of day, and returns each lease and the task's host.
sub cycle_at
{
	my ($time) = @_;
	return sql(
		qq{SET schedpg.clock = '2030-01-01 $time';
		DO \$\$ BEGIN PERFORM sched_run(); END \$\$;
		SELECT string_agg(concat_ws(' ', host, alive, to_char(alive_until, 'HH24:MI')), ', ' ORDER BY host),
		       (SELECT host FROM sched_placements)
		FROM sched_heartbeats});
}

# Each outage lasts an hour, which would be long enough to evacuate both hosts.
sub ttls_begin_anew
{
	my ($hour, $outage) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $leases = "down f $hour:01, up t $hour:05|down";
	is(cycle_at("$hour:00"), $leases, "after $outage every ttl begins anew, and a host that was down stays down");
	is(cycle_at("$hour:04"), $leases, 'and the next cycle prolongs none');
	return;
}

sql(q{
	CREATE EXTENSION schedpg;
	SET schedpg.clock = '2030-01-01 10:00';
	INSERT INTO sched_hosts (name, capacity) VALUES ('down', 'cpu=1');
	SELECT sched_submit('task', 'cpu=1');
	INSERT INTO sched_hosts (name, capacity) VALUES ('up', 'disk=1'), ('spare', 'cpu=1');
	SELECT sched_heartbeat('down', '1 minute'), sched_heartbeat('up', '5 minutes')});
is(cycle_at('10:04'), 'down f 10:01, up t 10:05|down', 'one of two hosts is down');

$node->restart;
ttls_begin_anew(11, 'a restart');

$node->stop('immediate');
$node->start;
ttls_begin_anew(12, 'a crash');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$node->stop;
$node = $standby;
$node->promote;
ttls_begin_anew(13, 'a promotion');

my ($dump) = run_command([ 'pg_dump', $node->connstr($database) ]);
sql("DROP EXTENSION schedpg; $dump");
ttls_begin_anew(14, 'a restore');

sql('CREATE DATABASE copied TEMPLATE postgres');
$database = 'copied';
ttls_begin_anew(15, 'a copy of the database');
is( cycle_at('15:11') =~ s/.*\|//r, 'down', 'with both hosts down, neither is evacuated');
sql(q{SELECT sched_heartbeat('up', '0')});
is(cycle_at('15:10:59'), 'down f 15:01|down', 'the wait for an evacuation has begun anew too');
is(cycle_at('15:11'), 'down f 15:01|spare', 'and ends');

# The worker marks hosts down a few at a time. The first few are no small share if the rest are silent too.
sql(q{
	DROP EXTENSION schedpg;
	CREATE EXTENSION schedpg;
	SET schedpg.clock = '2000-01-01';
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=1' FROM generate_series(1, 1000) n;
	SELECT count(*) FROM sched_submit('task', 'cpu=1', hosts => '{h1}');
	SELECT count(*) FROM generate_series(1, 1000) n, sched_heartbeat('h' || n);
	SELECT sched_start_worker()});
eventually('SELECT NOT bool_or(alive) FROM sched_heartbeats', 'the worker marks a silent fleet down');
is(sql('SELECT host FROM sched_placements'), 'h1', 'and evacuates none of it on the way');

$database = 'postgres';
sql(q{
	DROP EXTENSION schedpg;
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1'), ('b', 'cpu=1'), ('last', 'disk=1000');
	SELECT sched_start_worker()});

my $listener = $node->background_psql($database);
$listener->query_safe('LISTEN schedpg_hosts');
my $claims = 0;

# The hosts that are notified of some statements. Notifications keep their order, so a claim on "last" ends them.
sub told_of
{
	my ($statements) = @_;
	my $heard = '';
	sql($statements);
	$claims++;
	sql("SELECT sched_submit('last-$claims', 'disk=1')");
	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		$heard .= $listener->query_safe('SELECT pg_sleep(0.01)');
		next if $heard !~ /payload "last"/;
		my %hosts = map { $_ => 1 } $heard =~ /"schedpg_hosts" with payload "(\w+)"/g;
		return join ' ', grep { $_ ne 'last' } sort keys %hosts;
	}
	die "no notification came of: $statements";
}

sub report { return "SELECT sched_report(id, '$_[1]') FROM sched_placements WHERE host = '$_[0]'"; }

is(told_of(q{SELECT sched_submit('task', 'cpu=1', hosts => '{a, b}', hold => '1 hour')}), 'a', 'a claim is notified');
is(told_of(report('a', 'confirmed')), 'a', 'so is a change that leaves the totals as they were');
is(told_of(q{SELECT sched_heartbeat('a', '1 hour')}), '', 'a heartbeat is not');
is(told_of(q{BEGIN; SELECT sched_release('task'); ROLLBACK}), '', 'nor is what is rolled back');
is(told_of(q{SELECT sched_move('task')}), 'a b', 'a move is notified to both ends');
is(told_of(report('b', 'confirmed')), 'a b', 'and so is its end');
is(told_of(q{SELECT sched_requeue('task')}), 'b', 'a stop is notified');
is(told_of(q{SELECT sched_release('task')}), 'b', 'and a release');

# Polling commits nothing, so from each submit on only time can wake the worker.
is( told_of(
		q{SELECT sched_submit('limited', 'cpu=1', hosts => '{a}', mode => 'batch', options => '{"time_limit": "200ms"}');
		DO $$ BEGIN
			FOR i IN 1..6000 LOOP
				EXIT WHEN EXISTS (SELECT FROM sched_placements WHERE job = 'limited');
				PERFORM pg_sleep(0.01);
			END LOOP;
		END $$}),
	'a',
	'what the worker itself places is notified');
eventually(q{SELECT state = 'stopping' FROM sched_placements WHERE job = 'limited'}, 'the worker wakes for a time limit');

sql(q{SELECT sched_submit('stopped', 'cpu=1', hosts => '{b}');
	SET schedpg.stop_grace = '200ms'; SELECT sched_requeue('stopped')});
eventually(q{SELECT array_agg(outcome ORDER BY placement) = '{requeued, NULL}' FROM sched_history WHERE job = 'stopped'},
	'for stop_by');

sql(q{SELECT sched_heartbeat('a', '200ms')});
eventually(q{SELECT NOT alive FROM sched_heartbeats WHERE host = 'a'}, 'and for a ttl that has passed');

sql(q{
	INSERT INTO sched_hosts (name, capacity) VALUES ('closed', 'slots=1');
	INSERT INTO sched_windows (name, during, hosts) VALUES ('repair', tstzrange(now(), now() + '500ms'), '{closed}');
	SELECT sched_submit('low', 'slots=1', mode => 'batch')});
eventually(q{SELECT began_at >= upper(during) FROM sched_history, sched_windows WHERE job = 'low'}, 'for the end of a window');

$node->append_conf('postgresql.conf', "schedpg.$_") for 'preemption = on', "preemption_delay = '500ms'", 'stop_grace = 0';
$node->reload;
sql(q{SELECT sched_submit('high', 'slots=1', priority => 1, mode => 'batch')});
eventually(
	q{SELECT ended_at >= high.submitted_at + '500ms' FROM sched_history, (SELECT submitted_at FROM sched_jobs WHERE name = 'high') AS high
	  WHERE job = 'low' AND outcome = 'preempted'},
	'and for that of a preemption delay');

$listener->quit;
done_testing();
