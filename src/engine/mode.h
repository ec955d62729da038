/*
 * mode.h
 *	  What becomes of a job that cannot start at once.
 */
#ifndef SCHEDPG_ENGINE_MODE_H
#define SCHEDPG_ENGINE_MODE_H

typedef enum JobMode
{
	MODE_NOW,
	MODE_TRY,
	MODE_WAIT,
	MODE_BATCH
} JobMode;

extern const char *const mode_names[];

#endif
