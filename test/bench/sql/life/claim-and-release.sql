\set request random(1, :requests)
\set job :first + :n
SELECT placed.host FROM requests r, sched_submit('brief-' || :job, r.resources, mode => 'try') placed WHERE r.id = :request;
SELECT sched_release('brief-' || :job);
\set n :n + 1
