\echo Use "CREATE EXTENSION pagesum" to load this file. \quit

CREATE FUNCTION pagesum_verify(relation regclass)
RETURNS TABLE (fork text, block bigint, problem text, stored_checksum integer, computed_checksum integer)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED ROWS 1;
REVOKE ALL ON FUNCTION pagesum_verify(regclass) FROM PUBLIC;
COMMENT ON FUNCTION pagesum_verify(regclass) IS 'the damaged blocks in the files of a relation';

CREATE FUNCTION pagesum_info()
RETURNS TABLE (kernel text, chosen boolean, available boolean, compiler text, flags text)
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION pagesum_info() IS 'the kernels of this build, and the one that runs';

-- All below is only for running plans. It is declared to take `internal`, so that no view or index
-- can be made to call it; what it gets is text or numeric.

-- A running query locks this to keep the rest from being dropped.
CREATE TYPE pagesum_in_use AS ();

CREATE FUNCTION pagesum_eval(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION pagesum_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE STRICT;

CREATE FUNCTION pagesum_sums_add(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION pagesum_sums_remove(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION pagesum_sums_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION pagesum_sums_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE STRICT;

CREATE FUNCTION pagesum_squares_add(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION pagesum_squares_remove(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION pagesum_squares_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION pagesum_squares_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE STRICT;

CREATE FUNCTION pagesum_sum_final(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE pagesum_sum(internal) (
    stype = internal, sfunc = pagesum_sums_add, finalfunc = pagesum_sum_final,
    mstype = internal, msfunc = pagesum_sums_add, mfinalfunc = pagesum_sum_final,
    minvfunc = pagesum_sums_remove, combinefunc = pagesum_sums_combine,
    serialfunc = pagesum_sums_serialize, deserialfunc = pagesum_deserialize, parallel = safe
);

CREATE FUNCTION pagesum_avg_final(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE pagesum_avg(internal) (
    stype = internal, sfunc = pagesum_sums_add, finalfunc = pagesum_avg_final,
    mstype = internal, msfunc = pagesum_sums_add, mfinalfunc = pagesum_avg_final,
    minvfunc = pagesum_sums_remove, combinefunc = pagesum_sums_combine,
    serialfunc = pagesum_sums_serialize, deserialfunc = pagesum_deserialize, parallel = safe
);

CREATE FUNCTION pagesum_var_samp_final(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE pagesum_var_samp(internal) (
    stype = internal, sfunc = pagesum_squares_add, finalfunc = pagesum_var_samp_final,
    mstype = internal, msfunc = pagesum_squares_add, mfinalfunc = pagesum_var_samp_final,
    minvfunc = pagesum_squares_remove, combinefunc = pagesum_squares_combine,
    serialfunc = pagesum_squares_serialize, deserialfunc = pagesum_deserialize, parallel = safe
);

CREATE FUNCTION pagesum_var_pop_final(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE pagesum_var_pop(internal) (
    stype = internal, sfunc = pagesum_squares_add, finalfunc = pagesum_var_pop_final,
    mstype = internal, msfunc = pagesum_squares_add, mfinalfunc = pagesum_var_pop_final,
    minvfunc = pagesum_squares_remove, combinefunc = pagesum_squares_combine,
    serialfunc = pagesum_squares_serialize, deserialfunc = pagesum_deserialize, parallel = safe
);

CREATE FUNCTION pagesum_stddev_samp_final(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE pagesum_stddev_samp(internal) (
    stype = internal, sfunc = pagesum_squares_add, finalfunc = pagesum_stddev_samp_final,
    mstype = internal, msfunc = pagesum_squares_add, mfinalfunc = pagesum_stddev_samp_final,
    minvfunc = pagesum_squares_remove, combinefunc = pagesum_squares_combine,
    serialfunc = pagesum_squares_serialize, deserialfunc = pagesum_deserialize, parallel = safe
);

CREATE FUNCTION pagesum_stddev_pop_final(internal) RETURNS numeric
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE pagesum_stddev_pop(internal) (
    stype = internal, sfunc = pagesum_squares_add, finalfunc = pagesum_stddev_pop_final,
    mstype = internal, msfunc = pagesum_squares_add, mfinalfunc = pagesum_stddev_pop_final,
    minvfunc = pagesum_squares_remove, combinefunc = pagesum_squares_combine,
    serialfunc = pagesum_squares_serialize, deserialfunc = pagesum_deserialize, parallel = safe
);

-- Whatever the default privileges are: these stand in for what anyone may run.
GRANT EXECUTE ON FUNCTION pagesum_eval(internal), pagesum_sum(internal), pagesum_avg(internal),
    pagesum_var_samp(internal), pagesum_var_pop(internal), pagesum_stddev_samp(internal),
    pagesum_stddev_pop(internal) TO PUBLIC;
