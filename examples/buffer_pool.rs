//! A small buffer manager: several threads do index-like lookups and a scan over a cluster's files,
//! through one pool of frames, and share a read that is in flight.
//!
//!     cargo run --release --example buffer_pool sample/cluster [--direct]

#[cfg(unix)]
#[path = "buffer_pool/workload.rs"]
mod workload;

#[cfg(unix)]
#[path = "buffer_pool/pool.rs"]
mod pool;

#[cfg(unix)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = arguments.next().ok_or("usage: buffer_pool DATA_DIRECTORY [--direct]")?;
    let direct = arguments.next().is_some_and(|flag| flag == "--direct");
    let summary = workload::run(folder.as_ref(), direct, 1024)?;
    println!("{summary:#?}");
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    eprintln!("the stream needs Unix");
}
