/* Runs sequential scans, and adds their rows to the groups of a batch node. */
#ifndef PAGESUM_BATCH_READER_H
#define PAGESUM_BATCH_READER_H

#include "pages.h"
#include "program.h"

typedef struct Reader {
    const Aggregation *aggregation;
    PagesumBatch *batch;
    /* False if other processes share the scans. */
    bool can_start_over;
    /* Set if only the server can tell what happens to some row. The groups are then useless. */
    bool must_start_over;
    uint64 slow_rows, leftover_rows;

    /* The rest belongs to the scan that is being read, and lies in `scan_memory`. */
    ScanState *scan;
    MemoryContext scan_memory, computed_memory, detoasted_memory;
    Program *program;
    ExprState *server_filters;
    /* For each column, NULL if it is an attribute. */
    ExprState **computations;
    PagesumScan call;
    Pages pages;
    PagesumOutcome outcome;
    /* The next selected row to look at. */
    size_t position;
    /* The rows of the current range that passed every filter, and the next that may be left over.
     */
    PagesumIndexes accepted;
    size_t next_leftover;
} Reader;

void init_reader(Reader *reader, const Aggregation *aggregation, bool can_start_over);
/* Reads on until the scan ends, or until a row has no room in the groups. Returns that row. */
TupleTableSlot *read_scan(Reader *reader, ScanState *scan);
void end_reading(Reader *reader);

#endif
