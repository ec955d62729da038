-- Describes every object of the installed extension, one fact a line, with no OIDs.
WITH extension AS (
	SELECT * FROM pg_extension WHERE extname = 'schedpg'
), members AS (
	SELECT classid::regclass AS catalog, objid AS oid, pg_describe_object(classid, objid, 0) AS name
	FROM pg_depend, extension WHERE (refclassid, refobjid, deptype) = ('pg_extension'::regclass, extension.oid, 'e')
), facts (name, fact) AS (
	SELECT name, 'is a member' FROM members
	UNION ALL
	SELECT name, format('comment %s %s', objsubid, description)
	FROM members JOIN pg_description ON (classoid, objoid) = (catalog, oid)
	UNION ALL
	SELECT name, CASE prokind WHEN 'a' THEN pg_get_function_result(oid) ELSE pg_get_functiondef(oid) END || coalesce(proacl::text, '')
	FROM members JOIN pg_proc USING (oid) WHERE catalog = pg_proc.tableoid
	UNION ALL
	SELECT name, (to_jsonb(a) - '{aggsortop, aggtranstype, aggmtranstype}'::text[])::text || aggtranstype::regtype
	FROM members JOIN pg_aggregate a ON (catalog, oid) = ('pg_proc'::regclass, aggfnoid)
	UNION ALL
	SELECT name, (typtype, typlen, typbyval, typalign, typstorage, typcategory, typinput, typoutput, typreceive, typsend, typacl)::text
	FROM members JOIN pg_type USING (oid) WHERE catalog = pg_type.tableoid
	UNION ALL
	SELECT name, (oprcode, oprcom::regoperator, oprnegate::regoperator, oprrest, oprjoin, oprcanmerge, oprcanhash)::text
	FROM members JOIN pg_operator USING (oid) WHERE catalog = pg_operator.tableoid
	UNION ALL
	SELECT name, (castfunc::regprocedure, castcontext, castmethod)::text
	FROM members JOIN pg_cast USING (oid) WHERE catalog = pg_cast.tableoid
	UNION ALL
	SELECT name, pg_describe_object(part.tableoid, part.oid, 0)
	FROM members JOIN (SELECT tableoid, oid, amopfamily FROM pg_amop UNION ALL SELECT tableoid, oid, amprocfamily FROM pg_amproc) part
		ON (catalog, members.oid) = ('pg_opfamily'::regclass, amopfamily)
	UNION ALL
	SELECT name, (evtevent, evtfoid::regprocedure, evtenabled, evttags)::text
	FROM members JOIN pg_event_trigger USING (oid) WHERE catalog = pg_event_trigger.tableoid
	UNION ALL
	SELECT name, fact
	FROM members
	JOIN pg_class c ON (catalog, members.oid) IN ((c.tableoid, c.oid), ('pg_type'::regclass, c.reltype)), LATERAL (
		SELECT (relkind, relpersistence, relreplident, relrowsecurity, reloptions, relacl, pg_get_viewdef(c.oid))::text
		UNION ALL
		SELECT 'dumped ' || extcondition[array_position(extconfig, c.oid)] FROM extension WHERE c.oid = ANY (extconfig)
		UNION ALL
		-- The C code reads columns by number, so their order counts.
		SELECT (attnum, attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attstorage, attacl,
		        pg_get_expr(adbin, adrelid))::text
		FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = c.oid AND attnum > 0
		UNION ALL
		SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid
		UNION ALL
		SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid
		UNION ALL
		SELECT pg_get_triggerdef(oid) || ' ' || tgenabled::text FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
		UNION ALL
		SELECT (seqtypid::regtype, seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle)::text
		FROM pg_sequence WHERE seqrelid = c.oid
	) AS parts (fact)
)
SELECT DISTINCT name || ': ' || replace(fact, E'\n', ' ') FROM facts;
