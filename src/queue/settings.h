/*
 * settings.h
 *	  The parts of a queue that nest: amounts, properties, templates, and limits on users and groups.
 */
#ifndef SCHEDPG_QUEUE_SETTINGS_H
#define SCHEDPG_QUEUE_SETTINGS_H

#include "base/bytemap.h"
#include "base/resources.h"
#include "queue/access.h"

/* YuniKorn's files say "vcore" and have no fractions; the tables take any amount. */
typedef enum Dialect
{
	DIALECT_TABLE,
	DIALECT_FILE
} Dialect;

/* What a queue has for itself, and what a template gives to a dynamic one. */
typedef struct QueueSettings
{
	const Resources *guaranteed; /* NULL if not set */
	const Resources *max;
	int max_jobs; /* 0 if not set */
	const Doc *properties;
} QueueSettings;

typedef struct QueueLimit
{
	const Doc *source;
	const char *label;
	List *names[PRINCIPAL_KINDS];
	const Resources *max;
	int max_jobs;
} QueueLimit;

typedef struct QueueLimits
{
	List *entries;
	ByteMap *by_name[PRINCIPAL_KINDS]; /* NULL without entries */
} QueueLimits;

extern bool ResourcesAreZero(const Resources *map);

/* The first resource of which "part" has more than "whole" lists, with both amounts, or NULL. */
extern char *ResourcesExcess(const Resources *part, const Resources *whole, const char **allowed);

/* From and to the keys resources, maxapplications and properties of a map. */
extern QueueSettings SettingsRead(const Doc *map);
extern void SettingsWrite(Doc *map, const QueueSettings *settings, Dialect dialect);

extern const Doc *PropertiesRead(const Doc *map);

extern const QueueSettings *TemplateRead(const Doc *map); /* NULL if it sets nothing */
extern void TemplateCheckShape(const Doc *map);
extern Doc *TemplateWrite(const QueueSettings *template, Dialect dialect);

extern QueueLimits LimitsRead(const Doc *list);
extern Doc *LimitsWrite(const QueueLimits *limits, Dialect dialect);
extern const QueueLimit *LimitsFind(const QueueLimits *limits, Principal kind, const char *name);

#endif
