//! Gives the shared library its SONAME. The number changes only if the ABI breaks, which it must not.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(large_member)");
    if std::env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor != "apple") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpagesum.so.1");
    }
}
