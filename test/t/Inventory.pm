# What the tests of recovery share: a database that uses every table, and the means to hold a copy against it.
package Inventory;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(new_server fill dumped_tables state_of further_work is_sound is_faithful manual_example);

# Takes what PostgreSQL::Test::Cluster->new does. The server is not started.
sub new_server
{
	my $node = PostgreSQL::Test::Cluster->new(@_);
	$node->init(allows_streaming => 'logical', extra => [ '--encoding=UTF8', '--locale=C', '--data-checksums' ]);
	$node->append_conf('postgresql.conf', $_)
	  for 'log_statement = none', 'max_connections = 20', 'shared_buffers = 32MB', "timezone = 'UTC'";
	return $node;
}

my $inventory = <<'SQL';
INSERT INTO sched_hosts (name, capacity, tags, attributes, reserved, overcommit)
	SELECT 'h' || n, 'cpu=16, memory=64Gi', '{ssd}', jsonb_build_object('rack', n % 3), 'memory=1Gi', '{"cpu": 1}'
	FROM generate_series(1, 6) n;
INSERT INTO sched_devices (host, name, resource) SELECT 'h' || h, 'gpu' || g, 'gpu' FROM generate_series(1, 2) h, generate_series(0, 1) g;
INSERT INTO sched_shapes VALUES ('cpu=1, gpu=0.5', 'host.rack > 0', 2);
INSERT INTO sched_tags VALUES ('busy', 'avoid', 'tag-1', 'has much to do');
INSERT INTO sched_dynamic_tags VALUES ('busy', 'busy', 'host.instances > 3');
INSERT INTO sched_tag_policies VALUES ('shops', 'ssd', 'server.project == "shop"', 'require');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('replicas', 'apart', 'rack');
INSERT INTO sched_policies (name, task_dist) VALUES ('first-fit', 1), ('max-min', 5);

CREATE FUNCTION not_last(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN host ->> 'name' <> 'h6';
SELECT sched_register_predicate('not-last', 'not_last');
SELECT sched_register_provider('picky', '{not-last}', '{least-allocated}');

-- A dump has the child before its parent.
INSERT INTO sched_queues (path, max, submit_acl, limits) VALUES
	('root.teams.ml', 'gpu=3', NULL, '[{"users": ["*"], "maxresources": "gpu=2.5"}]'),
	('root.teams', 'cpu=10', NULL, NULL), ('root', NULL, '*', NULL);
INSERT INTO sched_queue_rules (position, rule, value, create_queue) VALUES (1, 'provided', NULL, false), (2, 'user', NULL, true);

SELECT sched_submit('db', 'cpu=2', count => 3, placement_groups => '{replicas}', provider => 'picky', owner => 'ann');
SELECT sched_submit('train', 'cpu=2, gpu=2', queue => 'root.teams.ml', owner => 'ann', duration => '1 day');
SELECT sched_submit('infer', 'cpu=1, gpu=0.25', queue => 'root.teams.ml', owner => 'bob', provider => 'gpu');
SELECT sched_submit('held', 'cpu=1', hold => '1 day', owner => 'bob');
SELECT sched_move('db', 2);

CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('vms', mode => 'wait');
INSERT INTO vms SELECT n, 'cpu=1, memory=2Gi' FROM generate_series(1, 4) n;
INSERT INTO vms VALUES (5, 'fpga=1');

SELECT sched_submit('small', 'cpu=1', mode => 'batch', owner => 'bob');
SELECT sched_submit('huge', 'cpu=16', count => 5, mode => 'batch', owner => 'bob');
SELECT sched_submit('launcher', 'cpu=1', mode => 'batch', owner => 'bob', gang => 'mpi', gang_size => 2);
SELECT sched_run('round-robin');

-- As a restart without preloading leaves it: wanted and not running, so that nothing changes behind the test.
INSERT INTO sched_worker_rows VALUES ('score');
SQL

# What 0.1.0 could not store. It has a host and resources to itself.
my $lives = <<'SQL';
INSERT INTO sched_hosts (name, capacity, attributes) VALUES ('lab', 'seat=20', '{"rack": 0}');
SELECT FROM sched_heartbeat('lab', '1 day');
INSERT INTO sched_windows VALUES ('upgrade', '[2999-01-01, 2999-01-02)', '1 day', '{h1}', 'host.rack > 0', 'root.ops');
UPDATE sched_queues SET properties = '{"usage.halflife": "7 days"}' WHERE path = 'root.teams';
INSERT INTO sched_devices VALUES ('lab', 'left', 'shelf', 10), ('lab', 'right', 'shelf', 10);
INSERT INTO sched_device_traits VALUES ('lab', 'right', '{cold}', '{"height": 2}');
INSERT INTO sched_pools VALUES ('licences', 'licence', 3, NULL, NULL, false), ('store', 'shelf', 100, 'rack', '0', true);
SELECT sched_submit('tissue', 'seat=1, licence=2', owner => 'dee',
                    options => '{"parts": [{"resources": "shelf=4", "require_tags": ["cold"]}, {"resources": "shelf=60"}]}');
SELECT sched_submit('array', 'seat=1', count => 3, min_count => 1, owner => 'dee');
SELECT sched_submit('once', 'seat=1', options => '{"restart": false, "time_limit": "2 days"}', owner => 'dee');
SELECT sched_submit('web', 'seat=1', options => '{"groups": [{"name": "web", "policy": "apart"}]}', owner => 'dee');
SELECT sched_submit('gated', 'seat=1', options => '{"gated": true}', owner => 'dee');
SELECT sched_submit('stopping', 'seat=1', owner => 'dee');
SELECT sched_submit(job, 'seat=1', mode => 'batch', gang => 'solver', gang_size => 2, owner => 'dee') FROM unnest('{mesh, solve}'::text[]) job;
SELECT sched_run('round-robin');
SELECT sched_report(id, status, 'so says the agent')
FROM (VALUES ('array', 1, 'done'), ('array', 2, 'interrupted'), ('array', 3, 'running'), ('mesh', 1, 'done')) AS reports (job, instance, status)
JOIN sched_placements USING (job, instance) ORDER BY id;
SET schedpg.stop_grace = '1d';
SELECT sched_requeue('stopping');
SQL

# The database must have schedpg on its search path.
sub fill
{
	my ($node, $database) = @_;
	my $version = $node->safe_psql($database, q{SELECT extversion FROM pg_extension WHERE extname = 'schedpg'});
	$node->safe_psql($database, $inventory . ($version eq '0.1.0' ? '' : $lives));
	return;
}

sub dumped_tables
{
	my ($node, $database) = @_;
	return split /\n/, $node->safe_psql(
		$database, q{
		SELECT relname FROM pg_extension, pg_class
		WHERE extname = 'schedpg' AND pg_class.oid = ANY (extconfig) AND relkind = 'r' ORDER BY 1});
}

# Every stored row, and the views of what is derived from them.
sub state_of
{
	my ($node, $database) = @_;
	my @relations = (
		dumped_tables($node, $database),
		qw(vms sched_host_usage sched_device_usage sched_pool_usage sched_parts sched_queue_usage sched_history sched_requests),
		q{sched_explain('cpu=1, gpu=0.5', provider => 'gpu')},
		q{sched_explain_job('huge')});
	return $node->safe_psql($database, join '', map { qq{SELECT t::text COLLATE "C" FROM $_ t ORDER BY 1;} } @relations);
}

# Changes the database. The answers depend on quotas, groups, devices, the reservation, options and the numbering.
sub further_work
{
	my ($node, $database) = @_;
	return $node->safe_psql(
		$database, q{
		SELECT 'over a limit', count(*) FROM sched_submit('a', 'gpu=1', queue => 'root.teams.ml', owner => 'ann', mode => 'try');
		SELECT 'over a quota', count(*) FROM sched_submit('b', 'cpu=8', queue => 'root.teams.ml', owner => 'cy', mode => 'try');
		SELECT 'no rack left', count(*) FROM sched_submit('c', placement_groups => '{replicas}', mode => 'try');
		SELECT 'beside its group', count(*)
		FROM sched_submit('e', 'seat=1', options => '{"groups": [{"name": "web", "policy": "apart"}]}', owner => 'dee', mode => 'try');
		SELECT sched_release('web');
		SELECT * FROM sched_submit('f', 'seat=1', options => '{"groups": [{"name": "web", "policy": "together"}]}', owner => 'dee');
		SELECT sched_release('f');
		SELECT * FROM sched_submit('d', 'gpu=0.5', queue => 'root.teams.ml', owner => 'bob', priority => 1);
		SELECT 'no licence left', count(*) FROM sched_submit('e', 'licence=2', mode => 'try');
		SELECT devices FROM sched_submit('vial', 'licence=1', mode => 'try',
		                                 options => '{"parts": [{"resources": "shelf=1", "condition": "device.height == 2"}]}');
		SELECT * FROM sched_confirm('db');
		SELECT sched_release('train'), sched_release('held');
		SELECT sched_submit('rank', 'cpu=1', mode => 'batch', owner => 'bob', gang => 'mpi', gang_size => 2);
		INSERT INTO sched_hosts (name, capacity) VALUES ('h7', 'fpga=1');
		DELETE FROM vms WHERE id = 1;
		INSERT INTO vms VALUES (6, 'cpu=1');
		SELECT sched_report(id, 'interrupted') FROM sched_placements WHERE job IN ('once', 'solve', 'stopping') ORDER BY id;
		SELECT * FROM sched_run('round-robin');
		SELECT * FROM vms ORDER BY id;
		SELECT name, state, count, placed FROM sched_jobs ORDER BY name;
		SELECT job, instance, state, started_at IS NOT NULL FROM sched_heartbeat('lab', '1 day') ORDER BY 1, 2;
		SELECT job, instance, outcome, detail FROM sched_history ORDER BY placement, began_at;
		SELECT id, action, job FROM sched_events ORDER BY id;
		SELECT job, instance, host, devices FROM sched_placements ORDER BY id;
		SELECT * FROM sched_pool_usage ORDER BY pool;
		SELECT * FROM sched_queue_usage ORDER BY path;
	});
}

# fill() leaves the worker missing on purpose. The second query trusts neither sched_check nor the stored totals.
sub is_sound
{
	my ($node, $database, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		$node->safe_psql(
			$database, q{
			SELECT * FROM sched_check() WHERE problem <> 'worker';
			SELECT * FROM sched_host_usage
			FULL JOIN (SELECT host, sum(resources), count(*) FROM sched_placements GROUP BY 1) p USING (host)
			LEFT JOIN (SELECT host, sum(sched_resources(resource, amount)) AS pooled
			           FROM sched_parts JOIN sched_placements ON id = placement WHERE pool IS NOT NULL GROUP BY 1) o USING (host)
			WHERE (used = coalesce(sum, '') AND instances = coalesce(count, 0)
			       AND used <@ allocatable + coalesce(pooled, '')) IS NOT TRUE;
			SELECT * FROM sched_pool_usage WHERE used > capacity}),
		'', "$name: usage is the sum of the placements, and nothing is overbooked");
}

# Takes the state_of() the original, and what further_work() then gave.
sub is_faithful
{
	my ($node, $database, $state, $work, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_sound($node, $database, $name);
	is(state_of($node, $database), $state, "$name: the state is the same");
	is(further_work($node, $database), $work, "$name: work goes on as in the original");
	is_sound($node, $database, "$name, afterwards");
	return;
}

# The pgsql or sh block of a page of the manual that starts with a given comment.
sub manual_example
{
	my ($page, $comment) = @_;
	slurp_file("docs/$page") =~ /^```(?:pgsql|sh)\n((?:--|#) \Q$comment\E.*?)^```/ms or die "$page has no example \"$comment\"";
	return $1;
}

1;
