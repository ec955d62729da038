-- The provider thrifty of docs/plugins.md, over the hosts that exist.
CREATE TABLE inventory (name text PRIMARY KEY, price float8, repair text);
INSERT INTO inventory SELECT name, (hashtext(name) & 1023) / 1024.0, NULL FROM sched_hosts;
ANALYZE inventory;

CREATE FUNCTION in_service(host jsonb, server jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT jsonb_build_object('ok', repair IS NULL, 'reason', repair) FROM inventory WHERE name = host ->> 'name');
CREATE FUNCTION cheapness(host jsonb, server jsonb) RETURNS float8 LANGUAGE sql STABLE
RETURN (SELECT -price FROM inventory WHERE name = host ->> 'name');

SELECT sched_register_predicate('in-service', 'in_service'), sched_register_priority('cheap', 'cheapness', weight => 2);
SELECT sched_register_provider('thrifty', '{in-service}', '{cheap, least-allocated}');
