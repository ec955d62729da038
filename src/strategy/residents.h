/*
 * residents.h
 *	  The running jobs in brief, by host, and as the pieces that guarantees cover.
 *
 * Instances that are stopping are listed apart.
 */
#ifndef SCHEDPG_STRATEGY_RESIDENTS_H
#define SCHEDPG_STRATEGY_RESIDENTS_H

#include "engine/placement.h"
#include "planner/job.h"
#include "queue/cover.h"

typedef struct Instance
{
	struct Resident *job;
	struct Lodging *lodging;
	int64 id; /* of its placement */
	TimestampTz since;
	const Resources *resources; /* that it holds; equal ones compare by address */
	bool is_moving;
	uint64 visit; /* for whoever goes through a set of them, as is "tally" below */
} Instance;

typedef struct Resident
{
	const char *name;
	const char *attachment;
	struct ResidentGang *gang; /* NULL for none */
	const Resources *each;     /* what it asks for, by which it is covered */
	int32 priority;
	bool is_preemptible;
	bool is_whole;      /* it has its minimum */
	int32 minimum;      /* so many of the instances are one piece, and each of the others is its own */
	Pile *minimum_pile; /* of that piece */
	Pile *spare_pile;   /* of the others, if there are any */
	uint64 visit;
	int32 tally;
	int32 count;
	Instance instances[FLEXIBLE_ARRAY_MEMBER]; /* oldest first */
} Resident;

typedef struct ResidentGang
{
	const char *name;
	int32 size;
	int32 whole;   /* members that have their minimum */
	List *members; /* Resident */
	uint64 visit;
	int32 tally;
} ResidentGang;

/* An instance as its host lists it, with all that a pass over every host reads. */
typedef struct Lodger
{
	Piece piece;
	const Pile *pile;
	const Resources *resources;
	const Instance *instance;
	bool may_be_spare;
} Lodger;

/* The instances on one host, in the order of their pieces. */
typedef struct Lodging
{
	const char *host;
	int slot; /* where the host was last found */
	int count;
	int room;
	Lodger *lodgers;
	int spares;               /* lodgers that may be spare */
	const Resources *largest; /* no lodger holds more */
} Lodging;

/* The placements of one job that are stopping. */
typedef struct Leavers
{
	int count;
	Placement placements[FLEXIBLE_ARRAY_MEMBER];
} Leavers;

/* What the store reads only when it is asked. */
typedef struct ResidentReaders
{
	Placement *(*placement)(const Fleet *fleet, int64 id);
	bool (*needs_host)(const char *attachment); /* its rows cannot be without one */
} ResidentReaders;

typedef struct Residents
{
	MemoryContext context;
	ResidentReaders read;
	ByteMap *by_name;
	ByteMap *gangs;
	ByteMap *sizes;
	ByteMap *piles_by_key;
	ByteMap *lodgings_by_host;
	List *piles;
	List *lodgings;
	ByteMap *leavers_by_job;
	ByteMap *stopping_by_host; /* Lists of their Placements */
	List *leavers;
	int64 count;
	int64 removed;
	uint64 version; /* changes whenever a running or stopping job does */
	bool is_in_order;
	bool is_changing;
} Residents;

/* To load: create, put every job, and call ResidentsOrder. From then on they are kept in order. */
extern Residents *ResidentsCreate(ResidentReaders read);
extern void ResidentsOrder(Residents *residents);

/* The job must not be there. Its placements are all that it has, in order of instance. */
extern void ResidentsPut(Residents *residents, const Job *job, const List *placements);
extern void ResidentsRemove(Residents *residents, const char *name);

/* The piece that an instance is or belongs to. Its holder is the youngest instance in it. */
extern Piece InstancePiece(const Instance *instance, const Pile **pile);

/* NO_SLOT if the host has gone. */
extern int LodgingSlot(Lodging *lodging, const Fleet *fleet);

#endif
