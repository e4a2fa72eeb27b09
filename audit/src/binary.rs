//! A file to audit, and the questions that it answers.

use std::collections::BTreeMap;

use object::read::archive::ArchiveFile;

use crate::elf::Image;
use crate::error::Error;
use crate::names;
use crate::report::{Findings, Loop, NUMERIC_MULTIPLY, PAGE_CHECKSUM, Variant};
use crate::search::{any_function, checksum, dispatch, numeric};

const ELF: &[u8] = b"\x7FELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const THIN_ARCHIVE: &[u8] = b"!<thin>\n";
const LLVM_BITCODE: &[u8] = b"BC\xC0\xDE";

/// An ELF program, library or object, or an archive of objects.
pub struct Binary<'a> {
    pub(crate) members: Vec<Member<'a>>,
    /// Why members of the archive were left out.
    pub(crate) unread: Vec<String>,
}

pub(crate) struct Member<'a> {
    name: Option<String>,
    pub image: Image<'a>,
}

impl Member<'_> {
    fn report(&self, name: &str, groups: Vec<Vec<Variant>>) -> Vec<Loop> {
        let architecture = self.image.architecture;
        let as_loop = |variants| Loop {
            name: name.to_owned(),
            member: self.name.clone(),
            architecture,
            variants,
            build: self.image.build_record(),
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
            let mut search = any_function::Search::new(image);
            for (index, function) in image.functions.iter().enumerate() {
                // The function that picks a clone is no part of the work.
                let picks = function.names.iter().any(|symbol| symbol.ends_with(".resolver"));
                let symbol = function.names.iter().find(|symbol| names::is_called(symbol, name));
                if let Some(symbol) = symbol.filter(|_| !picks) {
                    is_named = true;
                    let found = search.find(index);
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
}
