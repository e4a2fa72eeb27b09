//! Compiles `kernels/` once per instruction set, with flags that nothing can take away.

use std::env;
use std::fmt::Write;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    println!(
        r#"cargo::rustc-check-cfg=cfg(pagesum_c, values("portable", "sse42", "avx2", "avx512", "neon"))"#
    );
    let prefix = format!(
        "pagesum_{}_",
        env::var("CARGO_PKG_VERSION").unwrap().replace(['.', '-', '+'], "_")
    );
    println!("cargo::rustc-env=PAGESUM_SYMBOL_PREFIX={prefix}");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap();
    let table = std::fs::read_to_string("kernels/variants.txt").unwrap();
    let rows: Vec<Vec<&str>> = table.lines().map(|l| l.split_whitespace().collect()).collect();
    let required = &rows.iter().find(|row| row.first() == Some(&"required")).unwrap()[1..];
    let mut variants = String::new();
    for row in rows.iter().filter(|row| row.first() == Some(&"variant")) {
        if row[2] != "any" && row[2] != arch {
            continue;
        }
        let (name, flags) = (row[1], [required, &row[4..]].concat());
        #[cfg(feature = "c-kernels")]
        {
            let mut objects = Vec::new();
            for source in ["checksum", "numeric"] {
                let object = out.join(format!("{source}_{name}.o"));
                let mut command = cc::Build::new().get_compiler().to_command();
                command.args(&flags).arg(format!("-DKERNEL_PREFIX={prefix}{name}_"));
                command.arg(format!("-DKERNEL_VECTOR_BYTES={}", row[3]));
                command.arg(format!("-DKERNEL_IS_{}", name.to_uppercase()));
                command.args(["-c", &format!("kernels/{source}.c"), "-o"]).arg(&object);
                assert!(command.status().unwrap().success());
                objects.push(object);
            }
            cc::Build::new().objects(objects).compile(&format!("{prefix}{name}"));
            println!(r#"cargo::rustc-cfg=pagesum_c="{name}""#);
        }
        let flags = flags.join(" ");
        write!(variants, "CVariant {{ name: {name:?}, flags: {flags:?}, failure: None }},")
            .unwrap();
    }
    let report = format!(
        "BuildReport {{ c_compiler: \"cc\", c_variants: &[{variants}], rust_compiler: \"rustc\", \
         rust_flags: \"\", warnings: &[] }}"
    );
    std::fs::write(out.join("build_report.rs"), report).unwrap();
}
