/*
 * Pairs of functions that do the same work. The optimiser is free to unroll or vectorize the first
 * of a pair, and is kept from it in the second. So if the two come out the same size, it did not.
 * canary.rs compiles this as it does a kernel, and nothing links or runs it.
 */
#include "../../kernels/kernel.h"

#define BARRIER __asm__ volatile("" ::: "memory")

/* A short loop is unrolled whole. */
void short_loop_free(volatile uint32_t *out)
{
    for (uint32_t i = 0; i < 16; i++)
        out[i] = i;
}

void short_loop_held(volatile uint32_t *out)
{
    ROLLED for (uint32_t i = 0; i < 16; i++)
        out[i] = i;
}

/* A loop of unknown length is unrolled in part. Elsewhere clang leaves that to the processor. */
#if !defined(__clang__) || defined(__x86_64__)
void long_loop_free(volatile size_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = i;
}

void long_loop_held(volatile size_t *out, size_t count)
{
    ROLLED for (size_t i = 0; i < count; i++)
        out[i] = i;
}
#endif

/* With no vector unit, the vectorizer has nothing to do. */
#if defined(__SSE2__) || defined(__ARM_NEON) || defined(__POWER8_VECTOR__) || defined(__VX__)

/* The arrays may overlap, so gcc's -O2 alone finds this loop too dear. */
void vector_loop_free(uint32_t *out, const uint32_t *in, size_t count)
{
#if defined(__clang__)
#pragma clang loop interleave(disable)
#endif
    ROLLED for (size_t i = 0; i < count; i++)
        out[i] += in[i];
}

void vector_loop_held(uint32_t *out, const uint32_t *in, size_t count)
{
    ROLLED for (size_t i = 0; i < count; i++) {
        out[i] += in[i];
        BARRIER;
    }
}

/* Straight code has a vectorizer of its own, and a flag that turns off only that one. */
#define FOUR(step, i) step(i) step(i + 1) step(i + 2) step(i + 3)
#define SIXTEEN(step) FOUR(step, 0) FOUR(step, 4) FOUR(step, 8) FOUR(step, 12)
#define ADD(i) out[i] += in[i];
#define ADD_ALONE(i) ADD(i) BARRIER;

void vector_block_free(uint16_t *restrict out, const uint16_t *restrict in)
{
    SIXTEEN(ADD)
}

void vector_block_held(uint16_t *out, const uint16_t *in)
{
    SIXTEEN(ADD_ALONE)
}

#endif
