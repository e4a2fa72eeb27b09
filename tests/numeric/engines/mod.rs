//! What an engine needs: the server's hash, sort keys, windows and stored states.

mod hash;
#[cfg(all(unix, not(pagesum_lean)))]
mod server;
mod sort_key;
mod state;
mod window;

/// The lines of a sample that are not comments, split at `|`.
fn records(sample: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    assert!(sample.lines().any(|line| !line.starts_with('#')), "the sample is empty");
    sample.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('|').collect())
}
