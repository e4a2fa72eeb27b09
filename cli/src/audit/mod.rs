//! `pagesum audit`

mod json;
mod outcome;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pagesum::cluster::printable;
use pagesum_audit::Binary;

use crate::args::AuditArgs;
use crate::console::{self, Exit};
use outcome::{Audited, Outcome};

/// More than any program has. A pipe might never end.
const MAX_FILE_BYTES: u64 = 4 << 30;

pub fn run(args: &AuditArgs) -> Result<Exit, String> {
    let mut outcome = Outcome { required_bits: args.require, ..Outcome::default() };
    let old_bytes = args.against.as_deref().map(read);
    let old = old_bytes.as_ref().map(|bytes| {
        Binary::parse(bytes.as_ref().map_err(String::clone)?).map_err(|error| error.to_string())
    });
    if let Some((path, Err(cause))) = args.against.as_deref().zip(old.as_ref()) {
        outcome.errors.push((Some(path), cause.clone()));
    }
    let old = old.and_then(Result::ok);
    for path in &args.files {
        if let Err(cause) = audit(path, args, old.as_ref(), &mut outcome) {
            outcome.errors.push((Some(path), cause));
        }
    }
    outcome.note_what_is_missing(&args.symbol);

    for (path, cause) in &outcome.errors {
        console::error(
            path.map_or(String::new(), |path| format!("{}: ", printable(path))) + &printable(cause),
        );
    }
    Ok(match args.json {
        true => console::print_json(&json::of(&outcome), outcome.exit()),
        false => console::print_lines(&text::of(&outcome), outcome.exit()),
    })
}

fn audit<'a>(
    path: &'a Path,
    args: &AuditArgs,
    old: Option<&Binary<'_>>,
    outcome: &mut Outcome<'a>,
) -> Result<(), String> {
    let bytes = read(path)?;
    let binary = Binary::parse(&bytes).map_err(|error| error.to_string())?;
    let searches = args.symbol.iter().map(|name| binary.loops_of(name));
    let (mut loops, mut unchecked) = (Vec::new(), Vec::new());
    for findings in searches.chain(args.symbol.is_empty().then(|| binary.postgres_loops())) {
        loops.extend(findings.loops);
        unchecked.extend(findings.unchecked);
    }
    let comparison = old.map(|old| binary.compare(old, &args.symbol)).transpose();
    match &comparison {
        Ok(comparison) => unchecked.extend(comparison.iter().flat_map(|it| it.unchecked.clone())),
        Err(error) => unchecked.push(error.to_string()),
    }
    outcome.errors.extend(unchecked.into_iter().map(|cause| (Some(path), cause)));
    outcome.files.push(Audited { path, loops, comparison: comparison.unwrap_or_default() });
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let cannot = |error| format!("cannot be read: {error}");
    let (file, mut bytes) = (File::open(path).map_err(cannot)?, Vec::new());
    (&file).take(8).read_to_end(&mut bytes).map_err(cannot)?;
    Binary::check_start(&bytes).map_err(|error| error.to_string())?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(cannot)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("it has more than 4 GiB".to_owned());
    }
    Ok(bytes)
}
