/*
 * Shared by all kernels. build.rs defines, for each variant:
 *   KERNEL_PREFIX        the start of every exported name, unique to this version and variant
 *   KERNEL_VECTOR_BYTES  the width of its vectors
 *   KERNEL_IS_<NAME>     its name, in capitals
 */
#ifndef PAGESUM_KERNEL_H
#define PAGESUM_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#define KERNEL_PASTE(a, b) a##b
#define KERNEL_JOIN(a, b) KERNEL_PASTE(a, b)

/* Hidden, so that a shared library built on these exports none of them. */
#define KERNEL(type, name) \
    __attribute__((visibility("hidden"))) type KERNEL_JOIN(KERNEL_PREFIX, name)

#define INLINE static inline __attribute__((always_inline))

/* For short loops over vectors, which stay in registers only once the loop is gone. */
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#endif
