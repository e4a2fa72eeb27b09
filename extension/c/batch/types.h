/* The types, operators and aggregates that the batch node knows. */
#ifndef PAGESUM_BATCH_TYPES_H
#define PAGESUM_BATCH_TYPES_H

#include "calls.h"

typedef struct KnownAggregate {
    Oid oid;
    PagesumStateKind state;
    PagesumStatistic statistic;
    PagesumResultForm final, partial;
} KnownAggregate;

/* The partial state of avg(smallint) and avg(integer) is an array of the count and the sum. */
#define PARTIAL_AS_PAIR PAGESUM_AS_COUNT

/* Domains have their base type. */
PagesumType batch_type_of(Oid type);
/* NULL if there is none. */
const KnownAggregate *find_known_aggregate(Oid function);
/* PAGESUM_INTEGER for a cast to a wider integer, and PAGESUM_ARGUMENT for an unknown function. */
PagesumOperation integer_operation_of(Oid function);
/* The orders that satisfy a comparison that we know, or 0. It also gives the operands' types. */
int orders_of(Oid operator, Oid collation, Oid types[2]);

static inline bool is_text(PagesumType type)
{
    return type == PAGESUM_TEXT || type == PAGESUM_PADDED_TEXT;
}

static inline bool is_varlena(PagesumType type)
{
    return type == PAGESUM_NUMERIC || is_text(type);
}

#endif
