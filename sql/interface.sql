-- All that a program can depend on. A release may add to this list, and may never change or remove a line of it.
\pset format unaligned
\pset tuples_only on

CREATE TEMP VIEW members AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'schedpg')
  AND coalesce(obj_description(objid, classid::regclass::name), '') NOT LIKE 'internal:%';

SELECT format('%s(%s) -> %s, %s', proname, regexp_replace(pg_get_function_arguments(oid), '::[a-z_]+(\[\])?', '', 'g'),
              pg_get_function_result(oid), CASE provolatile WHEN 'v' THEN 'volatile' ELSE 'read-only' END) COLLATE "C"
FROM pg_proc JOIN members ON (classid, objid) = (tableoid, oid) ORDER BY 1;

SELECT format('%s %s %s', oprleft::regtype, oprname, oprright::regtype) COLLATE "C"
FROM pg_operator JOIN members ON (classid, objid) = (tableoid, oid) ORDER BY 1;

SELECT format('%s.%s %s', relname, attname, atttypid::regtype)
FROM pg_class c
JOIN members ON (classid, objid) IN ((c.tableoid, c.oid), ('pg_type'::regclass, CASE relkind WHEN 'c' THEN reltype END))
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
ORDER BY relname, attnum;

SELECT count(*) FROM sched_place();
SELECT concat_ws(' ', name, boot_val, unit) COLLATE "C" FROM pg_settings WHERE name LIKE 'schedpg.%' ORDER BY 1;
