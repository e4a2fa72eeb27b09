/*
 * Read before each kernel. It sees what the compiler really does, after any wrapper script,
 * response file or spec file has changed the flags behind build.rs.
 */
#if !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__)
#error "the compiler does not optimise for speed, in spite of the flags"
#endif

/* On Android, clang adds the instructions that every device has. */
#if defined(__x86_64__) && !defined(__ANDROID__)
#if defined(__BMI__) || defined(__BMI2__) || defined(__LZCNT__) || defined(__MOVBE__) || \
    (defined(KERNEL_IS_PORTABLE) && defined(__SSE3__)) || \
    (defined(KERNEL_IS_SSE42) && defined(__AVX__)) || \
    (defined(KERNEL_IS_AVX2) && defined(__AVX512F__)) || \
    defined(__AVX512VBMI__) || defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#error "the compiler uses a higher instruction set than this kernel's, in spite of the flags"
#endif
#elif defined(__aarch64__) && defined(__ARM_FEATURE_SVE)
#error "the compiler uses a higher instruction set than this kernel's, in spite of the flags"
#endif
