-- Schedule on insert: a row of your own table gets a host.
CREATE TABLE builds (id integer PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('builds', mode => 'wait');
INSERT INTO sched_hosts (name, capacity) VALUES ('signer', 'cpu=4, hsm=1');
INSERT INTO builds VALUES (1, 'cpu=2, hsm=1') RETURNING *;

-- There is only one "hsm", so the next row waits, and says why.
INSERT INTO builds VALUES (2, 'cpu=2, hsm=1') RETURNING *;
SELECT name, state, reason FROM sched_jobs WHERE name = 'builds/2';

-- The worker starts it when the first is done.
SELECT sched_start_worker() > 0 AS started;
DELETE FROM builds WHERE id = 1;
SELECT pg_sleep(0.3);
SELECT * FROM builds;
SELECT * FROM sched_overview;
