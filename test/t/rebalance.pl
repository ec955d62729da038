# Planning can be cancelled at any point and leaves the session sound. It works on a standby, and says why work stays.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;
use Time::HiRes 'time';

my $node = start_server('main', "statement_timeout = '120s'");
$node->safe_psql(
	'postgres', q{
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=16' FROM generate_series(1, 400) n;
	SELECT FROM generate_series(1, 20) n, sched_submit('j' || n, 'cpu=1', count => 100);
	INSERT INTO sched_hosts (name, capacity) SELECT 'idle' || n, 'cpu=12' FROM generate_series(1, 200) n;
	UPDATE sched_hosts SET enabled = false WHERE name LIKE 'h%0' OR name LIKE 'h%5';
	SELECT FROM sched_submit('large', 'cpu=16', count => 60, mode => 'batch');

	CREATE FUNCTION digest(goal text) RETURNS text LANGUAGE sql
	RETURN (SELECT count(*) || ' moves ' || md5(string_agg(move::text, ''))
	        FROM sched_rebalance(goal, 1000, job => CASE goal WHEN 'fit' THEN 'large' END) move)});

my $session = $node->background_psql('postgres', on_error_stop => 0);
my $fleet = $session->query_safe('SELECT seen()');
my %plans;

for my $goal (qw(pack spread fit repair))
{
	my $began = time;
	like($plans{$goal} = $session->query_safe("SELECT digest('$goal')"), qr/^\d{3,} moves/, "$goal has a long plan");

	# How long a cancel can go unnoticed is measured in limits.pl.
	my $whole_ms = 1000 * (time - $began);
	my $cancels = 0;
	for my $share (0.01, 0.1, 0.3, 0.6, 0.9)
	{
		my $limit = int(1 + $share * $whole_ms);

		# The limit may also cancel the first of the two rollbacks.
		$session->query("BEGIN; SET LOCAL statement_timeout = $limit; SELECT digest('$goal'); ROLLBACK; ROLLBACK");
		$cancels += $session->{stderr} =~ /due to statement timeout/ ? 1 : 0;
		$session->{stderr} = '';
		is($session->query_safe('SELECT seen()'), $fleet, "$goal, stopped at $share of its time, leaves the fleet as it was");
	}
	cmp_ok($cancels, '>', 0, "$goal is cancelled");
	is($session->query_safe("SELECT digest('$goal')"), $plans{$goal}, "$goal then gives the same plan");
}
$session->quit;

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is($standby->safe_psql('postgres', "SELECT digest('$_')"), $plans{$_}, "$_ gives it on a standby too") for sort keys %plans;

sub messages_of
{
	my ($server, $sql) = @_;
	return ($server->psql('postgres', "BEGIN; $sql; ROLLBACK"))[2];
}

like(messages_of($standby, "SELECT sched_rebalance('pack', apply => true)"), qr/ERROR:  cannot execute sched_rebalance/, 'which cannot apply');
like(
	messages_of($node, qq{SELECT sched_rebalance('repair', 1, '{h5}', options => '{"$_": "server.teir == 1"}')}),
	qr/NOTICE:  option "$_" allowed no move\nDETAIL: .*teir/,
	"a mistyped $_ is named") for qw(movable destination);
like(
	messages_of(
		$node, q{
		CREATE FUNCTION broken(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN 1 / (host ->> 'instances')::int < 0;
		SELECT sched_register_predicate('broken', 'broken'), sched_register_provider('broken', '{broken}', '{}');
		SELECT sched_submit('odd', 'cpu=1', hosts => '{h5}', force => true, provider => 'broken');
		SELECT sched_rebalance('repair', hosts => '{h5}')}),
	qr/WARNING:  job "odd" stays where it is.*\nDETAIL:  division by zero/,
	'and so is a job whose plugin raises');

done_testing();
