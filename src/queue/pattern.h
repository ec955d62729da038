/*
 * pattern.h
 *	  Regular expressions that are written for RE2, respelt for PostgreSQL's engine.
 */
#ifndef SCHEDPG_QUEUE_PATTERN_H
#define SCHEDPG_QUEUE_PATTERN_H

#include "queue/document.h"

/* Refuses what RE2 leaves out because it can take exponential time. Other mistakes are left to the engine. */
extern char *PatternRespell(const Doc *doc);

#endif
