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

typedef uint32_t vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));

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
    vector value;
    __builtin_memcpy(&value, (const uint8_t *)row + index * KERNEL_VECTOR_BYTES, sizeof value);
    return value;
}

INLINE vector mix(vector state, vector word)
{
    vector side = (state >> 17) ^ word;
    /*
     * Compilers reorder the XORs and put both after the multiply; the empty statement stops them.
     * AVX-512 does both in one instruction.
     */
#if defined(KERNEL_IS_AVX2) || defined(KERNEL_IS_SSE42)
    __asm__("" : "+x"(side));
#elif defined(KERNEL_IS_NEON)
    __asm__("" : "+w"(side));
#endif
    return (state * FNV_PRIME) ^ side;
}

/* The XOR of all lanes, by halving, which keeps it in the vector unit. */
INLINE uint32_t fold(vector lanes)
{
    typedef uint64_t bytes16 __attribute__((vector_size(16)));
    bytes16 narrow[2];
#if KERNEL_VECTOR_BYTES == 64
    typedef uint64_t bytes32 __attribute__((vector_size(32)));
    bytes32 wide[2];
    __builtin_memcpy(wide, &lanes, sizeof wide);
    wide[0] ^= wide[1];
    __builtin_memcpy(narrow, wide, sizeof narrow);
    narrow[0] ^= narrow[1];
#elif KERNEL_VECTOR_BYTES == 32
    __builtin_memcpy(narrow, &lanes, sizeof narrow);
    narrow[0] ^= narrow[1];
#else
    narrow[0] = (bytes16)lanes;
#endif
    uint64_t pair = narrow[0][0] ^ narrow[0][1];
    return (uint32_t)(pair ^ (pair >> 32));
}

INLINE void hash_pages(const uint8_t *const *pages, size_t page_bytes, uint32_t *hashes, int ways)
{
    vector state[WAYS][ROW_VECTORS];

    UNROLLED for (int way = 0; way < ways; way++) {
        state[way][0] = load(SEEDS, 0) ^ (load(pages[way], 0) & ~load(STORED_CHECKSUM, 0));
        UNROLLED for (int i = 1; i < ROW_VECTORS; i++)
            state[way][i] = load(SEEDS, i) ^ load(pages[way], i);
    }
    for (size_t row = ROW_BYTES; row < page_bytes; row += ROW_BYTES) {
        UNROLLED for (int way = 0; way < ways; way++) {
            UNROLLED for (int i = 0; i < ROW_VECTORS; i++)
                state[way][i] = mix(state[way][i], load(pages[way] + row, i));
        }
    }
    UNROLLED for (int way = 0; way < ways; way++) {
        vector lanes = {0};
        UNROLLED for (int i = 0; i < ROW_VECTORS; i++) {
            /* The last row's own round, then the two rounds of zeros. */
            vector last = state[way][i];
            UNROLLED for (int round = 0; round < 3; round++)
                last = (last * FNV_PRIME) ^ (last >> 17);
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

__attribute__((noinline))
KERNEL(uint16_t, checksum_page)(const uint8_t *page, size_t page_bytes, uint32_t block)
{
    uint32_t hash;
    hash_pages(&page, page_bytes, &hash, 1);
    return finish(hash, block);
}

/*
 * Adjacent pages. Each way walks a strip of its own: the processor's prefetcher follows a few long
 * streams, but loses neighbouring pages that are read side by side.
 */
KERNEL(void, checksum_run)(const uint8_t *run, size_t page_bytes, size_t count,
                           uint32_t first_block, uint16_t *checksums)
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
            run + index * page_bytes, page_bytes, first_block + (uint32_t)index);
}

KERNEL(void, checksum_scattered)(const uint8_t *const *pages, size_t page_bytes, size_t count,
                                 const uint32_t *blocks, uint16_t *checksums)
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
            KERNEL_JOIN(KERNEL_PREFIX, checksum_page)(pages[index], page_bytes, blocks[index]);
}
