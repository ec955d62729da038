# What is written while pg_repack copies a table is in the table afterwards.
use strict;
use warnings FATAL => 'all';

use Claims;
use FleetCopy;
use IPC::Run;
use Test::More;

my $node = start_server('main');
plan skip_all => 'this server lacks pg_repack'
  unless $node->safe_psql('postgres', q{SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'});

# pg_repack builds indexes after it has copied the rows. The event trigger holds it there until "go" has a row.
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION pg_repack;
	CREATE TABLE go ();
	CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1 .. 6000 LOOP
			EXIT WHEN EXISTS (SELECT FROM public.go);
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$;
	CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION pause();
	INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=2'), ('b', 'cpu=2');
	INSERT INTO sched_placement_groups (name, policy) VALUES ('g', 'apart');
	SELECT sched_load_queues('partitions: [{queues: [{name: root, submitacl: "*", queues: [{name: q, maxapplications: 9}]}]}]');
});

for my $table (qw(sched_host_totals sched_job_rows sched_placement_rows sched_queue_accounts sched_placement_groups sched_change_log))
{
	$node->safe_psql(
		'postgres', q{
		DELETE FROM go;
		SELECT sched_release(name) FROM sched_jobs;
		SELECT sched_submit('before', 'cpu=1', queue => 'root.q');
	});
	my $repack = IPC::Run::start([ 'pg_repack', '--no-order', '--table', $table, '--host', $node->host, '--port', $node->port, 'postgres' ],
		'>&', \my $output);
	$node->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
	  or die "pg_repack did not get to the indexes of $table";
	$node->safe_psql(
		'postgres', q{
		SELECT sched_release('before');
		SELECT sched_submit('during', 'cpu=2', count => 2, queue => 'root.q', placement_groups => '{g}');
	});
	my $rows = "SELECT t::text FROM $table AS t ORDER BY 1";
	my $written = $node->safe_psql('postgres', $rows);
	$node->safe_psql('postgres', 'INSERT INTO go DEFAULT VALUES');
	ok($repack->finish, "$table is repacked") or diag $output;

	is($node->safe_psql('postgres', $rows), $written, "$table: no write is lost");
	is($node->safe_psql('postgres', q{SELECT count(*) FROM sched_place('cpu=1')}), 0, "$table: the hosts are full");
	books_balance($node, 'postgres', $table);
}

done_testing();
