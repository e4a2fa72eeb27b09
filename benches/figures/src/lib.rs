//! Shared by the programs here and in `benches/peers`, which print the manual's tables.

pub mod hooks;
mod inputs;

pub use inputs::{PAGE, Pages, random_digits};

/// Runs the parts of a benchmark that the program's arguments name, or all if there are none.
pub fn run_parts(parts: &[(&str, fn())]) {
    let names = Vec::from_iter(parts.iter().map(|(name, _)| *name));
    let wanted = Vec::from_iter(std::env::args().skip(1));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no part is called {unknown:?}; the parts are {}", names.join(", "));
        std::process::exit(2);
    }
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
}
