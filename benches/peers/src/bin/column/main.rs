//! Decimal columns beside arrow-rs, DuckDB, `Numeric` and the memory's own speed.
//!
//! Built with `--no-default-features`, it measures the Rust kernels beside arrow-rs. Arguments
//! keep only the kinds of work that they name.

mod batch;
mod beside_arrow;
mod duckdb;
mod limits;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let is_wanted = |work: &str| wanted.is_empty() || wanted.iter().any(|name| name == work);
    eprintln!("on {}", pagesum::cpu::Kernel::best());
    if cfg!(feature = "c-kernels") {
        beside_arrow::measure("column-arrow", &is_wanted);
        if is_wanted("limits") {
            limits::measure();
        }
        if is_wanted("duckdb") {
            duckdb::measure();
        }
    } else {
        beside_arrow::measure("column-arrow-without-c", &is_wanted);
    }
}
