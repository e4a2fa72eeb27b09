/*
 * The server writes a block from its shared buffer while it holds that buffer's lock, shared. So
 * the exclusive lock excludes a write, and so does the block's absence from the buffers. The block
 * is never read into a buffer here: the server would raise an error for a damaged one.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lmgr.h"

#include "writers.h"

#define PAUSE_MS 50
#define MAX_PAUSES 20

static void pause_briefly(void)
{
    (void)WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, PAUSE_MS, PG_WAIT_EXTENSION);
    CHECK_FOR_INTERRUPTS();
}

/*
 * A concurrent build writes past the buffers, to an index that others can see. Queueing for its lock
 * would stall the table's writers, and deadlock with a REINDEX that waits for our snapshot. So if the
 * build goes on, the write that we saw is only given time to end.
 */
static void wait_for_build(Oid index)
{
    for (int pauses = 0; pauses < MAX_PAUSES; pauses++) {
        if (ConditionalLockRelationOid(index, ShareLock)) {
            UnlockRelationOid(index, ShareLock);
            return;
        }
        pause_briefly();
    }
}

static Buffer pin_if_present(Relation relation, ForkNumber fork, BlockNumber block)
{
#if PG_VERSION_NUM >= 160000
    RelFileLocator file = relation->rd_locator;
#else
    RelFileNode file = relation->rd_node;
#endif
    BufferTag tag;
    uint32 hash;
    int index;

#if PG_VERSION_NUM >= 160000
    InitBufferTag(&tag, &file, fork, block);
#else
    INIT_BUFFERTAG(tag, file, fork, block);
#endif
    hash = BufTableHashCode(&tag);
    LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);
    index = BufTableLookup(&tag, hash);
    LWLockRelease(BufMappingPartitionLock(hash));
    /* If this fails, the buffer has been evicted or is not yet valid. Neither is being written. */
    return index >= 0 && ReadRecentBuffer(file, fork, block, index + 1) ? index + 1 : InvalidBuffer;
}

Buffer wait_for_writers(Relation relation, ForkNumber fork, BlockNumber block)
{
    Buffer buffer;

    if (RelationUsesLocalBuffers(relation))
        return InvalidBuffer;
    if (relation->rd_index != NULL && !relation->rd_index->indisready && !RecoveryInProgress())
        wait_for_build(RelationGetRelid(relation));
    buffer = pin_if_present(relation, fork, block);
    if (BufferIsValid(buffer))
        LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    return buffer;
}

void wait_for_extension(Relation relation)
{
    LockRelationForExtension(relation, ExclusiveLock);
    UnlockRelationForExtension(relation, ExclusiveLock);
    /* Recovery, a build and a hash index extend without that lock. */
    pause_briefly();
}
