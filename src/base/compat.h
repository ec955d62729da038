/*
 * compat.h
 *	  Every difference between the supported PostgreSQL versions.
 */
#ifndef SCHEDPG_COMPAT_H
#define SCHEDPG_COMPAT_H

#include "fmgr.h"

#if PG_VERSION_NUM < 150000
#error "schedpg needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"

#define stringToQualifiedNameListCompat(name) stringToQualifiedNameList(name, NULL)
#define FunctionAclCheck(function, role, mode) object_aclcheck(ProcedureRelationId, function, role, mode)
#define HeapUpdateCompat(relation, tid, tuple)                                                               \
	simple_heap_update(relation, tid, tuple, &(TU_UpdateIndexes){0})
#define RelationFileNumber(relation) ((relation)->rd_locator.relNumber)
#else
#define stringToQualifiedNameListCompat(name) stringToQualifiedNameList(name)
#define FunctionAclCheck(function, role, mode) pg_proc_aclcheck(function, role, mode)
#define HeapUpdateCompat(relation, tid, tuple) simple_heap_update(relation, tid, tuple)
#define RelationFileNumber(relation) ((relation)->rd_node.relNode)

/* Version 15 leaves symbols visible, and so marks none for export. We hide ours on every version. */
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

/* Its own macro exports only the info record, and not the function. */
#undef PG_FUNCTION_INFO_V1
#define PG_FUNCTION_INFO_V1(name)                                                                            \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                                         \
	extern PGDLLEXPORT const Pg_finfo_record *CppConcat(pg_finfo_, name)(void);                              \
	const Pg_finfo_record *CppConcat(pg_finfo_, name)(void)                                                  \
	{                                                                                                        \
		static const Pg_finfo_record record = {1};                                                           \
		return &record;                                                                                      \
	}                                                                                                        \
	extern int no_such_variable
#endif

/* Makes the relation the executor's only one. "updated" is as in a parsed UPDATE. */
struct EState;
struct RelationData;
struct Bitmapset;
extern void ExecInitRangeTableCompat(struct EState *state, struct RelationData *relation,
                                     struct Bitmapset *updated);

#if PG_VERSION_NUM < 170000
/* Declares "var", and runs the body for each pointer or integer of the list. */
#define foreach_ptr(type, var, list) foreach_of(type, *, var, list, lfirst)
#define foreach_int(var, list) foreach_of(int, , var, list, lfirst_int)
#define foreach_of(type, star, var, list, fetch)                                                             \
	for (type star var = 0, star var##__once = (type star) 1; var##__once; var##__once = 0)                  \
		for (ForEachState var##__state = {(list), 0};                                                        \
		     var##__state.i < list_length(var##__state.l) &&                                                 \
		     ((var) = fetch(&var##__state.l->elements[var##__state.i]), true);                               \
		     var##__state.i++)
#endif

#if PG_VERSION_NUM < 160000
#define guc_malloc(level, size) malloc(size)
#endif

/* Calls a type's parser. From version 16 on, a caller may ask to have bad input reported and not raised. */
extern Datum CallInputParser(PGFunction parse, FunctionCallInfo fcinfo);

#endif
