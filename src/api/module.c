/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "base/compat.h"

PG_MODULE_MAGIC;
