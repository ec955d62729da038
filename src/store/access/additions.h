/*
 * additions.h
 *	  What users have added to the extension's tables. It works, but pg_dump leaves it out.
 */
#ifndef SCHEDPG_ADDITIONS_H
#define SCHEDPG_ADDITIONS_H

#include "nodes/nodes.h"
#include "store/findings.h"

/* Takes a utility statement that has just run. */
extern void AdditionsWarn(const Node *statement);

/* The detail of each finding is the SQL that makes the addition again. */
extern void AdditionsAudit(FindingReporter report, void *arg);

#endif
