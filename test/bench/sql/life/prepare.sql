-- Every host is watched, and has a row in the table that an application would keep in place of heartbeats.
CREATE TABLE last_seen (host text PRIMARY KEY, seen_at timestamptz NOT NULL) WITH (fillfactor = 50);
INSERT INTO last_seen SELECT name, now() FROM sched_hosts;
SELECT count(*) FROM sched_hosts, sched_heartbeat(name, '1 hour');
VACUUM (FREEZE, ANALYZE) last_seen, sched_heartbeat_rows;

-- What each claiming backend says of its copy when it has finished.
CREATE TABLE copies (reloads bigint);
