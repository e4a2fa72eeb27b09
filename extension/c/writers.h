/* Waits out whoever may be writing a block, so that a torn read is not taken for damage. */
#ifndef PAGESUM_WRITERS_H
#define PAGESUM_WRITERS_H

#include "storage/buf.h"
#include "utils/rel.h"

/*
 * At some moment during this call, nobody was writing the block. If it is in shared buffers, nobody
 * does until the buffer that is returned is unlocked and released.
 */
Buffer wait_for_writers(Relation relation, ForkNumber fork, BlockNumber block);
/* Gives an extension of the relation that is under way the time to finish. */
void wait_for_extension(Relation relation);

#endif
