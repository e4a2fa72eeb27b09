//! From a symbol to the name that its programmer wrote.

use std::fmt::{self, Write};

/// A longer name is left mangled: a short symbol can expand without end.
const MAX_BYTES: usize = 4096;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Whether this is the part of a function that the compiler expects never to run.
pub fn is_cold(symbol: &str) -> bool {
    symbol.split('.').skip(1).any(|suffix| suffix == "cold")
}

/// The symbol that this one is a clone of, or itself. Rust's have dots of their own, and no clones
/// for other processors.
pub fn original(symbol: &str) -> &str {
    let is_rust = symbol.contains("..");
    symbol.split('.').next().filter(|_| !is_rust).unwrap_or(symbol)
}

/// Demangled, and without what differs between builds: Rust's hash, a symbol's version, and the
/// suffix of a clone, such as `.constprop.0` or `.avx2`.
pub fn source_name(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let base = symbol.split('.').next().filter(|base| !base.is_empty()).unwrap_or(symbol);
    let mut name = Bounded(String::new());
    let written = match rustc_demangle::try_demangle(symbol) {
        // A C++ name without parameters can look the same, and then reads the same.
        Ok(rust) => write!(name, "{rust:#}"),
        Err(_) if base.starts_with("_Z") => {
            cpp_demangle::Symbol::new(base).map_err(|_| fmt::Error).and_then(|cpp| {
                cpp.structured_demangle(
                    &mut name,
                    &cpp_demangle::DemangleOptions::new().no_return_type(),
                )
            })
        }
        Err(_) => Err(fmt::Error),
    };
    if written.is_ok() { name.0 } else { base.to_owned() }
}

/// Whether a user means this symbol: as it stands, by its source name, or by the end of its path.
pub fn is_called(symbol: &str, wanted: &str) -> bool {
    let last = wanted.split(['(', '<']).next().and_then(|path| path.rsplit("::").next());
    if symbol == wanted || is_cold(symbol) || !last.is_some_and(|last| symbol.contains(last)) {
        return symbol == wanted;
    }
    let name = source_name(symbol);
    let written = name.replace("(anonymous namespace)::", "");
    let without_parameters = written.split('(').next().unwrap_or(&name);
    // Rust's own mangling gives `total::<u32>`.
    let without_arguments =
        without_parameters.split('<').next().unwrap_or(&name).trim_end_matches("::");
    [&name, &written, without_parameters, without_arguments].iter().any(|name| {
        name.strip_suffix(wanted).is_some_and(|path| path.is_empty() || path.ends_with("::"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_goes_by_the_name_in_its_source() {
        for (symbol, wanted) in [
            ("mul_var.constprop.0", "mul_var"),
            ("scale.avx2", "scale.avx2"),
            ("_ZN3dsp12_GLOBAL__N_15scaleEPfm", "dsp::scale"),
            ("_RINvCs1234_3dsp5totalmEB2_", "dsp::total"),
            ("_ZN3dsp5scaleEPfm", "dsp::scale"),
            ("_ZN3dsp5scaleEPfm", "dsp::scale(float*, unsigned long)"),
            ("_ZN3dsp5scaleIfEEvPT_m.isra.0", "scale"),
            ("_ZN3dsp5scale17h0123456789abcdefE.llvm.123", "dsp::scale"),
        ] {
            assert!(is_called(symbol, wanted), "{symbol}: {}", source_name(symbol));
        }
        for symbol in ["scale.cold", "rescale", "scale_all", "_ZN3dsp7rescaleEPfm"] {
            assert!(!is_called(symbol, "scale"), "{symbol}");
        }
    }
}
