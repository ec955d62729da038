-- The first claim only loads the copy. The last notes how often it has been loaded since.
\set request random(1, :requests)
\set job :n * :clients + :client_id
SELECT placed.host FROM requests r, sched_submit('claim-' || :job, r.resources, mode => 'try') placed WHERE r.id = :request;
\if :n = 0
SELECT reloads AS first_loads FROM sched_copy_stats(), wait_for_all(:clients) \gset
\elif :n = :last
INSERT INTO copies SELECT reloads - :first_loads FROM sched_copy_stats();
\endif
\set n :n + 1
