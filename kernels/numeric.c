/* NUMERIC leaf functions. */
#include "kernel.h"
