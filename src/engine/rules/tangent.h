/*
 * tangent.h
 *	  A lower bound on the worth that an instance takes from a host, whose cost does not grow with the shapes.
 */
#ifndef SCHEDPG_TANGENT_H
#define SCHEDPG_TANGENT_H

#include "engine/rules/devices.h"
#include "engine/rules/shapes.h"

/* How a host's worth falls as it fills, supposing that each shape is held back by one given thing. */
typedef struct Gradient
{
	double worth;   /* as supposed */
	double excess;  /* of that over the true worth */
	double *free;   /* by resource: for each unit that is free */
	double *usable; /* by portion: for each unit on the devices that have room for it */
	double *filled; /* by portion: for each unit that as many portions as fit would take */
} Gradient;

/* How the weights of the shapes have moved, over the mixes that it has followed. Those have the same
 * resources. */
typedef struct Drift Drift;

typedef struct Tangent Tangent;

extern Drift *DriftCreate(int resource_count);
extern void DriftFollow(Drift *drift, const Mix *mix);

/*
 * The gradient is under the mix that the drift has followed last. An older tangent of the same sets is
 * reused. The result lasts as long as the drift.
 */
extern Tangent *TangentDraw(Tangent *older, const Drift *drift, const Mix *mix, DeviceSet *const *sets,
                            const Gradient *gradient);

/* Whether the weights have moved so far that it pays to draw it again. */
extern bool TangentIsStale(const Tangent *tangent, const Drift *drift);

/* Starts to fetch what TangentLoss reads most: the tangent, and the head of its first pool. */
static inline void
TangentPrefetch(const Tangent *tangent)
{
	for (int line = 0; line < 4; line++)
		__builtin_prefetch((const char *) tangent + (Size) line * 64);
}

/* No instance that fits the host and has these amounts, by resource, takes less of its worth. */
extern double TangentLoss(const Tangent *tangent, const Drift *drift, const int64 *amounts);

#endif
