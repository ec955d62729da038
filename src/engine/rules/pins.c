/*
 * pins.c
 *	  Binding pieces to the devices and pools that an instance has already.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/rules/pins.h"

static bool
IsOfPiece(const Share *pin, const Piece *piece)
{
	const Part *part = piece->part;

	return pin->part >= part->number && pin->part < part->number + part->count &&
	       strcmp(pin->resource, PieceResource(piece)) == 0;
}

static bool
PinsPiece(const Share *pin, const Piece *piece)
{
	return (pin->device || pin->pool) && IsOfPiece(pin, piece);
}

bool
PinsLeavePlain(const List *pins, const Piece *piece)
{
	foreach_ptr (Share, pin, pins)
		if (!pin->device && !pin->pool && IsOfPiece(pin, piece))
			return true;
	return false;
}

/* What the instance has of the source and goes on needing, and how much of that is charged already. */
static int64
SumPins(const Decision *decision, int slot, const Source *source, int64 *credit)
{
	const Demand *demand = DecisionDemand(decision, slot);
	int64 had = 0;

	*credit = 0;
	foreach_ptr (Share, pin, decision->pins)
		for (int i = 0; i < demand->piece_count && SourceServes(source, pin); i++)
			if (PinsPiece(pin, &demand->pieces[i]))
			{
				had += Min(pin->amount, demand->pieces[i].amount);
				*credit += Min(pin->credit, demand->pieces[i].amount);
			}
	return had;
}

static bool
StockHas(const Stock *stock, const Source *source)
{
	for (int i = 0; i < stock->count; i++)
		if (stock->sources[i].key == source->key)
			return true;
	return false;
}

Stock *
StockLoadPinned(Decision *decision, int slot, const Need *need, bool with_disabled, bool at_peak)
{
	Stock *open = StockLoad(decision, slot, need, with_disabled, at_peak);

	if (decision->pins == NIL)
		return open;

	Stock *stock = StockLoad(decision, slot, need, true, at_peak);
	int all = stock->count;
	int64 of_devices = 0;

	stock->count = stock->device_count = 0;
	for (int i = 0; i < all; i++)
	{
		Source source = stock->sources[i];
		bool is_open = StockHas(open, &source);
		int64 credit;
		int64 had = SumPins(decision, slot, &source, &credit);

		if (!is_open && had == 0)
			continue;

		/* An emptied fleet has not been charged the credit, so the capacity must bound it. */
		source.free = Min(source.free + credit, is_open ? Max(source.capacity, had) : had);

		/* Only what grows must fit. */
		if (decision->request->stays)
			source.free = Max(source.free, had);
		if (had > 0)
			source.kind = HashPair(source.kind, source.key->id);
		of_devices += source.pool ? 0 : had;
		stock->device_count += !source.pool;
		stock->sources[stock->count++] = source;
	}
	stock->spare = Max(open->spare, decision->request->stays ? of_devices : 0);
	return stock;
}

void
LotPin(Lot *lot, const List *pins)
{
	const Piece *piece = lot->piece;
	const Stock *stock = lot->stock;
	Bitmapset *pinned = NULL;
	int copies = 0;

	foreach_ptr (Share, pin, pins)
	{
		int index = 0;

		if (!PinsPiece(pin, piece))
			continue;
		while (index < stock->count && !SourceServes(&stock->sources[index], pin))
			index++;
		if (index == stock->count)
		{
			lot->lost_pin = pin;
			memset(lot->options, 0, sizeof(SourceOption) * stock->count);
			return;
		}
		if (!lot->pins)
			lot->pins = palloc0(sizeof(Bitmapset *) * piece->part->count);

		Bitmapset **of_copy = &lot->pins[pin->part - piece->part->number];

		copies += *of_copy == NULL;
		*of_copy = bms_add_member(*of_copy, index);
		pinned = bms_add_member(pinned, index);
	}
	for (int i = 0; pinned && i < stock->count; i++)
	{
		const Source *source = &stock->sources[i];

		if (bms_is_member(i, pinned))
		{
			lot->options[i].is_allowed = true;
			lot->best_merit = Max(lot->best_merit, lot->options[i].merit);
			lot->takes_whole &= source->pool || source->capacity < piece->amount;
		}
	}

	/* Whole devices may be joined by more. Otherwise no other source matters once every copy is pinned. */
	bool may_add_devices = lot->takes_whole && pinned && bms_next_member(pinned, -1) < stock->device_count;

	for (int i = 0; copies == piece->part->count && i < stock->count; i++)
		lot->options[i].is_allowed &=
		    bms_is_member(i, pinned) || (may_add_devices && i < stock->device_count);
}
