\set host (:n * :agents + :client_id) % :hosts + 1
UPDATE last_seen SET seen_at = now() WHERE host = host_name(:host);
\set n :n + 1
