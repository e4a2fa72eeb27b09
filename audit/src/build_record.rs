//! What a file records about how it was built.
//!
//! Compilers write their version into the `.comment` section, which packagers often strip. A
//! PostgreSQL server also holds the result of `version()`, and the `CFLAGS` that `pg_config` shows.
//! Those are the flags of the whole build, without any that a makefile adds for one source file.

/// Flags that can keep a loop scalar, and that `-O2 -ftree-vectorize` after them does not undo.
const HINDRANCES: &str = "-fno-tree-loop-vectorize -fno-tree-slp-vectorize -fno-slp-vectorize \
    -fvect-cost-model=very-cheap -mgeneral-regs-only -mno-sse2 -fsanitize= --coverage \
    -fprofile-arcs -fprofile-generate -ftrapv";

/// With its major version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Compiler {
    // A program from any compiler is linked with start-up code from gcc, so gcc ranks lowest.
    Gcc(u32),
    Clang(u32),
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuildRecord {
    /// The major version, if the file is a server.
    pub postgres: Option<u32>,
    pub compiler: Option<Compiler>,
    /// Empty if it records none.
    cflags: Vec<String>,
}

impl BuildRecord {
    /// From the `.comment` section, and the sections that may hold strings.
    pub fn read<'a>(comment: &[u8], sections: impl Iterator<Item = &'a [u8]>) -> Self {
        let compiler = strings(comment).filter_map(Compiler::named_in).max();
        let mut record = Self { compiler, ..Self::default() };
        for text in sections.flat_map(strings) {
            if let Some(version) = text.strip_prefix("PostgreSQL ")
                && let Some((version, compiler)) = version.split_once(", compiled by ")
            {
                record.postgres = first_number(version);
                record.compiler = Some(Compiler::named_in(compiler).unwrap_or(Compiler::Other));
            } else if text.starts_with('-') && text.contains("-fno-strict-aliasing -fwrapv") {
                record.cflags = text.split_whitespace().map(str::to_owned).collect();
            }
        }
        record
    }

    /// Whether the recorded flags hold or imply `-O2`, or this `-f` option.
    pub fn has(&self, flag: &str) -> bool {
        let is_optimized = self.level() == "2" || self.is_above_o2();
        let Some(option) = flag.strip_prefix("-f") else { return is_optimized };
        // clang also knows `-ftree-vectorize` as `-fvectorize`.
        let is_option = |name| name == option || Some(name) == option.strip_prefix("tree-");
        let stated = self.last_first("-f").find_map(|name| {
            let negated = name.strip_prefix("no-");
            is_option(negated.unwrap_or(name)).then_some(negated.is_none())
        });
        stated.unwrap_or(match self.compiler {
            Some(Compiler::Clang(_)) => is_optimized,
            _ => option == "tree-vectorize" && self.is_above_o2(),
        })
    }

    pub fn is_above_o2(&self) -> bool {
        ["3", "fast"].contains(&self.level())
    }

    fn level(&self) -> &str {
        self.last_first("-O").next().unwrap_or("0")
    }

    /// The flags that start like this, without that start. A later flag overrides an earlier one.
    fn last_first(&self, start: &'static str) -> impl Iterator<Item = &str> {
        self.cflags.iter().rev().filter_map(move |flag| flag.strip_prefix(start))
    }

    pub fn hindrance(&self) -> Option<&str> {
        let hinders = |flag: &&str| HINDRANCES.split_whitespace().any(|it| flag.starts_with(it));
        self.cflags.iter().map(String::as_str).find(hinders)
    }

    /// Whether its compiler is known to be older than these major versions.
    pub fn predates(&self, gcc: u32, clang: u32) -> bool {
        match self.compiler {
            Some(Compiler::Gcc(major)) => major < gcc,
            Some(Compiler::Clang(major)) => major < clang,
            _ => false,
        }
    }
}

impl Compiler {
    /// As in `cc (Debian 12.2.0-14) 12.2.0`, `gcc-12.2.0` or `Debian clang version 14.0.6`.
    fn named_in(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        if let Some((_, version)) = text.split_once("clang") {
            first_number(version).map(Self::Clang)
        } else if text.contains("gcc") || (text.contains("cc (") && !text.contains("(icc)")) {
            let (_, version) = text.split_once(") ").or(text.split_once("gcc"))?;
            first_number(version).map(Self::Gcc)
        } else {
            text.starts_with("rustc").then_some(Self::Other)
        }
    }
}

fn strings(section: &[u8]) -> impl Iterator<Item = &str> {
    const SHORTEST: usize = "GCC: (GNU) 9".len();
    let long = section.split(|&byte| byte == 0).filter(|bytes| bytes.len() >= SHORTEST);
    // A string may follow other data directly, with no zero between them.
    long.filter_map(|bytes| {
        let start = bytes.iter().rposition(|byte| !(b' '..=b'~').contains(byte));
        str::from_utf8(&bytes[start.map_or(0, |place| place + 1)..]).ok()
    })
}

fn first_number(text: &str) -> Option<u32> {
    text.split(|it: char| !it.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::Compiler::{Clang, Gcc, Other};
    use super::*;

    #[test]
    fn a_server_names_its_version_and_compiler() {
        for (version, major, name, compiler) in [
            ("13.23", 13, "x86_64-conda-linux-gnu-cc (conda-forge gcc 14.3.0-18) 14.3.0", Gcc(14)),
            ("12.3", 12, "x86_64-conda-linux-gnu-cc (crosstool-NG 1.24.0.133) 7.5.0", Gcc(7)),
            ("15.2 (Debian 15.2-1)", 15, "gcc (GCC) 8.5.0 20210514 (Red Hat 8.5.0-22)", Gcc(8)),
            ("18beta1", 18, "gcc-12.2.0", Gcc(12)),
            ("9.6.24", 9, "FreeBSD clang version 14.0.5 (llvmorg-14.0.5)", Clang(14)),
            ("17devel", 17, "clang-16.0.6", Clang(16)),
            ("16.1", 16, "icc (ICC) 19.1.3.304", Other),
        ] {
            let text = format!("\x01PostgreSQL {version} on x86_64, compiled by {name}, 64-bit\0");
            let record = BuildRecord::read(b"GCC: (GNU) 4.8.5\0", [text.as_bytes()].into_iter());
            assert_eq!((record.postgres, record.compiler), (Some(major), Some(compiler)), "{text}");
        }
    }

    #[test]
    fn start_up_code_does_not_hide_the_compiler() {
        for (other, compiler) in [
            ("GCC: (Debian 12.2.0-14) 12.2.0", Gcc(12)),
            ("Debian clang version 14.0.6", Clang(14)),
            ("rustc version 1.89.0", Other),
            ("Linker: LLD 17.0.6", Gcc(4)),
        ] {
            let comment = format!("{other}\0GCC: (GNU) 4.8.5 20150623 (Red Hat 4.8.5-39)\0");
            let record = BuildRecord::read(comment.as_bytes(), std::iter::empty());
            assert_eq!(record.compiler, Some(compiler));
        }
    }
}
