/* Checks one relation: cc check_file.c $(pkg-config --cflags --libs pagesum) */
#include <pagesum.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    pagesum_engine *engine = NULL;
    pagesum_source *source = NULL;
    pagesum_stream *stream = NULL;
    pagesum_source_options options;
    const pagesum_page *page;
    uint32_t pages = 0, bad = 0;
    int code;

    if (argc != 2) {
        fprintf(stderr, "usage: check_file FIRST_SEGMENT\n");
        return 2;
    }
    PAGESUM_INIT(options);
    options.relation = 1;
    code = pagesum_engine_new(NULL, &engine);
    if (code == PAGESUM_OK)
        code = pagesum_source_open(argv[1], &options, &source);
    if (code == PAGESUM_OK)
        code = pagesum_source_pages(source, &pages);
    if (code == PAGESUM_OK)
        code = pagesum_stream_open_range(engine, source, 0, pages, NULL, &stream);
    if (code == PAGESUM_OK) {
        while ((code = pagesum_stream_next(stream, &page)), page != NULL) {
            if (code != PAGESUM_OK) {
                puts(pagesum_last_error());
                bad++;
            }
        }
    }
    if (code == PAGESUM_END)
        printf("%lu pages, %lu bad\n", (unsigned long)pages, (unsigned long)bad);
    else
        fprintf(stderr, "%s\n", pagesum_last_error());

    pagesum_stream_free(stream);
    pagesum_source_free(source);
    pagesum_engine_free(engine);
    return code != PAGESUM_END ? 2 : bad > 0;
}
