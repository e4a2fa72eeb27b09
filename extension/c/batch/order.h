/* Puts our groups into the order in which the server's Sort node gives its own. */
#ifndef PAGESUM_BATCH_ORDER_H
#define PAGESUM_BATCH_ORDER_H

#include "program.h"

typedef struct GroupOrder GroupOrder;

/* Each column of the sort must be a key. */
GroupOrder *make_group_order(const Aggregation *aggregation, const Sort *sort);
void sort_groups(GroupOrder *order, const PagesumBatch *batch, size_t groups);
size_t group_at(const GroupOrder *order, size_t rank);
/* Whether our group of this rank precedes a row of the Agg node. */
bool comes_before(const GroupOrder *order, size_t rank, TupleTableSlot *group);

#endif
