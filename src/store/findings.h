/*
 * findings.h
 *	  How a part of the audit reports what it finds.
 */
#ifndef SCHEDPG_FINDINGS_H
#define SCHEDPG_FINDINGS_H

typedef void (*FindingReporter)(const char *problem, const char *object, const char *detail, void *arg);

#endif
