/*
 * pg_checksum_page, on libpagesum. Include this in place of PostgreSQL's "storage/checksum_impl.h".
 * Like that header, it defines the function, so it belongs in one source file of a program.
 * The page size is BLCKSZ where that is defined, else 8192.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef PAGESUM_PG_CHECKSUM_H
#define PAGESUM_PG_CHECKSUM_H

#include <pagesum.h>

/* That header brings this one, which compiles only after postgres.h or postgres_fe.h. */
#if defined(C_H) && defined(PG_VERSION_NUM)
#include "storage/bufpage.h"
#endif

uint16_t pg_checksum_page(char *page, uint32_t block);

uint16_t pg_checksum_page(char *page, uint32_t block)
{
#if defined(BLCKSZ) && BLCKSZ != 8192
    uint16_t checksum = 0;
    pagesum_checksum_pages(page, BLCKSZ, 1, block, &checksum);
    return checksum;
#else
    return pagesum_checksum_page(page, block);
#endif
}

#endif
