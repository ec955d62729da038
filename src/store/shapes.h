/*
 * shapes.h
 *	  The table sched_shapes.
 */
#ifndef SCHEDPG_STORE_SHAPES_H
#define SCHEDPG_STORE_SHAPES_H

#include "engine/rules/shapes.h"
#include "store/access/tables.h"

extern Table shapes_table;

/* A list of Shape: the heaviest, with equal rows added up. It lasts until the fleet is released. */
extern List *ShapesRead(Fleet *fleet);

/* Raises unless the row is one that can be loaded. */
extern void ShapeCheck(const Row *row);

#endif
