/* Turns a tree of NUMERIC operators into one call of pagesum_eval. */
#ifndef PAGESUM_FUSE_H
#define PAGESUM_FUSE_H

#include "nodes/primnodes.h"

/* Whether this node is the root of a tree that is worth a call. */
bool can_fuse(Node *node);
/*
 * The call for such a tree. Its arguments are parts of the tree, and may hold further ones.
 * `subquery_results` are the parameters whose first use runs a subquery.
 */
FuncExpr *fuse(Node *node, Oid eval, const Bitmapset *subquery_results);

#endif
