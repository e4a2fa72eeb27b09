/* Puts batch nodes into a copy of a plan. */
#ifndef PAGESUM_BATCH_INSERT_H
#define PAGESUM_BATCH_INSERT_H

#include "nodes/plannodes.h"

/* A quick test: whether this is an aggregate over sequential scans. */
bool may_become_batch(const Plan *plan);
void insert_batch_nodes(PlannedStmt *statement, int min_rows);

#endif
