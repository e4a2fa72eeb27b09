/*
 * The calls between the two halves. Each type has its twin in ../src, which names it.
 *
 * No call here raises an error. Bytes must be valid for the length of the call.
 */
#ifndef PAGESUM_LIBRARY_H
#define PAGESUM_LIBRARY_H

#include <signal.h>

typedef enum PagesumStatus {
    PAGESUM_DONE,
    PAGESUM_OVERFLOW,
    PAGESUM_DECLINED,
    PAGESUM_OUT_OF_MEMORY,
    PAGESUM_PANICKED
} PagesumStatus;

typedef struct PagesumBytes {
    const char *start;
    size_t len;
} PagesumBytes;

/* Expressions */

#define PAGESUM_MAX_NODES 49
#define PAGESUM_MAX_LEAVES ((PAGESUM_MAX_NODES + 1) / 2)
#define PAGESUM_MAX_CONSTANT_LEN 38

typedef enum PagesumOperation {
    PAGESUM_ARGUMENT,
    PAGESUM_INTEGER,
    PAGESUM_CONSTANT,
    PAGESUM_ADD,
    PAGESUM_SUBTRACT,
    PAGESUM_MULTIPLY,
    PAGESUM_DIVIDE,
    PAGESUM_MODULO,
    PAGESUM_DIV_TRUNC,
    PAGESUM_SQRT,
    PAGESUM_NEGATE,
    PAGESUM_ABS,
    PAGESUM_CEIL,
    PAGESUM_FLOOR,
    PAGESUM_ROUND,
    PAGESUM_TRUNC,
    PAGESUM_APPLY_TYPMOD
} PagesumOperation;

typedef struct PagesumNode {
    uint8 operation;
    uint8 left;
    uint8 right;
    int32 parameter;
    uint32 arguments;
} PagesumNode;

/* Only the start of a program: pagesum_program_size() is the room that it needs. */
typedef struct PagesumProgram {
    PagesumNode nodes[PAGESUM_MAX_NODES];
    uint32 count;
} PagesumProgram;

typedef union PagesumArgument {
    PagesumBytes numeric;
    int64 integer;
} PagesumArgument;

/* `nulls` has a bit for each NULL. Every other argument must be set, as the program will read it. */
typedef struct PagesumCall {
    PagesumProgram *program;
    PagesumArgument *arguments;
    uint32 nulls;
} PagesumCall;

size_t pagesum_program_size(void);
PagesumStatus pagesum_program_parse(PagesumBytes text, size_t arguments, PagesumProgram *program);
/* A result is a varlena in the current context, or a null pointer for NULL. */
PagesumStatus pagesum_program_run(PagesumCall *call, void **result);
/*
 * Leaves a result that is not NULL in the program, and then sets `is_kept`. The result may be used
 * until the context is reset.
 */
PagesumStatus pagesum_program_keep(PagesumCall *call, MemoryContext context, bool *is_kept);

/* Aggregates */

typedef enum PagesumStatistic {
    PAGESUM_SUM,
    PAGESUM_AVG,
    PAGESUM_VAR_SAMP,
    PAGESUM_VAR_POP,
    PAGESUM_STDDEV_SAMP,
    PAGESUM_STDDEV_POP
} PagesumStatistic;

/*
 * Makes the state in the context if it is null, and applies the bytes if there are any. Any other
 * state must come from the same accumulator and context.
 */
typedef PagesumStatus PagesumChange(void **state, MemoryContext context, const PagesumBytes *bytes);

typedef struct PagesumAccumulator {
    PagesumChange *add;
    PagesumChange *remove;
    /* This takes a state in the server's format, which is what `serialize` gives. */
    PagesumChange *merge;
    /* Adds what a program gives. If that is declined, nothing has been added. */
    PagesumStatus (*add_result)(void **state, MemoryContext context, PagesumCall *call);
    /* Adds the result that pagesum_program_keep has left in the program. */
    PagesumStatus (*add_kept)(void **state, MemoryContext context, const PagesumProgram *program);
    PagesumStatus (*serialize)(const void *state, void **result);
    PagesumStatus (*finish)(const void *state, PagesumStatistic statistic, void **result);
} PagesumAccumulator;

extern const PagesumAccumulator pagesum_sums, pagesum_squares;

/* Pages and kernels */

#define PAGESUM_BATCH_PAGES 32

typedef struct PagesumVerdict {
    bool is_sound;
    bool has_bad_header;
    uint16 stored;
    uint16 computed;
} PagesumVerdict;

typedef struct PagesumKernel {
    PagesumBytes name;
    PagesumBytes compiler;
    PagesumBytes flags;
    bool is_chosen;
    bool is_available;
} PagesumKernel;

PagesumStatus pagesum_judge_pages(PagesumBytes pages, size_t page_size, uint32 first_block,
                                  PagesumVerdict (*verdicts)[PAGESUM_BATCH_PAGES]);
/* Declines past the last one. */
PagesumStatus pagesum_describe_kernel(size_t index, PagesumKernel *kernel);

/* What Rust calls in turn: host.c. */

void *pagesum_host_allocate(MemoryContext context, size_t size);
void pagesum_host_free(void *memory);
void *pagesum_host_varlena(const char *bytes, size_t len);
extern volatile sig_atomic_t *const pagesum_host_stop_flags[2];

#endif
