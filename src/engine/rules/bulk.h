/*
 * bulk.h
 *	  Whether a cluster has room for several instances, where only the number of copies on each source
 *	  matters.
 */
#ifndef SCHEDPG_ENGINE_RULES_BULK_H
#define SCHEDPG_ENGINE_RULES_BULK_H

#include "engine/rules/cluster.h"

/* Whether each copy comes from one source, whatever the other copies have. */
extern bool ClusterIsBulk(const Cluster *cluster);

/* Of such a cluster. It is exhaustive as far as ClusterSearch is, and leaves the stocks as they were. */
extern bool BulkHolds(const Cluster *cluster, int instances);

#endif
