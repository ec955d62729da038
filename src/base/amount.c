/*
 * amount.c
 *	  Reading, printing and scaling one exact amount.
 */
#include "postgres.h"

#include "base/mistakes.h"
#include "base/resources.h"
#include "base/typed_text.h"
#include "utils/builtins.h"

#define MILLI_HINT "The suffix \"m\" means thousandths. Write \"Mi\" for mebibytes or \"M\" for megabytes."

/* No valid amount has more than 69 significant digits, under any suffix. */
#define DECIMAL_MAX_DIGITS 80

/* What multiplying by 1024^6 can add. */
#define DECIMAL_SPARE_DIGITS 20

#define AMOUNT_MAX_DIGITS 28

/* Below this, a fraction of a byte is rounded only if the amount has a unit. */
#define ROUNDED_BYTES_MIN INT64CONST(1024)

/* Larger than the length of any input, so that clamping an exponent to it changes no verdict. */
#define EXPONENT_MAX INT64CONST(10000000000)

/* digits x 10^exponent */
typedef struct Decimal
{
	uint8 digits[DECIMAL_MAX_DIGITS + DECIMAL_SPARE_DIGITS]; /* the most significant first, never a zero */
	int count;
	int64 exponent;
	bool negative;
	bool truncated; /* nonzero digits were dropped */
} Decimal;

/* The letters of the first to the sixth power of 1000 or 1024. */
static const char power_letters[] = "KMGTPE";
#define POWER_MAX 6

static bool
IsDigit(char c)
{
	return c >= '0' && c <= '9';
}

bool
ResourceCountsBytes(const char *resource)
{
	return strcmp(resource, "memory") == 0 || strcmp(resource, "disk") == 0;
}

static void
RaiseInvalid(const char *resource, const char *text, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
	        errmsg("invalid amount \"%s\" for resource \"%s\"", Excerpt(text), resource),
	        errdetail("%s", detail), hint ? errhint("%s", hint) : 0);
}

/* "text" is NULL for an amount that was computed. */
static void
RaiseOutOfRange(const char *resource, const char *text, bool negative)
{
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
	        text ? errmsg("amount \"%s\" for resource \"%s\" is out of range", Excerpt(text), resource)
	             : errmsg("amount of resource \"%s\" is out of range", resource),
	        negative ? errdetail("An amount cannot be negative.") : errdetail("An amount is at most 10^24."));
}

static void
RaiseFractionalBytes(const char *resource, const char *text, bool milli)
{
	RaiseInvalid(resource, text, "This resource counts bytes, and the amount is not a whole number of them.",
	             milli ? MILLI_HINT : "Add a unit, such as \"Mi\" or \"Gi\".");
}

/* Adds "e3" or "E-3" to the exponent. A lone "E" is left for the suffix. */
static const char *
ScanExponent(const char *p, Decimal *number)
{
	if (*p != 'e' && *p != 'E')
		return p;

	const char *digit = p + 1 + (p[1] == '+' || p[1] == '-');
	int64 exponent = 0;

	if (!IsDigit(*digit))
		return p;
	for (; IsDigit(*digit); digit++)
		exponent = Min(exponent * 10 + (*digit - '0'), EXPONENT_MAX);
	number->exponent += p[1] == '-' ? -exponent : exponent;
	return digit;
}

/* Returns the end of the number at "p", or NULL if there is none. */
static const char *
ScanDecimal(const char *p, Decimal *number)
{
	bool seen_digit = false;
	bool seen_point = false;

	*number = (Decimal){.negative = *p == '-'};
	if (*p == '-' || *p == '+')
		p++;

	for (; IsDigit(*p) || (*p == '.' && !seen_point); p++)
	{
		if (*p == '.')
		{
			seen_point = true;
			continue;
		}
		seen_digit = true;
		number->exponent -= seen_point;
		if (number->count == DECIMAL_MAX_DIGITS)
		{
			number->exponent++;
			number->truncated |= *p != '0';
		}
		else if (number->count > 0 || *p != '0')
			number->digits[number->count++] = *p - '0';
	}
	return seen_digit ? ScanExponent(p, number) : NULL;
}

static void
DecimalTimes1024(Decimal *number)
{
	int carry = 0;

	for (int i = number->count - 1; i >= 0; i--)
	{
		carry += number->digits[i] * 1024;
		number->digits[i] = carry % 10;
		carry /= 10;
	}
	for (; carry > 0; carry /= 10)
	{
		memmove(number->digits + 1, number->digits, number->count++);
		number->digits[0] = carry % 10;
	}
}

/* The whole part of "number", or something above AMOUNT_MAX if it is. */
static Amount
DecimalFloor(const Decimal *number, bool *exact)
{
	int64 whole_digits = number->count > 0 ? number->count + number->exponent : 0;
	Amount whole = 0;

	*exact = !number->truncated;
	if (whole_digits > AMOUNT_MAX_DIGITS)
		return AMOUNT_MAX + 1;
	for (int i = 0; i < whole_digits; i++)
		whole = whole * 10 + (i < number->count ? number->digits[i] : 0);
	for (int i = Max(whole_digits, 0); i < number->count; i++)
		*exact &= number->digits[i] == 0;
	return whole;
}

static bool
WordIs(const char *word, size_t length, const char *expected)
{
	return length == strlen(expected) && pg_strncasecmp(word, expected, length) == 0;
}

/* Multiplies "number" by a suffix. Returns false if it is not one. */
static bool
ApplySuffix(Decimal *number, const char *suffix, size_t length)
{
	if (length == 0 || WordIs(suffix, length, "B") || WordIs(suffix, length, "bytes"))
		return true;
	if (length == 1 && *suffix == 'm')
	{
		number->exponent -= 3;
		return true;
	}

	const char *letter = strchr(power_letters, pg_ascii_toupper(*suffix));

	/* "1e" is as likely an unfinished exponent as exa. */
	if (letter == NULL || (length == 1 && *suffix == 'e'))
		return false;

	int power = letter - power_letters + 1;

	if (length == 1)
	{
		number->exponent += 3 * power;
		return true;
	}

	/* "kB" to "PB" are powers of 1024, as in pg_size_bytes(). */
	if (!WordIs(suffix + 1, length - 1, "i") && !WordIs(suffix + 1, length - 1, "iB") &&
	    !(WordIs(suffix + 1, length - 1, "B") && power < POWER_MAX))
		return false;
	while (power-- > 0)
		DecimalTimes1024(number);
	return true;
}

/* Explains "rest", which follows a number and is not a suffix. */
static void
RaiseBadSuffix(const char *resource, const char *text, const char *rest)
{
	if (rest[0] == ',' && IsDigit(rest[1]))
		RaiseInvalid(resource, text, "A comma in a number could be a decimal mark or a thousands separator.",
		             "Write a decimal point, and do not group digits: 1.5 or 1000.");
	if (IsDigit(rest[0]) || (strchr("._'", rest[0]) && IsDigit(rest[1])))
		RaiseInvalid(resource, text, "The digits of a number cannot be split into groups.", NULL);
	RaiseInvalid(resource, text, psprintf("\"%s\" is not a known suffix.", Excerpt(rest)),
	             "The suffixes are m, k, M, G, T, P, E, Ki to Ei, KiB to EiB, and kB to PB.");
}

/*
 * Rounds up to a whole byte, as Kubernetes does for 1.1Gi, which it prints back as 1181116006400m. A small
 * amount with no unit is a mistake instead: "1.5" lacks its Gi, and to Docker and the JVM "100m" is
 * megabytes. "4000m" is such a mistake too, but happens to be a whole number of bytes.
 */
static Amount
WholeBytes(const char *resource, const char *text, Amount amount, bool exact, const char *suffix)
{
	bool milli = suffix[0] == 'm' && *SkipBlanks(suffix + 1) == '\0';
	bool has_unit = !milli && *suffix != '\0' && pg_ascii_toupper(*suffix) != 'B';

	if (!exact || amount % AMOUNT_UNIT != 0)
	{
		if (!has_unit && amount < ROUNDED_BYTES_MIN * AMOUNT_UNIT)
			RaiseFractionalBytes(resource, text, milli);
		amount += AMOUNT_UNIT - amount % AMOUNT_UNIT;
	}
	if (milli && amount > 0 && amount < FEW_BYTES_FOR_INSTANCE * AMOUNT_UNIT)
		ereport(
		    WARNING,
		    errmsg("amount \"%s\" of resource \"%s\" is in thousandths of a byte", Excerpt(text), resource),
		    errhint(MILLI_HINT));
	return amount;
}

Amount
AmountParse(const char *resource, const char *text)
{
	Decimal number;
	bool exact;

	text = SkipBlanks(text);

	const char *number_end = ScanDecimal(text, &number);

	if (number_end == NULL)
		RaiseInvalid(resource, text,
		             "An amount is a number with an optional suffix, such as 4, 500m or 1.5Gi.", NULL);

	const char *suffix = SkipBlanks(number_end);
	const char *end = suffix;

	while (*end != '\0' && BlankLength(end) == 0)
		end++;
	if (*SkipBlanks(end) != '\0' || !ApplySuffix(&number, suffix, end - suffix))
		RaiseBadSuffix(resource, text, suffix);
	if (number.negative && number.count > 0)
		RaiseOutOfRange(resource, text, true);

	number.exponent += 3;

	Amount amount = DecimalFloor(&number, &exact);
	bool bytes = ResourceCountsBytes(resource);

	if (bytes)
		amount = WholeBytes(resource, text, amount, exact, suffix);
	if (amount > AMOUNT_MAX)
		RaiseOutOfRange(resource, text, false);
	if (!exact && !bytes)
		RaiseInvalid(resource, text, "Amounts are exact to 0.001, and are never rounded.", NULL);
	return amount;
}

void
AmountCheck(const char *resource, Amount amount)
{
	if (amount < 0 || amount > AMOUNT_MAX)
		RaiseOutOfRange(resource, NULL, amount < 0);
	if (ResourceCountsBytes(resource) && amount % AMOUNT_UNIT != 0)
		RaiseFractionalBytes(resource, AmountToText(resource, amount), false);
}

static void
AppendWhole(StringInfo out, uint128 value)
{
	char buffer[40];
	char *start = buffer + sizeof(buffer);

	/* Dividing 128 bits is a library call, so only the digits that need it pay for it. */
	for (; value > PG_UINT64_MAX; value /= 10)
		*--start = '0' + (int) (value % 10);

	uint64 rest = value;

	do
		*--start = '0' + rest % 10;
	while ((rest /= 10) > 0);
	appendBinaryStringInfo(out, start, buffer + sizeof(buffer) - start);
}

static void
AppendThousandths(StringInfo out, Amount thousandths)
{
	if (thousandths < 0)
		appendStringInfoChar(out, '-');

	uint128 size = thousandths < 0 ? -thousandths : thousandths;
	uint128 whole = size <= PG_UINT64_MAX ? (uint64) size / AMOUNT_UNIT : size / AMOUNT_UNIT;
	int fraction = size - whole * AMOUNT_UNIT;

	AppendWhole(out, whole);
	if (fraction > 0)
		appendStringInfoChar(out, '.');
	for (; fraction > 0; fraction = fraction % 100 * 10)
		appendStringInfoChar(out, '0' + fraction / 100);
}

/*
 * Takes the largest binary suffix that gives at least 1 in at most three decimals. A decimal suffix must give
 * a whole number, and wins only if it is the larger, so that 1G does not come back as 976562.5Ki.
 */
static void
AppendBytes(StringInfo out, Amount amount)
{
	int binary = POWER_MAX;
	int decimal = 0;
	Amount in_decimal = amount;

	while (binary > 0 && ((amount >> (10 * binary)) < AMOUNT_UNIT ||
	                      (amount & ((INT64CONST(1) << (10 * binary)) - 1)) != 0))
		binary--;
	for (; decimal < POWER_MAX && in_decimal % (1000 * AMOUNT_UNIT) == 0; decimal++)
		in_decimal /= 1000;

	if (decimal > binary)
	{
		AppendThousandths(out, in_decimal);
		appendStringInfoChar(out, decimal == 1 ? 'k' : power_letters[decimal - 1]);
		return;
	}
	AppendThousandths(out, amount >> (10 * binary));
	if (binary > 0)
	{
		appendStringInfoChar(out, power_letters[binary - 1]);
		appendStringInfoChar(out, 'i');
	}
}

void
AmountAppend(StringInfo out, const char *resource, Amount amount)
{
	if (amount > 0 && ResourceCountsBytes(resource))
		AppendBytes(out, amount);
	else if (amount > 0 && amount < AMOUNT_UNIT && strcmp(resource, "cpu") == 0)
	{
		AppendWhole(out, amount);
		appendStringInfoChar(out, 'm');
	}
	else
		AppendThousandths(out, amount);
}

/* A buffer for one amount. initStringInfo() would take a kilobyte for each. */
static StringInfoData
AmountBuffer(void)
{
	const int size = 48;

	return (StringInfoData){.data = palloc0(size), .maxlen = size};
}

char *
AmountToText(const char *resource, Amount amount)
{
	StringInfoData out = AmountBuffer();

	AmountAppend(&out, resource, amount);
	return out.data;
}

static char *
NumericToText(Numeric value)
{
	return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value)));
}

Amount
AmountFromNumeric(const char *resource, Numeric value)
{
	if (numeric_is_inf(value))
		RaiseOutOfRange(resource, NumericToText(value), NumericToText(value)[0] == '-');
	return AmountParse(resource, NumericToText(value));
}

Numeric
AmountToNumeric(Amount amount)
{
	if (amount >= 0 && amount <= PG_INT64_MAX && (int64) amount % AMOUNT_UNIT == 0)
		return int64_to_numeric((int64) amount / AMOUNT_UNIT);

	StringInfoData out = AmountBuffer();

	AppendThousandths(&out, amount);
	return DatumGetNumeric(DirectFunctionCall3(numeric_in, CStringGetDatum(out.data),
	                                           ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

void
AmountCheckFactor(Numeric factor)
{
	if (numeric_is_nan(factor) || numeric_is_inf(factor) ||
	    DatumGetBool(
	        DirectFunctionCall2(numeric_lt, NumericGetDatum(factor), NumericGetDatum(int64_to_numeric(0)))))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
		        errmsg("cannot multiply resources by %s", Excerpt(NumericToText(factor))),
		        errdetail("A factor must be finite and not negative."));
}

Amount
AmountScale(const char *resource, Amount amount, Numeric factor)
{
	Decimal number;
	bool exact;

	AmountCheckFactor(factor);

	/* With one side whole, the product has no more decimals than the factor, and numeric never rounds it. */
	Datum thousandths = NumericGetDatum(AmountToNumeric(amount * AMOUNT_UNIT));
	Datum product = DirectFunctionCall2(numeric_mul, thousandths, NumericGetDatum(factor));

	ScanDecimal(NumericToText(DatumGetNumeric(product)), &number);

	Amount scaled = DecimalFloor(&number, &exact);

	if (scaled > AMOUNT_MAX)
		RaiseOutOfRange(resource, NULL, false);
	return ResourceCountsBytes(resource) ? scaled - scaled % AMOUNT_UNIT : scaled;
}
