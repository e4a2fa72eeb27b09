/* The batch node in the executor. */
#ifndef PAGESUM_BATCH_NODE_H
#define PAGESUM_BATCH_NODE_H

#include "nodes/extensible.h"

extern const CustomScanMethods batch_node_methods;

static inline bool is_batch_node(const Plan *plan)
{
    return IsA(plan, CustomScan) && ((const CustomScan *)plan)->methods == &batch_node_methods;
}

#endif
