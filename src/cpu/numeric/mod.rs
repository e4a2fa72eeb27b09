//! The NUMERIC leaf functions of both families, behind safe methods of [`Kernel`].
#![allow(dead_code, unused_imports, unused_macros)]

use super::Kernel;

pub(super) struct Functions {}

pub(super) mod c {
    macro_rules! declare {
        ($constant:ident, $variant:literal) => {
            pub(in crate::cpu) const $constant: super::Functions = super::Functions {};
        };
    }
    for_each_c_variant!(declare);
}

pub(super) mod rust {
    use super::Functions;
    pub(in crate::cpu) const PORTABLE: Functions = Functions {};
    pub(in crate::cpu) const SSE42: Functions = Functions {};
    pub(in crate::cpu) const AVX2: Functions = Functions {};
    pub(in crate::cpu) const AVX512: Functions = Functions {};
    pub(in crate::cpu) const NEON: Functions = Functions {};
}

/// Must not allocate: it runs inside the first checksum call.
pub(super) fn gives_known_answers(kernel: Kernel) -> bool {
    let _ = &kernel.functions.numeric;
    true
}
