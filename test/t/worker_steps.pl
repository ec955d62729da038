# The worker among other clients: it holds no lock while a plugin runs, and a stream of claims cannot starve it.
use strict;
use warnings;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('steps');
$node->init;
$node->append_conf('postgresql.conf', "autovacuum = off\nlog_statement = none\nschedpg.worker_call_timeout = 0");
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

sub eventually
{
	my ($query, $name) = @_;
	return ok($node->poll_query_until('postgres', $query), $name);
}

sql(q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=1000');
	INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root', NULL, '*'), ('root.limited', 'cpu=900', NULL), ('root.free', NULL, NULL);
	INSERT INTO sched_placement_groups (name, policy, max_per_domain) VALUES ('g', 'apart', 100);
	CREATE FUNCTION pause(host jsonb, server jsonb) RETURNS boolean STABLE RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL;
	SELECT sched_register_predicate('pause', 'pause'), sched_register_provider('pause', '{pause}', '{}');
	SELECT sched_submit('old', 'cpu=1', queue => 'root.limited');
	SELECT sched_submit('first', 'cpu=1', queue => 'root.limited', mode => 'batch');
	SELECT sched_submit('paused', 'cpu=1', queue => 'root.limited', mode => 'batch', provider => 'pause')});

my $pauser = $node->background_psql('postgres');
$pauser->query_safe('SELECT pg_advisory_lock(1)');
sql('SELECT sched_start_worker()');
eventually(q{SELECT wait_event = 'advisory' FROM pg_stat_activity WHERE backend_type = 'schedpg worker'}, 'the worker is in a plugin');
is(sql(q{SELECT state FROM sched_jobs WHERE name = 'first'}), 'placed', 'what it placed before that is committed');
is( sql(q{
		SET lock_timeout = '5 s';
		UPDATE sched_hosts SET capacity = 'cpu=1001';
		SELECT sched_release('old');
		SELECT host FROM sched_submit('new', 'cpu=1', queue => 'root.limited')}),
	"1\nh1",
	'and the host and the quota are free for others');
$pauser->quit;
eventually(q{SELECT state = 'placed' FROM sched_jobs WHERE name = 'paused'}, 'the job starts, though its host changed meanwhile');

sql(q{SELECT FROM generate_series(1, 600) AS i, sched_submit('many' || i, 'cpu=1', queue => 'root.free', mode => 'batch');
	  SELECT FROM generate_series(1, 600) AS i, sched_submit('large' || i, format('cpu=%s', 2000 + i)::sched_resources, queue => 'root.free', mode => 'batch')});
eventually(q{SELECT count(*) = 600 FROM sched_jobs WHERE name LIKE 'many%' AND state = 'placed'}, 'a long line is placed in steps');
eventually(q{SELECT count(*) = 600 FROM sched_jobs WHERE name LIKE 'large%' AND reason LIKE '%fits nowhere%'}, 'and the rest are told why not');

# Each client keeps the row for a while and the next is already queued for it, so it is never free.
sql(q{INSERT INTO sched_hosts (name, capacity) SELECT 'h' || i, 'cpu=100' FROM generate_series(2, 9) AS i});
my %shared = (
	quota => q{queue => 'root.limited'},
	group => q{queue => 'root.free', placement_groups => '{g}'},
	host => q{queue => 'root.free', hosts => '{h7}'});

for my $kind (sort keys %shared)
{
	my $script = $node->basedir . "/$kind.sql";
	append_to_file($script, <<"PGBENCH");
BEGIN;
SELECT sched_submit('$kind' || :client_id, 'cpu=1', $shared{$kind});
SELECT sched_release('$kind' || :client_id), pg_sleep(0.002);
COMMIT;
PGBENCH
	my $clients = IPC::Run::start([ 'pgbench', '--no-vacuum', '--client=3', '--time=60', "--file=$script", $node->connstr('postgres') ],
		'>', \my $report, '2>', \my $stderr);
	my $stream = "SELECT count(*) = 3 FROM pg_stat_activity WHERE query ~ '^(BEGIN|COMMIT|SELECT sched_(submit|release)\\(''$kind'' )'";

	eventually($stream, "claims keep a $kind busy");
	sql("SELECT sched_submit('waits for $kind', 'cpu=1', mode => 'batch', $shared{$kind})");
	eventually("SELECT state = 'placed' FROM sched_jobs WHERE name = 'waits for $kind'", 'a job that needs it starts');
	is(sql($stream), 't', 'while they go on');
	$clients->kill_kill;
}

# Lining these queues up takes longer than the worker otherwise spends on a batch of reasons.
sql(q{INSERT INTO sched_queues (path, max) SELECT 'root.q' || i, 'cpu=1' FROM generate_series(1, 3000) AS i;
	  SELECT FROM generate_series(1, 3000) AS i, sched_submit('fills' || i, 'cpu=1m', queue => 'root.q' || i)});
sql(q{SELECT FROM generate_series(1, 3000) AS i, sched_submit('over' || i, 'cpu=1', queue => 'root.q' || i, mode => 'batch')});
eventually(q{SELECT count(*) = 3000 FROM sched_jobs WHERE name LIKE 'over%' AND reason LIKE '%over quota%'},
	'a job in each of many queues is told why it waits');
cmp_ok(sql(q{SELECT count(DISTINCT xmin::text) FROM sched_job_rows WHERE name LIKE 'over%'}), '<', 100, 'many at a time');

is(sql('SELECT count(*) FROM sched_check()'), 0, 'the books balance');

done_testing();
