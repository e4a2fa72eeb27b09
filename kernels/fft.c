/*
 * The long product by a fast Fourier transform in doubles. src/cpu/fft/mod.rs gives the method,
 * each function's contract, and the proof that the result is exact.
 *
 * A block's halves meet with one root of unity, the same in every lane. The transform ends at
 * blocks of one vector, which are multiplied as on paper. So no pass needs a shuffle.
 */
#include "numeric_lanes.h"

#if !defined(VECTOR_PRODUCT)
#error "the transform needs little-endian vectors"
#endif

#define LANES (KERNEL_VECTOR_BYTES / 8)

/* Blocks of up to this many vectors stay in the first cache, with those of the other factor. */
#define CACHED_VECTORS (8192 / KERNEL_VECTOR_BYTES)

typedef double reals __attribute__((vector_size(KERNEL_VECTOR_BYTES), may_alias));

#if LANES == 2
#define EACH_LANE(f, x) f(0, x), f(1, x)
#elif LANES == 4
#define EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x)
#else
#define EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x)
#endif

/* Lane i of the result is lane index(i, x) of a and b together. */
#if defined(__clang__)
#define SHUFFLE(a, b, index, x) __builtin_shufflevector(a, b, EACH_LANE(index, x))
#else
#define SHUFFLE(a, b, index, x) __builtin_shuffle(a, b, (vector){EACH_LANE(index, x)})
#endif
#define MOVED_UP(lane, by) (LANES + (lane) - (by))
#define INTERLEAVED(lane, first) ((first) + (lane) / 2 + (lane) % 2 * LANES)
#define EVERY_OTHER(lane, first) (2 * (lane) + (first))

struct root {
    double re, im;
};

struct points {
    reals re, im;
};

/* Some vectors of points. The imaginary parts lie in an array of their own. */
struct block {
    reals *re, *im;
};

INLINE struct block from(struct block block, size_t start)
{
    return (struct block){block.re + start, block.im + start};
}

INLINE struct points get(struct block block, size_t at)
{
    return (struct points){block.re[at], block.im[at]};
}

INLINE void put(struct block block, size_t at, struct points points)
{
    block.re[at] = points.re;
    block.im[at] = points.im;
}

INLINE struct points plus(struct points a, struct points b)
{
    return (struct points){a.re + b.re, a.im + b.im};
}

INLINE struct points minus(struct points a, struct points b)
{
    return (struct points){a.re - b.re, a.im - b.im};
}

INLINE struct points plus_i_times(struct points a, struct points b)
{
    return (struct points){a.re - b.im, a.im + b.re};
}

INLINE struct points minus_i_times(struct points a, struct points b)
{
    return (struct points){a.re + b.im, a.im - b.re};
}

INLINE struct points scaled(struct points a, double factor)
{
    return (struct points){a.re * factor, a.im * factor};
}

INLINE struct points times(struct points a, struct root root)
{
    return (struct points){a.re * root.re - a.im * root.im, a.re * root.im + a.im * root.re};
}

INLINE struct points over(struct points a, struct root root)
{
    return (struct points){a.re * root.re + a.im * root.im, a.im * root.re - a.re * root.im};
}

INLINE void forward_2(struct block block, size_t half, struct root root)
{
    ROLLED for (size_t i = 0; i < half; i++) {
        struct points low = get(block, i), high = times(get(block, half + i), root);
        put(block, i, plus(low, high));
        put(block, half + i, minus(low, high));
    }
}

INLINE void backward_2(struct block block, size_t half, struct root root)
{
    ROLLED for (size_t i = 0; i < half; i++) {
        struct points low = get(block, i), high = get(block, half + i);
        put(block, i, plus(low, high));
        put(block, half + i, over(minus(low, high), root));
    }
}

#define SIN_60 0.86602540378443864676
#define ROOT_30 (struct root){SIN_60, 0.5}
#define ROOT_60 (struct root){0.5, SIN_60}

/* The cube roots of i lie at 30, 150 and 270 degrees. */
INLINE void forward_3(struct block block, size_t third)
{
    ROLLED for (size_t i = 0; i < third; i++) {
        struct points a = get(block, i), b = times(get(block, third + i), ROOT_30);
        struct points c = times(get(block, 2 * third + i), ROOT_60), sum = plus(b, c);
        struct points middle = minus(a, scaled(sum, 0.5)), side = scaled(minus(b, c), SIN_60);
        put(block, i, plus(a, sum));
        put(block, third + i, plus_i_times(middle, side));
        put(block, 2 * third + i, minus_i_times(middle, side));
    }
}

INLINE void backward_3(struct block block, size_t third)
{
    ROLLED for (size_t i = 0; i < third; i++) {
        struct points a = get(block, i), b = get(block, third + i);
        struct points c = get(block, 2 * third + i), sum = plus(b, c);
        struct points middle = minus(a, scaled(sum, 0.5)), side = scaled(minus(b, c), SIN_60);
        put(block, i, plus(a, sum));
        put(block, third + i, over(minus_i_times(middle, side), ROOT_30));
        put(block, 2 * third + i, over(plus_i_times(middle, side), ROOT_60));
    }
}

/* Two levels at once. The root of a node's second child is i times that of its first. */
INLINE void forward_4(struct block block, size_t quarter, const struct root *roots, size_t node)
{
    struct root outer = roots[node], inner = roots[2 * node];
    ROLLED for (size_t i = 0; i < quarter; i++) {
        struct points a = get(block, i), c = times(get(block, 2 * quarter + i), outer);
        struct points b = get(block, quarter + i), d = times(get(block, 3 * quarter + i), outer);
        struct points first = plus(a, c), second = times(plus(b, d), inner);
        struct points third = minus(a, c), fourth = times(minus(b, d), inner);
        put(block, i, plus(first, second));
        put(block, quarter + i, minus(first, second));
        put(block, 2 * quarter + i, plus_i_times(third, fourth));
        put(block, 3 * quarter + i, minus_i_times(third, fourth));
    }
}

INLINE void backward_4(struct block block, size_t quarter, const struct root *roots, size_t node)
{
    struct root outer = roots[node], inner = roots[2 * node];
    ROLLED for (size_t i = 0; i < quarter; i++) {
        struct points a = get(block, i), b = get(block, quarter + i);
        struct points c = get(block, 2 * quarter + i), d = get(block, 3 * quarter + i);
        struct points first = plus(a, b), second = over(minus(a, b), inner);
        struct points third = plus(c, d), fourth = over(minus(c, d), inner);
        put(block, i, plus(first, third));
        put(block, quarter + i, minus_i_times(second, fourth));
        put(block, 2 * quarter + i, over(minus(first, third), outer));
        put(block, 3 * quarter + i, over(plus_i_times(second, fourth), outer));
    }
}

/* Multiplies two polynomials of one vector each, where x^LANES stands for the root. */
INLINE void multiply_leaf(struct block a, struct block b, struct root root)
{
    const double *re = (const double *)a.re, *im = (const double *)a.im;
    struct points plain = get(b, 0), wrapped = times(plain, root);
    struct points by_re = scaled(plain, re[0]), by_im = scaled(plain, im[0]);
#define ADD_ROW(row)                                                     \
    do {                                                                 \
        reals moved_re = SHUFFLE(wrapped.re, plain.re, MOVED_UP, row);   \
        reals moved_im = SHUFFLE(wrapped.im, plain.im, MOVED_UP, row);   \
        by_re.re += moved_re * re[row], by_re.im += moved_im * re[row];  \
        by_im.re += moved_re * im[row], by_im.im += moved_im * im[row];  \
    } while (0)
    ADD_ROW(1);
#if LANES > 2
    ADD_ROW(2);
    ADD_ROW(3);
#endif
#if LANES > 4
    ADD_ROW(4);
    ADD_ROW(5);
    ADD_ROW(6);
    ADD_ROW(7);
#endif
    put(a, 0, plus_i_times(by_re, by_im));
}

/* One pass over all blocks of `size` vectors, of which the first is `node`. */
INLINE void pass(bool forward, struct block block, size_t len, size_t size,
                 const struct root *roots, size_t node)
{
    ROLLED for (size_t start = 0; start < len; start += size, node++) {
        if (forward)
            forward_4(from(block, start), size / 4, roots, node);
        else
            backward_4(from(block, start), size / 4, roots, node);
    }
}

/* A block of 4^k vectors, level by level. The last level has a loop of its own, with no inner one. */
INLINE void convolve_cached(struct block a, struct block b, size_t len, const struct root *roots,
                            size_t node)
{
    int factors = a.re == b.re ? 1 : 2;
    ROLLED for (int done = 0; done < factors; done++) {
        struct block factor = done ? b : a;
        ROLLED for (size_t size = len, first = node; size > 4; size /= 4, first *= 4)
            pass(true, factor, len, size, roots, first);
        pass(true, factor, len, 4, roots, node * (len / 4));
    }
    ROLLED for (size_t i = 0; i < len; i += 2) {
        struct root root = roots[(node * len + i) / 2];
        multiply_leaf(from(a, i), from(b, i), root);
        multiply_leaf(from(a, i + 1), from(b, i + 1), (struct root){-root.re, -root.im});
    }
    pass(false, a, len, 4, roots, node * (len / 4));
    ROLLED for (size_t size = 16, first = node * (len / 16); size <= len; size *= 4, first /= 4)
        pass(false, a, len, size, roots, first);
}

/*
 * Node 0 is a block of 3 * 2^k vectors, and any other one of 2^k. Large blocks go depth first, so
 * that each is finished while it is in the cache.
 */
KERNEL(void, fft_convolve)(double *a_re, double *b_re, size_t im_offset, size_t points,
                           const struct root *roots, size_t node)
{
    struct block a = {(reals *)a_re, (reals *)(a_re + im_offset)};
    struct block b = {(reals *)b_re, (reals *)(b_re + im_offset)};
    size_t len = points / LANES;
    bool power_of_4 = len & 0x55555555;
    if (node != 0 && power_of_4 && len <= CACHED_VECTORS) {
        convolve_cached(a, b, len, roots, node);
        return;
    }
    size_t parts = node == 0 ? 3 : power_of_4 ? 4 : 2;
    size_t part = node == 0 ? len / 3 : power_of_4 ? len / 4 : len / 2;
    int factors = a.re == b.re ? 1 : 2;
    ROLLED for (int done = 0; done < factors; done++) {
        struct block factor = done ? b : a;
        if (parts == 3)
            forward_3(factor, part);
        else if (parts == 4)
            forward_4(factor, part, roots, node);
        else
            forward_2(factor, part, roots[node]);
    }
    ROLLED for (size_t i = 0; i < parts; i++)
        KERNEL_JOIN(KERNEL_PREFIX, fft_convolve)(a_re + i * part * LANES, b_re + i * part * LANES,
                                                 im_offset, part * LANES, roots,
                                                 (node == 0 ? 3 : parts * node) + i);
    if (parts == 3)
        backward_3(a, part);
    else if (parts == 4)
        backward_4(a, part, roots, node);
    else
        backward_2(a, part, roots[node]);
}

/* Small integers become doubles as the low bits of 2^52. */
INLINE reals reals_of(vector groups)
{
    return (reals)(groups | 0x4330000000000000) - 0x1p52;
}

KERNEL(void, fft_split)(double *restrict groups, size_t group_count, const uint32_t *restrict limbs,
                        size_t len)
{
    typedef uint32_t some_limbs __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
    size_t i = 0;
    for (; len - i >= LANES; i += LANES) {
        vector whole = __builtin_convertvector(*(const some_limbs *)(limbs + i), vector);
        vector high = TIMES(whole, (1ULL << 45) / 10000 + 1) >> 45, low = whole - TIMES(high, 10000);
        ((reals *)(groups + 2 * i))[0] = reals_of(SHUFFLE(low, high, INTERLEAVED, 0));
        ((reals *)(groups + 2 * i))[1] = reals_of(SHUFFLE(low, high, INTERLEAVED, LANES / 2));
    }
    ROLLED for (; i < len; i++) {
        uint32_t high = limbs[i] / 10000;
        groups[2 * i] = (int32_t)(limbs[i] - high * 10000);
        groups[2 * i + 1] = (int32_t)high;
    }
    size_t next = 2 * len;
    ROLLED for (; next % LANES != 0; next += 2)
        groups[next] = groups[next + 1] = 0;
    for (; next < group_count; next += LANES)
        *(reals *)(groups + next) = (reals){0};
}

/* Eight bits stay after the point, so the mode of rounding does not matter. */
INLINE vector nearest(reals sums, double factor)
{
    return (vector)(sums * factor + (0x1p44 + 0.5)) << 12 >> 20;
}

/* The columns of as many limbs as a vector has lanes. */
INLINE vector columns_of(const reals *sums, double factor)
{
    vector low = nearest(SHUFFLE(sums[0], sums[1], EVERY_OTHER, 0), factor);
    vector high = nearest(SHUFFLE(sums[0], sums[1], EVERY_OTHER, 1), factor);
    return low + TIMES(high, 10000) + (TIMES(high >> 32, 10000) << 32);
}

KERNEL(bool, fft_join)(uint32_t *restrict limbs, size_t count, const double *restrict sums,
                       double factor)
{
    struct carries carries = NO_CARRIES;
    ROLLED for (size_t i = 0; i < count; i += PAIR_LIMBS) {
        const reals *next = (const reals *)(sums + 2 * i);
        vector first = columns_of(next, factor), second = columns_of(next + 2, factor);
        vector lanes = lanes_of(SHUFFLE(first, second, EVERY_OTHER, 0),
                                SHUFFLE(first, second, EVERY_OTHER, 1), &carries.columns);
        *(unaligned_vector *)(limbs + i) = limbs_of(lanes, &carries);
    }
    return settled(&carries);
}
