/* queue SCRATCH_FILE */
#define _POSIX_C_SOURCE 200112L
#include <pagesum.h>
#include <poll.h>

#include "expect.h"

#define COUNT 64
#define DAMAGED 9

static unsigned char pages[COUNT * 8192];

/* An event loop over two sources, with one request past the end. */
static void read_all(pagesum_engine *engine, pagesum_source **sources, uint32_t flags, pagesum_stats *stats)
{
    pagesum_queue *queue;
    const pagesum_page *page;
    struct pollfd watched = {-1, POLLIN, 0};
    char seen[COUNT + 1] = {0};
    void *memory;
    unsigned char *frames;
    uint32_t block, answers = 0;
    int code = PAGESUM_PENDING, framed = (flags & PAGESUM_QUEUE_FRAMES) != 0;

    EXPECT(posix_memalign(&memory, 4096, (COUNT + 1) * 8192) == 0);
    frames = (unsigned char *)memset(memory, 0, (COUNT + 1) * 8192);
    EXPECT(pagesum_queue_open(engine, flags, NULL, &queue) == PAGESUM_OK);
    EXPECT(pagesum_queue_next(queue, -1, &page) == PAGESUM_END && page == NULL);
    EXPECT(pagesum_queue_descriptor(queue, &watched.fd) == PAGESUM_OK && poll(&watched, 1, 0) == 0);
    code = pagesum_queue_submit(queue, sources[0], 0, framed ? NULL : frames, 0);
    EXPECT(code == (framed ? PAGESUM_ERROR_NULL : PAGESUM_ERROR_OPTION));
    for (block = 0; block <= COUNT; block++) {
        void *frame = framed ? frames + (COUNT - block) * 8192 : NULL;
        EXPECT(pagesum_queue_submit(queue, sources[block / 5 % 2], block, frame, 1000 + block) == 0);
    }

    for (code = PAGESUM_PENDING; code != PAGESUM_END;) {
        EXPECT(code != PAGESUM_PENDING || poll(&watched, 1, 60000) == 1);
        code = pagesum_queue_next(queue, 0, &page);
        if (page == NULL) {
            EXPECT(code == PAGESUM_PENDING || code == PAGESUM_END);
            continue;
        }
        block = page->block;
        EXPECT(block <= COUNT && !seen[block]++ && page->value == 1000 + block);
        EXPECT(block == answers++ || (flags & PAGESUM_QUEUE_AS_COMPLETED));
        EXPECT(code == (block == COUNT ? PAGESUM_ERROR_PAST_END : block == DAMAGED ? PAGESUM_ERROR_BAD_PAGE : 0));
        if (code == PAGESUM_OK) {
            EXPECT(page->verdict == PAGESUM_PAGE_VALID && memcmp(page->data, pages + block * 8192, 8192) == 0);
            EXPECT(!framed || page->data == frames + (COUNT - block) * 8192);
        }
    }
    EXPECT(answers == COUNT + 1);
    PAGESUM_INIT(*stats);
    EXPECT(pagesum_queue_stats(queue, stats) == PAGESUM_OK && stats->pages_read == COUNT + 1);

    /* Frames are the caller's again once the queue is freed. */
    for (block = 0; block < COUNT; block += 2)
        EXPECT(pagesum_queue_submit(queue, sources[1], block, framed ? frames + block * 8192 : NULL, 0) == 0);
    EXPECT(pagesum_queue_start(queue) == PAGESUM_OK && pagesum_queue_next(queue, 60000, &page) == PAGESUM_OK);
    pagesum_queue_free(queue);
    free(memory);
}

int main(int argc, char **argv)
{
    pagesum_engine_options options;
    pagesum_source_options direct;
    pagesum_source *sources[2];
    pagesum_engine *engine;
    pagesum_queue *queue;
    pagesum_stats stats;
    uint32_t flags;
    FILE *file;

    EXPECT(argc == 2 && (file = fopen(argv[1], "wb")) != NULL);
    make_pages(pages, 8192, COUNT);
    EXPECT(pagesum_stamp_pages(pages, 8192, COUNT, 0) == PAGESUM_OK);
    pages[DAMAGED * 8192 + 4000] ^= 1;
    EXPECT(fwrite(pages, sizeof pages, 1, file) == 1 && fclose(file) == 0);
    PAGESUM_INIT(direct);
    direct.direct = direct.close_when_idle = 1;
    EXPECT(pagesum_source_open(argv[1], NULL, &sources[0]) == 0 && pagesum_source_open(argv[1], &direct, &sources[1]) == 0);

    PAGESUM_INIT(options);
    options.descriptors = 8;
    for (options.method = 0; options.method <= PAGESUM_METHOD_IO_URING; options.method++) {
        options.strict = options.method == PAGESUM_METHOD_WORKER;
        options.placement = options.strict ? PAGESUM_PLACEMENT_POOL : PAGESUM_PLACEMENT_AUTO;
        EXPECT(pagesum_engine_new(&options, &engine) == PAGESUM_OK);
        for (flags = 0; flags <= (PAGESUM_QUEUE_AS_COMPLETED | PAGESUM_QUEUE_FRAMES); flags++) {
            read_all(engine, sources, flags, &stats);
            EXPECT(!options.strict || (stats.reads_sync == 0 && stats.pages_verified_in_pool == COUNT));
        }
        EXPECT(pagesum_queue_open(engine, flags, NULL, &queue) == PAGESUM_ERROR_OPTION && queue == NULL);
        pagesum_engine_free(engine);
    }
    pagesum_source_free(sources[0]);
    pagesum_source_free(sources[1]);
    return 0;
}
