/*
 * news.h
 *	  Which hosts have had their placements changed, read from the change log.
 */
#ifndef SCHEDPG_STORE_NEWS_H
#define SCHEDPG_STORE_NEWS_H

#include "nodes/pg_list.h"

/* The hosts that commits have concerned since the news was last marked as told. It may list more. */
extern List *NewsRead(void);
extern void NewsMarkTold(void);

#endif
