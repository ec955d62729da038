# What the tests of claims share: an audit that trusts neither sched_check nor the stored totals.
package Claims;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;

our @EXPORT = qw(books_balance);

# Each query lists what is wrong. Amounts are added up as plain numbers, not with schedpg's own sum.
my %audits = (
	'usage is the sum of the placements' => q{
		SELECT * FROM (SELECT host, key, value::numeric AS used FROM sched_host_usage, jsonb_each_text(used::jsonb)) u
		FULL JOIN (SELECT host, key, sum(value::numeric) AS placed
		           FROM sched_placements, jsonb_each_text(resources::jsonb) GROUP BY 1, 2) p USING (host, key)
		WHERE coalesce(used, 0) <> coalesce(placed, 0)},
	'hosts count their placements' => q{
		SELECT * FROM sched_host_usage FULL JOIN (SELECT host, count(*) FROM sched_placements GROUP BY 1) p USING (host)
		WHERE instances IS DISTINCT FROM coalesce(count, 0)},
	'no host is overbooked' => q{
		SELECT host, key FROM sched_placements, jsonb_each_text(resources::jsonb) GROUP BY 1, 2
		HAVING sum(value::numeric) > (SELECT capacity -> key FROM sched_hosts WHERE name = host)},
	'jobs count their instances' => q{
		SELECT * FROM sched_jobs
		FULL JOIN (SELECT job AS name, count(DISTINCT instance) AS n FROM sched_placements GROUP BY 1) p USING (name)
		WHERE placed IS DISTINCT FROM coalesce(n, 0)},
	'an instance has one end, or the two of a move' => q{
		SELECT job, instance FROM sched_placements GROUP BY 1, 2
		HAVING string_agg(state, ' ' ORDER BY state) NOT IN ('active', 'held', 'arriving leaving')},
	'sched_check agrees' => 'SELECT * FROM sched_check()');

sub books_balance
{
	my ($node, $database, $when) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql($database, $audits{$_}), '', "$when: $_") for sort keys %audits;
	return;
}

1;
