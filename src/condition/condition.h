/*
 * condition.h
 *	  The condition language: compile once, then evaluate against many inputs.
 */
#ifndef SCHEDPG_CONDITION_H
#define SCHEDPG_CONDITION_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* Compiling refuses longer text (in bytes) and deeper nesting. The depth also bounds arrays within arrays. */
#define CONDITION_MAX_LENGTH 65536
#define CONDITION_MAX_DEPTH 200

/* The budget of one evaluation. A step is one array element, or this many bytes of a string. */
#define CONDITION_MAX_STEPS 2000000
#define CONDITION_BYTES_PER_STEP 16

typedef struct Condition Condition;

typedef enum ConditionOutcome
{
	CONDITION_FALSE,
	CONDITION_TRUE,
	CONDITION_ERROR
} ConditionOutcome;

/* The objects that a condition sees in scheduling. */
typedef enum ConditionRoot
{
	CONDITION_HOST,
	CONDITION_SERVER,
	CONDITION_DEVICE, /* only for the condition of a part */
	CONDITION_SOURCE  /* only for the destination of a move: the host that it leaves */
} ConditionRoot;

/*
 * Supplies "host" and "server" piece by piece, since building a document for each host would cost far more
 * than evaluating. "field" serves root.key and root["key"]; it returns false for an absent key, and gives
 * containers as jbvBinary. "whole" serves every other use of a root.
 */
typedef struct ConditionInput
{
	bool (*field)(void *arg, ConditionRoot root, const char *key, int key_length, JsonbValue *value);
	Jsonb *(*whole)(void *arg, ConditionRoot root);
	void *arg;
	bool has_device; /* otherwise "device" is an unknown name */
	bool has_source; /* likewise */
} ConditionInput;

/* What a condition can read of one root, so that its outcome can be kept until that changes. */
typedef struct ConditionReads
{
	bool whole; /* anything at all */
	List *keys; /* otherwise these (char *), and their numbered forms "key.0", "key.1", ... */
} ConditionReads;

/* Allocates in the current memory context. Raises 42601 with the position, or 54000. */
extern Condition *ConditionCompile(const char *source);
extern const ConditionReads *ConditionReadsOf(const Condition *condition, ConditionRoot root);

/*
 * These raise nothing but cancels: a fault is the outcome CONDITION_ERROR, explained in *message unless that
 * is NULL. They may leave garbage in the current memory context.
 */
extern ConditionOutcome ConditionEvaluate(const Condition *condition, const ConditionInput *input,
                                          char **message);
extern ConditionOutcome ConditionEvaluateDocument(const Condition *condition, Jsonb *input, char **message);

/* As ConditionEvaluateDocument, but a fault is raised: 54000 past a limit, otherwise 22023. */
extern bool ConditionHolds(const Condition *condition, Jsonb *input);

#endif
