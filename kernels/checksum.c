/*
 * PostgreSQL's page checksum.
 *
 * A page is rows of 32 words, and each column is hashed on its own. The state carried here is the
 * hash already XORed with the next word, so the load and its XOR stay off the chain of dependent
 * instructions, which is then one multiply and one XOR per row.
 */
#include "kernel.h"

#define ROW_BYTES 128
#define ROW_VECTORS (ROW_BYTES / KERNEL_VECTOR_BYTES)
#define FNV_PRIME 16777619u

/*
 * Pages hashed side by side, to fill the multiplier's latency. Their state must fit the registers.
 * With 16-byte vectors, one page is work enough. Four measured no faster.
 */
#if defined(KERNEL_IS_AVX512) || defined(KERNEL_IS_AVX2)
#define WAYS 3
#else
#define WAYS 1
#endif

/* A longer run comes from far caches or memory, which one stream of reads drains fastest. */
#define CACHED_BYTES (1 << 20)

/* A lone page's rows in one turn of the loop; a group takes two. Any page has whole pairs of turns. */
#define TURN_ROWS (KERNEL_VECTOR_BYTES == 16 ? 1 : 4)

typedef uint32_t vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));
typedef uint32_t unaligned_vector UNALIGNED;

static const uint32_t SEEDS[32] = {
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
};

/* The stored checksum counts as zero. Given in bytes, so that it holds in either byte order. */
static const uint8_t STORED_CHECKSUM[KERNEL_VECTOR_BYTES] = {[8] = 0xFF, [9] = 0xFF};

INLINE vector load(const void *row, int index)
{
    return ((const unaligned_vector *)row)[index];
}

INLINE vector times_prime(vector lanes)
{
#if defined(KERNEL_X86) && defined(KERNEL_IS_PORTABLE)
    /* SSE2 multiplies only every other lane. gcc would take to shifts and adds, which are slower. */
    __m128i prime = _mm_set1_epi32(FNV_PRIME);
    __m128i even = _mm_mul_epu32((__m128i)lanes, prime);
    __m128i odd = _mm_mul_epu32(_mm_shuffle_epi32((__m128i)lanes, 0xF5), prime);
    return (vector)_mm_shuffle_epi32((__m128i)_mm_shuffle_ps((__m128)even, (__m128)odd, 0x88), 0xD8);
#else
    return lanes * FNV_PRIME;
#endif
}

/* The empty statements are barriers: they run nothing, but the compiler cannot see through them. */
INLINE vector mix(vector state, vector word)
{
#if defined(KERNEL_IS_AVX512)
    /*
     * One instruction does both XORs, and on Zen 4 it is quickest when it overwrites the product.
     * With the shift done first, the product takes the state's register, and so does the result.
     */
    vector shifted = state >> 17;
    __asm__("" : "+v"(shifted), "+v"(state));
    return (vector)_mm512_ternarylogic_epi32((__m512i)times_prime(state), (__m512i)shifted,
                                             (__m512i)word, 0x96);
#elif defined(KERNEL_IS_AVX2) && !defined(__clang__)
    /* As below. Volatile, so that gcc also finishes one vector before it starts the next. */
    vector product = times_prime(state), side = (state >> 17) ^ word;
    __asm__ volatile("" : "+x"(side), "+x"(product));
    return product ^ side;
#else
    /* Left alone, compilers reorder the XORs and put both after the multiply. */
    vector side = (state >> 17) ^ word;
#if defined(KERNEL_X86)
    __asm__("" : "+x"(side));
#endif
    return times_prime(state) ^ side;
#endif
}

/* The XOR of all lanes, by halving, which keeps it in the vector unit. */
INLINE uint32_t fold(vector lanes)
{
#if defined(KERNEL_X86)
#if KERNEL_VECTOR_BYTES == 64
    __m256i wide = _mm512_castsi512_si256((__m512i)lanes) ^
                   _mm512_extracti64x4_epi64((__m512i)lanes, 1);
#elif KERNEL_VECTOR_BYTES == 32
    __m256i wide = (__m256i)lanes;
#endif
#if KERNEL_VECTOR_BYTES > 16
    __m128i narrow = _mm256_castsi256_si128(wide) ^ _mm256_extracti128_si256(wide, 1);
#else
    __m128i narrow = (__m128i)lanes;
#endif
    narrow ^= _mm_shuffle_epi32(narrow, 0x4E);
    return (uint32_t)_mm_cvtsi128_si32(narrow ^ _mm_shuffle_epi32(narrow, 0xB1));
#else
    typedef uint64_t pairs __attribute__((vector_size(16)));
    uint64_t pair = ((pairs)lanes)[0] ^ ((pairs)lanes)[1];
    return (uint32_t)(pair ^ (pair >> 32));
#endif
}

#if defined(KERNEL_ARM)
/* One instruction, which the compiler leaves in its place among the others of this kind. */
#define IN_ORDER(instruction, a, b, c)                                              \
    ({                                                                              \
        vector result;                                                              \
        __asm__ volatile(instruction : "=w"(result) : "w"(a), "w"(b), "w"(c));      \
        result;                                                                     \
    })

INLINE vector xor_of_three(vector product, vector shifted, vector word)
{
#if defined(KERNEL_IS_EOR3) && !defined(__clang__)
    /* The GNU assembler takes the instruction only for Armv8.2, which the compiler must not assume. */
    return IN_ORDER(".arch armv8.2-a+sha3\n eor3 %0.16b, %1.16b, %2.16b, %3.16b", product, shifted, word);
#elif defined(KERNEL_IS_EOR3)
    return IN_ORDER("eor3 %0.16b, %1.16b, %2.16b, %3.16b", product, shifted, word);
#else
    vector side = IN_ORDER("eor %0.16b, %1.16b, %2.16b", shifted, word, word);
    return IN_ORDER("eor %0.16b, %1.16b, %2.16b", product, side, side);
#endif
}

/*
 * Arm's cores have few pipes that can multiply or shift, and XORs that come too soon take them away.
 * So the XORs stay half a row behind.
 */
INLINE void mix_vectors(vector state[], const uint8_t *row)
{
    enum { LAG = ROW_VECTORS / 2 };
    const vector prime = {FNV_PRIME, FNV_PRIME, FNV_PRIME, FNV_PRIME};
    vector words[ROW_VECTORS] UNINITIALIZED, shifted[ROW_VECTORS] UNINITIALIZED;
    UNROLLED for (int i = 0; i < ROW_VECTORS; i += 2) {
        /* Side by side, two loads become one instruction. */
        words[i] = load(row, i), words[i + 1] = load(row, i + 1);
        __asm__ volatile("" : : "w"(words[i]), "w"(words[i + 1]));
    }
    UNROLLED for (int i = 0; i < ROW_VECTORS + LAG; i++) {
        if (i < ROW_VECTORS) {
            shifted[i] = IN_ORDER("ushr %0.4s, %1.4s, #17", state[i], prime, prime);
            state[i] = IN_ORDER("mul %0.4s, %1.4s, %2.4s", state[i], prime, prime);
        }
        if (i >= LAG)
            state[i - LAG] = xor_of_three(state[i - LAG], shifted[i - LAG], words[i - LAG]);
    }
}
#else
INLINE void mix_vectors(vector state[], const uint8_t *row)
{
    UNROLLED for (int i = 0; i < ROW_VECTORS; i++)
        state[i] = mix(state[i], load(row, i));
}
#endif

INLINE void mix_row(vector state[][ROW_VECTORS], const uint8_t *const *pages, size_t offset,
                    int ways)
{
    UNROLLED for (int way = 0; way < ways; way++)
        mix_vectors(state[way], pages[way] + offset);
}

INLINE void hash_pages(const uint8_t *const *pages, size_t page_bytes, uint32_t *hashes, int ways)
{
    const int turn_rows = ways == 1 ? TURN_ROWS : 2;
    vector state[WAYS][ROW_VECTORS] UNINITIALIZED;
#if defined(KERNEL_ARM)
    /* Without this copy, clang reads the addresses again after the volatile instructions. */
    const uint8_t *starts[WAYS] UNINITIALIZED;
    UNROLLED for (int way = 0; way < ways; way++)
        starts[way] = pages[way];
    pages = starts;
#endif

    UNROLLED for (int way = 0; way < ways; way++) {
        state[way][0] = load(SEEDS, 0) ^ (load(pages[way], 0) & ~load(STORED_CHECKSUM, 0));
        UNROLLED for (int i = 1; i < ROW_VECTORS; i++)
            state[way][i] = load(SEEDS, i) ^ load(pages[way], i);
    }
    UNROLLED for (int row = 1; row < turn_rows; row++)
        mix_row(state, pages, row * ROW_BYTES, ways);
    size_t offset = turn_rows * ROW_BYTES;
    do {
        UNROLLED for (int row = 0; row < turn_rows; row++)
            mix_row(state, pages, offset + row * ROW_BYTES, ways);
        offset += turn_rows * ROW_BYTES;
    } while (offset != page_bytes);

    UNROLLED for (int way = 0; way < ways; way++) {
        vector lanes = {0};
        UNROLLED for (int i = 0; i < ROW_VECTORS; i++) {
            /* The last row's own round, then the two rounds of zeros. */
            vector last = state[way][i];
            UNROLLED for (int round = 0; round < 3; round++)
                last = times_prime(last) ^ (last >> 17);
            lanes ^= last;
        }
        hashes[way] = fold(lanes);
    }
}

INLINE uint16_t finish(uint32_t hash, uint32_t block)
{
    return (uint16_t)((hash ^ block) % 65535 + 1);
}

/* Out of line, so that both kinds of batch share one copy. */
static __attribute__((noinline)) void hash_group(const uint8_t *const *pages, size_t page_bytes,
                                                 uint32_t *hashes)
{
    hash_pages(pages, page_bytes, hashes, WAYS);
}

#if defined(KERNEL_IS_AVX512)
/* As `mix`, in the even lanes only. The odd ones hold rubbish, which never reaches the even ones. */
INLINE vector mix_even(vector state, vector word)
{
    vector shifted = state >> 17;
    __asm__("" : "+v"(shifted), "+v"(state));
    __m512i product = _mm512_mul_epu32((__m512i)state, _mm512_set1_epi32(FNV_PRIME));
    return (vector)_mm512_ternarylogic_epi32(product, (__m512i)shifted, (__m512i)word, 0x96);
}

INLINE vector odd_lanes(vector lanes)
{
    return (vector)_mm512_movehdup_ps((__m512)lanes);
}

INLINE void mix_split_row(vector even[], vector odd[], const uint8_t *row)
{
    UNROLLED for (int i = 0; i < ROW_VECTORS; i++) {
        even[i] = mix_even(even[i], load(row, i));
        odd[i] = mix_even(odd[i], odd_lanes(load(row, i)));
    }
}

/*
 * Intel's processors take ten cycles to multiply all lanes, and five for every other lane. So here
 * the even and the odd columns have vectors of their own: twice the work, on a chain half as long.
 */
static __attribute__((noinline)) uint16_t split_page(const uint8_t *page, size_t page_bytes,
                                                     uint32_t block)
{
    vector even[ROW_VECTORS] = {load(SEEDS, 0) ^ (load(page, 0) & ~load(STORED_CHECKSUM, 0)),
                                load(SEEDS, 1) ^ load(page, 1)};
    vector odd[ROW_VECTORS] = {odd_lanes(even[0]), odd_lanes(even[1])};
    vector zero = {0}, lanes = {0};

    /* Two rows a turn, after an odd one. */
    mix_split_row(even, odd, page + ROW_BYTES);
    const uint8_t *row = page + 2 * ROW_BYTES;
    ROLLED do {
        mix_split_row(even, odd, row);
        mix_split_row(even, odd, row + ROW_BYTES);
        row += 2 * ROW_BYTES;
    } while (row != page + page_bytes);

    UNROLLED for (int i = 0; i < ROW_VECTORS; i++) {
        UNROLLED for (int round = 0; round < 3; round++) {
            even[i] = mix_even(even[i], zero);
            odd[i] = mix_even(odd[i], zero);
        }
        lanes ^= even[i] ^ odd[i];
    }
    return finish(fold((vector)_mm512_maskz_mov_epi32(0x5555, (__m512i)lanes)), block);
}
#endif

/* `split` picks the method for a lone page, where there are two. Both give the same answer. */
__attribute__((noinline))
KERNEL(uint16_t, checksum_page)(const uint8_t *page, size_t page_bytes, uint32_t block, bool split)
{
    uint32_t hash;
#if defined(KERNEL_IS_AVX512)
    if (split)
        return split_page(page, page_bytes, block);
#else
    (void)split;
#endif
    hash_pages(&page, page_bytes, &hash, 1);
    return finish(hash, block);
}

/*
 * Adjacent pages. Each way walks a strip of its own: the processor's prefetcher follows a few long
 * streams, but loses neighbouring pages that are read side by side.
 */
KERNEL(void, checksum_run)(const uint8_t *run, size_t page_bytes, size_t count,
                           uint32_t first_block, uint16_t *checksums, bool split)
{
    size_t strip = count * page_bytes <= CACHED_BYTES || WAYS == 1 ? count / WAYS : 0;

    for (size_t step = 0; step < strip; step++) {
        const uint8_t *pages[WAYS];
        uint32_t hashes[WAYS];
        UNROLLED for (int way = 0; way < WAYS; way++)
            pages[way] = run + (way * strip + step) * page_bytes;
        hash_group(pages, page_bytes, hashes);
        UNROLLED for (int way = 0; way < WAYS; way++) {
            size_t index = way * strip + step;
            checksums[index] = finish(hashes[way], first_block + (uint32_t)index);
        }
    }
    for (size_t index = strip * WAYS; index < count; index++)
        checksums[index] = KERNEL_JOIN(KERNEL_PREFIX, checksum_page)(
            run + index * page_bytes, page_bytes, first_block + (uint32_t)index, split);
}

KERNEL(void, checksum_scattered)(const uint8_t *const *pages, size_t page_bytes, size_t count,
                                 const uint32_t *blocks, uint16_t *checksums, bool split)
{
    size_t index = 0;

    for (; count - index >= WAYS; index += WAYS) {
        uint32_t hashes[WAYS];
        hash_group(pages + index, page_bytes, hashes);
        UNROLLED for (int way = 0; way < WAYS; way++)
            checksums[index + way] = finish(hashes[way], blocks[index + way]);
    }
    for (; index < count; index++)
        checksums[index] =
            KERNEL_JOIN(KERNEL_PREFIX, checksum_page)(pages[index], page_bytes, blocks[index], split);
}
