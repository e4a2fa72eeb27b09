\echo Use "ALTER EXTENSION pagesum UPDATE" to load this file. \quit

CREATE FUNCTION pagesum_status()
RETURNS TABLE (active boolean, batch boolean, reason text)
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 1;
GRANT EXECUTE ON FUNCTION pagesum_status() TO PUBLIC;
COMMENT ON FUNCTION pagesum_status() IS 'whether pagesum changes the queries of this session, and if not, why';
