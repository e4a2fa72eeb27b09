//! Reads `kernels/variants.txt`.

pub const PATH: &str = "kernels/variants.txt";

/// The rows that concern one architecture.
#[derive(Default)]
pub struct Table {
    pub architecture: String,
    pub required: Vec<String>,
    /// Spellings of the same flags, for different compilers.
    pub baselines: Vec<Vec<String>>,
    /// Narrowest first.
    pub variants: Vec<Variant>,
    pub algorithms: Vec<Algorithm>,
}

pub struct Variant {
    pub name: String,
    pub portable: bool,
    pub vector_bytes: usize,
    /// With those of the narrower variants.
    pub features: Vec<Feature>,
    pub flags: Vec<String>,
    /// The algorithms that it has code for, if it leaves the others to the variant below.
    pub only: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Algorithm {
    pub name: String,
    /// Whether the Cargo feature that needs it is on.
    pub wanted: bool,
    /// Whether a kernel is unusable without its own code for this algorithm.
    pub essential: bool,
    /// What a warning calls it.
    pub purpose: String,
    /// What a warning calls the code that runs when no C is left.
    pub fallback: String,
    /// Every function that it exports.
    pub functions: Vec<String>,
    /// Those that must come out vectorized.
    pub vectorized: Vec<String>,
    /// What it asks for beyond a variant's own features, by the variant's name.
    needs: Vec<(String, Feature)>,
    /// The required flags that do nothing for it.
    pub ignored_flags: Vec<String>,
    /// The variants for which it has no C.
    skipped: Vec<String>,
}

/// A feature of the processor, as the table spells it.
#[derive(Clone)]
pub struct Feature(String);

impl Table {
    pub fn read(architecture: &str) -> Self {
        let text = std::fs::read_to_string(PATH).unwrap_or_else(|error| panic!("{PATH}: {error}"));
        let mut table = Self { architecture: architecture.to_owned(), ..Self::default() };
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<_> = line.split_whitespace().collect();
            table.add_row(&words).unwrap_or_else(|| panic!("{PATH}: cannot read `{line}`"));
        }
        table
    }

    fn add_row(&mut self, words: &[&str]) -> Option<()> {
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
        let features = |words: &[&str]| owned(words).into_iter().map(Feature);
        match *words {
            [] => {}
            ["required", ref flags @ ..] => self.required = owned(flags),
            ["baseline", architecture, ref flags @ ..] => {
                self.baselines.extend((architecture == self.architecture).then(|| owned(flags)));
            }
            ["variant", name, architecture, vector_bytes, ref added @ ..] => {
                if ["any", &self.architecture].contains(&architecture) {
                    let below = self.variants.last().map_or(&[][..], |below| &below.features);
                    self.variants.push(Variant {
                        name: name.to_owned(),
                        portable: architecture == "any",
                        vector_bytes: vector_bytes.parse().ok()?,
                        features: below.iter().cloned().chain(features(added)).collect(),
                        flags: Vec::new(),
                        only: None,
                    });
                }
            }
            ["flags", name, ref flags @ ..] => {
                self.variants_named(name).for_each(|it| it.flags = owned(flags));
            }
            ["only", name, ref algorithms @ ..] => {
                self.variants_named(name).for_each(|it| it.only = Some(owned(algorithms)));
            }
            ["algorithm", name, cargo_feature] => {
                let variable = format!("CARGO_FEATURE_{}", cargo_feature.to_uppercase());
                let wanted = cargo_feature == "always" || std::env::var_os(variable).is_some();
                self.algorithms.push(Algorithm {
                    name: name.to_owned(),
                    wanted,
                    purpose: name.to_owned(),
                    fallback: "plain Rust loops".to_owned(),
                    ..Algorithm::default()
                });
            }
            ["essential"] => self.algorithms.last_mut()?.essential = true,
            ["purpose", ref words @ ..] => self.algorithms.last_mut()?.purpose = words.join(" "),
            ["fallback", ref words @ ..] => self.algorithms.last_mut()?.fallback = words.join(" "),
            ["vectorized", ref functions @ ..] => {
                self.algorithms.last_mut()?.vectorized.extend(owned(functions));
                self.algorithms.last_mut()?.functions.extend(owned(functions));
            }
            ["exports", ref names @ ..] => {
                self.algorithms.last_mut()?.functions.extend(owned(names))
            }
            ["needs", variant, ref added @ ..] => {
                let needs = features(added).map(|feature| (variant.to_owned(), feature));
                self.algorithms.last_mut()?.needs.extend(needs);
            }
            ["ignores", ref flags @ ..] => self.algorithms.last_mut()?.ignored_flags = owned(flags),
            ["skips", ref variants @ ..] => self.algorithms.last_mut()?.skipped = owned(variants),
            _ => return None,
        }
        Some(())
    }

    /// There is none if it is of another architecture.
    fn variants_named(&mut self, name: &str) -> impl Iterator<Item = &mut Variant> {
        self.variants.iter_mut().filter(move |variant| variant.name == name)
    }

    /// Each wanted algorithm in each variant that has code for it.
    pub fn rows(&self) -> impl Iterator<Item = (&Algorithm, &Variant)> {
        (self.algorithms.iter().filter(|algorithm| algorithm.wanted))
            .flat_map(|algorithm| self.variants.iter().map(move |variant| (algorithm, variant)))
            .filter(|(it, variant)| {
                variant.only.as_ref().is_none_or(|only| only.contains(&it.name))
            })
    }
}

impl Variant {
    /// The name under which users know its kernel in the family `c` or `rust`.
    pub fn kernel_name(&self, family: &str) -> String {
        format!("{family}-{}", self.name.replace("sse42", "sse4.2"))
    }
}

impl Algorithm {
    pub fn has_c_for(&self, variant: &Variant) -> bool {
        !self.skipped.contains(&variant.name)
    }

    /// All that its code for this variant may use, and so all that the processor must have.
    pub fn features<'a>(&'a self, variant: &'a Variant) -> impl Iterator<Item = &'a Feature> {
        let needed = self.needs.iter().filter(|(name, _)| *name == variant.name);
        variant.features.iter().chain(needed.map(|(_, feature)| feature))
    }
}

impl Feature {
    /// As Rust knows it.
    pub fn name(&self) -> &str {
        self.0.strip_prefix("-m").or(self.0.strip_prefix('+')).unwrap_or(&self.0)
    }

    /// The flags for C that add these features to a baseline, given by its first flag.
    pub fn c_flags(features: &[&Self], baseline: &str) -> Vec<String> {
        let spelled =
            |start| features.iter().map(|it| it.0.clone()).filter(move |it| it.starts_with(start));
        let extensions = String::from_iter(spelled("+"));
        spelled("-m")
            .chain((!extensions.is_empty()).then(|| format!("{baseline}{extensions}")))
            .collect()
    }
}
