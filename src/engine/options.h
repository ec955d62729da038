/*
 * options.h
 *	  The keys of a request's "options".
 */
#ifndef SCHEDPG_ENGINE_OPTIONS_H
#define SCHEDPG_ENGINE_OPTIONS_H

#include "engine/request.h"

/* Sets the members of the request that its options stand for. Raises 22023 for an unknown key. */
extern void OptionsParse(Request *request);

/* The roles (FieldRole) of the options in which two requests differ, beyond ROLE_TERMS. */
extern int OptionsCompare(const Request *a, const Request *b);

/* Whether the object, which may be NULL, has that option in any spelling. */
extern bool OptionsMention(const Jsonb *options, const char *name);

/* "options" with the keys of "changes" replaced. Raises for one that would change what is claimed. */
extern Jsonb *OptionsAlter(const Jsonb *options, const Jsonb *changes);

/* The options, with the parts of "source" in place of their own. Either may be NULL. */
extern Jsonb *OptionsWithParts(const Jsonb *options, const Jsonb *source);

#endif
