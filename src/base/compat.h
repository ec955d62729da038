/*
 * compat.h
 *	  Every difference between the supported PostgreSQL versions.
 */
#ifndef SCHEDPG_COMPAT_H
#define SCHEDPG_COMPAT_H

#include "fmgr.h"

#if PG_VERSION_NUM < 150000
#error "schedpg needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
/* Version 15 leaves symbols visible, and so marks none for export. We hide ours on every version. */
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

#endif
