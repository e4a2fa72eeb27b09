//! Sorts the flags that reach the C compiler from `CFLAGS`, the profile and `RUSTFLAGS`.
//!
//! Putting our flags last is not enough. gcc keeps `-fno-tree-loop-vectorize` in force after
//! `-ftree-vectorize`, and both compilers keep `-mbmi2` after `-march=x86-64`.

use std::ffi::{OsStr, OsString};

/// After `-f` or `-fno-`: steers the optimiser, defers code generation to the linker, or changes
/// what floating-point arithmetic gives.
const OPTIMISER: &str = "tree- vectorize slp- vect- simd-cost unroll peel- split-ivs inline \
    ivopts gcse dce dse schedule- forward-propagate guess-branch move-loop loop- graphite ipa- \
    expensive-opt disable- lto fat-lto thinlto whole-program virtual-function-elim embed-bitcode \
    unsafe-math associative-math reciprocal-math single-precision-constant";

/// After `-m` or `-mno-`, on x86-64 and aarch64: picks instructions, or tunes their choice.
const INSTRUCTIONS: &str = "arch= cpu= tune prefer- general-regs-only implicit-float soft-float \
    mmx 3dnow sse ssse3 avx evex512 fma f16c xop gfni vaes vpclmul aes pclmul sha amx apx bmi tbm \
    abm adx lzcnt popcnt movbe crc32 prfchw prefetch sve autovec";

/// These may stop loops from vectorizing. Whoever asks for them wants the checks more than speed.
const INSTRUMENTATION: &str = "-fsanitize= -fsanitize-coverage= --coverage -fprofile-arcs \
    -fprofile-generate -fprofile-instr-generate -finstrument-functions -ftrapv -fharden- \
    -fnon-call-exceptions";

/// The arguments that may stay. Without a baseline, `-m` flags may well name the ABI, so they do.
pub fn harmless<'a>(
    arguments: impl Iterator<Item = &'a OsStr>,
    has_baseline: bool,
) -> Vec<OsString> {
    let mut arguments = arguments.peekable();
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        let flag = argument.to_string_lossy();
        let takes_value = ["--param", "-mllvm", "-Xclang", "-Xassembler", "-Xlinker"];
        let value = arguments.next_if(|_| takes_value.contains(&&*flag));
        let harmful = match (&*flag, value.map(OsStr::to_string_lossy)) {
            ("--param" | "-mllvm", Some(value)) => tunes_loops(&value),
            ("-Xclang", Some(value)) => is_harmful(&value, false),
            _ => is_harmful(&flag, has_baseline),
        };
        if !harmful {
            kept.extend([argument].into_iter().chain(value).map(OsStr::to_owned));
        }
    }
    kept
}

pub fn instruments(flag: &OsStr) -> bool {
    starts_with_any(&flag.to_string_lossy(), INSTRUMENTATION)
}

fn is_harmful(flag: &str, has_baseline: bool) -> bool {
    let switches = |letter, list| {
        let name = flag.strip_prefix(letter);
        name.is_some_and(|name| starts_with_any(name.strip_prefix("no-").unwrap_or(name), list))
    };
    flag.starts_with("-O")
        || flag == "-emit-llvm"
        || switches("-f", OPTIMISER)
        || (has_baseline && switches("-m", INSTRUCTIONS))
        || (starts_with_any(flag, "--param= -mllvm=") && tunes_loops(flag))
}

fn tunes_loops(parameter: &str) -> bool {
    ["vect", "slp", "unroll", "peel", "inlin"].iter().any(|word| parameter.contains(word))
}

fn starts_with_any(text: &str, prefixes: &str) -> bool {
    prefixes.split_whitespace().any(|prefix| text.starts_with(prefix))
}
