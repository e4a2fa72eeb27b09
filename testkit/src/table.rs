//! How benchmarks print their results.

/// Prints a Markdown table between the markers by which `benches/run` finds its place in the docs.
pub fn print_table(figure: &str, header: &[impl AsRef<str>], rows: &[Vec<String>]) {
    println!("<!-- figure: {figure} -->");
    println!("| {} |", Vec::from_iter(header.iter().map(AsRef::as_ref)).join(" | "));
    println!("|{}", "---|".repeat(header.len()));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    println!("<!-- end -->");
}

/// Three significant digits, but all digits before the point and at most two after it.
pub fn figure(value: f64) -> String {
    let places = (2.0 - value.abs().log10().floor()).clamp(0.0, 2.0) as usize;
    format!("{value:.places$}")
}

/// A ratio of speeds, such as `2.46×`.
pub fn factor(ratio: f64) -> String {
    format!("{}×", figure(ratio))
}
