/*
 * pagesum_verify(regclass): reads a relation's files, and returns what is damaged.
 *
 * Our lock keeps the relation from being truncated or rewritten, but it may grow, and any block may
 * be written as we read it. So a block that fails is read again once its writers are done.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/relation.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/builtins.h"

#include "host.h"
#include "writers.h"

PG_FUNCTION_INFO_V1(pagesum_verify);

#define SEGMENT_BYTES ((off_t)RELSEG_SIZE * BLCKSZ)
#define LAST_SEGMENT ((int)(MaxBlockNumber / RELSEG_SIZE))
/* How often a block or a file's size may be in flux before it counts as damaged. */
#define MAX_LOOKS 20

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

static void read_and_judge(const Reading *reading, char *pages, BlockNumber first, int count,
                           PagesumVerdict (*verdicts)[PAGESUM_BATCH_PAGES])
{
    size_t len = (size_t)count * BLCKSZ;
    off_t offset = (off_t)(first % RELSEG_SIZE) * BLCKSZ;

    for (size_t done = 0; done < len;) {
        ssize_t got = pread(reading->file, pages + done, len - done, offset + done);

        if (got == 0)
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("file \"%s\" became shorter while it was read", reading->path));
        if (got < 0 && errno != EINTR)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not read block %u in file \"%s\": %m",
                           first + (BlockNumber)(done / BLCKSZ), reading->path));
        done += Max(got, 0);
    }
    require_done(pagesum_judge_pages((PagesumBytes){pages, len}, BLCKSZ, first, verdicts));
}

/*
 * A read under the buffer's lock is not torn. Nor are two that agree, if there was a moment between
 * them with no write.
 */
static void look_again(const Reading *reading, BlockNumber block, const char *earlier)
{
    PagesumVerdict verdicts[PAGESUM_BATCH_PAGES];

    for (int look = 0; look < MAX_LOOKS; look++) {
        char *page = reading->looks[look % 2];
        Buffer buffer = wait_for_writers(reading->relation, reading->fork, block);

        read_and_judge(reading, page, block, 1, &verdicts);
        if (BufferIsValid(buffer))
            UnlockReleaseBuffer(buffer);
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

static void verify_blocks(Reading *reading, BlockNumber first, BlockNumber count)
{
    PagesumVerdict verdicts[PAGESUM_BATCH_PAGES];

    reading->file = OpenTransientFile(reading->path, O_RDONLY | PG_BINARY);
    if (reading->file < 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not open file \"%s\": %m", reading->path));
    for (BlockNumber done = 0; done < count; done += PAGESUM_BATCH_PAGES) {
        int batch = Min(count - done, PAGESUM_BATCH_PAGES);

        CHECK_FOR_INTERRUPTS();
        read_and_judge(reading, reading->pages, first + done, batch, &verdicts);
        for (int page = 0; page < batch; page++)
            if (!verdicts[page].is_sound)
                look_again(reading, first + done + page, reading->pages + (size_t)page * BLCKSZ);
    }
    CloseTransientFile(reading->file);
}

/* Sets the path. -1 if there is no such file. */
static off_t size_of_segment(Reading *reading, int segment)
{
    struct stat status;

    if (reading->path != NULL)
        pfree((void *)reading->path);
    reading->path = segment > 0 ? psprintf("%s.%d", reading->first_path, segment)
                             : pstrdup(reading->first_path);
    if (stat(reading->path, &status) == 0)
        return status.st_size;
    if (errno != ENOENT)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not stat file \"%s\": %m", reading->path));
    return -1;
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
        absent = size < 0 ? absent + 1 : 0;
        if (size > 0)
            last = segment;
        if (size > 0 || (size == 0 && segment == 0))
            expects_more = size >= SEGMENT_BYTES;
    }
    return last;
}

static void verify_segment(Reading *reading, int segment, bool is_last)
{
    uint64 first = (uint64)segment * RELSEG_SIZE;
    off_t size = size_of_segment(reading, segment);
    BlockNumber count;

    if (size < 0) {
        report(reading, first, "missing file", NULL);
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
    else if (!is_last && size < SEGMENT_BYTES)
        report(reading, first + count, "short file", NULL);
}

static void verify_fork(Reading *reading)
{
    SMgrRelation storage = RelationGetSmgr(reading->relation);
    bool is_unlogged = reading->relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED;
    /* A standby has nothing of an unlogged relation but its init fork. */
    bool must_exist = reading->fork == MAIN_FORKNUM ? !(is_unlogged && RecoveryInProgress())
                                                 : reading->fork == INIT_FORKNUM && is_unlogged;
    int last;

#if PG_VERSION_NUM >= 180000
    RelPathStr path = relpath(storage->smgr_rlocator, reading->fork);

    reading->first_path = pstrdup(path.str);
#elif PG_VERSION_NUM >= 160000
    reading->first_path = relpath(storage->smgr_rlocator, reading->fork);
#else
    reading->first_path = relpath(storage->smgr_rnode, reading->fork);
#endif
    last = Max(find_last_segment(reading, must_exist), must_exist ? 0 : -1);
    for (int segment = 0; segment <= last; segment++)
        verify_segment(reading, segment, segment == last);
}

Datum pagesum_verify(PG_FUNCTION_ARGS)
{
    Reading reading = {.rows = (ReturnSetInfo *)fcinfo->resultinfo};

    if (!DataChecksumsEnabled())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("data checksums are off in this cluster, so pages cannot be verified"),
                errhint("Stop the server, and run \"pagesum enable\"."));
    /* A regclass takes no lock, so the relation may have been dropped since it was named. */
    reading.relation = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
    if (reading.relation == NULL)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", PG_GETARG_OID(0)));
    if (!RELKIND_HAS_STORAGE(reading.relation->rd_rel->relkind))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("relation \"%s\" has no pages of its own",
                       RelationGetRelationName(reading.relation)),
                errdetail_relkind_not_supported(reading.relation->rd_rel->relkind));
    if (RELATION_IS_OTHER_TEMP(reading.relation))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot access temporary tables of other sessions"));

    InitMaterializedSRF(fcinfo, 0);
    reading.pages = palloc((PAGESUM_BATCH_PAGES + 2) * BLCKSZ);
    reading.looks[0] = reading.pages + PAGESUM_BATCH_PAGES * BLCKSZ;
    reading.looks[1] = reading.looks[0] + BLCKSZ;
    for (reading.fork = MAIN_FORKNUM; reading.fork <= MAX_FORKNUM; reading.fork++)
        verify_fork(&reading);
    /* So that a query over every relation does not fill the table of locks. */
    relation_close(reading.relation, AccessShareLock);
    return 0;
}
