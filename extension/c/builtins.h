/* The server's functions and aggregates that we stand in for. */
#ifndef PAGESUM_BUILTINS_H
#define PAGESUM_BUILTINS_H

#include "fmgr.h"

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

#endif
