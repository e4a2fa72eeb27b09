//! A file to audit, and the questions that it answers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use object::read::archive::ArchiveFile;

use crate::elf::Image;
use crate::error::Error;
use crate::names;
use crate::report::{
    Comparison, Findings, Loop, NUMERIC_MULTIPLY, PAGE_CHECKSUM, Regression, Variant,
};
use crate::search::{any_function, checksum, dispatch, numeric};

const ELF: &[u8] = b"\x7FELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const THIN_ARCHIVE: &[u8] = b"!<thin>\n";
const LLVM_BITCODE: &[u8] = b"BC\xC0\xDE";

/// An ELF program, library or object, or an archive of objects.
pub struct Binary<'a> {
    members: Vec<Member<'a>>,
    /// Why members of the archive were left out.
    unread: Vec<String>,
}

struct Member<'a> {
    name: Option<String>,
    image: Image<'a>,
}

impl Member<'_> {
    fn report(&self, name: &str, groups: Vec<Vec<Variant>>) -> Vec<Loop> {
        let architecture = self.image.architecture;
        let as_loop = |variants| Loop {
            name: name.to_owned(),
            member: self.name.clone(),
            architecture,
            variants,
        };
        groups.into_iter().map(as_loop).collect()
    }
}

impl<'a> Binary<'a> {
    /// Checks a file's first eight bytes, so that the rest of some other file need not be read.
    ///
    /// # Errors
    ///
    /// If no file that starts so can be audited.
    pub fn check_start(start: &[u8]) -> Result<(), Error> {
        match start {
            _ if start.starts_with(ELF) || start.starts_with(ARCHIVE) => Ok(()),
            _ if start.starts_with(THIN_ARCHIVE) => Err(Error::ThinArchive),
            _ if start.starts_with(LLVM_BITCODE) => Err(Error::IntermediateCode),
            _ => Err(Error::NotElf),
        }
    }

    /// Reads a file's tables.
    ///
    /// # Errors
    ///
    /// If it is malformed, or holds no machine code that we know. A member of an archive that is
    /// so is listed as [unchecked](Findings::unchecked), unless no member can be read.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::check_start(bytes)?;
        if bytes.starts_with(ELF) {
            return Ok(Self {
                members: vec![Member { name: None, image: Image::parse(bytes)? }],
                unread: Vec::new(),
            });
        }
        let (mut members, mut failures) = (Vec::new(), Vec::new());
        for member in ArchiveFile::parse(bytes).map_err(Error::malformed)?.members() {
            let member = member.map_err(Error::malformed)?;
            let name = String::from_utf8_lossy(&member.name()[..member.name().len().min(1024)])
                .into_owned();
            let bytes = member.data(bytes).map_err(Error::malformed)?;
            let image = match bytes.starts_with(ELF) {
                true => Image::parse(bytes),
                false => Err(Self::check_start(bytes).err().unwrap_or(Error::NotElf)),
            };
            match image {
                Ok(image) => members.push(Member { name: Some(name), image }),
                Err(error) => failures.push((name, error)),
            }
        }
        match failures.first() {
            Some((_, error)) if members.is_empty() => Err(error.clone()),
            _ => {
                let unread = failures
                    .iter()
                    .map(|(name, error)| format!("the member {name} was not read: {error}"));
                Ok(Self { members, unread: unread.collect() })
            }
        }
    }

    /// PostgreSQL's two loops: `page_checksum` and `numeric_multiply`.
    pub fn postgres_loops(&self) -> Findings {
        let mut findings = Findings { loops: Vec::new(), unchecked: self.unread.clone() };
        for member @ Member { image, .. } in &self.members {
            let sums = checksum::find(image);
            let exports =
                |name| image.functions.iter().any(|function| function.names.contains(&name));
            let sums = (!sums.is_empty() || exports("pg_checksum_page")).then_some(sums);
            for (name, copies) in [(PAGE_CHECKSUM, sums), (NUMERIC_MULTIPLY, numeric::find(image))]
            {
                match copies {
                    Some(copies) if copies.is_empty() => findings.unchecked.push(format!(
                        "its symbols show that it has the loop {name}, but that was not found"
                    )),
                    Some(copies) => {
                        findings.loops.extend(member.report(name, dispatch::group(image, [copies])))
                    }
                    None => {}
                }
            }
        }
        findings
    }

    /// The widest loop of each function of this name, which may be mangled or as in the source.
    pub fn loops_of(&self, name: &str) -> Findings {
        let mut findings = Findings { loops: Vec::new(), unchecked: self.unread.clone() };
        let mut is_named = false;
        for member @ Member { image, .. } in &self.members {
            // Overloads and the instances of a generic share a name, but are no variants of each other.
            let mut copies = BTreeMap::<&str, Vec<_>>::new();
            for (index, function) in image.functions.iter().enumerate() {
                // The function that picks a clone is no part of the work.
                let picks = function.names.iter().any(|symbol| symbol.ends_with(".resolver"));
                let symbol = function.names.iter().find(|symbol| names::is_called(symbol, name));
                if let Some(symbol) = symbol.filter(|_| !picks) {
                    is_named = true;
                    let found = any_function::find(image, index);
                    copies.entry(names::original(symbol)).or_default().extend(found);
                }
            }
            findings
                .loops
                .extend(member.report(name, dispatch::group(image, copies.into_values())));
        }
        if is_named && findings.loops.is_empty() {
            findings.unchecked.push(format!("the function {name} has no loop"));
        }
        findings
    }

    /// Compares PostgreSQL's loops, and every function that both builds name. With `only`, just the
    /// functions of those names.
    ///
    /// # Errors
    ///
    /// [`Error::DifferentArchitectures`].
    pub fn compare(&self, old: &Binary<'_>, only: &[String]) -> Result<Comparison, Error> {
        let architecture =
            |binary: &Binary<'_>| binary.members.first().map(|member| member.image.architecture);
        if architecture(self).zip(architecture(old)).is_some_and(|(new, old)| new != old) {
            return Err(Error::DifferentArchitectures);
        }
        let (widths, mut comparison) = (self.widths(only), Comparison::default());
        let mut losses = Vec::new();
        for (key, (old_vector_bits, weight)) in old.widths(only) {
            match widths.get(&key) {
                Some(&(vector_bits, _)) if vector_bits < old_vector_bits => {
                    let severity = (old_vector_bits / vector_bits.max(32), weight);
                    losses.push((
                        Reverse(severity),
                        Regression { name: key.0, old_vector_bits, vector_bits },
                    ));
                }
                Some(_) => {}
                None if old_vector_bits > 0 => {
                    comparison.missing.push(key.0);
                    continue;
                }
                None => continue,
            }
            comparison.compared += 1;
        }
        losses.sort_by_key(|(severity, _)| *severity);
        comparison.regressions = losses.into_iter().map(|(_, regression)| regression).collect();
        Ok(comparison)
    }

    /// By name and rank among those of that name, the widest first: the bits, and how much work has them.
    fn widths(&self, only: &[String]) -> BTreeMap<(String, usize), (u32, usize)> {
        let mut by_name = BTreeMap::<String, Vec<(u32, usize)>>::new();
        let searches = only
            .iter()
            .map(|name| self.loops_of(name))
            .chain(only.is_empty().then(|| self.postgres_loops()));
        for found in searches.flat_map(|findings| findings.loops) {
            let bits = found.vector_bits();
            by_name.entry(found.name).or_default().push((bits, usize::MAX));
        }
        for Member { image, .. } in self.members.iter().filter(|_| only.is_empty()) {
            // A function's clones and parts come and go between builds, so the widest stands for all.
            let mut widest = BTreeMap::<String, (u32, usize)>::new();
            for function in &image.functions {
                let symbols: Vec<_> =
                    function.names.iter().filter(|symbol| !names::is_cold(symbol)).collect();
                if symbols.is_empty() {
                    continue;
                }
                let steps = image.code(function).steps();
                // A short loop that lost its vectors may be unrolled to the end.
                let width = any_function::measure(&steps)
                    .map(|measure| (measure.vector_bits, measure.weight))
                    .or_else(|| any_function::is_leaf(&steps).then_some((0, 0)));
                for (symbol, width) in symbols.into_iter().zip(width.into_iter().cycle()) {
                    let known = widest.entry(names::source_name(symbol)).or_default();
                    *known = width.max(*known);
                }
            }
            widest
                .into_iter()
                .for_each(|(name, width)| by_name.entry(name).or_default().push(width));
        }
        let ranked = by_name.into_iter().flat_map(|(name, mut widths)| {
            widths.sort_unstable_by_key(|&width| Reverse(width));
            widths.into_iter().enumerate().map(move |(rank, width)| ((name.clone(), rank), width))
        });
        ranked.collect()
    }
}
