/* The server's functions and aggregates that we stand in for. */
#ifndef PAGESUM_BUILTINS_H
#define PAGESUM_BUILTINS_H

#include "fmgr.h"
#include "nodes/nodes.h"

#include "library.h"

/* What the second argument is. */
typedef enum Form { UNARY, BINARY, WITH_PLACES, WITH_TYPMOD } Form;

typedef struct Builtin {
    Form form;
    /* Only a tree with such an operation is worth a call of ours. */
    bool is_arithmetic;
    /* In a program's text: before the operands, and between them. */
    const char *opening;
    const char *separator;
    PGFunction function;
} Builtin;

typedef struct BuiltinFunction {
    Oid oid;
    PagesumOperation operation;
} BuiltinFunction;

typedef struct BuiltinAggregate {
    Oid oid;
    PagesumStatistic statistic;
} BuiltinAggregate;

/* By operation, from PAGESUM_ADD on. */
extern const Builtin builtins[];
/* Both end with InvalidOid. */
extern const BuiltinFunction builtin_functions[];
extern const BuiltinAggregate builtin_aggregates[];

/* A call of one of these functions in a plan. */
typedef struct Operator {
    const Builtin *builtin;
    Node *left;
    /* NULL unless the form is BINARY. */
    Node *right;
    int32 parameter;
} Operator;

bool read_operator(Node *node, Operator *found);
/* The operand of a cast from an integer, or NULL. */
Node *integer_in(Node *node);
/* Domains and typmods leave labels, which do nothing when the plan runs. */
Node *unlabelled(Node *node);
int typmod_precision(int32 typmod);
int typmod_scale(int32 typmod);

#endif
