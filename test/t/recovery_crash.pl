# kill -9 of every server process, under load, loses no claim that was acknowledged and keeps none that was not.
use strict;
use warnings FATAL => 'all';

use Inventory;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my $CLIENTS = 4;

my $node = new_server('main');
$node->append_conf('postgresql.conf', "max_prepared_transactions = 1\nshared_preload_libraries = schedpg");
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

sql(q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=16' FROM generate_series(1, 20) n;
	INSERT INTO sched_hosts (name, capacity) VALUES ('spare', 'fpga=1'), ('aside', 'asic=1');
	INSERT INTO sched_devices (host, name, resource) SELECT 'h' || n, 'gpu0', 'gpu' FROM generate_series(1, 20) n;
	INSERT INTO sched_queues (path, max, submit_acl) VALUES ('root', NULL, '*'), ('root.default', NULL, NULL), ('root.ml', 'gpu=8', NULL);
	CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
	SELECT sched_attach('vms');
	CREATE TABLE receipts (job text, kept boolean);
	SELECT sched_start_worker();
});

# A receipt commits with its job, or with the job's release.
my $script = $node->basedir . '/load.sql';
append_to_file(
	$script, q{
	\set n random(1, 25) * 10 + :client_id
	\set cpu random(1, 2)
	BEGIN;
	SELECT sched_release('job' || :n);
	UPDATE receipts SET kept = false WHERE job = 'job' || :n AND kept;
	SELECT sched_submit('job' || :n, 'cpu=1, gpu=0.25', queue => 'root.ml', mode => 'wait');
	INSERT INTO receipts VALUES ('job' || :n, true);
	INSERT INTO vms VALUES (:n, sched_resources('cpu', :cpu * 0.1)) ON CONFLICT (id) DO UPDATE SET resources = excluded.resources;
	COMMIT;
});

sql(q{BEGIN; SELECT sched_submit('prepared', 'asic=1'); PREPARE TRANSACTION 'claim'});

for my $round (1 .. 3)
{
	my $before = sql('SELECT count(*) FROM receipts');
	my $open = $node->background_psql('postgres');
	$open->query_safe(q{BEGIN; SELECT sched_submit('open', 'fpga=1')});

	my $report = '';
	my $load = IPC::Run::start(
		[ 'pgbench', '-n', "--client=$CLIENTS", '--time=120', '--max-tries=100', "--file=$script", $node->connstr('postgres') ],
		'>&', \$report);
	$node->poll_query_until('postgres', "SELECT count(*) > $before + 100 FROM receipts") or die 'no load';
	sql('CHECKPOINT') if $round == 2;

	my @children = split /\n/, sql('SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	$node->kill9;
	kill 'KILL', @children;
	$load->finish;
	$open->{run}->kill_kill;

	# The server refuses to start until the last of them has gone.
	for (1 .. 600)
	{
		last unless kill 0, $postmaster, @children;
		usleep(100_000);
	}
	$node->start;

	my ($acknowledged) = $report =~ /actually processed: (\d+)/ or die $report;
	my $committed = sql('SELECT count(*) FROM receipts') - $before;
	ok($acknowledged > 0 && $committed >= $acknowledged && $committed <= $acknowledged + $CLIENTS,
		"round $round: $acknowledged acknowledged, and $committed committed");
	is( sql(q{
			SELECT * FROM (SELECT job FROM receipts WHERE kept UNION ALL SELECT 'vms/' || id FROM vms) r
			FULL JOIN sched_jobs ON name = job WHERE name IS NULL OR job IS NULL}),
		'', "round $round: the jobs are exactly those that committed");
	is(sql(q{SELECT * FROM vms LEFT JOIN sched_placements p ON job = 'vms/' || vms.id WHERE p.host IS DISTINCT FROM vms.host}),
		'', "round $round: each row names the host of its claim");
	is(sql('SELECT count(*) = max(id) - min(id) + 1 OR count(*) = 0 FROM sched_events'), 't', "round $round: events have no gap");
	is_sound($node, 'postgres', "round $round");
}

sql(q{COMMIT PREPARED 'claim'});
is(sql(q{SELECT used FROM sched_host_usage WHERE host = 'aside'}), 'asic=1', 'a prepared claim outlasts the crashes');
sql(q{SELECT sched_submit('after', 'fpga=1', mode => 'batch')});
ok($node->poll_query_until('postgres', q{SELECT state = 'placed' FROM sched_jobs WHERE name = 'after'}),
	'the worker is back, and the room of the open claim is free');

done_testing();
