/*
 * pins.h
 *	  Binding pieces to the devices and pools that an instance has already.
 *
 * A pin is a Share. The piece with its part and resource may use no other source, but has that one whatever
 * has become of its tags, and even if it is disabled.
 */
#ifndef SCHEDPG_ENGINE_RULES_PINS_H
#define SCHEDPG_ENGINE_RULES_PINS_H

#include "engine/rules/pieces.h"

/* As StockLoad, with the room that the decision's pins stand for. */
extern Stock *StockLoadPinned(Decision *decision, int slot, const Need *need, bool with_disabled,
                              bool at_peak);

/* Whether the piece lies on the host's plain capacity, where force can put it against its filters. */
extern bool PinsLeavePlain(const List *pins, const Piece *piece);

/* Sets the lot's "pins" and "lost_pin". */
extern void LotPin(Lot *lot, const List *pins);

#endif
