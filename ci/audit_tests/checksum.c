/* PostgreSQL's own loop, from its installed header. */
#include "postgres_fe.h"

#include "storage/checksum.h"
#include "storage/checksum_impl.h"
