# DROP EXTENSION leaves nothing behind, and sessions that knew the old installation use the new one.
use strict;
use warnings FATAL => 'all';

use Inventory;
use Test::More;

my $node = new_server('main');
$node->start;

sub sql { return $node->safe_psql('postgres', shift); }

my $objects = join ' UNION ALL ', map { "SELECT count(*) FROM pg_$_" } qw(class proc type operator cast trigger event_trigger);
my $empty = sql($objects);

sql('CREATE EXTENSION schedpg');
fill($node, 'postgres');
my $work = further_work($node, 'postgres');

my $session = $node->background_psql('postgres');
is($session->query_safe(q{SELECT count(*) FROM sched_place('cpu=1')}) > 0, 1, 'a session has a copy of the fleet');

my (undef, undef, $error) = $node->psql('postgres', 'DROP EXTENSION schedpg');
like($error, qr/other objects depend on it/, 'an attached table keeps the extension from being dropped by mistake');

my $hosts = q{SELECT string_agg(host, ' ') FROM sched_place('cpu=1')};
my $before = $session->query_safe($hosts);
is( $session->query_safe(
		qq{SET client_min_messages = warning; BEGIN; DROP EXTENSION schedpg CASCADE; CREATE EXTENSION schedpg;
		INSERT INTO sched_hosts VALUES ('new', 'cpu=1'); $hosts}),
	'new', 'a transaction can drop it, create it and use it');
is($session->query_safe("ROLLBACK; $hosts"), $before, 'and roll that back');
is( $session->query_safe(
		q{BEGIN; SELECT count(*) FROM sched_submit('last', 'cpu=1'); DROP EXTENSION schedpg CASCADE; COMMIT}),
	'1', 'or claim, and then drop it');

sql(q{INSERT INTO vms VALUES (9, 'anywhere'); DROP TABLE vms; DROP FUNCTION not_last});
is(sql($objects), $empty, 'the table is an ordinary one again, and nothing else is left');

sql(q{CREATE SCHEMA elsewhere; CREATE EXTENSION schedpg SCHEMA elsewhere});
is( $session->query_safe(
		q{SET search_path = ''; INSERT INTO elsewhere.sched_hosts VALUES ('only', 'cpu=2');
		SELECT host FROM elsewhere.sched_submit('db', 'cpu=1');
		SELECT free FROM elsewhere.sched_host_usage; SELECT job FROM elsewhere.sched_placements}),
	"only\ncpu=1\ndb", 'the session follows it to a schema that is not on its search path');
$session->quit;

(undef, undef, $error) = $node->psql('postgres', 'ALTER EXTENSION schedpg SET SCHEMA public');
like($error, qr/does not support SET SCHEMA/, 'it cannot be moved');

sql('SELECT elsewhere.sched_start_worker()');
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'schedpg worker'};
ok($node->poll_query_until('postgres', "SELECT count(*) = 1 $workers"), 'a worker starts there');
sql('DROP EXTENSION schedpg');
ok($node->poll_query_until('postgres', "SELECT count(*) = 0 $workers"), 'and ends with the extension');

sql('CREATE EXTENSION schedpg SCHEMA elsewhere; ALTER DATABASE postgres SET search_path = public, elsewhere');
fill($node, 'postgres');
is(further_work($node, 'postgres'), $work, 'the same work gives the same answers there');

done_testing();
