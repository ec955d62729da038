# No worker runs in a database that receives schedpg's jobs from a subscription, though the library is preloaded.
use strict;
use warnings FATAL => 'all';

use Inventory;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = new_server('publisher');
my $subscriber = new_server('subscriber');
$subscriber->append_conf('postgresql.conf',
	"shared_preload_libraries = schedpg\nwal_retrieve_retry_interval = 20ms\nlog_min_messages = debug1");
$_->start for $publisher, $subscriber;

sub publish { return $publisher->safe_psql('postgres', shift); }
sub sql { return $subscriber->safe_psql('postgres', shift); }

my $workers = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'schedpg worker' AND datname = current_database()};
my $source = $publisher->connstr . ' dbname=postgres';

sub is_refused
{
	my ($name) = @_;
	my (undef, undef, $error) = $subscriber->psql('postgres', 'SELECT sched_start_worker()');
	like($error, qr/a worker cannot run here\nDETAIL: .* from subscription "copy"/, "$name: a start is refused");
	is(sql('SELECT * FROM sched_check()'), '', "$name: and no worker is missed");
	return;
}

# Waits until the launcher's worker has looked at the only database, and has left.
sub restart_subscriber
{
	my $offset = -s $subscriber->logfile;
	$subscriber->restart;
	$subscriber->wait_for_log(qr/unregistering background worker "schedpg worker"/, $offset);
	return;
}

publish(
	q{CREATE EXTENSION schedpg;
	CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE PUBLICATION hosts FOR TABLE sched_hosts;
	INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=1');
	SELECT sched_submit('first', 'cpu=1'), sched_submit('second', 'cpu=1', mode => 'wait'), sched_start_worker()});
sql('CREATE EXTENSION schedpg; SELECT sched_start_worker(); SELECT sched_stop_worker()');
sql("CREATE SUBSCRIPTION copy CONNECTION '$source' PUBLICATION everything WITH (enabled = false)");
is_refused('before the first copy');

sql('ALTER SUBSCRIPTION copy ENABLE');
$subscriber->wait_for_subscription_sync($publisher, 'copy');
is(sql('TABLE sched_worker_rows'), 'score', 'the wish for a worker is replicated');
restart_subscriber();
is(sql($workers), '0', 'and no worker stays after a restart');
is_refused('subscribed');

publish(q{SELECT sched_release('first')});
ok($subscriber->poll_query_until('postgres', q{SELECT count(*) = 1 FROM sched_events WHERE action = 'placed'}),
	"the publisher's events arrive");

sql('ALTER SUBSCRIPTION copy DISABLE');
restart_subscriber();
is(sql($workers), '0', 'nor does one stay while the subscription is disabled');
is_refused('disabled');

sql(manual_example('operations.md', 'On the subscriber'));
sql('ALTER SUBSCRIPTION copy SET (slot_name = NONE); DROP SUBSCRIPTION copy');
is(sql('SELECT problem FROM sched_check()'), 'worker', 'without the subscription, the worker is missed');
sql(q{SELECT sched_release('second'), sched_submit('third', 'cpu=1', mode => 'batch')});
ok($subscriber->poll_query_until('postgres', q{SELECT state = 'placed' FROM sched_jobs WHERE name = 'third'}),
	'and the first new work starts it');

sql('CREATE DATABASE site');
$subscriber->safe_psql(
	'site', qq{
	CREATE EXTENSION schedpg;
	CREATE SUBSCRIPTION hosts CONNECTION '$source' PUBLICATION hosts;
	SELECT sched_start_worker(), sched_submit('local', 'cpu=1', mode => 'batch')});
ok($subscriber->poll_query_until('site', q{SELECT state = 'placed' FROM sched_jobs}),
	'a database that receives only hosts runs its own worker');

done_testing();
