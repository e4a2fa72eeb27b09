/* stream SCRATCH_FILE */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <pagesum.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

#define COUNT 64
#define DAMAGED 9

static unsigned char pages[COUNT * 8192];

/* Every third block, downwards from just past the end. */
static int next_block(void *context, uint32_t *block, uint64_t *value)
{
    int *next = (int *)context;
    *next -= 3;
    *block = (uint32_t)*next;
    *value = 1000 + *block;
    return *next >= 0;
}

static void read_through(uint32_t method, uint32_t placement, const char *path)
{
    pagesum_engine_options engine_options;
    pagesum_source_options source_options;
    pagesum_engine *engine;
    pagesum_source *source;
    pagesum_stream *stream, *abandoned;
    pagesum_stats stats;
    const pagesum_page *page;
    int next = 69, block, code;

    PAGESUM_INIT(engine_options);
    engine_options.method = method;
    engine_options.placement = placement;
    code = pagesum_engine_new(&engine_options, &engine);
    if (placement == PAGESUM_PLACEMENT_WORKER && (method == PAGESUM_METHOD_SYNC || method == PAGESUM_METHOD_IO_URING)) {
        EXPECT(code == PAGESUM_ERROR_OPTION && engine == NULL && strstr(pagesum_last_error(), "backend"));
        return;
    }
    EXPECT(code == PAGESUM_OK);
    PAGESUM_INIT(source_options);
    source_options.direct = 1;
    EXPECT(pagesum_source_open(path, &source_options, &source) == PAGESUM_OK);
    EXPECT(pagesum_stream_open(engine, source, next_block, &next, NULL, &stream) == PAGESUM_OK);
    EXPECT(pagesum_stream_open_range(engine, source, 10, 50, NULL, &abandoned) == PAGESUM_OK);
    pagesum_engine_free(engine);
    pagesum_source_free(source);

    EXPECT(pagesum_stream_next(abandoned, &page) == PAGESUM_OK && page->block == 10);
    pagesum_stream_free(abandoned);
    for (block = 66; block >= 0; block -= 3) {
        code = pagesum_stream_next(stream, &page);
        EXPECT(page->block == (uint32_t)block && page->value == 1000 + page->block);
        if (block >= COUNT) {
            EXPECT(code == PAGESUM_ERROR_PAST_END && page->data == NULL);
        } else if (block == DAMAGED) {
            EXPECT(code == PAGESUM_ERROR_BAD_PAGE && page->verdict == PAGESUM_PAGE_CHECKSUM_MISMATCH);
        } else {
            EXPECT(code == PAGESUM_OK && page->verdict == PAGESUM_PAGE_VALID);
            EXPECT(memcmp(page->data, pages + block * 8192, 8192) == 0);
        }
    }
    EXPECT(pagesum_stream_next(stream, &page) == PAGESUM_END && page == NULL);
    PAGESUM_INIT(stats);
    EXPECT(pagesum_stream_stats(stream, &stats) == PAGESUM_OK && stats.pages_read == 23);
    EXPECT(method != PAGESUM_METHOD_IO_URING || stats.reads_io_uring > 0);

    /* A program built on a header whose struct was shorter. */
    stats.size = 8;
    stats.reads_sync = 12345;
    EXPECT(pagesum_stream_stats(stream, &stats) == PAGESUM_OK && stats.size == 8 && stats.reads_sync == 12345);
    pagesum_stream_free(stream);
}

static void options_grow_and_errors_are_named(const char *path)
{
    struct {
        pagesum_stream_options known;
        uint32_t added_later;
    } newer;
    uint32_t *older = (uint32_t *)malloc(8);
    pagesum_engine *engine;
    pagesum_source *source;
    pagesum_stream *stream;
    const pagesum_page *page;

    EXPECT(pagesum_source_open("no such file", NULL, &source) == PAGESUM_ERROR_OPEN);
    EXPECT(strstr(pagesum_last_error(), "no such file") != NULL);
    EXPECT(pagesum_source_open(NULL, NULL, &source) == PAGESUM_ERROR_NULL && source == NULL);
    EXPECT(pagesum_engine_new(NULL, NULL) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_stream_next(NULL, &page) == PAGESUM_ERROR_NULL && page == NULL);
    EXPECT(pagesum_engine_new(NULL, &engine) == 0 && pagesum_source_open(path, NULL, &source) == 0);
    EXPECT(pagesum_stream_open(engine, source, NULL, NULL, NULL, &stream) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_stream_open_range(engine, source, UINT32_MAX, 2, NULL, &stream) == PAGESUM_ERROR_OVERFLOW);

    older[0] = 8;
    older[1] = PAGESUM_CHECK_NONE;
    EXPECT(pagesum_stream_open_range(engine, source, DAMAGED, 1, (pagesum_stream_options *)older, &stream) == 0);
    EXPECT(pagesum_stream_next(stream, &page) == 0 && page->verdict == PAGESUM_PAGE_UNCHECKED);
    pagesum_stream_free(stream);
    free(older);

    memset(&newer, 0, sizeof newer);
    EXPECT(pagesum_stream_open_range(engine, source, 0, 1, &newer.known, &stream) == PAGESUM_ERROR_OPTION);
    newer.known.size = sizeof newer;
    newer.known.bad_page = PAGESUM_BAD_PAGE_ZERO;
    EXPECT(pagesum_stream_open_range(engine, source, DAMAGED, 1, &newer.known, &stream) == 0);
    EXPECT(pagesum_stream_next(stream, &page) == 0 && pagesum_verify_page(page->data, 0) == PAGESUM_PAGE_NEW);
    pagesum_stream_free(stream);
    newer.added_later = 1;
    EXPECT(pagesum_stream_open_range(engine, source, 0, 1, &newer.known, &stream) == PAGESUM_ERROR_OPTION);

    pagesum_source_free(source);
    pagesum_engine_free(engine);
}

static int read_first_page(pagesum_engine *engine, pagesum_source *source, uint32_t recheck_ms, unsigned char *copy)
{
    pagesum_stream_options options;
    pagesum_stream *stream;
    const pagesum_page *page;
    int code;

    PAGESUM_INIT(options);
    options.bad_page = PAGESUM_BAD_PAGE_ZERO;
    options.recheck_ms = recheck_ms;
    EXPECT(pagesum_stream_open_range(engine, source, 0, 1, &options, &stream) == PAGESUM_OK);
    code = pagesum_stream_next(stream, &page);
    EXPECT(page->block == 0 && (page->data != NULL) == (code == PAGESUM_OK));
    if (page->data != NULL)
        memcpy(copy, page->data, 8192);
    pagesum_stream_free(stream);
    return code;
}

static void files_change_under_a_source(const char *path)
{
    unsigned char copy[8192];
    pagesum_engine *engine;
    pagesum_source *source;
    uint32_t count;
    uint64_t version = 0;
    pid_t parent = getpid(), writer;
    int file;

    EXPECT(pagesum_engine_new(NULL, &engine) == 0 && pagesum_source_open(path, NULL, &source) == 0);
    EXPECT(pagesum_source_refresh(NULL) == PAGESUM_ERROR_NULL);
    EXPECT(unlink(path) == 0 && pagesum_source_refresh(source) == PAGESUM_ERROR_OPEN);
    EXPECT(read_first_page(engine, source, 0, copy) == PAGESUM_ERROR_READ);

    pages[4000] ^= 1;
    EXPECT(pagesum_stamp_pages(pages, 8192, 1, 0) == PAGESUM_OK);
    EXPECT((file = open(path, O_WRONLY | O_CREAT, 0600)) >= 0 && write(file, pages, 8192) == 8192);
    EXPECT(pagesum_source_refresh(source) == 0 && pagesum_source_pages(source, &count) == 0 && count == 1);
    EXPECT(read_first_page(engine, source, 0, copy) == PAGESUM_OK && memcmp(copy, pages, 8192) == 0);

    /* Unknown flags keep the page from being sound, while another process goes on writing to it. */
    EXPECT(pwrite(file, "\377\377", 2, 10) == 2 && (writer = fork()) >= 0);
    while (writer == 0) {
        poll(NULL, 0, 1);
        version++;
        if (getppid() != parent || pwrite(file, &version, sizeof version, 4000) < 0)
            _exit(0);
    }
    EXPECT(read_first_page(engine, source, 2000, copy) == PAGESUM_ERROR_CHANGING);
    EXPECT(strstr(pagesum_last_error(), "block 0 keeps changing") != NULL);
    EXPECT(read_first_page(engine, source, PAGESUM_RECHECK_NEVER, copy) == PAGESUM_OK);
    EXPECT(pagesum_verify_page(copy, 0) == PAGESUM_PAGE_NEW);
    EXPECT(kill(writer, SIGKILL) == 0 && waitpid(writer, NULL, 0) == writer && close(file) == 0);
    pagesum_source_free(source);
    pagesum_engine_free(engine);
}

int main(int argc, char **argv)
{
    FILE *file;
    uint32_t method, placement;

    EXPECT(argc == 2 && (file = fopen(argv[1], "wb")) != NULL);
    make_pages(pages, 8192, COUNT);
    EXPECT(pagesum_stamp_pages(pages, 8192, COUNT, 0) == PAGESUM_OK);
    pages[DAMAGED * 8192 + 4000] ^= 1;
    EXPECT(fwrite(pages, sizeof pages, 1, file) == 1 && fclose(file) == 0);

    for (method = 0; method <= PAGESUM_METHOD_IO_URING; method++)
        for (placement = 0; placement <= PAGESUM_PLACEMENT_POOL; placement++)
            read_through(method, placement, argv[1]);
    options_grow_and_errors_are_named(argv[1]);
    files_change_under_a_source(argv[1]);
    return 0;
}
