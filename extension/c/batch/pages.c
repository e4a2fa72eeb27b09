/*
 * heap_getnext pins and prunes a page, sets its hint bits, takes predicate locks and lists its
 * visible tuples. We take the rest of that list, and move the scan's position past it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "storage/bufmgr.h"

#include "pages.h"

void release_pages(Pages *pages)
{
    while (pages->count > 0)
        ReleaseBuffer(pages->buffers[--pages->count]);
    pages->rows = 0;
}

/*
 * Shared buffers are seldom in the processor's cache. A table that was read in one go lies in
 * consecutive buffers, and then the next page can be fetched before the server asks for it.
 */
static void prefetch(Pages *pages, Buffer buffer, HeapTupleHeader *tuples, int count)
{
    uintptr_t next_page = (uintptr_t)BufferGetPage(buffer) + BLCKSZ;

    if (buffer == pages->latest_buffer + 1) {
        for (uintptr_t at = next_page; at < next_page + BLCKSZ; at += 64)
            __builtin_prefetch((void *)at);
    } else {
        for (int index = 0; index < count; index++) {
            __builtin_prefetch(&tuples[index]->t_infomask2);
            __builtin_prefetch((void *)((uintptr_t)tuples[index] + 80));
        }
    }
    pages->latest_buffer = buffer;
}

static void take_page(Pages *pages, HeapScanDesc scan)
{
    Page page = BufferGetPage(scan->rs_cbuf);
    int first = scan->rs_cindex, rows = pages->rows;
    int count = Min((int)scan->rs_ntuples - first, PAGESUM_BATCH_ROWS - rows);

    for (int index = 0; index < count; index++) {
        OffsetNumber offset = scan->rs_vistuples[first + index];
        char *tuple = (char *)page + ItemIdGetOffset(PageGetItemId(page, offset));

        pages->tuples[rows + index] = (HeapTupleHeader)tuple;
        pages->offsets[rows + index] = offset;
    }
    prefetch(pages, scan->rs_cbuf, pages->tuples + rows, count);
    for (int index = 1; index < count; index++)
        pgstat_count_heap_getnext(scan->rs_base.rs_rd);
    scan->rs_cindex += count - 1;
    IncrBufferRefCount(scan->rs_cbuf);
    pages->buffers[pages->count] = scan->rs_cbuf;
    pages->blocks[pages->count] = scan->rs_cblock;
    pages->ends[pages->count++] = pages->rows = rows + count;
}

bool read_pages(Pages *pages, ScanState *scan)
{
    release_pages(pages);
    if (scan->ss_currentScanDesc == NULL)
        scan->ss_currentScanDesc =
            table_beginscan(scan->ss_currentRelation, scan->ps.state->es_snapshot, 0, NULL);
    while (!pages->is_exhausted && pages->count < MAX_PINNED_PAGES &&
           pages->rows < PAGESUM_BATCH_ROWS) {
        pages->is_exhausted = heap_getnext(scan->ss_currentScanDesc, ForwardScanDirection) == NULL;
        if (!pages->is_exhausted)
            take_page(pages, (HeapScanDesc)scan->ss_currentScanDesc);
    }
    return pages->rows > 0;
}

void store_row(Pages *pages, ScanState *scan, int row)
{
    ExprContext *context = scan->ps.ps_ExprContext;
    int page = 0;
    Buffer buffer;

    while (row >= pages->ends[page])
        page++;
    buffer = pages->buffers[page];
    pages->stored.t_data = pages->tuples[row];
    pages->stored.t_len =
        ItemIdGetLength(PageGetItemId(BufferGetPage(buffer), pages->offsets[row]));
    pages->stored.t_tableOid = RelationGetRelid(scan->ss_currentRelation);
    ItemPointerSet(&pages->stored.t_self, pages->blocks[page], pages->offsets[row]);
    ResetExprContext(context);
    context->ecxt_scantuple =
        ExecStoreBufferHeapTuple(&pages->stored, scan->ss_ScanTupleSlot, buffer);
}
