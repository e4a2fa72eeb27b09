//! Names as SQL writes them.

/// The keywords that PostgreSQL 12 to 18 do not allow as a name in every position.
const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit \
    boolean both case cast char character check coalesce collate collation column concurrently \
    constraint create cross current_catalog current_date current_role current_schema \
    current_time current_timestamp current_user dec decimal default deferrable desc distinct do \
    else end except exists extract false fetch float for foreign freeze from full grant greatest \
    group grouping having ilike in initially inner inout int integer intersect interval into is \
    isnull join json json_array json_arrayagg json_exists json_object json_objectagg json_query \
    json_scalar json_serialize json_table json_value lateral leading least left like limit \
    localtime localtimestamp merge_action national natural nchar none normalize not notnull null \
    nullif numeric offset on only or order out outer overlaps overlay placing position precision \
    primary real references returning right row select session_user setof similar smallint some \
    substring symmetric system_user table tablesample then time timestamp to trailing treat trim \
    true union unique user using values varchar variadic verbose when where window with \
    xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot \
    xmlserialize xmltable";

/// In quotes, unless SQL would read it as it is.
pub(crate) fn quoted(name: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    if name.iter().all(is_plain)
        && name.first().is_some_and(|first| !first.is_ascii_digit())
        && !KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == name)
    {
        return name.into();
    }
    let doubled =
        name.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
    [b'"'].into_iter().chain(doubled).chain([b'"']).collect()
}

/// The parts of `table` or `schema.table`. `None` if a part is empty, or a quote is left open.
///
/// What is not in quotes is put in lower case, if `folds`.
pub(crate) fn split(text: &[u8], folds: bool) -> Option<Vec<Vec<u8>>> {
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_ascii_start();
        let mut part = Vec::new();
        if rest.starts_with(b"\"") {
            while let Some(inner) = rest.strip_prefix(b"\"") {
                let len = inner.iter().position(|&byte| byte == b'"')?;
                rest = &inner[len + 1..];
                // Two quotes in a row stand for one.
                part.extend(&inner[..len + usize::from(rest.starts_with(b"\""))]);
            }
        } else {
            let len = rest.iter().position(|&byte| byte == b'.').unwrap_or(rest.len());
            part = rest[..len].trim_ascii_end().into();
            rest = &rest[len..];
            if folds {
                part.make_ascii_lowercase();
            }
        }
        parts.push(Some(part).filter(|part| !part.is_empty())?);
        match rest.trim_ascii_start() {
            [] => return Some(parts),
            [b'.', more @ ..] => rest = more,
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_sql_reads_them() {
        let read = |text: &str| Some(split(text.as_bytes(), true)?.join(&b'|'));
        assert_eq!(read(" Public . Orders ").unwrap(), b"public|orders");
        assert_eq!(read(r#""a.B"."c""d""#).unwrap(), br#"a.B|c"d"#);
        for text in ["", "a.", ".a", "\"a", "\"\"", "\"a\"b"] {
            assert_eq!(read(text), None, "{text}");
        }
        for name in ["plain_1", "1st", "user", "Mixed", "a\"b.c", "größe"] {
            assert_eq!(split(&quoted(name.as_bytes()), true).unwrap(), [name.as_bytes()]);
        }
    }
}
