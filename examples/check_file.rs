//! Checks relation files, or whole clusters, and prints what is wrong.
//!
//! `cargo run --example check_file -- sample/cluster/base/5/16384`

use std::process::ExitCode;

#[cfg(all(feature = "cluster", unix))]
fn main() -> Result<ExitCode, pagesum::cluster::Error> {
    use pagesum::cluster::{Outcome, VerifyOptions, verify};

    let report = verify(std::env::args_os().skip(1), &VerifyOptions::default())?;
    report.damaged.iter().for_each(|damage| println!("{damage}"));
    report.errors.iter().for_each(|error| eprintln!("{error}"));
    println!("{} pages, {} damaged", report.pages, report.damaged_pages);
    Ok(ExitCode::from(match report.outcome() {
        Outcome::Sound => 0,
        Outcome::Damaged => 1,
        _ => 2,
    }))
}

#[cfg(not(all(feature = "cluster", unix)))]
fn main() -> ExitCode {
    eprintln!("this example needs Unix, and the `cluster` feature");
    ExitCode::from(2)
}
