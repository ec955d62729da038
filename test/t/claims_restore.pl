# Jobs, holds, moves, plugins, rights and an attached table come back from a dump, and work afterwards.
use strict;
use warnings FATAL => 'all';

use Claims;
use FleetCopy;
use Test::More;

my $node = start_server('main');
$node->safe_psql(
	'postgres', q{
	INSERT INTO sched_hosts (name, capacity, tags) SELECT 'h' || n, 'cpu=8', '{ssd}' FROM generate_series(1, 6) n;
	INSERT INTO sched_tags (name, default_strategy) VALUES ('busy', 'avoid');
	INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('busy', 'busy', 'host.instances > 2');
	CREATE FUNCTION not_first(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN host ->> 'name' <> 'h1';
	SELECT sched_register_predicate('not-first', 'not_first');
	SELECT sched_register_provider('picky', '{not-first}', '{avoid-same-host, creating}');
	CREATE ROLE tenant;
	SELECT sched_grant('tenant', 'submit');

	SELECT sched_submit('metal', 'cpu=8', provider => 'baremetal', hosts => '{h6}');
	SELECT sched_submit('web', 'cpu=1', count => 3, provider => 'picky', attributes => '{"project": "shop"}');
	SELECT sched_submit('held', 'cpu=1', hold => '1 day');
	SELECT sched_submit('waits', 'cpu=8', count => 5, mode => 'batch', owner => 'tenant');
	SELECT sched_move('web', 2);

	-- One name sorts before schedpg's tables and one after, and a restore loads them in that order.
	CREATE TABLE apps (id integer PRIMARY KEY, resources sched_resources, host text);
	SELECT sched_attach('apps');
	INSERT INTO apps VALUES (1, 'cpu=1');
	CREATE TABLE old_name (gone integer, id uuid PRIMARY KEY, cores integer, host text);
	CREATE FUNCTION vm_request(vm old_name) RETURNS jsonb LANGUAGE sql STABLE
		RETURN jsonb_build_object('resources', 'cpu=' || vm.cores);
	SELECT sched_attach('old_name', request => 'vm_request');
	ALTER TABLE old_name DROP COLUMN gone;
	ALTER TABLE old_name RENAME TO vms;
	INSERT INTO vms SELECT md5(n::text)::uuid, n FROM generate_series(1, 3) n;
	UPDATE sched_hosts SET enabled = false WHERE name = 'h5';
});

my $state = join '', map { "SELECT t::text FROM $_ t ORDER BY 1;" } qw(
  sched_hosts sched_jobs sched_placements sched_host_usage sched_plugins sched_providers apps vms),
  q{sched_explain('cpu=1', provider => 'picky', attributes => '{"project": "shop"}')};

# Each of these changes the state, or shows that something invisible in it was kept.
my $further_work = q{
	SELECT * FROM sched_submit('web', 'cpu=1', count => 3, provider => 'picky', attributes => '{"project": "shop"}');
	SELECT * FROM sched_confirm('web'); SELECT * FROM sched_revert('held');
	INSERT INTO vms VALUES (md5('new')::uuid, 2) RETURNING host;
	UPDATE vms SET cores = 2 WHERE cores = 1;
	SELECT * FROM sched_move('apps/1'); SELECT * FROM sched_confirm('apps/1'); TABLE apps;
	SELECT id, job, host FROM sched_placements ORDER BY 1;
	DROP TABLE vms CASCADE;
	SET ROLE tenant; SELECT sched_release('waits'); SELECT * FROM sched_host_usage ORDER BY 1;
};

my $before = $node->safe_psql('postgres', $state);
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--no-sync', '--format=directory', "--file=$dump", 'postgres' ], 'pg_dump');
$node->command_ok([ 'pg_dump', '--no-sync', '--inserts', "--file=$dump.sql", 'postgres' ], 'pg_dump as INSERTs');
my $expected = $node->safe_psql('postgres', $further_work);

my %restores = (
	parallel => [ 'pg_restore', '--exit-on-error', '--jobs=4', $dump ],
	atomic => [ 'pg_restore', '--single-transaction', $dump ],
	script => [ 'psql', '-Xq', '--set=ON_ERROR_STOP=1', "--file=$dump.sql" ]);
for my $way (sort keys %restores)
{
	my ($program, @arguments) = @{ $restores{$way} };
	$node->safe_psql('postgres', "CREATE DATABASE $way");
	$node->command_ok([ $program, "--dbname=$way", @arguments ], "$way restore");
	is($node->safe_psql($way, $state), $before, "$way: the state is the same");
	books_balance($node, $way, $way);
	is($node->safe_psql($way, $further_work), $expected, "$way: work goes on as in the original");
}

done_testing();
