-- Each client keeps its latest :kept jobs, so the load is steady.
\set request random(1, :requests)
\set job :n * :clients + :client_id
\set old :job - :kept * :clients
SELECT placed.host FROM requests r, sched_submit('claim-' || :job, r.resources, mode => 'try') placed WHERE r.id = :request;
SELECT sched_release('claim-' || :old);
\set n :n + 1
