//! What a kernel may call outside itself: only the hooks of hardening and instrumentation.
//! Anything else, `memcpy` above all, is a call where there should have been an instruction.

/// How such names start, after any underscores and dots.
const HOOKS: &str = "stack_chk_ stack_smash guard_ security_ ssp_ chkstk morestack safestack \
    x86_indirect_thunk x86_return_thunk llvm_retpoline s390_indirect_jump hardcfr_ cfi_ \
    asan_ hwasan_ msan_ tsan_ ubsan_ dfsan_ sanitizer_ sancov_ start_ stop_ \
    gcov_ llvm_gcda llvm_gcov llvm_profile cyg_profile_ mcount gnu_mcount fentry xray_ \
    absv addv subv mulv negv Unwind_ gcc_personality";

/// Not calls, but what an ABI or its linker provides to all code.
const ABI: &str = "GLOBAL_OFFSET_TABLE_ TOC. gp_disp gnu_local_gp aeabi_unwind_cpp_pr fltused \
    savegpr restgpr savefpr restfpr savevr restvr riscv_save riscv_restore";

/// Instrumentation clears, copies and counts in its own records, which threads may own or share.
const FOR_INSTRUMENTATION: &str =
    "memset memcpy tls_get_addr tlv_bootstrap aarch64_ld aarch64_cas aarch64_swp atomic_ sync_";

pub fn is_allowed(symbol: &str, instrumented: bool) -> bool {
    let name = symbol.trim_start_matches(['_', '.']);
    // A library's functions have no underscore in front, so none of them passes for a hook.
    let reserved = name.len() < symbol.len() || name.starts_with("llvm_") || name == "mcount";
    let listed = |list: &str| list.split_whitespace().any(|start| name.starts_with(start));
    (reserved && (listed(HOOKS) || listed(ABI))) || (instrumented && listed(FOR_INSTRUMENTATION))
}
