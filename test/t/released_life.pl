# Work that 0.1.0 placed meets heartbeats, time limits, history and preemption. None of them touches it until someone asks.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Released;
use Test::More;

my $version = '0.1.0';
my $node = new_server('main');
$node->start;
create_roles($node);
$ENV{PGOPTIONS} = slurp_file("test/released/$version/options");

# Past the release's durations and holds, which are a century long.
sub in_year { return "SET schedpg.clock = '$_[0]-01-01';" }

# Gives the update's warnings.
sub update
{
	my ($database, $settings) = @_;
	$node->psql($database, ($settings // '') . 'ALTER EXTENSION schedpg UPDATE', on_error_die => 1, stderr => \my $messages);
	return join "\n", $messages =~ /WARNING: +(.*)/g;
}

restore_in_place($node, 'released', $version);
sub copy_release { return $node->safe_psql('postgres', "CREATE DATABASE $_[0] TEMPLATE released") }

copy_release('updated');
is(update('updated'), '', 'an ordinary update has nothing to say');
restore_dump($node, 'restored', $version);

for my $database ('updated', 'restored')
{
	my $ask = sub { $node->safe_psql($database, shift) };

	is( $ask->(q{SELECT placement, job, instance, host, devices, resources, began_at, ended_at, outcome FROM sched_history ORDER BY 1}),
		$ask->(q{SELECT id, job, instance, host, devices, resources, placed_at, NULL, NULL FROM sched_placements WHERE state <> 'arriving' ORDER BY 1}),
		"$database: running work is in the history, from when it was placed");
	is($ask->(q{SELECT count(*) FROM sched_requests WHERE time_limit IS NOT NULL OR gated}), '0', "$database: no job has a limit or a gate");

	# A hold lapsed in 0.1.0 too.
	my $last_id = $ask->('SELECT max(id) FROM sched_placements');
	my $work = "SELECT * FROM sched_placements WHERE id <= $last_id AND job <> 'held' ORDER BY id";
	my $cycle = q{SELECT action, job FROM sched_run() WHERE action IN ('expired', 'timed-out', 'lost') GROUP BY 1, 2 ORDER BY 1, 2;};
	my $evacuate = q{SET schedpg.evacuate_after = '1s';};
	my $before = $ask->($work);
	is($ask->(in_year(2200) . $cycle . in_year(2201) . $cycle), 'expired|held', "$database: a duration that is long past ends nothing");
	is($ask->($evacuate . in_year(2202) . $cycle . in_year(2203) . $cycle), '', "$database: a host that never had a heartbeat is not evacuated");
	$ask->(in_year(2204) . q{SELECT FROM sched_heartbeat('big1')});
	is($ask->(in_year(2205) . $cycle . in_year(2206) . $cycle . 'SELECT host, alive FROM sched_heartbeats'),
		'big1|f', "$database: nor by default is one that is down");
	is($ask->($work), $before, "$database: the work is where it was");

	is($ask->($evacuate . in_year(2207) . $cycle), 'lost|backup', "$database: it is evacuated on request");
	is($ask->(in_year(2207) . q{SELECT FROM sched_alter('train', time_limit => '1 day');} . $cycle),
		'timed-out|train', "$database: a time limit counts from the old placement");
	$ask->(in_year(2208) . $cycle . q{SELECT sched_confirm('db'), sched_release('infer')});
	is( $ask->(
			q{SELECT job, instance, host, extract(year FROM began_at) < 2100, extract(year FROM ended_at), outcome FROM sched_history
			  WHERE job IN ('backup', 'db', 'infer', 'train') AND outcome IS NOT NULL ORDER BY 1}),
		"backup|1|big1|t|2207|lost\ndb|2|h1|t|2208|moved\ninfer|1|h1|t|2208|released\ntrain|1|h2|t|2208|timed-out",
		"$database: old work ends in the history as new work does");
	is_sound($node, $database, $database);
}

# Queues that were loaded from a file that wants preemption, and two jobs that could then evict: one by priority, one by guarantee.
copy_release('contested');
$node->safe_psql(
	'contested', q{
	SELECT sched_load_queues('
partitions:
  - preemption: {enabled: true}
    queues:
      - name: root
        submitacl: "*"
        properties: {preemption.policy: default}
        queues:
          - {name: owed, properties: {preemption.delay: 1s}, resources: {guaranteed: {licence: 1}}}
          - {name: borrower, properties: {preemption.delay: 1s}}');
	INSERT INTO sched_hosts (name, capacity) VALUES ('server1', 'licence=1'), ('server2', 'licence=1');
	SELECT sched_submit('low' || n, 'licence=1', queue => 'root.borrower', hosts => ARRAY['server' || n]) FROM generate_series(1, 2) n;
	SELECT sched_submit('urgent', 'licence=1', queue => 'root.borrower', hosts => '{server1}', priority => 9, mode => 'wait');
	SELECT sched_submit('owed', 'licence=1', queue => 'root.owed', hosts => '{server2}', mode => 'wait')});
my $holders_after_cycles = sub {
	my ($database, $settings, @years) = @_;
	$node->safe_psql($database, $settings . join '', map { in_year($_) . 'SELECT FROM sched_run();' } @years);
	return $node->safe_psql($database,
		q{SELECT string_agg(job || ':' || state, ' ' ORDER BY host) FROM sched_placements WHERE host LIKE 'server_'});
};
my $preemption = 'SET schedpg.preemption = on;';
is($holders_after_cycles->('contested', $preemption, 2090, 2091), 'low1:active low2:active', 'nothing is evicted before the update');
like(update('contested'), qr/"preemption.delay" now has a meaning/, 'which warns of the stored properties');
copy_by_dump($node, 'contested', 'contested_again');
for my $database ('contested', 'contested_again')
{
	is($holders_after_cycles->($database, '', 2092, 2093), 'low1:active low2:active', "$database: nor after it, whatever the file said");
	is($holders_after_cycles->($database, $preemption, 2094, 2095), 'urgent:active owed:active', "$database: until preemption is turned on");
	is($node->safe_psql($database, q{SELECT job, detail FROM sched_history WHERE outcome = 'preempted' AND job LIKE 'low_' ORDER BY 1}),
		"low1|urgent\nlow2|owed", "$database: the history names who evicted the old work");
	is_sound($node, $database, $database);
}

# A predicate that has the name of a new built-in one.
copy_release('predicate');
$node->safe_psql(
	'predicate', q{
	CREATE FUNCTION is_low(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN host ->> 'name' IN ('h1', 'h2');
	SELECT sched_register_predicate('alive', 'is_low');
	SELECT sched_register_provider('wary', '{alive}', '{}')});
update('predicate');
copy_by_dump($node, 'predicate', 'predicate_again');
for my $database ('predicate', 'predicate_again')
{
	my $hosts_under = sub {
		$node->safe_psql($database, "SELECT string_agg(host, ' ' ORDER BY host) FROM sched_place('cpu=1', provider => '$_[0]', top => 10)");
	};
	is($hosts_under->('wary'), 'h1 h2', "$database: a user's predicate \"alive\" still filters");
	is($hosts_under->('default'), 'h1 h2 h3 h4 h5 h6', "$database: only for its provider");
	$node->safe_psql($database, q{SELECT FROM sched_heartbeat('h1');} . in_year(2100) . 'SELECT FROM sched_run(max_jobs => 1)');
	is($hosts_under->('wary'), 'h2', "$database: the built-in one holds beside it");
	$node->safe_psql($database, q{SELECT sched_unregister('provider', 'wary'), sched_unregister('predicate', 'alive')});
	is($hosts_under->('default'), 'h2 h3 h4 h5 h6', "$database: and outlasts it");
	is_sound($node, $database, $database);
}

# 0.1.0 stored any queue property, and ignored those that it did not know.
for my $case ([ 'root.teams.ml', q{properties = '{"stop.grace": "5m"}'} ], [ 'root.teams.ml', q{properties = '{"stop.grace": "soon"}'} ],
	[ 'root.users', q{template = '{"properties": {"stop.grace": "5m"}}'} ])
{
	my ($queue, $setting) = @$case;
	copy_release('graceful');
	$node->safe_psql('graceful', "UPDATE sched_queues SET $setting WHERE path = '$queue'");
	is(update('graceful'), qq{queue property "stop.grace" now has a meaning, and queue "$queue" sets it}, "the update warns of $setting");
	$node->safe_psql('postgres', 'DROP DATABASE graceful WITH (FORCE)');
}

copy_release('meant');
$node->safe_psql('meant', q{UPDATE sched_queues SET properties = '{"application.sort.policy": "fair", "time.limit": "1h"}' WHERE path = 'root.teams.ml'});
is(update('meant'), q{queue property "time.limit" now has a meaning, and queue "root.teams.ml" sets it}, 'it does not warn of an order that 0.1.0 had');
copy_release('sorted');
$node->safe_psql('sorted', q{UPDATE sched_queues SET properties = '{"application.sort.policy": " Owner"}' WHERE path = 'root.teams.ml'});
like(update('sorted'), qr/"application.sort.policy" now has a meaning/, 'but does of a new one');

# Levels, with what makes them hard to carry over: an odd name, PUBLIC, default privileges, and a setting that changes how names print.
copy_release('roles');
$node->safe_psql(
	'roles', q{
	CREATE ROLE "Odd, ""role""";
	CREATE ROLE level_agent;
	SELECT sched_grant('"Odd, ""role"""', 'submit');
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO level_none;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO level_none, level_read});
update('roles', 'SET quote_all_identifiers = on;');
$node->safe_psql('roles', q{SELECT sched_grant('level_agent', 'agent')});
copy_by_dump($node, 'roles', 'roles_again');

my $rights = q{
	SELECT rolname, (SELECT string_agg(substr(name, 7), ' ' ORDER BY n) FROM unnest(
		'{sched_heartbeats, sched_requests, sched_history, sched_history_rows, sched_heartbeat, sched_report, sched_alter, sched_requeue}'::text[])
		WITH ORDINALITY AS objects (name, n)
		WHERE coalesce(has_table_privilege(r.oid, to_regclass(name), 'SELECT'), has_function_privilege(r.oid, to_regproc(name), 'EXECUTE')))
	FROM pg_roles r WHERE rolname ~ '^level_|^Odd' ORDER BY 1};
my $read = 'heartbeats requests history';
my $submit = "$read heartbeat report alter requeue";
is( $node->safe_psql($_, $rights),
	join("\n",
		qq{Odd, "role"|$submit}, "level_admin|$submit", "level_agent|$read heartbeat report", 'level_none|',
		"level_operate|$submit", "level_read|$read", "level_submit|$submit"),
	"$_: each role has the new objects of its level, and no others")
  for 'roles', 'roles_again';
is($node->safe_psql('roles_again', q{SET ROLE level_submit; SELECT sched_requeue('mine')}), '1', 'a role uses them on its old job');

copy_release('open');
$node->safe_psql('open', 'GRANT SELECT ON sched_jobs TO PUBLIC');
update('open');
copy_by_dump($node, 'open', 'open_again');
like($node->safe_psql('open_again', $rights), qr/^level_none\|$read$/m, 'so has PUBLIC');

done_testing();
