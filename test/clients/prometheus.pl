# The queries in examples/prometheus, read from the real exporter.
use strict;
use warnings FATAL => 'all';

use HTTP::Tiny;
use Inventory;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my $node = new_server('main');
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

sql(q{CREATE EXTENSION schedpg; CREATE ROLE prometheus LOGIN IN ROLE pg_monitor; SELECT sched_grant('prometheus', 'read')});

my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $exporter = IPC::Run::start(
	[ 'env', 'DATA_SOURCE_NAME=' . $node->connstr('postgres') . ' user=prometheus sslmode=disable',
		'./prometheus-postgres-exporter', "--web.listen-address=$address", '--extend.query-path=examples/prometheus/queries.yaml' ],
	'>&', "$PostgreSQL::Test::Utils::log_path/exporter.log");
END { local $?; $exporter->kill_kill if $exporter }

# Returns our metrics, without their prefix and the label of the server.
sub scrape
{
	my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef, https_proxy => undef);
	my $response;
	for (1 .. 600) { ($response = $client->get("http://$address/metrics"))->{status} == 599 ? usleep(100_000) : last }
	$response->{success} or die $response->{content};
	like($response->{content}, qr/^pg_exporter_last_scrape_error 0$/m, 'every query runs');
	return { $response->{content} =~ s/,?server="[^"]*"|"//gr =~ s/\{\}//gr =~ /^schedpg_(\S+) (\S+)$/mg };
}

is_deeply(scrape(), { map { $_ => 0 } qw(hosts_enabled hosts_disabled hosts_watched hosts_down worker_up worker_longest_cycle_seconds) },
	'an empty database');

sub minutes_ago { return "SELECT set_config('schedpg.clock', (:'now'::timestamptz - interval '$_[0] min')::text, false);" }

sql(qq{
	SELECT now() \\gset
	INSERT INTO sched_hosts (name, capacity, enabled) SELECT 'h' || n, 'cpu=4, memory=1Ki', n < 4 FROM generate_series(1, 4) n;
	INSERT INTO sched_queues (path, submit_acl) VALUES ('root', '*'), ('root.a', NULL);
	@{[ minutes_ago(180) ]}
	SELECT sched_submit(job, 'cpu=1', queue => 'root.a', hosts => '{h1}') FROM unnest('{old, long, resized}'::text[]) job;
	SELECT sched_release('old');
	@{[ minutes_ago(30) ]}
	SELECT sched_submit('waited', 'cpu=0.5', count => 2, queue => 'root.a', hosts => '{h2}', mode => 'batch');
	@{[ minutes_ago(20) ]}
	SELECT sched_run();
	SELECT sched_heartbeat(host, '1 day') FROM unnest('{h1, h2}'::text[]) host;
	SELECT sched_heartbeat('h3', '1 min');
	@{[ minutes_ago(10) ]}
	SELECT sched_resize('resized', 'cpu=2');
	SELECT sched_submit(job, 'cpu=1', queue => 'root.a', hosts => '{h2}') FROM unnest('{good, bad}'::text[]) job;
	SELECT sched_report(id, CASE job WHEN 'good' THEN 'done' ELSE 'failed' END) FROM sched_placements WHERE job IN ('good', 'bad');
	SELECT sched_submit('large', 'cpu=4', count => 3, queue => 'root.a', mode => 'batch');
	SELECT sched_submit('gated', 'cpu=1', queue => 'root.a', mode => 'batch', options => '{"gated": true}');
	SELECT sched_run();
	RESET schedpg.clock;
	SELECT sched_run();
	SELECT sched_start_worker();
});
$node->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'schedpg worker'}) or die 'no worker';

my $metrics = scrape();
for my $gated (qw(false true))
{
	my $age = delete $metrics->{"backlog_oldest_seconds{gated=$gated,queue=root.a}"};
	ok($age >= 600 && $age < 1200, "the age of the backlog, gated $gated");
}
cmp_ok(delete $metrics->{worker_longest_cycle_seconds}, '>', 0, 'the longest cycle');
is_deeply(
	$metrics,
	{
		'resource_allocatable{resource=cpu}' => 12,
		'resource_allocatable{resource=memory}' => 3072,
		'resource_used{resource=cpu}' => 4,
		'resource_used{resource=memory}' => 0,
		(map { ("queue_used{queue=$_,resource=cpu}" => 4, "queue_pending{queue=$_,resource=cpu}" => 13) } qw(root root.a)),
		'backlog_jobs{gated=false,queue=root.a}' => 1,
		'backlog_jobs{gated=true,queue=root.a}' => 1,
		'backlog_instances{gated=false,queue=root.a}' => 3,
		'backlog_instances{gated=true,queue=root.a}' => 1,
		'wait_jobs{queue=root.a}' => 3,
		'wait_median_seconds{queue=root.a}' => 0,
		'wait_max_seconds{queue=root.a}' => 600,
		(map { ("outcomes_last_hour{outcome=$_,queue=root.a}" => 1) } qw(changed done failed)),
		hosts_enabled => 3,
		hosts_disabled => 1,
		hosts_watched => 3,
		hosts_down => 1,
		worker_up => 1
	},
	'all other metrics') or diag explain $metrics;

done_testing();
