/*
 * yaml_text.h
 *	  Documents from and to YAML text.
 */
#ifndef SCHEDPG_QUEUE_YAML_TEXT_H
#define SCHEDPG_QUEUE_YAML_TEXT_H

#include "queue/document.h"

#define YAML_MAX_BYTES (8 * 1024 * 1024)

/* With every alias written out. */
#define YAML_MAX_VALUES 1000000
#define YAML_MAX_EXPANDED_BYTES (4 * YAML_MAX_BYTES)

/* The documents that are not empty. Lines are counted from first_line. */
extern List *YamlParse(const char *text, int first_line);
extern char *YamlEmit(const Doc *doc);

#endif
