# A seeded mix of every verb with host changes, rollbacks, cancels and killed backends leaves the books balanced.
use strict;
use warnings FATAL => 'all';

use Claims;
use FleetCopy;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my $node = start_server('main', 'schedpg.change_log_keep = 100', 'deadlock_timeout = 20ms');
$node->safe_psql(
	'postgres', q{
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=8, memory=8Gi' FROM generate_series(1, 12) n;
	-- These take no work, and make a change small enough for copies to catch up with.
	INSERT INTO sched_hosts (name, capacity) SELECT 'filler' || n, 'disk=1' FROM generate_series(1, 200) n;
	CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
	SELECT sched_attach('vms');
	CREATE TABLE committed (kind integer);

	CREATE FUNCTION act(dice bigint) RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		kind integer := dice % 17;
		vm integer := dice % 11;
		name_ text := 'j' || dice % 19;
		either text := CASE WHEN dice % 3 = 0 THEN 'vms/' || vm ELSE name_ END;
		target text := 'h' || 1 + dice % 13;
		need sched_resources := format('cpu=%s, memory=%sMi', 0.5 * (1 + dice % 7), 100 * (dice % 23));
		n integer := 1 + dice / 7 % 3;
	BEGIN
		CASE kind
		WHEN 0, 1 THEN PERFORM sched_submit(name_, need, count => n, min_count => 1,
		                                    mode => (ARRAY['now', 'try', 'wait', 'now', 'batch'])[1 + dice % 5]);
		WHEN 2 THEN PERFORM sched_submit(name_, need, count => n, hold => interval '20 ms' * (dice % 29));
		WHEN 3 THEN PERFORM sched_release(name_);
		WHEN 4 THEN PERFORM sched_release(name_, n);
		WHEN 5 THEN PERFORM sched_resize(name_, need, nullif(n, 3));
		WHEN 6 THEN PERFORM sched_move(either);
		WHEN 7 THEN PERFORM sched_confirm(either);
		WHEN 8 THEN PERFORM sched_revert(either);
		WHEN 9 THEN PERFORM sched_drain(target, lost => dice % 2 = 0);
		WHEN 10, 11 THEN INSERT INTO sched_hosts AS h (name, capacity) VALUES (target, 'cpu=8, memory=8Gi')
			ON CONFLICT (name) DO UPDATE SET enabled = true, capacity = h.capacity + 'cpu=1m', attributes = '{"seen": 1}';
		WHEN 12 THEN DELETE FROM sched_hosts WHERE name = target;
		WHEN 13 THEN INSERT INTO vms VALUES (vm, need) ON CONFLICT (id) DO UPDATE SET resources = need;
		WHEN 14 THEN UPDATE vms SET host = target WHERE id = vm;
		WHEN 15 THEN DELETE FROM vms WHERE id = vm;
		WHEN 16 THEN PERFORM seen();
		END CASE;
		INSERT INTO committed VALUES (kind);
	EXCEPTION WHEN SQLSTATE 'SP001' OR SQLSTATE 'SP002' OR SQLSTATE 'SP005' OR undefined_object OR duplicate_object
	               OR foreign_key_violation THEN
		NULL;
	WHEN invalid_parameter_value THEN
		IF SQLERRM !~ 'moving|already on host' THEN
			RAISE;
		END IF;
	END $$;
});

my $script = $node->basedir . '/mix.sql';
append_to_file($script, <<'PGBENCH');
\set level random(1, 4)
\set first random(0, 999999999999)
\set second random(0, 999999999999)
\set fate random(1, 12)
\if :level = 1
	BEGIN ISOLATION LEVEL SERIALIZABLE;
\elif :level = 2
	BEGIN ISOLATION LEVEL REPEATABLE READ;
\else
	BEGIN ISOLATION LEVEL READ COMMITTED;
\endif
SELECT act(:first);
SAVEPOINT s;
SELECT act(:second);
\if :fate % 4 = 0
	ROLLBACK TO s;
\endif
\if :fate > 10
	ROLLBACK;
\else
	COMMIT;
\endif
PGBENCH

# This session outlives the rounds, so its copy must follow all of them.
my $watcher = $node->background_psql('postgres');
my $errors = '';

for my $round (1 .. 4)
{
	local $ENV{PGAPPNAME} = 'mix';
	my $clients = IPC::Run::start(
		[   'pgbench', '--no-vacuum', '--client=8', '--time=2', "--random-seed=$round", '--max-tries=3',
			"--file=$script", $node->connstr('postgres')
		],
		'>', \my $report, '2>', \my $stderr);

	# pgbench gives up a client that is interrupted, so some of the eight run to the end.
	for my $signal (('cancel', 'terminate') x 3)
	{
		usleep(250_000);
		$watcher->query_safe(
			"SELECT seen(); SELECT pg_${signal}_backend(pid) FROM
			 (SELECT pid FROM pg_stat_activity WHERE application_name = 'mix' ORDER BY state <> 'active' LIMIT 1) one");
	}
	$clients->finish;
	$errors .= $stderr;
}

like($errors, qr/canceling statement due to user request/, 'statements were cancelled');
like($errors, qr/terminating connection due to administrator command/, 'backends were killed');
is(join("\n", grep { /ERROR|WARNING/ && !/due to user request|will wait until/ } split /\n/, $errors), '', 'nothing else failed');
is($node->safe_psql('postgres', 'SELECT count(DISTINCT kind) FROM committed'), 17, 'every kind of action committed');
cmp_ok($node->safe_psql('postgres', 'SELECT count(*) FROM sched_placements'), '>', 0, 'work is left to audit');
books_balance($node, 'postgres', 'after the mix');
is( $node->safe_psql(
		'postgres', q{
		SELECT * FROM vms FULL JOIN (SELECT * FROM sched_jobs WHERE name LIKE 'vms/%') j ON name = 'vms/' || vms.id
		LEFT JOIN sched_placements p ON job = name AND p.state <> 'arriving'
		WHERE (vms.host, vms.resources) IS DISTINCT FROM (p.host, j.resources)}),
	'',
	'attached rows agree with their claims');
is($watcher->query_safe('SELECT answer() = oracle()'), 't', 'the copy equals a plain read');

$watcher->query_safe('DELETE FROM vms; SELECT sched_release(name) FROM sched_jobs');
is($watcher->query_safe(q{SELECT count(*) FROM sched_host_usage WHERE used <> '' OR instances <> 0}),
	0, 'releasing everything leaves nothing');

$watcher->query_safe('UPDATE sched_hosts SET enabled = true;' . q{SELECT sched_submit('j'); SELECT sched_release('j');} x 300);
cmp_ok($watcher->query_safe('SELECT count(*) FROM sched_change_log'), '<', 300, 'claims alone prune the change log');

$watcher->quit;
done_testing();
