CREATE EXTENSION schedpg;
-- Example
INSERT INTO sched_hosts (name, capacity) VALUES ('h1', 'cpu=8'), ('h2', 'cpu=16'), ('h3', 'cpu=32');

CREATE TABLE inventory (name text PRIMARY KEY, price float8, repair text);
INSERT INTO inventory VALUES ('h1', 0.2, NULL), ('h2', 0.5, NULL), ('h3', 0.1, 'fan failed');

CREATE FUNCTION in_service(host jsonb, server jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_build_object('ok', repair IS NULL, 'reason', repair)
        FROM inventory WHERE name = host ->> 'name');

CREATE FUNCTION cheapness(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql STABLE
RETURN (SELECT -price FROM inventory WHERE name = host ->> 'name');

SELECT sched_register_predicate('in-service', 'in_service');
SELECT sched_register_priority('cheap', 'cheapness', weight => 2);
SELECT sched_register_provider('thrifty', '{in-service}', '{cheap, least-allocated}');

SELECT host, predicate, reason, score FROM sched_explain('cpu=4', provider => 'thrifty') ORDER BY host;

