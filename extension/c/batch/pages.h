/* Takes the visible tuples of several pages from the server's heap scan. */
#ifndef PAGESUM_BATCH_PAGES_H
#define PAGESUM_BATCH_PAGES_H

#include "nodes/execnodes.h"

#include "calls.h"

/* Few enough that a scan's ring of buffers does not come round to a page that is still pinned. */
#define MAX_PINNED_PAGES 8

typedef struct Pages {
    int count;
    Buffer buffers[MAX_PINNED_PAGES];
    BlockNumber blocks[MAX_PINNED_PAGES];
    /* The row after each page's last. */
    int ends[MAX_PINNED_PAGES];
    int rows;
    HeapTupleHeader tuples[PAGESUM_BATCH_ROWS];
    OffsetNumber offsets[PAGESUM_BATCH_ROWS];
    /* A scan that has ended would start again if it were asked for more. */
    bool is_exhausted;
    Buffer latest_buffer;
    HeapTupleData stored;
} Pages;

/* Replaces the pages with the next ones. Returns false if there are none. */
bool read_pages(Pages *pages, ScanState *scan);
void release_pages(Pages *pages);
/* Makes a row the current one of the scan's expression context. */
void store_row(Pages *pages, ScanState *scan, int row);

#endif
