/*
 * mode.c
 *	  What becomes of a job that cannot start at once.
 */
#include "postgres.h"

#include "engine/mode.h"

const char *const mode_names[] = {"now", "try", "wait", "batch", NULL};
