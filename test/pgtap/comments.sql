-- Every object of the extension has a comment, and so has every column that users write.
BEGIN;
SELECT plan(4);

CREATE TEMP VIEW members AS
	SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name,
	       (SELECT description FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0))
	FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
	WHERE extname = 'schedpg'
	-- Array types and the row types of tables come with another object.
	AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (pg_depend.classid, pg_depend.objid, 'i'));

SELECT cmp_ok(count(*), '>', 100::bigint, 'the objects are found') FROM members;
SELECT is_empty('SELECT name FROM members WHERE description IS NULL', 'each has a comment');
SELECT is_empty($$
	SELECT relname, attname FROM members JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid) JOIN pg_attribute ON attrelid = c.oid
	WHERE relkind = 'r' AND description NOT LIKE 'internal:%' AND attnum > 0 AND col_description(c.oid, attnum) IS NULL
$$, 'so has each column of a table that is not internal');
SELECT is_empty($$SELECT name FROM members WHERE name NOT LIKE '%sched\_%'$$, 'each is named sched_*, or works on our type');

SELECT * FROM finish();
ROLLBACK;
