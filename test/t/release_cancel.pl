# A large release can be cancelled while it is deleting its placements.
use strict;
use warnings FATAL => 'all';

use FleetCopy;
use Test::More;

my $instances = 100_000;
my $node = start_server('main', "statement_timeout = '60s'");
$node->safe_psql(
	'postgres', qq{
	INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=$instances');
	SELECT count(*) FROM sched_submit('j', 'cpu=1', count => $instances);
});

# The lock on the table comes with the first deletion.
my $cancel = q{
	DO $$ BEGIN
		WHILE (SELECT count(pg_cancel_backend(pid)) FROM pg_locks
		       WHERE relation = 'sched_placement_rows'::regclass AND mode = 'RowExclusiveLock') = 0 LOOP
		END LOOP;
	END $$};

# On a busy machine the cancel may come too late, so it has several tries.
my $deleted = $instances;
for (my $try = 0; $try < 5 && $deleted == $instances; $try++)
{
	my $releaser = $node->background_psql('postgres', on_error_stop => 0);
	my $xid = $releaser->query_safe('BEGIN; SELECT pg_current_xact_id()');
	$releaser->query_until(qr/started/, "\\echo started\nSELECT sched_release('j');\n");
	$node->safe_psql('postgres', $cancel);
	$releaser->query('ROLLBACK');
	$releaser->quit;
	$deleted = $node->safe_psql('postgres', "SELECT count(*) FROM sched_placement_rows WHERE xmax = '$xid'");
}
cmp_ok($deleted, '<', $instances, 'the release stops before its last placement');
is($node->safe_psql('postgres', 'SELECT instances FROM sched_host_usage'), $instances, 'and is undone');

done_testing();
