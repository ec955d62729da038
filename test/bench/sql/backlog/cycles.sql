CREATE OR REPLACE FUNCTION place_one() RETURNS void
RETURN (SELECT expect(count(*) = 1, 'the cycle places one job') FROM sched_run() WHERE action = 'placed');
\set submit '$$SELECT sched_submit(''new-'' || nextval(''job_numbers''), ''cpu=10m'', queue => queue_of($1), mode => ''batch'')$$'

CALL step('first', 'SELECT place_one()', before => :submit);
CALL step('after a submit', 'SELECT place_one()', 20, before => :submit);
CALL step('after a release', 'SELECT place_one()', 20,
          before => $$SELECT sched_release(job) FROM sched_placements WHERE host = 'spare'$$);
