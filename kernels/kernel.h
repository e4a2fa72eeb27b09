/*
 * Shared by all kernels. build.rs defines, for each variant:
 *   KERNEL_PREFIX        the start of every exported name, unique to this version and variant
 *   KERNEL_VECTOR_BYTES  the width of its vectors
 *   KERNEL_IS_<NAME>     its name, in capitals
 *
 * A kernel is freestanding: it includes only the compiler's own headers, and calls no library. So
 * it builds for a target that has no SDK here, and no flag can turn a load into a call of memcpy.
 */
#ifndef PAGESUM_KERNEL_H
#define PAGESUM_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every x86-64 processor has SSE2, so there the portable kernels use it too. */
#if defined(__x86_64__) && defined(__SSE2__)
#define KERNEL_X86
/* gcc's intrinsics include <stdlib.h>, unless they find this. */
#define _MM_MALLOC_H_INCLUDED
#if KERNEL_VECTOR_BYTES > 16
#include <immintrin.h>
#elif defined(KERNEL_IS_SSE42)
#include <smmintrin.h>
#else
#include <emmintrin.h>
#endif
#elif defined(KERNEL_IS_NEON) || defined(KERNEL_IS_EOR3)
#define KERNEL_ARM
#include <arm_neon.h>
#endif

#define KERNEL_PASTE(a, b) a##b
#define KERNEL_JOIN(a, b) KERNEL_PASTE(a, b)

/* Hidden, so that a shared library built on these exports none of them. */
#define KERNEL(type, name) \
    __attribute__((visibility("hidden"))) type KERNEL_JOIN(KERNEL_PREFIX, name)

#define INLINE static inline __attribute__((always_inline, unused))

/* A vector that may lie at any address, and over any type. */
#define UNALIGNED __attribute__((vector_size(KERNEL_VECTOR_BYTES), aligned(1), may_alias))

/* For an array that the code fills at once, and that hardening would first fill with memset. */
#if __has_attribute(uninitialized)
#define UNINITIALIZED __attribute__((uninitialized))
#else
#define UNINITIALIZED
#endif

/*
 * UNROLLED is for short loops over vectors, which stay in registers only once the loop is gone.
 * ROLLED is for a loop that is already unrolled as far as it pays.
 */
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#define ROLLED _Pragma("GCC unroll 1")
#endif

#ifdef KERNEL_ARM
/* Exactly a / 10^8. For that expression, clang would use the slow division instruction in a loop. */
INLINE uint64_t over_100_million(uint64_t a)
{
    return (uint64_t)((unsigned __int128)a * 0xABCC77118461CEFD /* 2^90 / 10^8, rounded up */ >> 90);
}
#endif

#endif
