/*
 * The calls of the batch node into the Rust half. Each type has its twin in ../../src/batch.
 *
 * No call raises an error. PAGESUM_DECLINED means that the query is being cancelled, or that the
 * server must look at the rows: one of them is an error, or has a value that we cannot read.
 */
#ifndef PAGESUM_BATCH_CALLS_H
#define PAGESUM_BATCH_CALLS_H

#include "access/htup.h"

#include "../library.h"

#define PAGESUM_BATCH_ROWS 1024
#define PAGESUM_MAX_KEYS 32

#define PAGESUM_ARRAY(type)                                                                        \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

typedef PAGESUM_ARRAY(uint16) PagesumIndexes;

typedef enum PagesumType {
    PAGESUM_OTHER,
    PAGESUM_BOOL,
    PAGESUM_INT2,
    PAGESUM_INT4,
    PAGESUM_INT8,
    PAGESUM_NUMERIC,
    PAGESUM_TEXT,
    PAGESUM_PADDED_TEXT
} PagesumType;

typedef enum PagesumKind {
    PAGESUM_KIND_COLUMN,
    PAGESUM_KIND_CONSTANT,
    PAGESUM_KIND_UNKNOWN,
    PAGESUM_KIND_ARITHMETIC,
    PAGESUM_KIND_MIDNIGHT,
    PAGESUM_KIND_COMPARE,
    PAGESUM_KIND_IN,
    PAGESUM_KIND_IS_NULL,
    PAGESUM_KIND_NOT,
    PAGESUM_KIND_AND,
    PAGESUM_KIND_OR,
    PAGESUM_KIND_CASE,
    PAGESUM_KIND_COALESCE
} PagesumKind;

enum { PAGESUM_LESS = 1, PAGESUM_EQUAL = 2, PAGESUM_GREATER = 4 };

typedef enum PagesumStateKind {
    PAGESUM_COUNT,
    PAGESUM_SUMS,
    PAGESUM_SQUARES,
    PAGESUM_LEAST,
    PAGESUM_GREATEST
} PagesumStateKind;

typedef enum PagesumResultForm {
    PAGESUM_AS_NUMERIC,
    PAGESUM_AS_INTEGER,
    PAGESUM_AS_COUNT,
    PAGESUM_SERIALIZED,
    PAGESUM_SERIALIZED_INTEGERS
} PagesumResultForm;

typedef struct PagesumKey {
    uint8 type;
    bool is_compared;
} PagesumKey;

typedef struct PagesumShape {
    /* Those that are compared come first. */
    PAGESUM_ARRAY(PagesumKey) keys;
    PAGESUM_ARRAY(uint8) states;
    size_t memory_limit;
    bool checks_leftovers;
} PagesumShape;

typedef struct PagesumExpression {
    /* They are not toasted, and last until the next program is compiled. */
    PAGESUM_ARRAY(NullableDatum) constants;
    int32 parameter;
    uint16 attributes;
    uint16 operands[3];
    uint8 kind, operation, type, constant_type;
} PagesumExpression;

typedef struct PagesumAttribute {
    NullableDatum missing;
    int16 length;
    uint16 alignment;
    int16 column;
} PagesumAttribute;

typedef struct PagesumColumn {
    Datum values[PAGESUM_BATCH_ROWS];
    bool nulls[PAGESUM_BATCH_ROWS];
    uint8 type;
    bool has_nulls;
    bool needs_bytes;
} PagesumColumn;

/* The program for one table, and the current batch of its tuples. */
typedef struct PagesumScan {
    PAGESUM_ARRAY(PagesumExpression) expressions;
    /* Expressions for the filters and for each state, and a column for each key. */
    PagesumIndexes filters, arguments, keys;
    PAGESUM_ARRAY(PagesumAttribute) attributes;
    PAGESUM_ARRAY(PagesumColumn) columns;
    /* Their pages stay pinned from pagesum_batch_filter until the last row has been added. */
    PAGESUM_ARRAY(HeapTupleHeader) tuples;
} PagesumScan;

typedef struct PagesumMask {
    uint64 words[PAGESUM_BATCH_ROWS / 64];
} PagesumMask;

typedef struct PagesumOutcome {
    uint16 selection[PAGESUM_BATCH_ROWS];
    size_t selected;
    PagesumMask undecided, slow, leftovers;
} PagesumOutcome;

typedef struct PagesumBatch PagesumBatch;

/* `*batch` must be null. If it is set, it must be freed, whatever the status. */
PagesumStatus pagesum_batch_create(const PagesumShape *shape, PagesumBatch **batch);
void pagesum_batch_free(PagesumBatch *batch);
PagesumStatus pagesum_batch_compile(PagesumBatch *batch, const PagesumScan *scan);

/* Each batch goes through these three. A selected row may be deformed once, and then added once. */
PagesumStatus pagesum_batch_filter(PagesumBatch *batch, const PagesumScan *scan,
                                   PagesumOutcome *outcome);
PagesumStatus pagesum_batch_deform(PagesumBatch *batch, const PagesumScan *scan,
                                   PagesumIndexes rows, bool *has_toasted);
PagesumStatus pagesum_batch_add(PagesumBatch *batch, const PagesumScan *scan, PagesumIndexes rows,
                                PagesumOutcome *outcome);

size_t pagesum_batch_groups(const PagesumBatch *batch);
size_t pagesum_batch_memory(const PagesumBatch *batch);
/* A varlena is allocated in the current context. */
PagesumStatus pagesum_batch_key(const PagesumBatch *batch, size_t group, size_t key,
                                NullableDatum *value);
PagesumStatus pagesum_batch_result(const PagesumBatch *batch, size_t group, size_t state,
                                   PagesumResultForm form, PagesumStatistic statistic,
                                   NullableDatum *value);

#endif
