# pg_upgrade keeps everything. The old server is the one that OLD_PG_CONFIG named, or else of this same version.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

my $old = new_server('old', install_path => $ENV{SCHEDPG_OUTER_INSTALL});
my $new = new_server('new');
diag('from PostgreSQL ' . $old->pg_version . ' to ' . $new->pg_version) if $ENV{SCHEDPG_OUTER_INSTALL};

$old->start;
$old->safe_psql('postgres', 'CREATE EXTENSION schedpg');
fill($old, 'postgres');
my $state = state_of($old, 'postgres');
$old->stop;

chdir $new->basedir or die $!;
command_ok(
	[
		'pg_upgrade', '--no-sync', '--socketdir=' . $new->host,
		'--old-datadir=' . $old->data_dir, '--old-bindir=' . $old->config_data('--bindir'), '--old-port=' . $old->port,
		'--new-datadir=' . $new->data_dir, '--new-bindir=' . $new->config_data('--bindir'), '--new-port=' . $new->port
	],
	'pg_upgrade')
  or diag(map { substr slurp_file($_), -1000 } glob $new->data_dir . '/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log');
chdir $ENV{TESTDIR} or die $!;

$_->start for $old, $new;
is_faithful($new, 'postgres', $state, further_work($old, 'postgres'), 'upgraded');

$new->safe_psql('postgres', 'DROP TABLE vms');
is($new->safe_psql('postgres', q{SELECT count(*) FROM sched_jobs WHERE name LIKE 'vms/%'}),
	'0', 'dropping an attached table still releases its jobs');

done_testing();
