-- 4. WAITING FOR ROOM
--
-- Builds need a signing key, and the fleet has only one.
INSERT INTO sched_hosts (name, capacity) VALUES ('signer', 'cpu=4, key=1');
CREATE TABLE builds (id int PRIMARY KEY, resources sched_resources, host text);
SELECT sched_attach('builds', mode => 'wait');
INSERT INTO builds VALUES (1, 'cpu=2, key=1'), (2, 'cpu=2, key=1') RETURNING *;

-- The second waits, and says why.
SELECT name, state, reason FROM sched_jobs WHERE name = 'builds/2';

-- A background worker runs the cycles. It starts the second build when the
-- first is gone.
SELECT sched_start_worker() > 0 AS started;
DELETE FROM builds WHERE id = 1;
\! sleep 1
SELECT * FROM builds;
