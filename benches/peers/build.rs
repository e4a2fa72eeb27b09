//! Builds PostgreSQL's checksum loop as packages ship it, and for each higher instruction set.
//! Links mpdecimal.

use std::path::PathBuf;
use std::process::Command;

use pagesum_testkit::{bin_dir, stdout_of, tools_dir};

fn main() {
    println!("cargo::rerun-if-changed=peer.c");
    // Only linking `numeric` needs the file, so the package can be checked without it.
    let mpdecimal = tools_dir().join("mpdecimal/lib");
    println!("cargo::rustc-link-arg-bin=numeric={}", mpdecimal.join("libmpdec.so").display());
    println!("cargo::rustc-link-arg-bin=numeric=-Wl,-rpath,{}", mpdecimal.display());

    let headers = stdout_of(Command::new(bin_dir(18).join("pg_config")).arg("--includedir-server"));
    // conda-forge's c.h asks for this header, and uses nothing from it.
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    std::fs::write(out.join("xlocale.h"), "").unwrap();

    let mut builds = vec![("stock", "")];
    if std::env::var("CARGO_CFG_TARGET_ARCH").unwrap() == "x86_64" {
        let avx512 = "-mavx512f -mavx512vl -mavx512bw -mprefer-vector-width=512";
        builds.extend([("avx2", "-mavx2"), ("avx512", avx512)]);
    }
    for (name, flags) in builds {
        let mut build = cc::Build::new();
        build.file("peer.c").include(headers.trim()).include(&out).warnings(false).opt_level(2);
        build.flags(["-funroll-loops", "-ftree-vectorize", "-fno-strict-aliasing"]);
        build.flags(flags.split_whitespace()).out_dir(out.join(name));
        build.define("PEER_NAME", &*format!("peer_{name}"));
        build.define("PEER_LOAD_NAME", &*format!("load_{name}"));
        build.compile(name);
    }
}
