/*
 * libpagesum: PostgreSQL's page checksum, streams of verified pages, NUMERIC and decimal columns.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Errors. A function that returns int gives 0 (PAGESUM_OK) or a negative PAGESUM_ERROR_ code,
 * unless it says otherwise. NULL is an error wherever it is not given a meaning.
 *
 * Ownership. A handle that comes back through an `out` parameter is the caller's, to be passed once
 * to its _free function, which also takes NULL. On an error, *out is NULL. Strings that the library
 * returns are its own. It keeps no pointer of the caller's, except a stream's callback and context,
 * and a queue's frames. An output must not overlap an input.
 *
 * Threads. Every function may be called on any thread. Engines, sources and numbers may be used by
 * many threads at once; a stream, a queue or an accumulator by one at a time. Engines, streams,
 * queues and their pages do not survive fork(): the child must neither use nor free them, and makes
 * its own. It may use the parent's sources.
 *
 * The engine's threads take the signal mask of the thread whose call starts them.
 *
 * Floating point. Results do not depend on the caller's floating-point environment. A program may
 * change the rounding mode, enable traps, or flush subnormal numbers to zero, as -ffast-math does.
 * Its settings are unchanged when a function returns.
 *
 * Growth. Codes and functions never change, and structs only gain fields at their end. A struct of
 * the caller's begins with its size: start it with PAGESUM_INIT. A field left 0 takes its default.
 */
#ifndef PAGESUM_H
#define PAGESUM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PAGESUM_VERSION "0.1.0"

/* pagesum_stream_options options; PAGESUM_INIT(options); options.depth = 32; */
#define PAGESUM_INIT(object) \
    do { \
        size_t pagesum_index_; \
        for (pagesum_index_ = 0; pagesum_index_ < sizeof(object); pagesum_index_++) \
            ((unsigned char *)&(object))[pagesum_index_] = 0; \
        (object).size = sizeof(object); \
    } while (0)

/* ---- Results ---- */

#define PAGESUM_OK 0
#define PAGESUM_END 1 /* Only from pagesum_stream_next and pagesum_queue_next. */
#define PAGESUM_PENDING 2 /* Only from pagesum_queue_next. */
#define PAGESUM_ERROR_NULL (-1)
#define PAGESUM_ERROR_PAGE_SIZE (-2)
#define PAGESUM_ERROR_OVERFLOW (-3)
#define PAGESUM_ERROR_OPTION (-4)
#define PAGESUM_ERROR_BUFFER_TOO_SMALL (-5)
#define PAGESUM_ERROR_INTERNAL (-6) /* A bug of ours. Free the handles involved. */
#define PAGESUM_ERROR_OPEN (-20)
#define PAGESUM_ERROR_DIRECT_REFUSED (-21)
#define PAGESUM_ERROR_NO_IO_URING (-22)
#define PAGESUM_ERROR_RESOURCES (-23)
#define PAGESUM_ERROR_READ (-24)
#define PAGESUM_ERROR_PAST_END (-25)
#define PAGESUM_ERROR_BAD_PAGE (-26)
#define PAGESUM_ERROR_FRAME_LOST (-27)
#define PAGESUM_ERROR_CHANGING (-28) /* The page is being written to, and could not be verified. */
#define PAGESUM_ERROR_NUMERIC_TEXT (-40)
#define PAGESUM_ERROR_NUMERIC_BINARY (-41)
#define PAGESUM_ERROR_NUMERIC_TRUNCATED (-42)
#define PAGESUM_ERROR_NUMERIC_RANGE (-43)
#define PAGESUM_ERROR_DIVISION_BY_ZERO (-44)
#define PAGESUM_ERROR_NEGATIVE_ROOT (-45)
#define PAGESUM_ERROR_TYPMOD (-46)
#define PAGESUM_ERROR_INEXACT (-47)
#define PAGESUM_ERROR_NOT_FINITE (-48)
#define PAGESUM_ERROR_COLUMN (-49)
#define PAGESUM_ERROR_NULL_ROW (-50)
#define PAGESUM_ERROR_TOO_LONG (-51)
#define PAGESUM_ERROR_LOGARITHM (-52)
#define PAGESUM_ERROR_POWER (-53)
#define PAGESUM_ERROR_BUCKETS (-54)
#define PAGESUM_ERROR_SORT_KEY (-55)
#define PAGESUM_ERROR_STATE (-56)
#define PAGESUM_ERROR_UNKNOWN_VERSION (-57)
#define PAGESUM_ERROR_NO_SUCH_ROW (-58)

/* What a code means. Never NULL. */
const char *pagesum_strerror(int code);

/* The SQLSTATE that PostgreSQL gives for a NUMERIC error; "00000" for no error, else "XX000". */
const char *pagesum_sqlstate(int code);

/*
 * The message of the last call that failed on this thread, or "" if none has. Every function that
 * fails sets it, and adds what is known of the cause, such as the file's name and the system's
 * reason, or the row. A call that succeeds does not change it. The text is overwritten by the next
 * failure on the thread. It has at most 1023 bytes: the middle of a longer message is omitted.
 */
const char *pagesum_last_error(void);

/* The version of the library that is running. */
const char *pagesum_version(void);

/* The kernel chosen for this processor, such as "c-avx2". */
const char *pagesum_kernel(void);

/* What made this build slower than it should be: one line for each index from 0, and then NULL. */
const char *pagesum_build_warning(size_t index);

/*
 * ---- Checksums ----
 *
 * These start no thread and allocate nothing. Pages may have any alignment. `page_size` is 1024,
 * 2048, 4096, 8192, 16384 or 32768. A block number counts from the start of the relation's fork,
 * not of the segment file. Batches are adjacent pages, and are faster than single calls.
 */

/* Verdicts. */
#define PAGESUM_PAGE_UNCHECKED 0
#define PAGESUM_PAGE_VALID 1
#define PAGESUM_PAGE_NEW 2 /* All zeros. */
#define PAGESUM_PAGE_CHECKSUM_MISMATCH 3
#define PAGESUM_PAGE_BAD_HEADER 4

/* Whether the server would accept a page with this verdict. False for an error code. */
#define PAGESUM_IS_SOUND(verdict) ((unsigned)(verdict) - 1u < 2u)

/* What to test. */
#define PAGESUM_CHECK_FULL 0
#define PAGESUM_CHECK_CHECKSUM_ONLY 1 /* For encrypted pages. */
#define PAGESUM_CHECK_HEADER_ONLY 2   /* For clusters without checksums. */
#define PAGESUM_CHECK_NONE 3          /* Only for streams. */

/* The checksum of an 8 KiB page; 0, which no checksum is, for NULL. */
uint16_t pagesum_checksum_page(const void *page, uint32_t block);

/* Writes `count` checksums to `out`. */
int pagesum_checksum_pages(const void *pages, size_t page_size, size_t count, uint32_t first_block,
                           uint16_t *out);

/* The verdict on an 8 KiB page, which is positive, or an error code. */
int pagesum_verify_page(const void *page, uint32_t block);

/* Writes `count` verdicts to `verdicts`. A damaged page is no error: look at each verdict. */
int pagesum_verify_pages(const void *pages, size_t page_size, size_t count, uint32_t first_block,
                         uint32_t check, uint8_t *verdicts);

/* Stores the checksum in an 8 KiB page. An all-zero page stays as it is. */
int pagesum_stamp_page(void *page, uint32_t block);

/* The same for a batch. */
int pagesum_stamp_pages(void *pages, size_t page_size, size_t count, uint32_t first_block);

/*
 * ---- Streams ----
 *
 * An engine holds the threads and buffers, a source is a file or a relation, and a stream reads
 * the blocks that it is asked for, ahead of their use. A stream keeps its engine and source alive,
 * so handles may be freed in any order. NULL options mean the defaults.
 *
 * In requests and answers, block 0 is the source's first page. The `first_block` of the source's
 * options is added only to verify the checksum.
 */

typedef struct pagesum_engine pagesum_engine;
typedef struct pagesum_source pagesum_source;
typedef struct pagesum_stream pagesum_stream;
typedef struct pagesum_queue pagesum_queue;

/* Who reads. */
#define PAGESUM_METHOD_AUTO 0
#define PAGESUM_METHOD_SYNC 1
#define PAGESUM_METHOD_WORKER 2
#define PAGESUM_METHOD_IO_URING 3

/* Who verifies. WORKER goes only with the methods WORKER and AUTO. */
#define PAGESUM_PLACEMENT_AUTO 0
#define PAGESUM_PLACEMENT_BACKEND 1
#define PAGESUM_PLACEMENT_WORKER 2
#define PAGESUM_PLACEMENT_POOL 3

/* What becomes of a page that was read and is not sound. */
#define PAGESUM_BAD_PAGE_FAIL 0
#define PAGESUM_BAD_PAGE_REPORT 1
#define PAGESUM_BAD_PAGE_ZERO 2

/* For recheck_ms: no page is read again. Use it only for files that nothing can write to. */
#define PAGESUM_RECHECK_NEVER 4294967295

typedef struct pagesum_engine_options {
    uint32_t size;
    uint32_t method;
    uint32_t placement;
    uint32_t min_workers; /* Default 1. */
    uint32_t max_workers; /* Default 32. */
    uint32_t queue_size;  /* Default 64. */
    uint32_t cores;       /* How many it may keep busy. Default: all. */
    uint32_t strict;      /* Not 0: work stays where method and placement say, idle core or not. */
    uint32_t descriptors; /* For files, rings and queues. Default: a quarter of the limit, up to 1024. */
} pagesum_engine_options;

typedef struct pagesum_source_options {
    uint32_t size;
    uint32_t page_size;     /* Default 8192. */
    uint32_t direct;        /* Not 0: read past the system's cache. */
    uint32_t relation;      /* Not 0: blocks go on through PATH.1, PATH.2 and so on. */
    uint32_t first_block;   /* For one file: the block number of its first page in the relation. */
    uint32_t segment_pages; /* For a relation. Default: as many as make 1 GiB. */
    uint32_t close_when_idle; /* Not 0: it holds no descriptor, and engines open it as they need. */
    uint32_t read_once;     /* Not 0: pages that were not in the system's cache are not left there. */
} pagesum_source_options;

typedef struct pagesum_stream_options {
    uint32_t size;
    uint32_t check;
    uint32_t bad_page;
    uint32_t depth;         /* The most reads in flight. Default 16. */
    uint32_t combine_bytes; /* The largest read. Default 256 KiB. */
    uint32_t memory_bytes;  /* Default 8 MiB. */
    uint32_t recheck_ms;    /* How long a page that fails verification is read again. Default 200. */
} pagesum_stream_options;

/* One answer. It and its data are the stream's, and good until the next call on the stream. */
typedef struct pagesum_page {
    const void *data; /* NULL with an error. */
    uint64_t value;   /* The caller's, from the request. */
    uint32_t block;
    uint32_t verdict;
} pagesum_page;

typedef struct pagesum_stats {
    uint32_t size;
    uint32_t max_depth;
    uint64_t reads_sync;
    uint64_t reads_worker;
    uint64_t reads_io_uring;
    uint64_t pages_read;
    uint64_t pages_verified_in_backend;
    uint64_t pages_verified_in_worker;
    uint64_t pages_verified_in_pool;
    uint64_t io_wait_ns;
    uint64_t verify_ns;
    uint64_t overflows;
} pagesum_stats;

/*
 * Gives the next request: sets *block and, if it likes, *value, and returns 1; or returns 0 at the
 * end, and is not called again. Anything but 0 counts as 1, so it must return 0 on a failure too.
 * It runs inside pagesum_stream_next, on that thread, many requests ahead of the answers. It must
 * not use the stream, throw or longjmp.
 */
typedef int (*pagesum_next_block)(void *context, uint32_t *block, uint64_t *value);

int pagesum_engine_new(const pagesum_engine_options *options, pagesum_engine **out);
void pagesum_engine_free(pagesum_engine *engine);

int pagesum_source_open(const char *path, const pagesum_source_options *options,
                        pagesum_source **out);
void pagesum_source_free(pagesum_source *source);

/*
 * A source follows its path: within one second after a file is replaced, requests get the new
 * file's pages. This call makes that take effect immediately, for all later requests and for the
 * number of pages. It returns PAGESUM_ERROR_OPEN if the first file is missing.
 */
int pagesum_source_refresh(const pagesum_source *source);

/* Its number of pages, which is at most one second old. A last page that is cut short counts. */
int pagesum_source_pages(const pagesum_source *source, uint32_t *pages);

/* A stream of the blocks that `next` names, in any order. `context` may be NULL. */
int pagesum_stream_open(const pagesum_engine *engine, const pagesum_source *source,
                        pagesum_next_block next, void *context,
                        const pagesum_stream_options *options, pagesum_stream **out);

/* A stream of `count` adjacent blocks. */
int pagesum_stream_open_range(const pagesum_engine *engine, const pagesum_source *source,
                              uint32_t first_block, uint32_t count,
                              const pagesum_stream_options *options, pagesum_stream **out);

/*
 * Answers the next request. PAGESUM_OK: *page is the page. PAGESUM_ERROR_READ, _PAST_END, _BAD_PAGE
 * or _CHANGING: *page says which request failed, and the stream goes on with the next.
 * PAGESUM_END or any other error: *page is NULL.
 */
int pagesum_stream_next(pagesum_stream *stream, const pagesum_page **page);

/* Fills `stats`, which has been through PAGESUM_INIT. */
int pagesum_stream_stats(const pagesum_stream *stream, pagesum_stats *stats);

/* May be called at any moment, with reads in flight too. */
void pagesum_stream_free(pagesum_stream *stream);

/*
 * A queue takes requests for any sources as they arise, and an answer never waits for a later one.
 * With no flags, answers come in the order of the requests, and their data is the queue's.
 */
#define PAGESUM_QUEUE_AS_COMPLETED 1 /* Answers come as their reads complete. */
#define PAGESUM_QUEUE_FRAMES 2       /* Pages are read and verified in the caller's memory. */

int pagesum_queue_open(const pagesum_engine *engine, uint32_t flags,
                       const pagesum_stream_options *options, pagesum_queue **out);

/*
 * Asks for a page. Its read begins in pagesum_queue_next or _start, so that adjacent requests become
 * one read. `frame` is NULL unless the queue has PAGESUM_QUEUE_FRAMES. Then it has the size of the
 * source's pages, is aligned for direct reads if it has those (4096 will do), and must be left alone
 * until its answer has been returned or the queue is freed.
 */
int pagesum_queue_submit(pagesum_queue *queue, const pagesum_source *source, uint32_t block,
                         void *frame, uint64_t value);

/* Begins the reads that were submitted, as far as the depth allows, and waits for none. */
int pagesum_queue_start(pagesum_queue *queue);

/*
 * The next answer, as from pagesum_stream_next. It waits for up to `timeout_ms`: not at all if that
 * is 0, and without limit if it is negative. PAGESUM_PENDING: there is no answer yet. PAGESUM_END:
 * every request has had its answer; more may be submitted. PAGESUM_ERROR_FRAME_LOST: as
 * PAGESUM_ERROR_READ, but a ring broke and never finished the read, so the frame must never be used
 * or freed. Under a strict PAGESUM_METHOD_SYNC it reads in place, whatever the time-out.
 */
int pagesum_queue_next(pagesum_queue *queue, int timeout_ms, const pagesum_page **page);

/*
 * A descriptor for poll or epoll. When it is readable, call pagesum_queue_next with a time-out of 0
 * until that returns PAGESUM_PENDING or PAGESUM_END, which clears it. Do not read or close it.
 * Ask for it before the first request, or this may wait for the reads in flight.
 */
int pagesum_queue_descriptor(pagesum_queue *queue, int *descriptor);

int pagesum_queue_stats(const pagesum_queue *queue, pagesum_stats *stats);

/*
 * May be called at any moment. It waits for the reads into frames that have begun. It cannot report
 * a lost frame: to be safe even from a broken ring, take all answers first.
 */
void pagesum_queue_free(pagesum_queue *queue);

/*
 * ---- NUMERIC ----
 *
 * PostgreSQL 18's results, scales and errors. A number never changes; each operation makes a new one.
 */

typedef struct pagesum_numeric pagesum_numeric;

/* From `length` bytes of text, which need no NUL. */
int pagesum_numeric_parse(const char *text, size_t length, pagesum_numeric **out);

/* From the binary wire format, as PQgetvalue gives it for a binary result. */
int pagesum_numeric_from_wire(const void *bytes, size_t length, pagesum_numeric **out);

/* As a tuple stores it: the bytes after the varlena header, detoasted, in this machine's order. */
int pagesum_numeric_from_disk(const void *bytes, size_t length, pagesum_numeric **out);

void pagesum_numeric_free(pagesum_numeric *number);

/*
 * Write text with a NUL, wire bytes, or tuple bytes. All set *length, which leaves out the NUL, even
 * when they return PAGESUM_ERROR_BUFFER_TOO_SMALL and write nothing. `buffer` may be NULL if
 * `capacity` is 0.
 */
int pagesum_numeric_print(const pagesum_numeric *number, char *buffer, size_t capacity,
                          size_t *length);
int pagesum_numeric_to_wire(const pagesum_numeric *number, void *buffer, size_t capacity,
                            size_t *length);
int pagesum_numeric_to_disk(const pagesum_numeric *number, void *buffer, size_t capacity,
                            size_t *length);

int pagesum_numeric_add(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);
int pagesum_numeric_sub(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);
int pagesum_numeric_mul(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);
int pagesum_numeric_div(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);
int pagesum_numeric_mod(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);

/* SQL's div(a, b). */
int pagesum_numeric_div_trunc(const pagesum_numeric *a, const pagesum_numeric *b,
                              pagesum_numeric **out);

#define PAGESUM_ROUND_HALF_AWAY_FROM_ZERO 0 /* PostgreSQL's. */
#define PAGESUM_ROUND_HALF_EVEN 1
#define PAGESUM_ROUND_TOWARD_ZERO 2
#define PAGESUM_ROUND_AWAY_FROM_ZERO 3
#define PAGESUM_ROUND_FLOOR 4
#define PAGESUM_ROUND_CEILING 5
#define PAGESUM_ROUND_EXACT 6 /* PAGESUM_ERROR_INEXACT rather than lose a digit. */

/*
 * The true quotient, rounded once to `places` after the point, or before it if that is negative. An
 * unknown `rounding` is PAGESUM_ERROR_OPTION.
 */
int pagesum_numeric_div_round(const pagesum_numeric *a, const pagesum_numeric *b, int32_t places,
                              uint32_t rounding, pagesum_numeric **out);

/* The number coefficient / 10^scale. With a scale of 0, this is the cast from bigint. */
int pagesum_numeric_from_int64(int64_t coefficient, int32_t scale, pagesum_numeric **out);

/*
 * The number times 10^scale, rounded to an integer. With a scale of 0 and a rounding of 0, this is the
 * cast to bigint. A result that does not fit is PAGESUM_ERROR_NUMERIC_RANGE, and NaN or an infinity is
 * PAGESUM_ERROR_NOT_FINITE.
 */
int pagesum_numeric_to_int64(const pagesum_numeric *number, int32_t scale, uint32_t rounding,
                             int64_t *coefficient);

/*
 * The first is the server's cast from float8, which keeps 15 significant digits. The second keeps every
 * digit of the binary value. NaN and the infinities carry over.
 */
int pagesum_numeric_from_double(double value, pagesum_numeric **out);
int pagesum_numeric_from_double_exact(double value, pagesum_numeric **out);

/*
 * The nearest double. It is PAGESUM_ERROR_NUMERIC_RANGE if a finite number would become infinite, or a
 * number other than zero would become zero.
 */
int pagesum_numeric_to_double(const pagesum_numeric *number, double *value);

/* The number of digits after the point. For NaN and the infinities, where SQL gives NULL, it is -1. */
int pagesum_numeric_scale(const pagesum_numeric *number, int32_t *scale);

/* Each sets *answer to 1 or 0, except that pagesum_numeric_is_infinite gives -1 for -Infinity. */
int pagesum_numeric_is_nan(const pagesum_numeric *number, int *answer);
int pagesum_numeric_is_infinite(const pagesum_numeric *number, int *answer);
int pagesum_numeric_is_finite(const pagesum_numeric *number, int *answer);

int pagesum_numeric_neg(const pagesum_numeric *number, pagesum_numeric **out);
int pagesum_numeric_abs(const pagesum_numeric *number, pagesum_numeric **out);
int pagesum_numeric_sqrt(const pagesum_numeric *number, pagesum_numeric **out);
int pagesum_numeric_round(const pagesum_numeric *number, int32_t places, pagesum_numeric **out);
int pagesum_numeric_trunc(const pagesum_numeric *number, int32_t places, pagesum_numeric **out);

/*
 * SQL's functions of these names, with its order of arguments. Each gives the true value, correctly
 * rounded at the server's scale.
 */
int pagesum_numeric_exp(const pagesum_numeric *number, pagesum_numeric **out);
int pagesum_numeric_ln(const pagesum_numeric *number, pagesum_numeric **out);
int pagesum_numeric_log10(const pagesum_numeric *number, pagesum_numeric **out);
int pagesum_numeric_log(const pagesum_numeric *base, const pagesum_numeric *number,
                        pagesum_numeric **out);
int pagesum_numeric_power(const pagesum_numeric *base, const pagesum_numeric *exponent,
                          pagesum_numeric **out);
int pagesum_numeric_gcd(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);
int pagesum_numeric_lcm(const pagesum_numeric *a, const pagesum_numeric *b, pagesum_numeric **out);

/* Above 32177 it is PAGESUM_ERROR_NUMERIC_RANGE. So is a negative int64_t, as in the server. */
int pagesum_numeric_factorial(uint64_t n, pagesum_numeric **out);

/* Which of `count` equal buckets from `low` to `high` holds the number: 0 before, count + 1 after. */
int pagesum_numeric_width_bucket(const pagesum_numeric *number, const pagesum_numeric *low,
                                 const pagesum_numeric *high, int32_t count, int32_t *bucket);

/* The least scale that holds the number. For NaN and the infinities, where SQL gives NULL, -1. */
int pagesum_numeric_min_scale(const pagesum_numeric *number, int32_t *scale);

/* SQL's number::numeric(precision, scale). */
int pagesum_numeric_cast(const pagesum_numeric *number, int32_t precision, int32_t scale,
                         pagesum_numeric **out);

/* Sets *order to -1, 0 or 1. NaN equals NaN, and is above all else. */
int pagesum_numeric_cmp(const pagesum_numeric *a, const pagesum_numeric *b, int *order);

/*
 * SQL's hash_numeric and hash_numeric_extended, which shows the same bits as signed integers. Hashes
 * depend on the byte order: these are those of a server with this machine's.
 */
int pagesum_numeric_hash(const pagesum_numeric *number, uint32_t *hash);
int pagesum_numeric_hash_extended(const pagesum_numeric *number, uint64_t seed, uint64_t *hash);

/*
 * A row whose partition key is this number, cast to the column's type, belongs in the hash partition
 * for which hash % MODULUS == REMAINDER. For a key of several columns, start with `row` at 0, and for
 * each that is not null do: row ^= hash + (row << 54) + (row >> 7).
 */
int pagesum_numeric_partition_hash(const pagesum_numeric *number, uint64_t *hash);

/*
 * Writes bytes that memcmp orders as the numbers, on every machine and in every release. The buffer
 * is as for pagesum_numeric_to_wire. Equal numbers have equal keys, whatever their scales. No key is
 * a prefix of another, so keys can be joined, and inverted bit by bit for descending order. None
 * starts with 0x00 or 0xFF. docs/numeric-engines.md has the format.
 */
int pagesum_numeric_to_sort_key(const pagesum_numeric *number, void *buffer, size_t capacity,
                                size_t *length);

/*
 * Reads the key, inverted or not, at the start of `bytes`, and sets *key_length. If that is NULL,
 * nothing may follow the key. The number has the least scale that holds it.
 */
int pagesum_numeric_from_sort_key(const void *bytes, size_t length, size_t *key_length,
                                  pagesum_numeric **out);

/*
 * ---- Decimal columns ----
 *
 * A column is an array of scaled integers, as Arrow and Parquet lay them out: signed, of 32, 64, 128
 * or 256 bits, in this machine's byte order, at any alignment. One of 256 bits has its lower 128
 * first. A bitmap has a bit for each row, the lowest bit of a byte first; in a validity bitmap, 0 is
 * a null. What lies under a null never fails. An array with no elements may be NULL.
 *
 * These functions start no thread and keep no pointer. They allocate nothing for a row, but for the
 * very long ones that docs/column.md names.
 */

typedef struct pagesum_column {
    uint32_t size;
    uint32_t bits;     /* Default 128. */
    int32_t precision; /* Default: the most that the bits hold, which is 9, 18, 38 or 76. */
    int32_t scale;     /* -128 to 127. */
    size_t rows;
    const void *values;
    const uint8_t *validity; /* NULL: no row is null. */
    size_t validity_offset;  /* The bit of the first row. */
    /*
     * Not NULL: every row has this value. Only the functions that say so accept a constant. It has no
     * nulls, so a `validity` that is not NULL is PAGESUM_ERROR_OPTION. The other fields are ignored.
     */
    const pagesum_numeric *constant;
} pagesum_column;

/* A text or a binary value for each row: bytes[starts[row]] up to bytes[ends[row]]. */
typedef struct pagesum_fields {
    uint32_t size;
    uint32_t offset_bits; /* Offsets are int32_t, the default, or with 64 int64_t. */
    size_t rows;
    const void *starts;
    const void *ends; /* NULL: each ends where the next starts, so `starts` has one more, as in Arrow. */
    const void *bytes;
    size_t byte_count;
    const uint8_t *validity;
    size_t validity_offset;
    size_t empty_is_null; /* Not 0: an empty field, or a text of only blanks, is a null. */
} pagesum_fields;

/*
 * Where a result goes. Each row's true value is rounded once to the scale, and must then fit the
 * precision. A row is null, with the value 0, if an input is null there. After an error, some of the
 * output is written and some is not.
 */
typedef struct pagesum_output {
    uint32_t size;
    uint32_t bits;     /* Default 128. */
    int32_t precision; /* Default: any result that the bits hold, as for plain integers. */
    int32_t scale;
    uint32_t rounding;
    uint32_t null_on_error; /* Not 0: a row that has no result is null. It needs `validity`. */
    size_t rows;
    void *values;
    uint8_t *validity; /* (rows + 7) / 8 bytes. NULL: a null is PAGESUM_ERROR_NULL_ROW. */
} pagesum_output;

/* What became of an operation. Every function takes NULL for it. */
typedef struct pagesum_outcome {
    size_t nulls;      /* In the output; 0 after an error. */
    size_t failed_row; /* The first that failed, from 0; SIZE_MAX if none is at fault. */
} pagesum_outcome;

/* From text, the wire format and tuple bytes, as the NUMERIC functions of these names read them. */
int pagesum_column_parse(const pagesum_fields *fields, const pagesum_output *output,
                         pagesum_outcome *outcome);
int pagesum_column_from_wire(const pagesum_fields *fields, const pagesum_output *output,
                             pagesum_outcome *outcome);
int pagesum_column_from_disk(const pagesum_fields *fields, const pagesum_output *output,
                             pagesum_outcome *outcome);

/*
 * The server's cast from float8, which keeps 15 significant digits. With PAGESUM_ROUND_EXACT, a double
 * that needs more digits is an error. There are as many `values` as rows. `validity` may be NULL.
 */
int pagesum_column_from_double(const double *values, const uint8_t *validity, size_t validity_offset,
                               const pagesum_output *output, pagesum_outcome *outcome);

/* The same with each double's exact binary value, which is rounded once to the output's scale. */
int pagesum_column_from_double_exact(const double *values, const uint8_t *validity,
                                     size_t validity_offset, const pagesum_output *output,
                                     pagesum_outcome *outcome);

/* The same values at the output's scale and width. From or to integers, this is the cast. */
int pagesum_column_rescale(const pagesum_column *column, const pagesum_output *output,
                           pagesum_outcome *outcome);

/* Either side may be a constant. */
int pagesum_column_add(const pagesum_column *a, const pagesum_column *b,
                       const pagesum_output *output, pagesum_outcome *outcome);
int pagesum_column_sub(const pagesum_column *a, const pagesum_column *b,
                       const pagesum_output *output, pagesum_outcome *outcome);
int pagesum_column_mul(const pagesum_column *a, const pagesum_column *b,
                       const pagesum_output *output, pagesum_outcome *outcome);
int pagesum_column_div(const pagesum_column *a, const pagesum_column *b,
                       const pagesum_output *output, pagesum_outcome *outcome);
int pagesum_column_mod(const pagesum_column *a, const pagesum_column *b,
                       const pagesum_output *output, pagesum_outcome *outcome);

#define PAGESUM_EQUAL 1
#define PAGESUM_NOT_EQUAL 2
#define PAGESUM_LESS 3
#define PAGESUM_LESS_OR_EQUAL 4
#define PAGESUM_GREATER 5
#define PAGESUM_GREATER_OR_EQUAL 6

/*
 * Writes a bitmap of (rows + 7) / 8 bytes, with a bit set where the comparison holds and neither side
 * is null. `b` may be a constant. `count`, which may be NULL, gets the number of such rows.
 */
int pagesum_column_compare(const pagesum_column *a, uint32_t comparison, const pagesum_column *b,
                           uint8_t *matches, size_t *count);

/*
 * Copies the rows whose bit is set in `keep`, such as the result of a comparison, to the start of
 * `values`, and stores their number in *count. `values` has room for `capacity` rows of the column's
 * width, and must be aligned to the size of a row, or to 16 bytes for 256 bits. If the column has a
 * validity bitmap, that of the result goes to `validity`, which then has (capacity + 7) / 8 bytes.
 * Too small a capacity is PAGESUM_ERROR_COLUMN.
 */
int pagesum_column_filter(const pagesum_column *column, const uint8_t *keep, void *values,
                          uint8_t *validity, size_t capacity, size_t *count);

/* Writes the nearest double to each row, and 0 for a null. */
int pagesum_column_to_double(const pagesum_column *column, double *values);

/*
 * Write each row's text, with no NUL, or its wire bytes, back to back. A null takes no bytes.
 * `offsets` gets one more than there are rows, from 0, of `offset_bits`: 32 or 64. Both set *length
 * and the offsets even when they return PAGESUM_ERROR_BUFFER_TOO_SMALL.
 */
int pagesum_column_print(const pagesum_column *column, uint32_t offset_bits, void *offsets,
                         char *buffer, size_t capacity, size_t *length);
int pagesum_column_to_wire(const pagesum_column *column, uint32_t offset_bits, void *offsets,
                           void *buffer, size_t capacity, size_t *length);

/*
 * ---- Aggregates ----
 *
 * An accumulator has one aggregate's state for each of its groups, which count from 0. The results,
 * and their scales, are PostgreSQL's.
 */

typedef struct pagesum_accumulator pagesum_accumulator;

#define PAGESUM_AGGREGATE_SUM 1
#define PAGESUM_AGGREGATE_AVG 2
#define PAGESUM_AGGREGATE_VAR_SAMP 3
#define PAGESUM_AGGREGATE_VAR_POP 4
#define PAGESUM_AGGREGATE_STDDEV_SAMP 5
#define PAGESUM_AGGREGATE_STDDEV_POP 6
#define PAGESUM_AGGREGATE_MIN 7
#define PAGESUM_AGGREGATE_MAX 8

int pagesum_accumulator_new(uint32_t aggregate, size_t groups, pagesum_accumulator **out);
void pagesum_accumulator_free(pagesum_accumulator *accumulator);

/* Adds empty groups, or drops the last ones. */
int pagesum_accumulator_resize(pagesum_accumulator *accumulator, size_t groups);

/* After an error from any of these three, nothing has been added. */
int pagesum_accumulator_add(pagesum_accumulator *accumulator, size_t group,
                            const pagesum_numeric *number);
int pagesum_accumulator_add_wire(pagesum_accumulator *accumulator, size_t group, const void *bytes,
                                 size_t length);

/* Adds each row that is not null to group `groups[row]`; or with NULL for those, to group 0. */
int pagesum_accumulator_add_column(pagesum_accumulator *accumulator, const pagesum_column *column,
                                   const uint32_t *groups);

/*
 * Remove a row that was added, with the same scale, as when it leaves a window. The results are then
 * those of the remaining rows. PAGESUM_ERROR_NO_SUCH_ROW is for a row that cannot have been added;
 * not every such row is noticed. After an error nothing has changed. Not for MIN and MAX.
 */
int pagesum_accumulator_remove(pagesum_accumulator *accumulator, size_t group,
                               const pagesum_numeric *number);
int pagesum_accumulator_remove_wire(pagesum_accumulator *accumulator, size_t group, const void *bytes,
                                    size_t length);

/*
 * Writes a group's state, for any machine and any later release. The buffer is as for
 * pagesum_numeric_to_wire. Not for MIN and MAX, whose state is their result.
 */
int pagesum_accumulator_serialize(const pagesum_accumulator *accumulator, size_t group, void *buffer,
                                  size_t capacity, size_t *length);

/*
 * Replaces a group with a state. SUM and AVG read each other's, and so do the variances and
 * deviations. Any bytes are safe to pass, and after an error nothing has changed.
 */
int pagesum_accumulator_restore(pagesum_accumulator *accumulator, size_t group, const void *bytes,
                                size_t length);

/*
 * Adds the rows of a group of another accumulator, which was made for the same aggregate. More than
 * 2^63 rows, which a restored state may claim, are PAGESUM_ERROR_NUMERIC_RANGE.
 */
int pagesum_accumulator_merge(pagesum_accumulator *accumulator, size_t group,
                              const pagesum_accumulator *other, size_t other_group);

/* The rows so far. MIN and MAX do not count them. */
int pagesum_accumulator_count(const pagesum_accumulator *accumulator, size_t group, uint64_t *count);

/*
 * Where SQL gives NULL, it returns PAGESUM_OK and *out is NULL. The state for SUM or AVG gives both
 * of them, and that for a variance or a deviation gives all six.
 */
int pagesum_accumulator_result(const pagesum_accumulator *accumulator, size_t group,
                               uint32_t aggregate, pagesum_numeric **out);

#ifdef __cplusplus
}
#endif

#endif
