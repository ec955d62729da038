/*
 * shapes.h
 *	  The typical requests that the gpu provider keeps room for.
 */
#ifndef SCHEDPG_SHAPES_H
#define SCHEDPG_SHAPES_H

#include "engine/fleet/documents.h"

#define SHAPES_MAX_COUNT 1000

/* What one shape wants of one resource that devices supply. Resources and host sets go by number. */
typedef struct DeviceDemand
{
	double weight;
	int host_set; /* the hosts that meet the shape's condition */
	int portion;
	int first_requirement; /* all that the shape needs */
	int requirement_count;
} DeviceDemand;

typedef struct Portion
{
	int resource;
	int64 amount;
} Portion;

typedef struct Requirement
{
	int resource;
	double amount;
} Requirement;

typedef struct MixResource
{
	const Key *key;
	double device_size; /* the mean over the fleet; 0 if no device supplies it */
} MixResource;

/* The shapes, laid out for scoring. Demands are in an order that depends on the tables alone. */
typedef struct Mix
{
	int resource_count;
	MixResource *resources;
	int host_set_count;
	const Rule **rules; /* by host set; NULL for all hosts */
	Bitmap **host_sets;
	int portion_count;
	Portion *portions; /* distinct */
	Requirement *requirements;
	int demand_count;
	DeviceDemand *demands;
	double total_weight; /* of the shapes, which each demand's has been divided by */
} Mix;

/*
 * The configured shapes, or else the placed ones, or else the request. NULL if none of them wants a device.
 */
extern Mix *MixCreate(Fleet *fleet, const Request *request);

/* The name of the KEY_SHAPE that an instance on devices counts under, or NULL if it would be too long. */
extern char *ShapeName(const Resources *resources, const char *condition);

#endif
