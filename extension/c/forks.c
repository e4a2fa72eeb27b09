/*
 * Our lock keeps the relation from being truncated, but it may grow, and any block may be written
 * as we read it. So a block that fails is read again once its writers are done.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/transam.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/builtins.h"

#include "forks.h"
#include "host.h"
#include "writers.h"

#define SEGMENT_BYTES ((off_t)RELSEG_SIZE * BLCKSZ)
#define LAST_SEGMENT ((int)(MaxBlockNumber / RELSEG_SIZE))
/* How often a block or a file's size may be in flux before it counts as damaged. */
#define MAX_LOOKS 20
#define NOT_CHECKED "not checked"
/* In place of a file's size. */
#define ABSENT (-1)
#define UNKNOWN (-2)

/* The least that a fork of a sound relation has on disk. */
typedef enum Minimum { NOTHING, A_FILE, A_PAGE } Minimum;

typedef struct Reading {
    Relation relation;
    ReturnSetInfo *rows;
    /* Room for a batch, and for two more looks at a page. */
    char *pages, *looks[2];
    ForkNumber fork;
    const char *first_path;
    /* The segment that is open. */
    const char *path;
    int file;
    /* Why something was not checked. Only the first reason is kept. */
    const char *failure;
} Reading;

static void report(const Reading *reading, uint64 block, const char *problem, const PagesumVerdict *verdict)
{
    Datum values[] = {CStringGetTextDatum(forkNames[reading->fork]), Int64GetDatum(block),
                      CStringGetTextDatum(problem), Int32GetDatum(verdict ? verdict->stored : 0),
                      Int32GetDatum(verdict ? verdict->computed : 0)};
    bool nulls[lengthof(values)] = {[3] = verdict == NULL, [4] = verdict == NULL};

    tuplestore_putvalues(reading->rows->setResult, reading->rows->setDesc, values, nulls);
    pfree(DatumGetPointer(values[0]));
    pfree(DatumGetPointer(values[2]));
}

void report_not_checked(ReturnSetInfo *rows)
{
    Datum values[5] = {[2] = CStringGetTextDatum(NOT_CHECKED)};
    bool nulls[lengthof(values)] = {true, true, false, true, true};

    tuplestore_putvalues(rows->setResult, rows->setDesc, values, nulls);
}

/* Keeps the reason why a system call has just failed on the current file. */
static void note_failure(Reading *reading, const char *action)
{
    if (reading->failure == NULL)
        reading->failure = psprintf("could not %s file \"%s\": %m", action, reading->path);
}

/* Returns false if the pages could not all be read. */
static bool read_and_judge(Reading *reading, char *pages, BlockNumber first, int count,
                           PagesumVerdict (*verdicts)[PAGESUM_BATCH_PAGES])
{
    size_t len = (size_t)count * BLCKSZ;
    off_t offset = (off_t)(first % RELSEG_SIZE) * BLCKSZ;

    for (size_t done = 0; done < len;) {
        ssize_t got = pread(reading->file, pages + done, len - done, offset + done);

        /* The file has become shorter since we asked for its size. */
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR) {
            note_failure(reading, "read");
            return false;
        }
        done += Max(got, 0);
    }
    require_done(pagesum_judge_pages((PagesumBytes){pages, len}, BLCKSZ, first, verdicts));
    return true;
}

/*
 * A read under the buffer's lock is not torn. Nor are two that agree, if there was a moment between
 * them with no write.
 */
static void look_again(Reading *reading, BlockNumber block, const char *earlier)
{
    PagesumVerdict verdicts[PAGESUM_BATCH_PAGES];

    for (int look = 0; look < MAX_LOOKS; look++) {
        char *page = reading->looks[look % 2];
        Buffer buffer = wait_for_writers(reading->relation, reading->fork, block);
        bool was_read = read_and_judge(reading, page, block, 1, &verdicts);

        if (BufferIsValid(buffer))
            UnlockReleaseBuffer(buffer);
        if (!was_read) {
            report(reading, block, NOT_CHECKED, NULL);
            return;
        }
        if (verdicts[0].is_sound)
            return;
        if (BufferIsValid(buffer) || memcmp(page, earlier, BLCKSZ) == 0)
            break;
        earlier = page;
    }
    if (verdicts[0].has_bad_header)
        report(reading, block, "bad header", NULL);
    else
        report(reading, block, "checksum mismatch", &verdicts[0]);
}

static void verify_batch(Reading *reading, BlockNumber first, int count)
{
    PagesumVerdict verdicts[PAGESUM_BATCH_PAGES];

    CHECK_FOR_INTERRUPTS();
    if (read_and_judge(reading, reading->pages, first, count, &verdicts)) {
        for (int page = 0; page < count; page++)
            if (!verdicts[page].is_sound)
                look_again(reading, first + page, reading->pages + (size_t)page * BLCKSZ);
    } else if (count == 1) {
        report(reading, first, NOT_CHECKED, NULL);
    } else {
        /* One bad sector must not hide the pages around it. */
        for (int page = 0; page < count; page++)
            verify_batch(reading, first + page, 1);
    }
}

static void verify_blocks(Reading *reading, BlockNumber first, BlockNumber count)
{
    reading->file = OpenTransientFile(reading->path, O_RDONLY | PG_BINARY);
    if (reading->file < 0) {
        note_failure(reading, "open");
        report(reading, first, NOT_CHECKED, NULL);
        return;
    }
    for (BlockNumber done = 0; done < count; done += PAGESUM_BATCH_PAGES)
        verify_batch(reading, first + done, Min(count - done, PAGESUM_BATCH_PAGES));
    CloseTransientFile(reading->file);
}

/* Also sets the path. */
static off_t size_of_segment(Reading *reading, int segment)
{
    struct stat status;

    if (reading->path != NULL)
        pfree((void *)reading->path);
    reading->path = segment > 0 ? psprintf("%s.%d", reading->first_path, segment)
                             : pstrdup(reading->first_path);
    if (stat(reading->path, &status) == 0)
        return status.st_size;
    if (errno == ENOENT)
        return ABSENT;
    note_failure(reading, "stat");
    return UNKNOWN;
}

/*
 * The last segment that holds anything, or -1. The server stops at the first that is not full, so
 * it would not notice a lost one. We look on past any gap that follows a full segment.
 */
static int find_last_segment(Reading *reading, bool must_exist)
{
    int last = -1, absent = 0;
    bool expects_more = must_exist;

    for (int segment = 0; segment <= LAST_SEGMENT && (expects_more || absent < 2); segment++) {
        off_t size = size_of_segment(reading, segment);

        CHECK_FOR_INTERRUPTS();
        if (size == UNKNOWN)
            return segment;
        absent = size == ABSENT ? absent + 1 : 0;
        if (size > 0)
            last = segment;
        if (size > 0 || (size == 0 && segment == 0))
            expects_more = size >= SEGMENT_BYTES;
    }
    return last;
}

static void verify_segment(Reading *reading, int segment, bool is_last, Minimum minimum)
{
    uint64 first = (uint64)segment * RELSEG_SIZE;
    off_t size = size_of_segment(reading, segment);
    BlockNumber count;

    if (size < 0) {
        report(reading, first, size == ABSENT ? "missing file" : NOT_CHECKED, NULL);
        return;
    }
    for (int look = 0; is_last && size % BLCKSZ != 0 && look < MAX_LOOKS; look++) {
        off_t now;

        wait_for_extension(reading->relation);
        now = size_of_segment(reading, segment);
        /* The page that was partial is whole. What has come after it is not ours to check. */
        if (now / BLCKSZ > size / BLCKSZ)
            size = (size / BLCKSZ + 1) * BLCKSZ;
    }
    count = Min((uint64)Min(size, SEGMENT_BYTES) / BLCKSZ, (uint64)MaxBlockNumber + 1 - first);
    verify_blocks(reading, first, count);
    if (size > SEGMENT_BYTES)
        report(reading, first + count, "long file", NULL);
    else if (size % BLCKSZ != 0)
        report(reading, first + count, "partial page", NULL);
    else if (is_last ? size == 0 && minimum == A_PAGE : size < SEGMENT_BYTES)
        report(reading, first + count, "short file", NULL);
}

/* A table access method other than heap may keep its rows anywhere. */
static bool may_store_elsewhere(Relation relation)
{
    return RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind) &&
           relation->rd_rel->relam != HEAP_TABLE_AM_OID;
}

static Minimum minimum_of(Relation relation, ForkNumber fork)
{
    bool is_unlogged = relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED;
    /* A concurrent build is under way, or has failed. */
    bool is_unbuilt = relation->rd_index != NULL && !relation->rd_index->indisready;
    /* Every built-in kind of index starts with a metapage or a root. */
    bool is_built_in_index = relation->rd_index != NULL && !is_unbuilt &&
                             relation->rd_rel->relam < FirstGenbkiObjectId;

    /*
     * An unlogged index gets its init fork at the end of its build. Until then no part of it
     * reaches a standby, so it has no main fork there even after a promotion.
     */
    if (may_store_elsewhere(relation) || (is_unlogged && is_unbuilt))
        return NOTHING;
    if (fork != MAIN_FORKNUM && !(fork == INIT_FORKNUM && is_unlogged))
        return NOTHING;
    return is_built_in_index || relation->rd_rel->relkind == RELKIND_SEQUENCE ? A_PAGE : A_FILE;
}

static void verify_fork(Reading *reading)
{
    SMgrRelation storage = RelationGetSmgr(reading->relation);
    Minimum minimum = minimum_of(reading->relation, reading->fork);
    int last;

#if PG_VERSION_NUM >= 180000
    RelPathStr path = relpath(storage->smgr_rlocator, reading->fork);

    reading->first_path = pstrdup(path.str);
#elif PG_VERSION_NUM >= 160000
    reading->first_path = relpath(storage->smgr_rlocator, reading->fork);
#else
    reading->first_path = relpath(storage->smgr_rnode, reading->fork);
#endif
    last = Max(find_last_segment(reading, minimum != NOTHING), minimum != NOTHING ? 0 : -1);
    for (int segment = 0; segment <= last; segment++)
        verify_segment(reading, segment, segment == last, minimum);
    if (last < 0 && reading->fork == MAIN_FORKNUM && may_store_elsewhere(reading->relation)) {
        reading->failure = "its access method keeps no pages in the relation's file";
        report(reading, 0, NOT_CHECKED, NULL);
    }
}

const char *verify_forks(Relation relation, ReturnSetInfo *rows)
{
    Reading reading = {.relation = relation, .rows = rows};
    /* A standby has only the init fork of an unlogged relation. Promotion makes the rest anew. */
    bool has_only_init_fork =
        relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED && RecoveryInProgress();

    reading.pages = palloc((PAGESUM_BATCH_PAGES + 2) * BLCKSZ);
    reading.looks[0] = reading.pages + PAGESUM_BATCH_PAGES * BLCKSZ;
    reading.looks[1] = reading.looks[0] + BLCKSZ;
    for (reading.fork = MAIN_FORKNUM; reading.fork <= MAX_FORKNUM; reading.fork++)
        if (!has_only_init_fork || reading.fork == INIT_FORKNUM)
            verify_fork(&reading);
    pfree(reading.pages);
    return reading.failure;
}
