/*
 * targets.c
 *	  libFuzzer targets for our parsers. They run inside a backend, whose jsonb, numeric and regular
 *	  expressions the parsers use.
 *
 * An input may be refused, but not with an internal error. What is accepted must print, and read back the
 * same.
 */
#include "postgres.h"

#include <signal.h>

#include "base/resources.h"
#include "condition/condition.h"
#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"
#include "queue/file.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*callback)(const uint8 *data, size_t size));
extern Datum sched_resources_recv(PG_FUNCTION_ARGS);
extern Datum sched_resources_send(PG_FUNCTION_ARGS);

typedef struct Target
{
	const char *name;
	bool is_text;
	void (*run)(char *data, int size);
} Target;

static const Target *target;
static MemoryContext input_context;

/* From here on, any error is a finding. */
static bool accepted;

static void
Finding(const char *what)
{
	fprintf(stderr, "finding: %s\n", what);
	abort();
}

static Resources *
Receive(char *data, int size)
{
	StringInfoData message = {.data = data, .len = size, .maxlen = size + 1};

	return (Resources *) DatumGetPointer(
	    DirectFunctionCall1(sched_resources_recv, PointerGetDatum(&message)));
}

static void
RequireSame(const Resources *map, const Resources *again, const char *otherwise)
{
	if (VARSIZE(map) != VARSIZE(again) || memcmp(map, again, VARSIZE(map)) != 0)
		Finding(otherwise);
}

static void
CheckRoundTrips(const Resources *map)
{
	JsonbValue json;

	accepted = true;
	RequireSame(map, ResourcesParse(ResourcesToText(map)), "the text form reads back differently");

	JsonbToJsonbValue(ResourcesToJsonb(map), &json);
	RequireSame(map, ResourcesFromJson(&json), "the JSON form reads back differently");

	bytea *sent = DatumGetByteaP(DirectFunctionCall1(sched_resources_send, PointerGetDatum(map)));

	RequireSame(map, Receive(VARDATA(sent), VARSIZE(sent) - VARHDRSZ),
	            "the binary form reads back differently");
}

static void
FuzzAmountsText(char *data, int size)
{
	CheckRoundTrips(ResourcesParse(data));
}

static void
FuzzAmountsBinary(char *data, int size)
{
	CheckRoundTrips(Receive(data, size));
}

/* A condition, a tab, and the document to evaluate it on. */
static void
FuzzConditions(char *data, int size)
{
	char *tab = strrchr(data, '\t');
	char *message = NULL;

	if (tab)
		*tab = '\0';

	const Condition *condition = ConditionCompile(pstrdup(data));
	Jsonb *document = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(tab ? tab + 1 : "{}")));

	accepted = true;
	if (ConditionEvaluateDocument(condition, document, &message) == CONDITION_ERROR &&
	    (!message || !pg_verifymbstr(message, strlen(message), true)))
		Finding("an evaluation failed without a readable message");
}

static void
FuzzQueues(char *data, int size)
{
	const QueueTree *tree = QueueFileRead(data, "default");

	accepted = true;

	char *dump = QueueFileWrite(tree);

	if (strcmp(dump, QueueFileWrite(QueueFileRead(dump, "default"))) != 0)
		Finding("a dump changes when it is loaded and dumped again");
}

static const Target targets[] = {{"amounts-text", true, FuzzAmountsText},
                                 {"amounts-binary", false, FuzzAmountsBinary},
                                 {"conditions", true, FuzzConditions},
                                 {"queues", true, FuzzQueues}};

static void
CheckRefusal(const ErrorData *error)
{
	if (accepted || error->sqlerrcode == ERRCODE_INTERNAL_ERROR)
		Finding(error->message);
	if (!pg_verifymbstr(error->message, strlen(error->message), true) ||
	    (error->detail && !pg_verifymbstr(error->detail, strlen(error->detail), true)))
		Finding("an error message is not valid in the database's encoding");
}

static int
RunOne(const uint8 *data, size_t size)
{
	/* The server checks the encoding of any text before a function sees it. */
	if (target->is_text && !pg_verifymbstr((const char *) data, size, true))
		return 0;

	MemoryContext outer = MemoryContextSwitchTo(input_context);

	accepted = false;
	PG_TRY();
	{
		target->run(memcpy(palloc0(size + 1), data, size), size);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(input_context);
		CheckRefusal(CopyErrorData());
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);
	MemoryContextReset(input_context);
	return 0;
}

/* Takes a target's name and libFuzzer's arguments, with commas between them. Ends the process. */
PG_FUNCTION_INFO_V1(fuzz);
Datum
fuzz(PG_FUNCTION_ARGS)
{
	List *words;

	SplitGUCList(text_to_cstring(PG_GETARG_TEXT_PP(0)), ',', &words);

	int argc = list_length(words);
	char **argv = palloc0((argc + 1) * sizeof(char *));

	for (int i = 0; i < argc; i++)
		argv[i] = list_nth(words, i);
	for (int i = 0; i < lengthof(targets) && argc > 0; i++)
		if (strcmp(targets[i].name, argv[0]) == 0)
			target = &targets[i];
	if (!target)
		elog(ERROR, "no such fuzz target");

	input_context = AllocSetContextCreate(CurrentMemoryContext, "fuzz input", ALLOCSET_DEFAULT_SIZES);

	/* libFuzzer takes only the signals that nobody handles. */
	signal(SIGALRM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	exit(LLVMFuzzerRunDriver(&argc, &argv, RunOne));
}
