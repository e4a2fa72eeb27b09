//! What pax and GNU tar add to the plain header: long names, large sizes, sparse files, volume
//! labels and the lists of incremental archives.

use std::io::{self, BufRead};

use super::problem::{corrupt, unsupported};
use super::sparse::{Sparse, bad_map};

/// What extension headers say about the next entry.
#[derive(Default)]
pub(super) struct Overrides {
    pub path: Option<Vec<u8>>,
    pub sparse_path: Option<Vec<u8>>,
    pub len: Option<u64>,
    pub sparse: Option<Sparse>,
    pub map_is_in_content: bool,
}

/// Calls `visit` with the key and the value of each record of a pax header.
///
/// A record is `LENGTH KEY=VALUE\n`. The `tar` crate splits at line breaks instead of using the
/// length, which fails on the values that contain one.
pub(super) fn for_each_pax_record(
    mut data: &[u8],
    mut visit: impl FnMut(&[u8], &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    fn split(data: &[u8]) -> Option<[&[u8]; 3]> {
        let blank = data.iter().position(|&byte| byte == b' ')?;
        let (record, rest) =
            data.split_at_checked(number(&data[..blank]).ok()?.try_into().ok()?)?;
        let field = record.get(blank + 1..)?.strip_suffix(b"\n")?;
        let equals = field.iter().position(|&byte| byte == b'=')?;
        Some([&field[..equals], &field[equals + 1..], rest])
    }
    while data.first().is_some_and(|&byte| byte != 0) {
        let [key, value, rest] = split(data).ok_or_else(|| corrupt("a pax header is malformed"))?;
        // An empty value means that the field is not set.
        if !value.is_empty() {
            visit(key, value)?;
        }
        data = rest;
    }
    Ok(())
}

fn number(text: &[u8]) -> io::Result<u64> {
    let value = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    value.ok_or_else(|| corrupt("a size is not a number"))
}

pub(super) fn one_volume() -> io::Error {
    unsupported("one volume of a multi-volume tar; unpack all volumes, and check the result")
}

/// `tar -M` appends "Volume 1", "Volume 2" and so on to the label.
pub(super) fn volume_number(label: &[u8]) -> Option<u64> {
    let mut words = label.rsplit(|&byte| byte == b' ');
    number(words.next()?).ok().filter(|_| words.next() == Some(b"Volume"))
}

pub(super) fn unknown_sparse_format() -> io::Error {
    unsupported("a tar with a sparse file in an unknown format; unpack it first")
}

impl Overrides {
    pub(super) fn add_pax(&mut self, data: &[u8]) -> io::Result<()> {
        let mut offset = 0;
        for_each_pax_record(data, |key, value| {
            let Some(key) = key.strip_prefix(b"GNU.sparse.") else {
                match key {
                    b"path" => self.path = Some(value.into()),
                    b"size" => self.len = Some(number(value)?),
                    b"GNU.dumpdir" => ensure_all_are_stored(value)?,
                    _ => {}
                }
                return Ok(());
            };
            let sparse = self.sparse.get_or_insert_default();
            match key {
                b"name" => self.sparse_path = Some(value.into()),
                b"size" | b"realsize" => sparse.len = number(value)?,
                b"major" if number(value)? > 1 => return Err(unknown_sparse_format()),
                b"major" => self.map_is_in_content = number(value)? > 0,
                b"offset" => offset = number(value)?,
                b"numbytes" => sparse.add(offset, number(value)?)?,
                b"map" => {
                    let mut numbers = value.split(|&byte| byte == b',').map(number);
                    while let Some(offset) = numbers.next() {
                        sparse.add(offset?, numbers.next().ok_or_else(bad_map)??)?;
                    }
                }
                _ => {}
            }
            Ok(())
        })
    }
}

/// `tar -g` lists each directory's names, and marks with `N` those that it left to an earlier archive.
pub(super) fn ensure_all_are_stored(mut names: impl BufRead) -> io::Result<()> {
    while let Some(&mark) = names.fill_buf()?.first() {
        if mark == b'N' {
            let what = "an incremental tar, which lacks the files that had not changed; unpack it \
                        over the earlier ones, and check that";
            return Err(unsupported(what));
        }
        names.skip_until(0)?;
    }
    Ok(())
}
