#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "../host.h"
#include "order.h"

struct GroupOrder {
    int count;
    /* The attribute number of each is that of the key in the Agg node's output. */
    SortSupportData *columns;
    MemoryContext memory;
    /* `count` values for each group. */
    NullableDatum *values;
    uint32 *groups;
};

GroupOrder *make_group_order(const Aggregation *aggregation, const Sort *sort)
{
    GroupOrder *order = palloc0(sizeof *order);

    order->count = sort->numCols;
    order->columns = palloc0(sort->numCols * sizeof(SortSupportData));
    order->memory =
        AllocSetContextCreate(CurrentMemoryContext, "pagesum order", ALLOCSET_DEFAULT_SIZES);
    for (int index = 0; index < sort->numCols; index++) {
        SortSupport column = &order->columns[index];
        int key = 0;

        while (list_nth_node(Var, aggregation->keys, key)->varattno != sort->sortColIdx[index])
            key++;
        *column = (SortSupportData){.ssup_cxt = CurrentMemoryContext,
                                    .ssup_attno = key + 1,
                                    .ssup_collation = sort->collations[index],
                                    .ssup_nulls_first = sort->nullsFirst[index]};
        PrepareSortSupportFromOrderingOp(sort->sortOperators[index], column);
    }
    return order;
}

static int compare_values(const GroupOrder *order, const NullableDatum *a, const NullableDatum *b)
{
    int result = 0;

    for (int index = 0; index < order->count && result == 0; index++)
        result = ApplySortComparator(a[index].value, a[index].isnull, b[index].value,
                                     b[index].isnull, &order->columns[index]);
    return result;
}

static NullableDatum *values_of(const GroupOrder *order, size_t group)
{
    return &order->values[group * order->count];
}

static int compare_groups(const void *a, const void *b, void *order)
{
    CHECK_FOR_INTERRUPTS();
    return compare_values(order, values_of(order, *(const uint32 *)a),
                          values_of(order, *(const uint32 *)b));
}

void sort_groups(GroupOrder *order, const PagesumBatch *batch, size_t groups)
{
    MemoryContext caller = MemoryContextSwitchTo(order->memory);

    MemoryContextReset(order->memory);
    order->values =
        MemoryContextAllocHuge(order->memory, groups * order->count * sizeof(NullableDatum));
    order->groups = MemoryContextAllocHuge(order->memory, groups * sizeof(uint32));
    for (size_t group = 0; group < groups; group++) {
        order->groups[group] = group;
        for (int index = 0; index < order->count; index++)
            require_done(pagesum_batch_key(batch, group, order->columns[index].ssup_attno - 1,
                                           &values_of(order, group)[index]));
    }
    qsort_arg(order->groups, groups, sizeof(uint32), compare_groups, order);
    MemoryContextSwitchTo(caller);
}

size_t group_at(const GroupOrder *order, size_t rank)
{
    return order->groups[rank];
}

bool comes_before(const GroupOrder *order, size_t rank, TupleTableSlot *group)
{
    NullableDatum values[PAGESUM_MAX_KEYS];

    for (int index = 0; index < order->count; index++)
        values[index].value =
            slot_getattr(group, order->columns[index].ssup_attno, &values[index].isnull);
    return compare_values(order, values_of(order, group_at(order, rank)), values) < 0;
}
