/* PostgreSQL's own loop, from its installed header, under the name that build.rs gives. */
#include "postgres_fe.h"

#define pg_checksum_page PEER_NAME
#include "storage/checksum.h"
#include "storage/checksum_impl.h"

/* The limit from memory: every byte loaded, and next to nothing done with it. */
uint64_t PEER_LOAD_NAME(const uint64_t *words, size_t count);
uint64_t PEER_LOAD_NAME(const uint64_t *words, size_t count)
{
    uint64_t lanes[32] = {0};
    for (size_t row = 0; row < count; row += 32)
        for (int lane = 0; lane < 32; lane++)
            lanes[lane] ^= words[row + lane];
    for (int lane = 1; lane < 32; lane++)
        lanes[0] ^= lanes[lane];
    return lanes[0];
}
