-- The type sched_resources: a map from resource name to exact amount.

CREATE TYPE sched_resources;

CREATE FUNCTION sched_resources_in(cstring) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_in(cstring) IS 'text input';

CREATE FUNCTION sched_resources_out(sched_resources) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_out(sched_resources) IS 'text output';

-- The binary form depends on the client encoding.
CREATE FUNCTION sched_resources_recv(internal) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_recv(internal) IS 'binary input';

CREATE FUNCTION sched_resources_send(sched_resources) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_send(sched_resources) IS 'binary output';

CREATE TYPE sched_resources (
    INPUT = sched_resources_in,
    OUTPUT = sched_resources_out,
    RECEIVE = sched_resources_recv,
    SEND = sched_resources_send,
    INTERNALLENGTH = VARIABLE,
    ALIGNMENT = double,
    STORAGE = extended
);
COMMENT ON TYPE sched_resources IS 'exact amounts by resource name, such as cpu=4, memory=16Gi';

CREATE FUNCTION sched_resources(name text, amount numeric) RETURNS sched_resources
    AS 'MODULE_PATHNAME', 'sched_resources_of_one' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources(name text, amount numeric) IS 'an amount of one resource';

-- Casts

CREATE FUNCTION sched_resources_from_jsonb(jsonb) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_from_jsonb(jsonb) IS 'cast from jsonb';

CREATE FUNCTION sched_resources_to_jsonb(sched_resources) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_to_jsonb(sched_resources) IS 'cast to jsonb';

CREATE CAST (text AS sched_resources) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (text AS sched_resources) IS 'reads either input form';

CREATE CAST (varchar AS sched_resources) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (varchar AS sched_resources) IS 'reads either input form';

CREATE CAST (jsonb AS sched_resources) WITH FUNCTION sched_resources_from_jsonb(jsonb) AS ASSIGNMENT;
COMMENT ON CAST (jsonb AS sched_resources) IS 'reads an object, or a string in either input form';

CREATE CAST (sched_resources AS jsonb) WITH FUNCTION sched_resources_to_jsonb(sched_resources) AS ASSIGNMENT;
COMMENT ON CAST (sched_resources AS jsonb) IS 'an object of plain numbers';

-- Arithmetic

CREATE FUNCTION sched_resources_get(sched_resources, text) RETURNS numeric
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_get(sched_resources, text) IS 'implements ->';

CREATE OPERATOR -> (
    LEFTARG = sched_resources, RIGHTARG = text, FUNCTION = sched_resources_get
);
COMMENT ON OPERATOR -> (sched_resources, text) IS 'the amount of one resource, 0 if absent';

CREATE FUNCTION sched_resources_add(sched_resources, sched_resources) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_add(sched_resources, sched_resources) IS 'implements +';

CREATE OPERATOR + (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_add,
    COMMUTATOR = +
);
COMMENT ON OPERATOR + (sched_resources, sched_resources) IS 'add';

CREATE FUNCTION sched_resources_subtract(sched_resources, sched_resources) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_subtract(sched_resources, sched_resources) IS 'implements -';

CREATE OPERATOR - (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_subtract
);
COMMENT ON OPERATOR - (sched_resources, sched_resources) IS 'subtract, stopping at 0';

CREATE FUNCTION sched_resources_multiply(sched_resources, numeric) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_multiply(sched_resources, numeric) IS 'implements *';

CREATE OPERATOR * (
    LEFTARG = sched_resources, RIGHTARG = numeric, FUNCTION = sched_resources_multiply,
    COMMUTATOR = *
);
COMMENT ON OPERATOR * (sched_resources, numeric) IS 'multiply, rounding down';

CREATE FUNCTION sched_resources_multiply_left(numeric, sched_resources) RETURNS sched_resources
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_multiply_left(numeric, sched_resources) IS 'implements *';

CREATE OPERATOR * (
    LEFTARG = numeric, RIGHTARG = sched_resources, FUNCTION = sched_resources_multiply_left,
    COMMUTATOR = *
);
COMMENT ON OPERATOR * (numeric, sched_resources) IS 'multiply, rounding down';

CREATE AGGREGATE sum(sched_resources) (
    SFUNC = sched_resources_add, STYPE = sched_resources, COMBINEFUNC = sched_resources_add, PARALLEL = SAFE
);
COMMENT ON AGGREGATE sum(sched_resources) IS 'the total of each resource';

-- Comparison

CREATE FUNCTION sched_resources_fit_in(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_fit_in(sched_resources, sched_resources) IS 'implements <@';

CREATE OPERATOR <@ (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_fit_in,
    COMMUTATOR = @>, RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR <@ (sched_resources, sched_resources) IS 'fits in';

CREATE FUNCTION sched_resources_hold(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_hold(sched_resources, sched_resources) IS 'implements @>';

CREATE OPERATOR @> (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_hold,
    COMMUTATOR = <@, RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR @> (sched_resources, sched_resources) IS 'has room for';

CREATE FUNCTION sched_resources_eq(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_eq(sched_resources, sched_resources) IS 'implements =';

CREATE OPERATOR = (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR = (sched_resources, sched_resources) IS 'equal';

CREATE FUNCTION sched_resources_ne(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_ne(sched_resources, sched_resources) IS 'implements <>';

CREATE OPERATOR <> (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR <> (sched_resources, sched_resources) IS 'not equal';

CREATE FUNCTION sched_resources_lt(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_lt(sched_resources, sched_resources) IS 'implements <';

CREATE OPERATOR < (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_lt,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR < (sched_resources, sched_resources) IS 'sorts before';

CREATE FUNCTION sched_resources_le(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_le(sched_resources, sched_resources) IS 'implements <=';

CREATE OPERATOR <= (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_le,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR <= (sched_resources, sched_resources) IS 'sorts before or equal';

CREATE FUNCTION sched_resources_gt(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_gt(sched_resources, sched_resources) IS 'implements >';

CREATE OPERATOR > (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_gt,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR > (sched_resources, sched_resources) IS 'sorts after';

CREATE FUNCTION sched_resources_ge(sched_resources, sched_resources) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_ge(sched_resources, sched_resources) IS 'implements >=';

CREATE OPERATOR >= (
    LEFTARG = sched_resources, RIGHTARG = sched_resources, FUNCTION = sched_resources_ge,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR >= (sched_resources, sched_resources) IS 'sorts after or equal';

-- Sorting and hashing

CREATE FUNCTION sched_resources_cmp(sched_resources, sched_resources) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_cmp(sched_resources, sched_resources) IS 'sort order';

CREATE FUNCTION sched_resources_hash(sched_resources) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_hash(sched_resources) IS 'hash';

CREATE FUNCTION sched_resources_hash_extended(sched_resources, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION sched_resources_hash_extended(sched_resources, bigint) IS 'seeded hash';

CREATE OPERATOR CLASS sched_resources_ops DEFAULT FOR TYPE sched_resources USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 sched_resources_cmp(sched_resources, sched_resources);
COMMENT ON OPERATOR CLASS sched_resources_ops USING btree IS 'orders by the first resource that differs';
COMMENT ON OPERATOR FAMILY sched_resources_ops USING btree IS 'holds the operator class of this name';

CREATE OPERATOR CLASS sched_resources_ops DEFAULT FOR TYPE sched_resources USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 sched_resources_hash(sched_resources),
    FUNCTION 2 sched_resources_hash_extended(sched_resources, bigint);
COMMENT ON OPERATOR CLASS sched_resources_ops USING hash IS 'hashes the amounts above zero';
COMMENT ON OPERATOR FAMILY sched_resources_ops USING hash IS 'holds the operator class of this name';

