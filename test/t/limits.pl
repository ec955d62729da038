# Every stated limit at its edge and past it, and every long loop, under a cap on memory and time. None of them may
# leave a cancel unnoticed for a second. SCHEDPG_FULL_SIZE=1 makes the loops ten times as long, and adds the two limits
# of a million. pgtap/conditions_limits.sql has the finer edges of conditions.
use strict;
use warnings FATAL => 'all';

use Cwd 'abs_path';
use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a sanitizer takes more memory and time than the caps allow' if $ENV{SCHEDPG_SANITIZER};

my $FULL = $ENV{SCHEDPG_FULL_SIZE};
my $SIZE = $FULL ? 100_000 : 10_000;
my ($GIB, $SECONDS) = $FULL ? (3, 600) : (1, 120);

my $node = new_server('main');
$node->append_conf('postgresql.conf', "statement_timeout = ${SECONDS}s\nautovacuum = off\njit = off\nclient_min_messages = error");
$node->append_conf('postgresql.conf', 'log_min_error_statement = panic');
$node->start;
my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
system_or_bail('prlimit', "--pid=$postmaster", '--data=' . $GIB * 2**30);

my $probe = abs_path($node->basedir) . '/probe.so';
system_or_bail($ENV{CC} // 'gcc', '-shared', '-fPIC', '-I' . $ENV{SCHEDPG_HEADERS}, '-idirafter', 'src/base/fallback',
	'-o', $probe, 'test/t/interrupt_probe.c');

$node->safe_psql(
	'postgres', qq{
	CREATE EXTENSION schedpg;
	CREATE FUNCTION interrupt_probe() RETURNS integer AS '$probe' LANGUAGE C;} . q{
	CREATE FUNCTION names(n integer) RETURNS text[] LANGUAGE sql RETURN ARRAY(SELECT 'n' || i FROM generate_series(1, n) i);
	CREATE FUNCTION list(form text, n integer, separator text DEFAULT ',') RETURNS text LANGUAGE sql
		RETURN (SELECT string_agg(format(form, i), separator) FROM generate_series(1, n) i);
	CREATE FUNCTION load_partition(body text) RETURNS void LANGUAGE sql RETURN sched_load_queues('partitions: [{' || body || '}]');
	INSERT INTO sched_hosts VALUES ('h', 'cpu=1000000');
});

# Runs statements in a transaction that is rolled back. Returns the SQLSTATE, and the longest deafness in ms.
sub attempt
{
	my ($sql) = @_;
	my (undef, $output, $errors) = $node->psql(
		'postgres', "\\set VERBOSITY sqlstate\n\\o /dev/null\nSELECT interrupt_probe();\nBEGIN;\n$sql;\nROLLBACK;\n\\o\nSELECT interrupt_probe()",
		on_error_stop => 0);
	return ($errors =~ /ERROR:  (\w+)/ ? $1 : $errors || 'ok', $output);
}

sub gives
{
	my ($sql, $expected, $name) = @_;
	my ($outcome, $deaf_ms) = attempt($sql);

	# A virtual machine can charge a process a second for memory that its host has yet to supply.
	($outcome, $deaf_ms) = attempt($sql) if $deaf_ms =~ /^\d{4,}$/;
	is($outcome, $expected, "$name: $expected");
	ok($deaf_ms =~ /^\d+$/ && $deaf_ms < 1000, "$name: a cancel waits $deaf_ms ms at most");
	return;
}

# What is limited, the limit, statements that take it as :n, and the error one past it if that is not 54000.
my @limits = (
	[ 'resources in a value', 256, q{SELECT list('r%s=1', :n)::sched_resources} ],
	[ 'resources in a sum', 256, q{SELECT sum(sched_resources(name, 1)) FROM unnest(names(:n)) name} ],
	[ 'bytes of a resource name', 200, q{SELECT sched_resources(repeat('r', :n), 1)} ],
	[ 'bytes of resources', 2**20, q{SELECT rpad('cpu=1', :n)::sched_resources} ],
	[ 'digits of an amount', 2**20 - 6, q{SELECT ('cpu=1.' || repeat('0', :n))::sched_resources} ],
	[ 'powers of ten in an amount', 24, q{SELECT ('cpu=1e' || :n)::sched_resources}, '22003' ],
	[ 'capacity', 2**53, q{INSERT INTO sched_hosts VALUES ('x', sched_resources('disk', :n))}, '22003' ],
	[ 'need', 2**53, q{SELECT sched_place(sched_resources('disk', :n))}, '22003' ],
	[ 'bytes of a condition', 65536, q{SELECT sched_place(condition => rpad('true', :n))} ],
	[ 'depth of a condition', 200, q{SELECT sched_place(condition => repeat('(', :n) || 'true' || repeat(')', :n))} ],
	[ 'bytes of a host name', 255, q{INSERT INTO sched_hosts VALUES (repeat('h', :n), '')} ],
	[ 'bytes of a job name', 255, q{SELECT sched_submit(repeat('j', :n))} ],
	[ 'bytes of a tag', 255, q{INSERT INTO sched_hosts VALUES ('x', '', ARRAY[repeat('t', :n)])} ],
	[ 'bytes of a device name', 255, q{INSERT INTO sched_devices VALUES ('h', repeat('d', :n), 'gpu')} ],
	[ 'bytes of a group name', 255, q{INSERT INTO sched_placement_groups VALUES (repeat('g', :n), 'apart')} ],
	[ 'tags of a host', 1024, q{UPDATE sched_hosts SET tags = names(:n); SELECT sched_explain()} ],
	[ 'tags of a request', 1024, q{SELECT sched_submit('j', prefer_tags => names(:n))} ],
	# The rest of the value takes 17 bytes.
	[ 'bytes of a host attribute', 2**20 - 17, q{UPDATE sched_hosts SET attributes = jsonb_build_object('a', repeat('x', :n))} ],
	[ 'bytes of a job attribute', 2**20 - 17, q{SELECT sched_submit('j', attributes => jsonb_build_object('a', repeat('x', :n)))} ],
	[ 'devices of a host', 1024,
		q{INSERT INTO sched_devices SELECT 'h', unnest(names(:n)), 'gpu'; SELECT sched_submit('j', 'gpu=1024', provider => 'gpu')} ],
	[ 'groups of a request', 64,
		q{INSERT INTO sched_placement_groups SELECT unnest(names(:n)), 'apart'; SELECT sched_submit('j', placement_groups => names(:n))} ],
	[ 'instances of a pending job', 1_000_000, q{SELECT sched_submit('j', 'cpu=1', count => :n, mode => 'batch')} ],
	[ 'instances after a resize', 1_000_000, q{SELECT sched_submit('j', mode => 'batch'); SELECT sched_resize('j', count => :n)} ],
	[ 'bytes of a queue file', 2**23, q{SELECT sched_load_queues(rpad('partitions: []', :n))} ],
	[ 'bytes of a queue name', 64, q{SELECT load_partition(format('queues: [{name: %s}]', repeat('q', :n)))}, '22023' ],
	[ 'queues', 50_000, q{SELECT load_partition('queues: [' || list('{name: q%s}', :n - 1) || ']'); SELECT sched_dump_queues(); TABLE sched_queue_usage} ],
	[ 'levels of queues', 32, q{SELECT load_partition(repeat('queues: [{name: q, ', :n - 1) || repeat('}]', :n - 1))} ],
	[ 'rules', 1000, q{SELECT load_partition('queues: [], placementrules: [' || list('{name: tag, value: t%s}', :n) || ']'); SELECT sched_route()} ],
	[ 'rules in a chain', 31,
		q!SELECT load_partition('queues: [], placementrules: [' || repeat('{name: user, parent: ', :n - 1) || '{name: user' || repeat('}', :n) || ']')! ],
	[ 'bytes of a regular expression', 1024,
		q{SELECT load_partition(format('queues: [], placementrules: [{name: user, filter: {users: ["%s"]}}]', rpad('^', :n, 'a')))} ],
	# A ConfigMap may hold anything beside the queues.
	[ 'depth of a queue file', 100,
		q{SELECT sched_load_queues('{kind: ConfigMap, data: {queues.yaml: "partitions: []"}, x: ' || repeat('[', :n) || repeat(']', :n) || '}')} ],
	# An alias counts as a value too, so one more of these passes a million.
	[ 'thousands of values through aliases', 998,
		q{SELECT sched_load_queues(format('{kind: ConfigMap, data: {queues.yaml: "partitions: []"}, x: [&a [%s]%s]}', list('0', 999), repeat(', *a', :n - 1)))} ],
	[ 'MiB through aliases', 31,
		q{SELECT sched_load_queues(format('{kind: ConfigMap, data: {queues.yaml: "partitions: []"}, x: [&a %s%s]}', repeat('x', 1048576), repeat(', *a', :n - 1)))} ]);

push @limits,
  [ 'instances of a placed job', 1_000_000, q{SELECT count(*) FROM sched_submit('j', 'cpu=1', count => :n); SELECT sched_release('j')} ],
  [ 'tasks of a workload', 1_000_000, q{SELECT sched_load_workload(tasks) FROM workloads WHERE size = :n} ]
  if $FULL;

# Made beforehand, since PostgreSQL itself does not look for a cancel while it reads JSON.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE workloads AS SELECT size, ('[' || list('{"name": "t%s", "cpu": 1, "ram": 1}', size) || ']')::jsonb AS tasks
	FROM generate_series(1000000, 1000001) size}) if $FULL;

for (@limits)
{
	my ($what, $limit, $sql, $refusal) = @$_;
	$limit = int $limit;
	gives("\\set n $limit\n$sql", 'ok', "$limit $what");
	gives("\\set n @{[ $limit + 1 ]}\n$sql", $refusal // '54000', "more than $limit $what");
}

gives(q{SELECT sched_load_queues('{l0: &l0 [x, x], ' || string_agg(format('l%1$s: &l%1$s [*l%2$s, *l%2$s]', i, i - 1), ', ') || '}')
	FROM generate_series(1, 60) i}, '54000', 'aliases that double 60 times');
gives(q{SELECT sched_load_queues(repeat('[', 8000000))}, '54000', 'a queue file of brackets');
gives(q{SELECT sched_submit('j', count => 2147483647)}, '54000', 'the largest count');
gives(q!SELECT ('{"a": ' || repeat('[', 1000000))::sched_resources!, '54001', 'resources of brackets');
gives(q{SELECT repeat('x', 20000000)::sched_resources}, '54000', '20 MB of resources');

$node->safe_psql(
	'postgres', qq{
	DELETE FROM sched_hosts;
	INSERT INTO sched_hosts (name, capacity, attributes)
		SELECT 'h' || n, 'cpu=8, memory=32Gi', jsonb_build_object('rack', n % 500, 'n', n) FROM generate_series(1, $SIZE) n;
	INSERT INTO sched_devices SELECT name, 'gpu0', 'gpu' FROM sched_hosts;
	INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('even', 'balanced', 'rack'), ('near', 'together', 'rack');
	CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources DEFAULT 'cpu=1', host text);
	CREATE FUNCTION any_host(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql STABLE RETURN true;
});

my $tenth = $SIZE / 10;
my $waiting = "SELECT sched_submit(name, 'cpu=1', count => 10, mode => 'batch') FROM unnest(names($tenth / 2)) name";
my @loops = (
	[ 'every host', q{SELECT * FROM sched_place('cpu=1', top => 0); SELECT * FROM sched_explain('cpu=9'); TABLE sched_host_usage; TABLE sched_overview} ],
	[ 'lists of hosts', "SELECT sched_place(hosts => array_agg(name), exclude_hosts => array_agg(name)) FROM sched_hosts" ],
	[ 'a long condition', q{SELECT sched_place(condition => list('host.n == -%s', 500, ' || '))} ],
	[ 'dynamic tags', q{INSERT INTO sched_dynamic_tags SELECT n, n, 'host.n > 5' FROM unnest(names(100)) n; SELECT sched_place(require_tags => '{n1}')} ],
	[ 'a plugin', q{SELECT sched_register_predicate('any', 'any_host'); SELECT sched_register_provider('lax', '{any}', '{}');
		SELECT sched_place(provider => 'lax')} ],
	[ 'shapes', q{INSERT INTO sched_shapes SELECT format('gpu=%sm, cpu=1', n % 1000 + 1)::sched_resources, NULL, n FROM generate_series(1, 1001) n;
		SELECT sched_submit('j', 'gpu=0.3', count => 20, provider => 'gpu')} ],
	[ 'changed hosts', q{SELECT sched_place(); UPDATE sched_hosts SET tags = '{new}'; SELECT sched_place(); DELETE FROM sched_hosts; SELECT sched_place()} ],
	[ 'a wide job', "SELECT sched_submit('j', 'cpu=1', count => $SIZE); SELECT sched_resize('j', 'cpu=2'); SELECT sched_check();
		SELECT sched_rebuild(); SELECT sched_release('j')" ],
	[ 'a balanced group', "SELECT sched_submit('j', 'cpu=1', count => $tenth, placement_groups => '{even}')" ],
	[ 'every domain', "SELECT sched_submit('j', 'cpu=5', count => $SIZE / 500 + 1, placement_groups => '{near}', mode => 'try')" ],
	[ 'a full host', "SELECT sched_submit('j', 'memory=1', count => $tenth / 2, hosts => '{h1}'); SELECT sched_drain('h1', lost => true)" ],
	[ 'a drain', "SELECT sched_submit(name, 'memory=1', hosts => '{h1}', force => true) FROM unnest(names($tenth)) name; SELECT sched_drain('h1')" ],
	[ 'an attached table', "INSERT INTO vms SELECT generate_series(1, $tenth); SELECT sched_attach('vms');
		INSERT INTO vms SELECT -generate_series(1, $tenth); TRUNCATE vms" ],
	[ 'rebalancing', "SELECT sched_submit('j', 'cpu=1', count => $SIZE); SELECT sched_submit('k', 'cpu=4', count => $tenth);
		SELECT sched_submit('large', 'cpu=8', count => $tenth / 10, mode => 'batch'); SELECT sched_rebalance('fit', 1000000, job => 'large');
		UPDATE sched_hosts SET enabled = false WHERE name LIKE '%0'; SELECT sched_rebalance('pack', 1000000);
		SELECT sched_rebalance('spread', 1000000); SELECT sched_rebalance('repair', 1000000, apply => true)" ],
	map { [ "a cycle of $_", "$waiting; SELECT sched_run('$_')" ] } qw(score first-fit bin-packing max-min max-greedymins));
gives($_->[1], 'ok', $_->[0]) for @loops;

# The caps and the probe can fail: a hash never looks for a cancel, and those strings are past the cap.
cmp_ok((attempt(q{SELECT md5(repeat(repeat('x', 10000), 10000))}))[1], '>', 0, 'the probe notices deafness');
is((attempt("SELECT " . join ', ', map { "repeat(repeat('$_', 60000), 10000) IS NULL" } 1 .. 6))[0], '53200', 'the cap on memory holds');

gives(
	q{CREATE TEMP TABLE file AS SELECT string_agg(format('%%TAG !t%s! tag:x', i), E'\n') || E'\n---\npartitions: []' AS config
		FROM generate_series(1, 200000) i;
	SET LOCAL statement_timeout = 200; SELECT sched_load_queues(config) FROM file},
	'57014', 'a cancelled file of directives, which would take minutes');
gives("SET LOCAL statement_timeout = 50; SELECT sched_submit('j', 'memory=1', count => 1000000)", '57014', 'a cancelled claim');
is($node->safe_psql('postgres', 'TABLE sched_jobs; SELECT * FROM sched_check()'), '', 'nothing is left of it');

done_testing();
