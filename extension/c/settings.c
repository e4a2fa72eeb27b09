#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "settings.h"

Settings settings = {.is_enabled = true, .uses_batches = true, .min_rows = 1000};

void define_settings(void)
{
    DefineCustomBoolVariable(
        "pagesum.enable", "Runs NUMERIC arithmetic and aggregates on pagesum's code.", NULL,
        &settings.is_enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomBoolVariable(
        "pagesum.batch", "Scans, filters and aggregates heap tables many rows at a time.", NULL,
        &settings.uses_batches, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "pagesum.min_rows",
        "Sets the number of rows that a plan must handle for pagesum to change it.", NULL,
        &settings.min_rows, settings.min_rows, 0, INT_MAX, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
        NULL);
}
