/* Translates the expressions of a scan into those that the Rust half evaluates. */
#ifndef PAGESUM_BATCH_TRANSLATE_H
#define PAGESUM_BATCH_TRANSLATE_H

#include "nodes/execnodes.h"

#include "calls.h"

#define MAX_EXPRESSIONS 200
#define UNTRANSLATED (-1)

/* Where the values of a column come from. */
typedef struct Source {
    Expr *expression;
    /* 0 if the server computes the column. */
    AttrNumber attribute;
    /* Whether a key or an aggregate reads the value. */
    bool is_aggregated;
    /* Of the type of a computed column, once the scan runs. */
    int16 length;
    bool is_by_value;
} Source;

typedef struct Translation {
    /* It supplies the parameters. NULL if the translation is only a trial. */
    ExprContext *context;
    /* Set once the filters have been translated. Only then may computed columns be used. */
    bool is_aggregating;
    /* Whether a parameter was still waiting for its subquery. */
    bool has_unknowns;
    List *sources;
    int count;
    PagesumExpression expressions[MAX_EXPRESSIONS];
    /* The constant or the parameter that each one stands for, if any. */
    Node *origins[MAX_EXPRESSIONS];
    /* The operand of the CASE whose conditions are being translated. */
    int case_operand;
    bool is_in_case_operand;
} Translation;

/* Integers are sign-extended, and varlenas are copied without compression. */
NullableDatum normalized(NullableDatum datum, PagesumType type);
/* The user attribute that an expression only fetches, or 0. */
AttrNumber attribute_of(Expr *expression);
/* The column for an attribute, or for anything else that the server then computes. */
int column_for(Translation *translation, Expr *expression);
/* These return the index of the expression, or UNTRANSLATED. */
int translate(Translation *translation, Expr *expression);
/* An expression that is null where the aggregate skips the row. `argument` is NULL for count(*). */
int translate_argument(Translation *translation, Expr *argument, bool only_counts, int filter);

#endif
