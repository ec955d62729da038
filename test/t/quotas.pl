# Quotas under load, after cancels and lost sessions, and through a dump.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "log_statement = none\ndeadlock_timeout = 20ms");
$node->start;

sub query { return $node->safe_psql($_[1] // 'postgres', $_[0]); }

query(q{
	CREATE EXTENSION schedpg;
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=100' FROM generate_series(1, 20) n;
	INSERT INTO sched_queues (path, submit_acl, max) VALUES ('root', '*', NULL), ('root.p', NULL, 'cpu=20');
	INSERT INTO sched_queues (path, max) SELECT 'root.p.q' || n, 'cpu=15' FROM generate_series(0, 3) n;
	UPDATE sched_queues SET template = '{"resources": {"max": "cpu=6"}}' WHERE path = 'root.p';
	INSERT INTO sched_queue_rules (position, rule, create_queue) VALUES (1, 'provided', true);

	-- From the placements alone, with one end of each move.
	CREATE FUNCTION held() RETURNS numeric LANGUAGE sql RETURN (
		SELECT coalesce(sum(cpu), 0)
		FROM (SELECT max(resources -> 'cpu') AS cpu FROM sched_placements GROUP BY job, instance) AS instances);

	CREATE FUNCTION act(dice int) RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		job text := 'j' || dice % 23;
		kind int := dice / 23 % 50;
		cpu sched_resources := sched_resources('cpu', 1 + dice % 3);
	BEGIN
		CASE
		WHEN kind < 22 THEN PERFORM sched_submit(job, cpu, count => 3, min_count => 1, queue => 'root.p.q' || dice % 7,
			owner => 'u' || dice % 5, hold => CASE WHEN kind < 4 THEN interval '5ms' END);
		WHEN kind < 29 THEN PERFORM sched_release(job);
		WHEN kind < 33 THEN PERFORM sched_release(job, 1);
		WHEN kind < 38 THEN PERFORM sched_resize(job, cpu, 1 + dice % 4);
		WHEN kind < 43 THEN PERFORM sched_move(job, resources => cpu);
		WHEN kind < 46 THEN PERFORM sched_confirm(job);
		WHEN kind < 48 THEN PERFORM sched_revert(job);
		WHEN kind < 49 THEN PERFORM sched_sweep_queues();
		ELSE UPDATE sched_queues SET limits = CASE WHEN limits IS NULL THEN '[{"users": ["*"], "maxapplications": 3}]'::jsonb END
			WHERE path = 'root';
		END CASE;
		IF held() > 20 OR EXISTS (SELECT FROM sched_check() WHERE problem = 'total') THEN
			RAISE 'over quota or out of step: %, %', held(), ARRAY(SELECT c FROM sched_check() c);
		END IF;
	EXCEPTION WHEN SQLSTATE 'SP003' OR SQLSTATE 'SP005' OR duplicate_object OR undefined_object OR invalid_parameter_value THEN
		NULL;
	END $$;
});

my $release_all = 'SELECT count(sched_release(name)) FROM sched_jobs';

# pgbench retries serialization failures and deadlocks, and fails on any other error.
sub bench
{
	my ($name, $length, $script) = @_;
	$node->pgbench("--no-vacuum --client=8 $length --random-seed=1 --max-tries=1000",
		0, [qr/actually processed: [1-9]\d+/], [qr/\A(?!.*ERROR)/s], $name, { $name =~ s/\W/_/gr => $script });
	return;
}

for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	bench($level, '--transactions=5', qq{
		BEGIN ISOLATION LEVEL $level;
		SELECT sched_submit(gen_random_uuid()::text, 'cpu=1', queue => 'root.p.q' || :client_id % 4, mode => 'try');
		COMMIT;
	});
	is(query('SELECT held()'), 20, "40 requests for a quota of 20 get exactly 20 at $level");
	query($release_all);
}

bench('mix', '--time=4', q{
	\set level random(1, 3)
	\set dice random(0, 9999999)
	\if :level = 1
		BEGIN ISOLATION LEVEL READ COMMITTED;
	\elif :level = 2
		BEGIN ISOLATION LEVEL REPEATABLE READ;
	\else
		BEGIN ISOLATION LEVEL SERIALIZABLE;
	\endif
	SELECT act(:dice);
	\if :dice % 11 = 0
		ROLLBACK;
	\else
		COMMIT;
	\endif
});
is(query(q{SELECT (used -> 'cpu') = held() FROM sched_queue_usage WHERE path = 'root.p'}), 't', 'usage equals the placements');
query("$release_all; UPDATE sched_queues SET limits = NULL");

my $take = q{SELECT count(*) FROM sched_submit('taken', 'cpu=15', queue => 'root.p.q0')};
my %endings = (
	rollback => ["BEGIN; $take; ROLLBACK", qr/^$/],
	savepoint => ["BEGIN; SAVEPOINT s; $take; ROLLBACK TO s; COMMIT", qr/^$/],
	cancel => ["BEGIN; $take; SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(10)", qr/canceling statement/],
	disconnect => ["BEGIN; $take", qr/^$/],
	termination => ["BEGIN; $take; SELECT pg_terminate_backend(pg_backend_pid())", qr/terminating connection/]);
for my $ending (sort keys %endings)
{
	my (undef, $placed, $errors) = $node->psql('postgres', $endings{$ending}[0]);
	like($errors, $endings{$ending}[1], "a claim ends by $ending");
	is($placed . query("$take; $release_all"), "11\n1", 'and the whole quota can be placed');
}

query("$take; SELECT sched_submit('dynamic', 'cpu=1', queue => 'root.p.made'); CREATE DATABASE restored");
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=directory', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '--jobs=4', '--exit-on-error', '--dbname=restored', $dump ], 'parallel restore');
is(query($_, 'restored'), query($_), "restored: $_") for 'TABLE sched_queue_usage', 'SELECT sched_dump_queues()';
like(($node->psql('restored', q{SELECT sched_submit('more', 'cpu=5', queue => 'root.p.q1')}))[2],
	qr/queue root\.p is limited to cpu=20, uses 16 and needs 5 more/, 'the quota holds there');
is(query(q{SELECT sched_release('taken'); SELECT count(*) FROM sched_check()}, 'restored'), "1\n0", 'and is given back');

done_testing();
