-- docs/reference.md lists every public function, table, view and setting, as the catalogs have them.
BEGIN;
SELECT plan(6);
LOAD 'schedpg';

\set page `cat docs/reference.md`
CREATE TEMP TABLE lines AS
	SELECT replace(line, '<request>', substring(replace(:'page', E',\n', ', ') FROM '```pgsql\n([^\n]*)')) AS line
	FROM string_to_table(:'page', E'\n') AS line WHERE line LIKE '| `%';

CREATE TEMP VIEW members AS
	SELECT classid, objid FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
	WHERE extname = 'schedpg' AND obj_description(objid, classid::regclass::name) NOT LIKE 'internal:%';

-- Those that are named after the type sched_resources are used through its operators and casts.
CREATE TEMP VIEW functions AS
	SELECT format('`%s(%s)`', proname, array_to_string(proargnames, ', ')) AS call
	FROM pg_proc p JOIN members ON (classid, objid) = (p.tableoid, p.oid)
	WHERE prokind = 'f' AND proname NOT LIKE 'sched\_resources\_%';

CREATE TEMP VIEW relations AS
	SELECT relname::text, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS columns
	FROM pg_class c JOIN members ON (classid, objid) = (c.tableoid, c.oid) WHERE relkind IN ('r', 'v');

SELECT cmp_ok(least((SELECT count(*) FROM functions), (SELECT count(*) FROM relations)), '>=', 30::bigint,
              'the objects are found');
SELECT is_empty('SELECT call FROM functions WHERE NOT EXISTS (SELECT FROM lines WHERE strpos(line, call) > 0)',
                'each function is listed, with its arguments');
SELECT is_empty($$
	SELECT relname, name FROM relations, unnest(columns) AS name
	WHERE NOT EXISTS (SELECT FROM lines WHERE line ~ format('^\| `%s` \|.*[` ]%s[`,]', relname, name))
$$, 'each table and view is listed, with its columns');

CREATE TEMP VIEW listed_settings AS
	SELECT substring(line FROM '`(.*?)`') AS name, trim(split_part(line, '|', 3), ' `') AS initial,
	       line LIKE '%for any role%' AS is_for_any_role
	FROM lines WHERE line LIKE '| `schedpg.%';

SELECT set_eq('SELECT name, is_for_any_role FROM listed_settings',
              $$SELECT name, context = 'user' FROM pg_settings WHERE name LIKE 'schedpg.%'$$,
              'each setting is listed, with who may change it');
SELECT lives_ok($$SELECT set_config(name, replace(initial, 'empty', ''), true) FROM listed_settings$$,
                'the listed defaults can be set');
SELECT is_empty($$SELECT name, setting FROM pg_settings WHERE name LIKE 'schedpg.%' AND setting <> boot_val$$,
                'and they are the defaults');

SELECT * FROM finish();
ROLLBACK;
