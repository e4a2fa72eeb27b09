//! Reads `kernels/variants.txt`.

const PATH: &str = "kernels/variants.txt";

/// The rows that concern one architecture.
#[derive(Default)]
pub struct Table {
    pub architecture: String,
    pub required: Vec<String>,
    pub baseline: Vec<String>,
    pub sources: Vec<Source>,
    /// Narrowest first.
    pub variants: Vec<Variant>,
    /// The variants of every architecture, as string literals.
    pub quoted_names: Vec<String>,
}

pub struct Source {
    pub name: String,
    /// Whether the Cargo feature that needs it is on.
    pub wanted: bool,
    /// The functions that must come out vectorized.
    pub vectorized: Vec<String>,
}

pub struct Variant {
    pub name: String,
    pub portable: bool,
    pub vector_bytes: usize,
    pub flags: Vec<String>,
}

impl Table {
    pub fn read(architecture: &str) -> Self {
        let text = std::fs::read_to_string(PATH).unwrap_or_else(|error| panic!("{PATH}: {error}"));
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let mut table = Self { architecture: architecture.to_owned(), ..Self::default() };
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match line.split_whitespace().collect::<Vec<_>>().as_slice() {
                [] => {}
                ["required", flags @ ..] => table.required = owned(flags),
                ["baseline", only_for, flags @ ..] => {
                    if *only_for == architecture {
                        table.baseline = owned(flags);
                    }
                }
                ["source", name, feature, functions @ ..] => {
                    let variable = format!("CARGO_FEATURE_{}", feature.to_uppercase());
                    let wanted = *feature == "always" || std::env::var_os(variable).is_some();
                    table.sources.push(Source {
                        name: (*name).to_owned(),
                        wanted,
                        vectorized: owned(functions),
                    });
                }
                ["variant", name, only_for, vector_bytes, flags @ ..] => {
                    table.quoted_names.push(format!("{name:?}"));
                    if ["any", architecture].contains(only_for) {
                        table.variants.push(Variant {
                            name: (*name).to_owned(),
                            portable: *only_for == "any",
                            vector_bytes: vector_bytes.parse().expect("a number of bytes"),
                            flags: owned(flags),
                        });
                    }
                }
                _ => panic!("{PATH}: cannot read the line `{line}`"),
            }
        }
        table
    }
}

impl Variant {
    /// The name under which users know its C kernel.
    pub fn kernel_name(&self) -> String {
        format!("c-{}", self.name.replace("sse42", "sse4.2"))
    }
}
