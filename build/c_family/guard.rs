//! A header that the compiler reads before each kernel. It sees what the compiler really does,
//! after any wrapper script, response file or spec file has changed the flags behind build.rs.

use crate::table::Feature;

/// The features whose instructions a compiler may use unasked, by Rust's names.
const X86: &str = "sse3 ssse3 sse4.1 sse4.2 sse4a popcnt lzcnt movbe bmi1 bmi2 tbm avx avx2 fma \
    fma4 xop f16c gfni avxvnni avxifma avxvnniint8 avxvnniint16 avx512f avx512vl avx512bw \
    avx512dq avx512cd avx512ifma avx512vbmi avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq \
    avx512bf16 avx512fp16 apxf";
const ARM: &str = "sve dotprod i8mm rdm sha3 cssc mops";

/// Refuses a compiler that does not optimise for speed, or whose features are not the kernel's.
pub fn header(architecture: &str, features: &[&Feature]) -> String {
    let refuse = |condition: String, why: &str| {
        format!("#if {condition}\n#error \"the compiler {why}, in spite of the flags\"\n#endif\n")
    };
    let slow = "!defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__)";
    let mut text = refuse(slow.to_owned(), "does not optimise for speed");

    let wanted: Vec<_> = features.iter().map(|feature| feature.name()).collect();
    for name in &wanted {
        text += &refuse(
            format!("!defined({})", macro_of(architecture, name)),
            &format!("does not use {name}"),
        );
    }
    // The whole program needs what Rust's target has, as on Android and on Apple's processors.
    let everywhere = std::env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let allowed =
        |name: &str| wanted.contains(&name) || everywhere.split(',').any(|has| has == name);
    let watched = match architecture {
        "x86_64" => X86,
        "aarch64" => ARM,
        _ => "",
    };
    for name in watched.split_whitespace().filter(|name| !allowed(name)) {
        let why = "uses a higher instruction set than this kernel's";
        text += &refuse(format!("defined({})", macro_of(architecture, name)), why);
    }
    text
}

/// What gcc and clang define when they may use a feature.
fn macro_of(architecture: &str, feature: &str) -> String {
    let name = match feature {
        "neon" => return "__ARM_NEON".to_owned(),
        "bmi1" => "bmi",
        "apxf" => "apx_f",
        "i8mm" => "matmul_int8",
        "rdm" => "qrdmx",
        other => other,
    };
    let name = name.to_uppercase().replace('.', "_");
    match architecture {
        "aarch64" => format!("__ARM_FEATURE_{name}"),
        _ => format!("__{name}__"),
    }
}
