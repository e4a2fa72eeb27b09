//! The statements that save rows from a running server's memory, and later put them back.

use super::evidence::{Blocks, OPEN_END, Relation};
use super::sql::{self, Name};
use super::step::Statement;

/// A row takes a line pointer and a header at least.
const MIN_ROW_BYTES: usize = 28;

/// Fills the temporary table `cached`, which stays empty if pg_buffercache cannot be had.
pub const LIST_CACHED_BLOCKS: [&str; 2] = [
    "CREATE TEMP TABLE cached (filenode oid, block bigint)",
    "DO $$ BEGIN
  CREATE EXTENSION IF NOT EXISTS pg_buffercache SCHEMA pagesum_rescue;
  EXECUTE format('INSERT INTO pg_temp.cached SELECT relfilenode, relblocknumber FROM %s.pg_buffercache
      WHERE relforknumber = 0 AND reldatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))',
    (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_buffercache'));
EXCEPTION WHEN OTHERS THEN RAISE NOTICE 'going on without pg_buffercache: %', SQLERRM;
END $$",
];

/// The server does not look at the buffers past the end of a file, so this adds empty pages up to
/// the last block in memory. If that is not known, it fills the segment in which `relpages` ends.
/// A partial page is cleared, since without checksums it would pass for a page of wrong rows.
pub fn extend(relation: Name<'_>) -> Statement {
    let work = format!(
        "DO $$ DECLARE t regclass := {}; page bigint := current_setting('block_size'); segment bigint; blocks bigint; file text; size bigint; BEGIN
  SELECT setting INTO segment FROM pg_settings WHERE name = 'segment_size';
  SELECT CASE WHEN EXISTS (TABLE pg_temp.cached) THEN (SELECT max(block) + 1 FROM pg_temp.cached WHERE filenode = pg_relation_filenode(t))
      WHEN relkind = 'S' OR oid < 16384 THEN relpages
      ELSE (greatest(relpages, pg_relation_size(t) / page) / segment + 1) * segment END
    INTO blocks FROM pg_class WHERE oid = t;
  blocks := greatest(blocks, (pg_relation_size(t) + page - 1) / page);
  FOR n IN 0 .. (blocks + segment - 1) / segment - 1 LOOP
    file := pg_relation_filepath(t) || coalesce('.' || nullif(n, 0), '');
    size := (pg_stat_file(file, true)).size;
    IF size % page > 0 THEN
      EXECUTE format('COPY (SELECT LIMIT 0) TO PROGRAM ''dd if=/dev/zero of=%s bs=%s seek=%s count=1 conv=notrunc''', file, page, size / page);
    END IF;
    EXECUTE format('COPY (SELECT LIMIT 0) TO PROGRAM ''truncate -s \">%s\" %s''', least(blocks - n * segment, segment) * page, file);
  END LOOP;
END $$",
        relation.oid
    );
    work.into()
}

/// Each repair gives the table a new filenode, so the rows of an earlier one are not put back again.
fn saved_rows(table: Name<'_>, heap: &Relation) -> String {
    format!("pagesum_rescue.rows_{}_{}", table.oid, heap.filenode)
}

/// Copies the rows of each of these blocks that the server can read. It lists the row positions,
/// because before PostgreSQL 14 a range of them is found by reading the whole table.
///
/// Reading many empty blocks in that way would push the good ones out of memory. So where blocks
/// are gone, it reads only those in `cached`, or else tries a sequential scan, which evicts little.
pub fn copy_rows(
    table: Name<'_>,
    heap: &Relation,
    blocks: &Blocks,
    page_bytes: usize,
) -> Vec<Statement> {
    let (oid, rows, saved) = (table.oid, page_bytes / MIN_ROW_BYTES, saved_rows(table, heap));
    let series = blocks.ranges.iter().map(|it| match it.end {
        OPEN_END => {
            format!("SELECT generate_series({}, pg_relation_size(t) / {page_bytes} - 1)", it.start)
        }
        end => format!("SELECT generate_series({}, {})", it.start, end - 1),
    });
    let mut series = series.collect::<Vec<_>>().join(" UNION ALL ");
    let insert = format!("INSERT INTO {saved} SELECT *, ctid FROM ONLY %s WHERE");
    let mut scan = String::new();
    if heap.has_lost_blocks {
        series = format!(
            "SELECT n FROM ({series}) s (n) WHERE NOT EXISTS (TABLE pg_temp.cached)
    OR n IN (SELECT c.block FROM pg_temp.cached c WHERE filenode = pg_relation_filenode(t))"
        );
        scan = format!(
            "
  IF NOT EXISTS (TABLE pg_temp.cached) THEN BEGIN
    SET LOCAL enable_tidscan = off;
    EXECUTE format($q${insert} {}$q$, t);
    RETURN;
  EXCEPTION WHEN data_corrupted OR internal_error THEN NULL;
  END; END IF;",
            sql::in_blocks(blocks)
        );
    }
    let copy = format!(
        "DO $$ DECLARE t regclass := {oid}; block bigint; BEGIN{scan}
  SET LOCAL enable_seqscan = off;
  FOR block IN {series} LOOP BEGIN
    EXECUTE format('{insert} ctid = ANY ($1)', t)
      USING ARRAY(SELECT format('(%s,%s)', block, generate_series(1, {rows}))::tid);
  EXCEPTION WHEN data_corrupted OR internal_error THEN RAISE NOTICE 'block %: %', block, SQLERRM;
  END; END LOOP;
END $$"
    );
    let create = format!("CREATE TABLE IF NOT EXISTS {saved} (LIKE %s, pagesum_ctid tid)");
    vec![table.fill(&create), copy.into()]
}

/// Inserts the saved rows that the table lacks. Rows are compared as text, since a type need not
/// have an equality, and a row that was saved twice from the same place counts once.
pub fn put_back(table: Name<'_>, heap: &Relation) -> Statement {
    let work = format!(
        "DO $$ DECLARE t regclass := {}; saved regclass := to_regclass('{}'); cols text; BEGIN
  SELECT string_agg(quote_ident(attname), ', ') INTO cols FROM pg_attribute
    WHERE attrelid = t AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
  IF saved IS NULL OR cols IS NULL THEN RETURN; END IF;
  SET LOCAL session_replication_role = replica;
  SET LOCAL extra_float_digits = 3;
  EXECUTE format('INSERT INTO %1$s (%3$s) OVERRIDING SYSTEM VALUE SELECT %3$s FROM %2$s WHERE ctid IN (
    WITH saved (place, image) AS (SELECT min(ctid), ROW(%3$s)::text FROM %2$s GROUP BY pagesum_ctid, 2),
    present (image, copies) AS (SELECT ROW(%3$s)::text, count(*) FROM ONLY %1$s WHERE ROW(%3$s)::text IN (SELECT image FROM saved) GROUP BY 1)
    SELECT place FROM (SELECT *, row_number() OVER (PARTITION BY image) n FROM saved) s LEFT JOIN present USING (image)
    WHERE n > coalesce(copies, 0))', t, saved, cols);
END $$",
        table.oid,
        saved_rows(table, heap)
    );
    work.into()
}
