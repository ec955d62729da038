\set division random(0, 9)
\set team random(0, 9)
\set leaf random(0, 9)
SELECT host FROM sched_submit('j' || nextval('job_numbers'), 'cpu=100m, memory=256Mi',
                              queue => 'root.d' || :division || '.t' || :team || '.q' || :leaf);
