# Concurrent writers, with savepoints, aborts and pruning at three isolation levels, never see a wrong copy.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;

my $node = start_server('main', 'schedpg.change_log_keep = 100', 'deadlock_timeout = 20ms');
$node->safe_psql(
	'postgres', q{
	INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=8' FROM generate_series(1, 200) n;
	INSERT INTO sched_tags (name) VALUES ('old');
	INSERT INTO sched_dynamic_tags (name, tag, condition) VALUES ('fast', 'ssd', 'host.allocatable.cpu > 12'),
		('quick', 'ssd', 'host.speed > 1');

	CREATE FUNCTION change(dice int) RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		target text := 'h' || dice % 211;
		kind int := dice / 211 % 100;
		amount sched_resources := sched_resources('cpu', dice % 17);
	BEGIN
		CASE
		WHEN kind < 20 THEN UPDATE sched_hosts SET attributes = jsonb_build_object('speed', dice % 3, 'seen', dice)
			WHERE name = target;
		WHEN kind < 40 THEN UPDATE sched_hosts SET capacity = amount WHERE name = target;
		WHEN kind < 60 THEN UPDATE sched_hosts SET tags = (ARRAY['{}', '{ssd}', '{old}'])[1 + dice % 3]::text[]
			WHERE name = target;
		WHEN kind < 70 THEN UPDATE sched_hosts SET enabled = dice % 4 > 0 WHERE name = target;
		WHEN kind < 75 THEN DELETE FROM sched_hosts WHERE name = target;
		WHEN kind < 98 THEN INSERT INTO sched_hosts (name, capacity) VALUES (target, amount)
			ON CONFLICT (name) DO UPDATE SET capacity = amount;
		WHEN kind < 99 THEN UPDATE sched_dynamic_tags SET enabled = NOT enabled;
		ELSE UPDATE sched_tags SET default_strategy = (ARRAY[NULL, 'avoid', 'exclude'])[1 + dice % 3];
		END CASE;
	END $$;

	-- Sequences count across rollbacks.
	CREATE SEQUENCE after_catch_up;
});

my $transaction = <<'PGBENCH';
\set level random(1, 3)
\set first random(0, 9999999)
\set second random(0, 9999999)
\set fate random(1, 12)
\if :level = 1
	BEGIN ISOLATION LEVEL READ COMMITTED;
\elif :level = 2
	BEGIN ISOLATION LEVEL REPEATABLE READ;
\else
	BEGIN ISOLATION LEVEL SERIALIZABLE;
\endif
SELECT catch_ups FROM sched_copy_stats() \gset
SELECT seen();
SELECT nextval('after_catch_up') FROM sched_copy_stats() WHERE catch_ups > :catch_ups;
SELECT change(:first);
DECLARE earlier CURSOR FOR SELECT seen();
SAVEPOINT s;
SELECT change(:second);
SELECT seen();
\if :fate % 3 = 0
	ROLLBACK TO s;
\endif
\if :fate % 2 = 0
	FETCH earlier;
	SELECT seen();
\endif
\if :fate > 9
	ROLLBACK;
\else
	COMMIT;
\endif
PGBENCH

# pgbench retries serialization failures and deadlocks. Any other error, as from seen(), makes it fail.
$node->pgbench(
	'--no-vacuum --client=5 --time=8 --random-seed=1 --max-tries=5',
	0, [qr/actually processed: [1-9]\d+/], [qr/\A(?!.*ERROR)/s],
	'every comparison agrees',
	{ fleet_copy_stress => $transaction });
cmp_ok($node->safe_psql('postgres', 'SELECT last_value FROM after_catch_up'),
	'>', 10, 'comparisons followed catch-ups, not only reloads');

done_testing();
