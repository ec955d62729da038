\set host (:n * :agents + :client_id) % :hosts + 1
SELECT * FROM sched_heartbeat(host_name(:host), '1 hour');
\set n :n + 1
