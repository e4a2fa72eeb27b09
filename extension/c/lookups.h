/* Does at a query's start the catalog lookups that the executor would otherwise do later. */
#ifndef PAGESUM_LOOKUPS_H
#define PAGESUM_LOOKUPS_H

#include "executor/execdesc.h"

#include "plans.h"

/* The query must have started, and the members must still be locked. */
void look_up_ahead(QueryDesc *query, const PlanCopy *copy);

#endif
