# The steps of docs/operations.md for a backup, a restore and both upgrades, taken from the page.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Released;
use Test::More;

my $node = new_server('main');
$node->start;

sub follow
{
	my ($comment) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $steps = manual_example('operations.md', $comment);
	$node->command_ok([ 'sh', '-ec', qq{cd "\$0"\n$steps}, $node->basedir ], "the manual: $comment");
	return;
}

sub warnings_of
{
	my (undef, undef, $messages) = $node->psql('fleet', $_[0], on_error_die => 1);
	return join '|', $messages =~ /WARNING:  (.*) will not be in a dump/g;
}

sub restore
{
	my ($definitions) = @_;
	follow('Back up');
	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS restored');
	follow($definitions);
	follow('Restore the rows');
	return;
}

$node->safe_psql('postgres', 'CREATE DATABASE fleet');
$node->safe_psql('fleet', 'CREATE EXTENSION schedpg');
fill($node, 'fleet');
is( warnings_of(
		q{
		CREATE TYPE tier AS ENUM ('gold', 'lead');
		CREATE TABLE racks (id integer PRIMARY KEY);
		INSERT INTO racks VALUES (1);
		CREATE TABLE notes (host text REFERENCES sched_hosts);
		CREATE INDEX ON notes (host);
		INSERT INTO notes VALUES ('h1');
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN INSERT INTO public.notes VALUES (NEW.name); RETURN NULL; END';
		CREATE INDEX index_123456 ON sched_hosts (name);
		DROP INDEX index_123456;
		CREATE TRIGGER repack_trigger AFTER INSERT ON sched_hosts EXECUTE FUNCTION note();
		DROP TRIGGER repack_trigger ON sched_hosts;
		ALTER TABLE sched_hosts SET (fillfactor = 90)}),
	'', 'no warning for what is dumped, or for what pg_repack adds');

for (
	[ q{ALTER TABLE sched_hosts ADD tier tier NOT NULL DEFAULT 'lead'}, 'column "tier" of table "sched_hosts"' ],
	[ 'ALTER TABLE sched_hosts ADD rack integer DEFAULT 1 REFERENCES racks', 'column "rack" of table "sched_hosts"' ],
	[ 'ALTER TABLE sched_hosts ADD id serial UNIQUE', 'column "id" of table "sched_hosts"' ],
	[ 'ALTER TABLE sched_tags ADD n integer GENERATED ALWAYS AS IDENTITY', 'column "n" of table "sched_tags"' ],
	[ q{ALTER TABLE sched_hosts ADD CHECK (name <> 'h1') NOT VALID}, 'the new constraint of table "sched_hosts"' ],
	[ 'CREATE INDEX CONCURRENTLY owners ON sched_job_rows (owner)', 'index "owners" of table "sched_job_rows"' ],
	[ 'CREATE TRIGGER note AFTER INSERT ON sched_hosts FOR EACH ROW EXECUTE FUNCTION note()', 'trigger "note" of table "sched_hosts"' ],
	[ 'CREATE POLICY anyone ON sched_tags USING (true)', 'policy "anyone" of table "sched_tags"' ])
{
	is(warnings_of($_->[0]), $_->[1], "$_->[0] warns");
}
$node->safe_psql(
	'fleet', q{
	UPDATE sched_hosts SET tier = 'gold' WHERE name = 'h2';
	ALTER TABLE notes ADD id integer DEFAULT 1 REFERENCES sched_hosts (id)});

# The definitions come from psql, and so do not depend on what sched_check finds.
sub everything_in
{
	my ($database) = @_;
	return state_of($node, $database) . $node->safe_psql(
		$database, join "\n",
		(map { "\\d $_" } qw(sched_hosts sched_tags sched_job_rows notes)),
		q{SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1;},
		q{SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1;},
		q{SELECT tgname, tgenabled FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1, 2;},
		'TABLE pg_policies; TABLE notes; SELECT last_value FROM sched_hosts_id_seq;',
		q{SELECT * FROM sched_check() WHERE problem <> 'worker'});
}

restore('Restore the definitions');
is(everything_in('restored'), everything_in('fleet'), 'additions and foreign keys to sched_hosts are restored');

$node->safe_psql('fleet', 'CREATE VIEW tiers AS SELECT tier FROM sched_hosts; GRANT SELECT ON tiers TO pg_monitor');
restore('Instead, restore');
is(everything_in('restored'), everything_in('fleet'), 'also with a view of an added column');
is($node->safe_psql('restored', q{SET ROLE pg_monitor; SELECT count(*) FROM tiers WHERE tier = 'gold'}), '1', 'which works');

# The same from the first release, which is then updated.
offer_script($node, '0.1.0');
$node->safe_psql('postgres', 'ALTER DATABASE fleet RENAME TO extended; CREATE DATABASE fleet; CREATE ROLE tenant');
$node->safe_psql('fleet', q{CREATE EXTENSION schedpg VERSION '0.1.0'; SELECT sched_grant('tenant', 'read')});
fill($node, 'fleet');
restore('Restore the definitions');
is_sound($node, 'restored', 'a dump of 0.1.0');
$node->safe_psql('fleet', manual_example('operations.md', 'In each database'));
is(state_of($node, 'fleet'), state_of($node, 'restored'), 'an update and a restore give the same');
is($node->safe_psql('fleet', q{SET ROLE tenant; SELECT relation FROM sched_attachments}), 'vms', 'a role keeps its level');

my %before = map { $_ => state_of($node, $_) } 'fleet', 'extended';
my $additions = q{SELECT * FROM sched_check() WHERE problem LIKE 'added %'};
my $added = $node->safe_psql('extended', $additions);
my $new = new_server('new');
$node->stop;
{
	local @ENV{qw(PGBINOLD PGBINNEW)} = ($node->config_data('--bindir')) x 2;
	local @ENV{qw(PGDATAOLD PGDATANEW PGPORTOLD PGPORTNEW PGSOCKETDIR)} =
	  ($node->data_dir, $new->data_dir, $node->port, $new->port, $new->host);
	follow('PGBINOLD');
}
$new->start;
is(state_of($new, $_), $before{$_}, "pg_upgrade keeps the database $_") for sort keys %before;
is($new->safe_psql('extended', $additions), $added, 'and the additions');

done_testing();
