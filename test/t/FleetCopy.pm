# What the tests of the fleet copy share: a small fleet, and SQL functions that hold the copy against the tables.
package FleetCopy;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;

our @EXPORT = qw(start_server start_fleet grow reloads);

# seen() raises an error if any column of any row differs from the answer computed without the copy.
# It returns the hosts that have room, as name=cpus.
my $probes = <<'SQL';
CREATE FUNCTION answer() RETURNS text[] STABLE LANGUAGE sql AS $$
    SELECT ARRAY(SELECT p::text FROM sched_place('cpu=1', prefer_tags => '{ssd}', top => 0) p)
$$;
CREATE FUNCTION oracle() RETURNS text[] STABLE LANGUAGE sql SET schedpg.fleet_copy = off AS 'SELECT answer()';
CREATE FUNCTION seen() RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
    copy text[] := answer();
BEGIN
    IF copy <> oracle() THEN
        RAISE 'the copy differs from the tables' USING DETAIL = format('Only in the copy: %s. Only in the tables: %s.',
            ARRAY(SELECT unnest(copy) EXCEPT SELECT unnest(oracle())),
            ARRAY(SELECT unnest(oracle()) EXCEPT SELECT unnest(copy)));
    END IF;
    RETURN (SELECT coalesce(string_agg(host || '=' || fits, ' ' ORDER BY host), 'none')
            FROM sched_place('cpu=1', top => 0));
END $$;
SQL

# A server with schedpg and no hosts. Further arguments are lines of postgresql.conf.
sub start_server
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);
	$node->init(allows_streaming => 'logical');
	$node->append_conf('postgresql.conf', $_)
	  for 'autovacuum = off', 'log_statement = none', 'max_connections = 20', 'shared_buffers = 32MB', @settings;
	$node->start;
	$node->safe_psql('postgres', "CREATE EXTENSION schedpg; $probes");
	return $node;
}

# The same with hosts a=1 and b=2, and enough without a cpu that one change is caught up with, not reloaded.
sub start_fleet
{
	my $node = start_server(@_);
	$node->safe_psql(
		'postgres', q{
		INSERT INTO sched_hosts (name, capacity) VALUES ('a', 'cpu=1'), ('b', 'cpu=2');
		INSERT INTO sched_hosts (name, capacity) SELECT 'filler' || n, 'disk=1' FROM generate_series(1, 300) n;
	});
	return $node;
}

# SQL that gives a host one more cpu.
sub grow
{
	my ($host) = @_;
	return "UPDATE sched_hosts SET capacity = capacity + 'cpu=1' WHERE name = '$host';";
}

sub reloads
{
	my ($session) = @_;
	return $session->query_safe('SELECT reloads FROM sched_copy_stats()');
}

1;
