/*
 * number.c
 *	  jsonb's numbers as integers and floats.
 *
 * The server's conversions allocate, and go through text for floats, which would cost more than the rest of
 * an evaluation. So everyday numbers are read from numeric's short stored form, which pg_upgrade keeps the
 * same in every version: a 16-bit header, then digits in base 10000.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "base/compat.h"
#include "condition/number.h"

#define FORM_MASK 0xC000
#define FORM_SHORT 0x8000
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE 0x1F80
#define SHORT_WEIGHT_NEGATIVE 0x0040
#define SHORT_WEIGHT 0x003F

#define DIGIT_BASE 10000
#define MAX_QUICK_DIGITS 4
#define MAX_EXACT_DOUBLE (INT64CONST(1) << 53)

static const int64 digit_powers[MAX_QUICK_DIGITS + 1] = {1, 10000, 100000000, INT64CONST(1000000000000),
                                                         INT64CONST(10000000000000000)};

/* Converts a numeric of few digits straight from its stored form. Returns false for any other. */
static bool
ReadShortNumeric(Numeric numeric, Value *result)
{
	uint16 words[1 + MAX_QUICK_DIGITS];
	const char *stored = VARDATA_ANY(numeric);
	int digits = VARSIZE_ANY_EXHDR(numeric) / sizeof(uint16) - 1;

	if (digits < 0 || digits > MAX_QUICK_DIGITS)
		return false;
	for (int i = 0; i <= digits; i++)
		memcpy(&words[i], stored + i * sizeof(uint16), sizeof(uint16));

	uint16 header = words[0];
	int weight = (header & SHORT_WEIGHT) - (header & SHORT_WEIGHT_NEGATIVE);
	int fraction_digits = digits - 1 - weight;
	int64 mantissa = 0;

	if ((header & FORM_MASK) != FORM_SHORT || weight >= MAX_QUICK_DIGITS ||
	    fraction_digits > MAX_QUICK_DIGITS)
		return false;
	for (int i = 1; i <= digits; i++)
		mantissa = mantissa * DIGIT_BASE + words[i];
	if (fraction_digits < 0)
		mantissa *= digit_powers[-fraction_digits];

	int sign = (header & SHORT_NEGATIVE) ? -1 : 1;

	if ((header & SHORT_SCALE) == 0)
		*result = IntegerValue(sign * mantissa);
	else if (mantissa <= MAX_EXACT_DOUBLE)
		/* Both operands are exact, so the quotient is rounded once, as strtod would round it. */
		*result = FloatValue((double) (sign * mantissa) / (double) digit_powers[Max(fraction_digits, 0)]);
	else
		return false;
	return true;
}

/* An integer if it shows no fraction and fits 64 bits. Otherwise a float, which may be infinite. */
bool
ValueFromNumeric(Evaluation *evaluation, Numeric numeric, Value *result)
{
	if (likely(ReadShortNumeric(numeric, result)))
		return true;

	char *text = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(numeric)));
	char *end;

	errno = 0;
	*result = IntegerValue(strtoll(text, &end, 10));
	if (errno != 0 || *end != '\0')
		*result = FloatValue(strtod(text, NULL));
	return EvaluationSpendBytes(evaluation, strlen(text));
}
