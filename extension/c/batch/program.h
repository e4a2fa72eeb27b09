/* What the batch node computes for an Agg node, and how it does that for each of its scans. */
#ifndef PAGESUM_BATCH_PROGRAM_H
#define PAGESUM_BATCH_PROGRAM_H

#include "translate.h"
#include "types.h"

typedef struct AggregateOutput {
    int state;
    PagesumResultForm form;
    PagesumStatistic statistic;
} AggregateOutput;

/* The node's rows have the keys, and then the aggregates. */
typedef struct Aggregation {
    PagesumShape shape;
    /* For each key, its Var in the Agg node's input. */
    List *keys;
    /* For each state, the first Aggref that uses it. */
    List *states;
    AggregateOutput *outputs;
    /* Whether the server sorts all rows before it evaluates the first argument. */
    bool is_sorted;
} Aggregation;

/* An aggregate's input, in terms of one scan's attributes. */
typedef struct Input {
    Expr *filter, *argument;
    /* The column of a filter that the server evaluates, or UNTRANSLATED. */
    int filter_column;
} Input;

typedef struct Program {
    Translation translation;
    PagesumIndexes filters, arguments, keys;
    /* The scan's filters from the first that has no translation on. */
    List *server_filters;
    Input *inputs;
    /* For each output of the scan, its column if it is computed, or UNTRANSLATED. */
    int *output_columns;
    bool has_computed_outputs, has_computed_columns;
} Program;

/* `columns` is a target list of keys and Aggrefs. Returns false if we cannot compute them. */
bool describe_aggregation(const Agg *agg, List *columns, Aggregation *aggregation);
/* An expression over the Agg node's input, in terms of a scan. */
Expr *in_terms_of(Expr *expression, const Plan *scan);
/* NULL if the scan has no program. With no context, the program is only a trial. */
Program *make_program(const Aggregation *aggregation, const Plan *scan, ExprContext *context);

#endif
