/* The extension's objects in this database. */
#ifndef PAGESUM_MEMBERS_H
#define PAGESUM_MEMBERS_H

#include "library.h"

typedef struct Members {
    /* A relation to lock. DROP EXTENSION needs it too, so the others stay while it is held. */
    Oid anchor;
    Oid eval;
    /* By PagesumStatistic. */
    Oid aggregates[PAGESUM_STDDEV_POP + 1];
} Members;

void watch_members(void);
/* Finds the members and locks the anchor, without waiting. False if built-ins must run. */
bool lock_members(Members *members);
/* Whether the members exist, and anyone may run them. False too if a catalog is locked. */
bool has_usable_members(void);
void unlock_members(const Members *members);

#endif
