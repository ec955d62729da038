/*
 * yaml_text.c
 *	  Documents from and to YAML text.
 *
 * libyaml allocates with malloc, so everything that it owns is reachable from one struct, which is released
 * however the call ends.
 */
#include "postgres.h"

#include <yaml.h>

#include "base/bytemap.h"
#include "base/typed_text.h"
#include "miscadmin.h"
#include "queue/yaml_text.h"

#define RESOURCES_TAG "!resources"

typedef struct ExpandedSize
{
	int64 values;
	int64 bytes;
} ExpandedSize;

typedef struct Anchor
{
	const Doc *doc;
	ExpandedSize expanded;
} Anchor;

typedef struct Reader
{
	yaml_parser_t parser;
	yaml_event_t event;
	const char *input;
	const char *unread;
	bool interrupted;
	int first_line;
	const Doc *last_key;
	ByteMap *anchors;
	ExpandedSize expanded;
	List *documents;
} Reader;

static void
RaiseOutOfMemory(void)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}

/* Lines count from 0. */
static char *
LineText(const char *input, size_t line)
{
	for (; line > 0 && strchr(input, '\n'); line--)
		input = strchr(input, '\n') + 1;
	return pnstrdup(input, strcspn(input, "\r\n"));
}

static const char *
SyntaxHint(const char *input, const char *line)
{
	if (strchr(line, '\t'))
		return "YAML is indented with spaces, never with tabs.";
	if (strstr(input, "\xC2\xA0"))
		return "The file has no-break spaces, which YAML does not take for blanks.";
	return NULL;
}

static void
RaiseSyntax(const Reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;
	size_t line = parser->problem_mark.line;

	if (parser->error == YAML_MEMORY_ERROR)
		RaiseOutOfMemory();
	for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
		line += reader->input[i] == '\n';

	Doc place = {.line = reader->first_line + (int) line};
	char *text = LineText(reader->input, line);
	const char *hint = SyntaxHint(reader->input, text);

	if (reader->last_key && reader->last_key->line == place.line)
		place.key = reader->last_key->text;
	text = pg_any_to_server(text, (int) strlen(text), PG_UTF8);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid %s: %s%s", DocPlace(&place), parser->problem,
	               parser->context && parser->context_mark.line != line
	                   ? psprintf(" %s from line %d", parser->context,
	                              reader->first_line + (int) parser->context_mark.line)
	                   : ""),
	        errdetail("The line is: %s", Excerpt(SkipBlanks(text))), hint ? errhint("%s", hint) : 0);
}

static yaml_event_type_t
NextEvent(Reader *reader)
{
	CHECK_FOR_INTERRUPTS();
	yaml_event_delete(&reader->event);
	if (!yaml_parser_parse(&reader->parser, &reader->event))
	{
		if (reader->interrupted)
			PG_RE_THROW();
		RaiseSyntax(reader);
	}
	return reader->event.type;
}

static void
Grow(Reader *reader, const Doc *doc, ExpandedSize expanded)
{
	reader->expanded.values += expanded.values;
	reader->expanded.bytes += expanded.bytes;
	if (reader->expanded.values > YAML_MAX_VALUES || reader->expanded.bytes > YAML_MAX_EXPANDED_BYTES)
		DocRefuseSize(doc, "with its aliases written out, the file has more than %d values or %d bytes",
		              YAML_MAX_VALUES, YAML_MAX_EXPANDED_BYTES);
}

static bool
SpellsNull(const char *text)
{
	return *text == '\0' || strcmp(text, "~") == 0 || strcmp(text, "null") == 0 ||
	       strcmp(text, "Null") == 0 || strcmp(text, "NULL") == 0;
}

static void
ReadScalar(Reader *reader, Doc *doc)
{
	const yaml_event_t *event = &reader->event;
	const char *value = (const char *) event->data.scalar.value;
	const char *tag = (const char *) event->data.scalar.tag;
	size_t length = event->data.scalar.length;

	if (strlen(value) != length)
		DocRefuse(doc, "text cannot hold a zero byte");
	Grow(reader, doc, (ExpandedSize){.bytes = (int64) length});
	doc->text = pstrdup(pg_any_to_server(value, (int) length, PG_UTF8));
	doc->quoted =
	    event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || (tag && strcmp(tag, YAML_STR_TAG) == 0);
	doc->resources = tag && strcmp(tag, RESOURCES_TAG) == 0;
	doc->kind = !doc->quoted && SpellsNull(value) ? DOC_NULL : DOC_SCALAR;
	if (event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE)
		doc->text_line = reader->first_line + (int) event->start_mark.line + 1;
}

static Doc *ReadValue(Reader *reader, const char *key, int line, int depth);

/* "<<: *other" gives a map the keys that it lacks. */
static void
Merge(Doc *map, ByteMap *keys, const Doc *merged)
{
	ListCell *source;
	ListCell *cell;

	foreach (source, merged->kind == DOC_LIST ? merged->items : list_make1(unconstify(Doc *, merged)))
		foreach (cell, DocMembers(lfirst(source)))
		{
			Doc *member = lfirst(cell);
			ByteMapEntry *entry = NameMapEnter(keys, member->key);

			if (!entry->value)
				map->items = lappend(map->items, entry->value = member);
		}
}

/* Reads the members of a YAML mapping. It refuses a repeated key, and applies the merge key "<<". */
static void
ReadMap(Reader *reader, Doc *map, int depth)
{
	ByteMap *keys = ByteMapCreate(CurrentMemoryContext);
	const Doc *merged = NULL;

	map->kind = DOC_MAP;
	while (NextEvent(reader) != YAML_MAPPING_END_EVENT)
	{
		const Doc *key = ReadValue(reader, map->key, 0, depth + 1);

		if (!key->text)
			DocRefuse(key, "a key cannot be a list or a map");
		reader->last_key = key;
		NextEvent(reader);

		Doc *value = ReadValue(reader, key->text, key->line, depth + 1);
		ByteMapEntry *entry = NameMapEnter(keys, key->text);

		if (entry->value)
			DocRefuse(value, "the key is already given at line %d", ((Doc *) entry->value)->line);
		entry->value = value;
		if (!key->quoted && strcmp(key->text, "<<") == 0)
			merged = value;
		else
			map->items = lappend(map->items, value);
	}
	if (merged)
		Merge(map, keys, merged);
}

static void
ReadAlias(Reader *reader, Doc *doc)
{
	const char *name = (const char *) reader->event.data.alias.anchor;
	const Anchor *anchor = NameMapGet(reader->anchors, name);
	Doc place = *doc;

	if (!anchor)
		DocRefuse(doc, "no complete value before this has the anchor \"%s\"", Excerpt(name));
	Grow(reader, doc, anchor->expanded);
	*doc = *anchor->doc;
	doc->key = place.key;
	doc->line = place.line;
}

/* Reads the value that starts with the current event. A member of a map is reported at its key's line. */
static Doc *
ReadValue(Reader *reader, const char *key, int line, int depth)
{
	const yaml_event_t *event = &reader->event;
	const yaml_char_t *anchor_name =
	    event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
	    : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
	    : event->type == YAML_MAPPING_START_EVENT  ? event->data.mapping_start.anchor
	                                               : NULL;
	const char *name = anchor_name ? pstrdup((const char *) anchor_name) : NULL;
	ExpandedSize before = reader->expanded;
	Doc *doc = DocNew(DOC_LIST);

	doc->key = key;
	doc->line = line > 0 ? line : reader->first_line + (int) event->start_mark.line;
	if (depth > DOC_MAX_DEPTH)
		DocRefuseSize(doc, "values are nested more than %d deep", DOC_MAX_DEPTH);
	Grow(reader, doc, (ExpandedSize){.values = 1});

	if (event->type == YAML_SCALAR_EVENT)
		ReadScalar(reader, doc);
	else if (event->type == YAML_ALIAS_EVENT)
		ReadAlias(reader, doc);
	else if (event->type == YAML_MAPPING_START_EVENT)
		ReadMap(reader, doc, depth);
	else
		while (NextEvent(reader) != YAML_SEQUENCE_END_EVENT)
			doc->items = lappend(doc->items, ReadValue(reader, key, 0, depth + 1));

	if (name)
	{
		Anchor *anchor = palloc(sizeof(Anchor));

		*anchor =
		    (Anchor){doc, {reader->expanded.values - before.values, reader->expanded.bytes - before.bytes}};
		NameMapEnter(reader->anchors, name)->value = anchor;
	}
	return doc;
}

static void
ReadStream(Reader *reader)
{
	while (NextEvent(reader) != YAML_STREAM_END_EVENT)
	{
		if (reader->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		NextEvent(reader);

		Doc *doc = ReadValue(reader, NULL, 0, 0);

		if (doc->kind != DOC_NULL)
			reader->documents = lappend(reader->documents, doc);
	}
}

/*
 * Hands libyaml the next piece of the text. One of its calls can take minutes, as it compares each %TAG
 * directive with all those before it, so interrupts are taken here too. An error must not jump over libyaml,
 * which would leak what it is building. It waits until NextEvent() throws it again.
 */
static int
SupplyInput(void *arg, unsigned char *buffer, size_t size, size_t *supplied)
{
	Reader *reader = arg;

	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
	}
	PG_CATCH();
	{
		reader->interrupted = true;
	}
	PG_END_TRY();
	*supplied = strnlen(reader->unread, size);
	memcpy(buffer, reader->unread, *supplied);
	reader->unread += *supplied;
	return !reader->interrupted;
}

List *
YamlParse(const char *text, int first_line)
{
	size_t length = strlen(text);
	Reader *reader = palloc0(sizeof(Reader));

	if (length > YAML_MAX_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("queue configuration is too large"),
		        errdetail("It has %zu bytes, and the limit is %d.", length, YAML_MAX_BYTES));
	reader->input = pg_server_to_any(text, (int) length, PG_UTF8);
	reader->unread = reader->input;
	reader->first_line = first_line;
	reader->anchors = ByteMapCreate(CurrentMemoryContext);
	if (!yaml_parser_initialize(&reader->parser))
		RaiseOutOfMemory();
	PG_TRY();
	{
		yaml_parser_set_input(&reader->parser, SupplyInput, reader);
		ReadStream(reader);
	}
	PG_FINALLY();
	{
		yaml_event_delete(&reader->event);
		yaml_parser_delete(&reader->parser);
	}
	PG_END_TRY();
	return reader->documents;
}

static int
AppendOutput(void *out, unsigned char *buffer, size_t size)
{
	appendBinaryStringInfo(out, (const char *) buffer, (int) size);
	return 1;
}

/* "made" is what the call that initialised the event returned. The emitter takes the event over. */
static void
Emit(yaml_emitter_t *emitter, yaml_event_t *event, int made)
{
	if (!made || !yaml_emitter_emit(emitter, event))
		elog(ERROR, "could not write YAML: %s", emitter->problem ? emitter->problem : "out of memory");
}

/* Whether every YAML reader takes the word for text without quotes. */
static bool
IsPlainText(const char *text)
{
	static const char *const reserved[] = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};

	for (size_t i = 0; i < lengthof(reserved); i++)
		if (pg_strcasecmp(text, reserved[i]) == 0)
			return false;
	return pg_ascii_tolower(*text) >= 'a' && pg_ascii_tolower(*text) <= 'z';
}

static void
EmitScalar(yaml_emitter_t *emitter, const Doc *doc)
{
	char *text = pg_server_to_any(doc->text, (int) strlen(doc->text), PG_UTF8);
	bool plain = !doc->quoted || IsPlainText(text);
	yaml_event_t event;

	Emit(emitter, &event,
	     yaml_scalar_event_initialize(&event, NULL, doc->resources ? (yaml_char_t *) RESOURCES_TAG : NULL,
	                                  (yaml_char_t *) text, -1, !doc->resources, !doc->resources,
	                                  plain ? YAML_ANY_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE));
}

static void
EmitValue(yaml_emitter_t *emitter, const Doc *doc)
{
	bool is_map = doc->kind == DOC_MAP;
	yaml_event_t event;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (doc->kind == DOC_SCALAR)
	{
		EmitScalar(emitter, doc);
		return;
	}
	Emit(emitter, &event,
	     is_map ? yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE)
	            : yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE));
	foreach (cell, doc->items)
	{
		const Doc *item = lfirst(cell);

		if (is_map)
			EmitScalar(emitter, DocNewText(item->key));
		EmitValue(emitter, item);
	}
	Emit(emitter, &event,
	     is_map ? yaml_mapping_end_event_initialize(&event) : yaml_sequence_end_event_initialize(&event));
}

char *
YamlEmit(const Doc *doc)
{
	yaml_emitter_t *emitter = palloc(sizeof(yaml_emitter_t));
	StringInfo out = makeStringInfo();
	yaml_event_t event;

	if (!yaml_emitter_initialize(emitter))
		RaiseOutOfMemory();
	PG_TRY();
	{
		yaml_emitter_set_output(emitter, AppendOutput, out);
		yaml_emitter_set_unicode(emitter, 1);
		yaml_emitter_set_width(emitter, -1);
		Emit(emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
		Emit(emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
		EmitValue(emitter, doc);
		Emit(emitter, &event, yaml_document_end_event_initialize(&event, 1));
		Emit(emitter, &event, yaml_stream_end_event_initialize(&event));
	}
	PG_FINALLY();
	{
		yaml_emitter_delete(emitter);
	}
	PG_END_TRY();
	return pg_any_to_server(out->data, out->len, PG_UTF8);
}
