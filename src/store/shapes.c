/*
 * shapes.c
 *	  The table sched_shapes.
 */
#include "postgres.h"

#include "base/names.h"
#include "store/copy/copy.h"
#include "store/shapes.h"

#define SHAPE_MAX_WEIGHT 1e15

enum
{
	SHAPE_RESOURCES,
	SHAPE_CONDITION,
	SHAPE_WEIGHT
};

Table shapes_table = {"sched_shapes", "Rtf"};

static Shape *
ShapeFromRow(const Row *row, ByteMap *rules)
{
	Shape *shape = palloc(sizeof(Shape));
	const char *condition = RowText(row, SHAPE_CONDITION);

	*shape = (Shape){RowVarlena(row, SHAPE_RESOURCES), NULL, DatumGetFloat8(row->values[SHAPE_WEIGHT])};
	ResourcesCheckHostRange(shape->resources, "a request");
	if (!(shape->weight >= 0 && shape->weight <= SHAPE_MAX_WEIGHT))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("weight of a shape must be from 0 to %g, not %g", SHAPE_MAX_WEIGHT, shape->weight));
	if (condition && TrimBlanks(condition)[0])
	{
		ByteMapEntry *entry = NameMapEnter(rules, condition);

		if (!entry->value)
			entry->value = RuleCompile(condition);
		shape->rule = entry->value;
	}
	return shape;
}

void
ShapeCheck(const Row *row)
{
	ShapeFromRow(row, ByteMapCreate(CurrentMemoryContext));
}

static int
CompareRequests(const Shape *a, const Shape *b)
{
	int order = strcmp(a->rule ? a->rule->source : "", b->rule ? b->rule->source : "");

	return order != 0 ? order : ResourcesCompare(a->resources, b->resources);
}

static int
CompareWeights(const Shape *a, const Shape *b)
{
	return (a->weight < b->weight) - (a->weight > b->weight);
}

static int
ByRequest(const ListCell *a, const ListCell *b)
{
	int order = CompareRequests(lfirst(a), lfirst(b));

	return order != 0 ? order : CompareWeights(lfirst(a), lfirst(b));
}

static int
ByWeight(const ListCell *a, const ListCell *b)
{
	int order = CompareWeights(lfirst(a), lfirst(b));

	return order != 0 ? order : CompareRequests(lfirst(a), lfirst(b));
}

/* Sums of doubles depend on their order, so none here depends on the order of the rows. */
static void *
LoadShapes(Fleet *fleet, Snapshot snapshot)
{
	ByteMap *rules = ByteMapCreate(CurrentMemoryContext);
	List *rows = NIL;
	List *shapes = NIL;
	RowScan scan;
	ListCell *cell;

	for (ScanAll(&scan, &shapes_table, snapshot); ScanNext(&scan);)
		rows = lappend(rows, ShapeFromRow(&scan.row, rules));
	list_sort(rows, ByRequest);
	foreach (cell, rows)
		if (shapes != NIL && CompareRequests(llast(shapes), lfirst(cell)) == 0)
			((Shape *) llast(shapes))->weight += ((Shape *) lfirst(cell))->weight;
		else
			shapes = lappend(shapes, lfirst(cell));
	list_sort(shapes, ByWeight);
	shapes = list_truncate(shapes, SHAPES_MAX_COUNT);
	list_sort(shapes, ByRequest);
	return shapes;
}

List *
ShapesRead(Fleet *fleet)
{
	static const Section section = {"shapes", LoadShapes};

	return SectionGet(fleet, &section);
}
