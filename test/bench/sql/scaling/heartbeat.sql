-- size() hosts report in, by an attribute or by a column of the user's.
ALTER TABLE sched_hosts ADD last_seen timestamptz;
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, 'cpu=64, memory=256Gi', jsonb_build_object('rack', n / 20, 'seen', now()) FROM generate_series(1, size()) n;
VACUUM ANALYZE;
\connect
CREATE FUNCTION report(first integer, last integer) RETURNS void BEGIN ATOMIC
    UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('seen', clock_timestamp())
    WHERE name = ANY (ARRAY(SELECT 'h' || n FROM generate_series(first, last) n));
END;

CALL step('first call', $$SELECT sched_place('cpu=1')$$);
CALL step('one host reports', 'SELECT report($1, $1)', 100);
CALL step('claim after a tenth have reported', $$SELECT sched_submit('j' || $1, 'cpu=1')$$, 5,
          before => 'SELECT report(1, size() / 10)');
CALL step('all report at once', 'SELECT report(1, size())');
CALL step('all report in a column', 'UPDATE sched_hosts SET last_seen = now()');
