//! The statements of the advice.
//!
//! A name stands in a statement only where it is valid SQL as it is printed. Otherwise the server
//! is asked for the name by its OID. `DO` blocks always use the OID, so no name can end their quotes.

use std::ops::Range;

use super::evidence::{Blocks, Relation};
use super::step::Statement;

pub const CREATE_SCHEMA: &str = "CREATE SCHEMA IF NOT EXISTS pagesum_rescue";

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub oid: u32,
}

impl<'a> Name<'a> {
    pub fn of(relation: &'a Relation) -> Option<Self> {
        Some(Self { text: relation.names.relation.as_ref()?, oid: relation.names.relation_oid? })
    }

    /// The template, with this name in place of `%s`.
    pub fn fill(self, template: &str) -> Statement {
        if !self.text.contains(r"\x") {
            return template.replacen("%s", self.text, 1).into();
        }
        let template = template.replace('\'', "''");
        Statement {
            sql: format!("SELECT format('{template}', {}::regclass)", self.oid),
            gexec: true,
        }
    }
}

pub fn identify(tablespace: Option<u32>, filenode: u32) -> String {
    format!("SELECT pg_filenode_relation({}, {filenode})", tablespace.unwrap_or(0))
}

/// Selects the rows in these blocks. The children of the table have the same block numbers.
pub fn select_rows(table: Name<'_>, blocks: &Blocks) -> Statement {
    table.fill(&format!("SELECT * FROM ONLY %s WHERE {}", in_blocks(blocks)))
}

pub fn in_blocks(blocks: &Blocks) -> String {
    let condition = |&Range { start, end }: &Range<u64>| match end > u32::MAX.into() {
        true => format!("ctid >= '({start},0)'"),
        false => format!("ctid >= '({start},0)' AND ctid < '({end},0)'"),
    };
    let conditions: Vec<_> = blocks.ranges.iter().map(condition).collect();
    conditions.join(" OR ")
}

/// Moves each row that has lost a long value out of its table, and keeps its other values.
/// Triggers are off, since a foreign key could otherwise delete sound rows of other tables.
///
/// A published table refuses the deletion if it has no replica identity, and the deletion fails if
/// the lost value is part of that identity. It is then hidden from logical replication, by changes
/// to the catalogs that are undone before any other session can see them.
pub fn move_incomplete_rows(table: Name<'_>) -> [Statement; 3] {
    let create =
        "CREATE TABLE IF NOT EXISTS pagesum_rescue.incomplete_rows (source regclass, kept jsonb)";
    let work = format!(
        "DO $$ DECLARE t regclass := {}; place tid; col name; value jsonb; kept jsonb; places tid[]; identity \"char\"; publications oid[]; BEGIN
  SET LOCAL session_replication_role = replica;
  FOR place IN EXECUTE format('SELECT ctid FROM ONLY %s', t) LOOP BEGIN
    EXECUTE format('SELECT length(ROW(r.*)::text) FROM ONLY %s r WHERE ctid = $1', t) USING place;
  EXCEPTION WHEN data_corrupted OR internal_error THEN
    kept := '{{}}';
    FOR col IN SELECT attname FROM pg_attribute WHERE attrelid = t AND attnum > 0 AND NOT attisdropped LOOP BEGIN
      EXECUTE format('SELECT jsonb_build_object($2, %I::text) FROM ONLY %s WHERE ctid = $1', col, t) INTO value USING place, col;
      kept := kept || value;
    EXCEPTION WHEN data_corrupted OR internal_error THEN NULL;
    END; END LOOP;
    INSERT INTO pagesum_rescue.incomplete_rows VALUES (t, kept);
    places := places || place;
  END; END LOOP;
  IF places IS NULL THEN RETURN; END IF;
  BEGIN
    EXECUTE format('DELETE FROM ONLY %s WHERE ctid = ANY ($1)', t) USING places;
  EXCEPTION WHEN object_not_in_prerequisite_state OR invalid_column_reference OR data_corrupted OR internal_error THEN
    RAISE NOTICE 'subscribers will keep the rows that are moved out of %: %', t, SQLERRM;
    EXECUTE format('LOCK TABLE ONLY %s', t);
    SELECT relreplident, ARRAY(SELECT oid FROM pg_publication WHERE pubdelete) INTO identity, publications FROM pg_class WHERE oid = t;
    UPDATE pg_publication SET pubdelete = false WHERE oid = ANY (publications);
    UPDATE pg_class SET relreplident = 'n' WHERE oid = t;
    EXECUTE format('DELETE FROM ONLY %s WHERE ctid = ANY ($1)', t) USING places;
    UPDATE pg_publication SET pubdelete = true WHERE oid = ANY (publications);
    UPDATE pg_class SET relreplident = identity WHERE oid = t;
  END;
END $$",
        table.oid
    );
    [CREATE_SCHEMA.into(), create.into(), work.into()]
}

/// Every command that changes a sequence reads its page first, and dropping it would take its
/// grants and the defaults that use it. So it exchanges files with a new sequence, which is dropped.
///
/// Its value is the old one if that can be read, or else the last one in the columns that use it.
/// Failing both, it is left at its limit, so that it hands out no number twice.
pub fn replace_sequence(sequence: Name<'_>) -> [Statement; 3] {
    let work = format!(
        "DO $$ DECLARE s regclass := {}; spare regclass; p pg_sequence; c record; last bigint; used bigint; BEGIN
  SELECT * INTO p FROM pg_sequence WHERE seqrelid = s;
  BEGIN EXECUTE format('SELECT last_value FROM %s', s) INTO last; EXCEPTION WHEN OTHERS THEN NULL; END;
  FOR c IN SELECT attrelid::regclass, attname FROM pg_attribute
    WHERE atttypid = ANY ('{{int2,int4,int8,numeric}}'::regtype[]) AND (attrelid, attnum) IN (
      SELECT refobjid, refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = s
      UNION SELECT adrelid, adnum FROM pg_attrdef a JOIN pg_depend ON classid = a.tableoid AND objid = a.oid WHERE refobjid = s)
  LOOP
    EXECUTE format('SELECT %s(%I) FROM %s WHERE %2$I BETWEEN $1 AND $2', CASE WHEN p.seqincrement > 0 THEN 'max' ELSE 'min' END, c.attname, c.attrelid)
      INTO used USING p.seqmin, p.seqmax;
    last := CASE WHEN p.seqincrement > 0 THEN greatest(last, used) ELSE least(last, used) END;
  END LOOP;
  EXECUTE format('CREATE %s SEQUENCE pagesum_rescue.spare', (SELECT 'UNLOGGED' FROM pg_class WHERE oid = s AND relpersistence = 'u'));
  spare := to_regclass('pagesum_rescue.spare');
  UPDATE pg_class a SET relfilenode = b.relfilenode FROM pg_class b WHERE (a.oid, b.oid) IN ((s, spare), (spare, s));
  PERFORM setval(s, coalesce(last, CASE WHEN p.seqincrement > 0 THEN p.seqmax ELSE p.seqmin END));
END $$",
        sequence.oid
    );
    [CREATE_SCHEMA.into(), work.into(), "DROP SEQUENCE pagesum_rescue.spare".into()]
}
