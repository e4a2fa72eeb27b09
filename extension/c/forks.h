/* Reads the files of a relation, and adds a row to the result of pagesum_verify for each finding. */
#ifndef PAGESUM_FORKS_H
#define PAGESUM_FORKS_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

/*
 * Checks every fork of an open relation that has storage. What cannot be read gets a "not checked"
 * row. Returns the reason for the first such row, or NULL.
 */
const char *verify_forks(Relation relation, ReturnSetInfo *rows);
/* Adds the row for a relation of which nothing could be checked. */
void report_not_checked(ReturnSetInfo *rows);

#endif
