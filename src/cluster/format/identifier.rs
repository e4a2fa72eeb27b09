//! Names as SQL writes them.

/// In quotes, unless SQL would read it as it is.
pub(crate) fn quoted(name: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    if name.iter().all(is_plain) && name.first().is_some_and(|first| !first.is_ascii_digit()) {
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
        for name in ["plain_1", "1st", "Mixed", "a\"b.c", "größe"] {
            assert_eq!(split(&quoted(name.as_bytes()), true).unwrap(), [name.as_bytes()]);
        }
    }
}
