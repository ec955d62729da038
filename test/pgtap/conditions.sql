-- sched_eval's arguments, and the corners of the language that the case file leaves out.
BEGIN;
\ir conditions_outcome.psql
SELECT no_plan();

SELECT is(sched_eval(NULL, '{}'), true, 'no condition is true');
SELECT is(sched_eval('1 < 2', NULL), true, 'no input is needed');
SELECT throws_ok($$SELECT sched_eval('host.a')$$, '22023', 'cannot evaluate condition: unknown name "host"');
SELECT is(pg_temp.outcome('true', input), '22023', format('%s is no input', input))
FROM unnest('{"[1]", 1, "null"}'::jsonb[]) input;
SELECT volatility_is('sched_eval', 'immutable');
SELECT ok(has_function_privilege('public', 'sched_eval(text, jsonb)', 'EXECUTE'), 'anyone may evaluate');
SELECT results_eq(
	$$SELECT sched_eval(c, i::jsonb) FROM (VALUES
		('a > 1', '{"a": 2}'), ('a > 1', '{"a": 1}'), ('a < 2', '{"a": 1}'), ('a < 2 && false', '{"a": 1}'), ('', '{}')) v (c, i)$$,
	ARRAY[true, false, true, false, true], 'one call site follows a changing condition');

SELECT is(pg_temp.outcome(condition, '{"host": {
		"n": 8, "load": 1.5, "name": "kvm-1", "city": "Zürich", "on": true, "nothing": null, "type": "x", "default": 1,
		"interface": 2, "true": 3, "größe": 4, "a": [1, 2], "b": [2, 3], "loads": [1.0, 2.5], "names": ["kvm-1", "b"],
		"none": [], "ragged": [[], [1]], "quoted": "a\"b\\\n", "meta": {"k": 1}, "gap.0": null,
		"min": -9223372036854775808, "over": 9223372036854775808, "two": 2.0, "kilo": 1e3, "huge": 1e400}}'),
	expected, format('%s: %s', topic, to_json(condition)))
FROM (VALUES
	('promotion', '1 < host.load', 'true'),
	('promotion', '1 + host.load == 2.5', 'true'),
	('promotion', 'host.a.contains(host.two) && host.loads.contains(1)', 'true'),

	('division', '1 / 0', '22023'),
	('division', '1 % 0', '22023'),
	('division', '1 / 0.0 > 1e308 && 0.0 / 0 != 0.0 / 0 && !(0.0 / 0 >= 0)', 'true'),
	('wrong type', 'host.name.startswith(1)', '22023'),
	('wrong type', 'host.name.substr("a")', '22023'),
	('wrong type', 'host.name.in("kvm-1", 2)', '22023'),
	('wrong type', 'host.name.in(host.a)', '22023'),
	('wrong type', 'host.contains("absent", 1)', '22023'),
	('wrong type', 'host.a["0"]', '22023'),
	('wrong type', 'host.a[0.0]', '22023'),
	('wrong type', 'host[0]', '22023'),
	('wrong type', 'host.a', '22023'),
	('in', 'host.name.in(host.name)', 'true'),
	('in', 'host.name.in(host.city)', 'false'),

	('pairs', 'host.a == 1 && host.b == 2', 'true'),
	('pairs', 'host.a == 1 && host.b == 1', 'false'),
	('pairs', 'host.a == host.b', 'true'),
	('pairs', 'host.a > host.b', 'false'),
	('pairs', '(host.a * host.b)[1][1] == 6', 'true'),
	('pairs', '(host.a > 0 && host.b > 0)[1].len() == 2', 'true'),
	('pairs', '!(host.a > 0 && host.b > 1)', 'false'),
	('pairs', 'host.a == 1 || host.b', '22023'),
	('empty', 'host.none == 1 || host.on', 'true'),
	('empty', 'host.on || host.none == 1', 'true'),
	('empty', 'host.none == 1 || !host.on', 'false'),
	('empty', 'host.a == 1 || host.none == 1', 'true'),
	('empty', 'host.none == 1 && host.on', 'false'),
	('empty', '!(host.ragged == 1 || host.a == 9)', 'true'),

	('booleans', 'true', 'true'),
	('booleans', 'false', 'false'),
	('booleans', 'host.on == true && host.on != false && (1 < 2) == (2 < 3)', 'true'),
	('booleans', 'false < true', '22023'),
	('booleans', 'host.true == 3', 'true'),

	('escapes', '"a\"b\\\n" == host.quoted', 'true'),
	('escapes', '"\a\b\f\r\t\v" == "\007\010\x0c\x0D\u0009\U0000000B"', 'true'),
	('escapes', '"Z\u00fcrich" == host.city && "Z\xc3\274rich" == host.city', 'true'),
	('escapes', '`\n`.len() == 2', 'true'),
	('escapes', E'`a\r\nb` == "a\\nb"', 'true'),
	('escapes', '"\q"', '42601'),
	('escapes', '"\', '42601'),
	('escapes', '"\x0"', '42601'),
	('escapes', '"\x00"', '42601'),
	('escapes', '"\u0000"', '42601'),
	('escapes', '"\400"', '42601'),
	('escapes', '"\xff"', '42601'),
	('escapes', '"\xc3"', '42601'),
	('escapes', '"\xc3\u00bc"', '42601'),
	('escapes', '"\xc0\x80"', '42601'),
	('escapes', '"\ud800"', '42601'),
	('escapes', '"\U00110000"', '42601'),

	('tokens', 'host.type == "x" && host.default < host.interface', 'true'),
	('tokens', 'host.größe == 4', 'true'),
	('tokens', 'host.n<-1', 'false'),
	('tokens', '1--1 == 2', 'true'),
	('tokens', E'(host\r\n.n\n== 8 // eight\n)\n&& true', 'true'),
	('tokens', '010 == 10 && 09 == 9', 'true'),
	('tokens', '0x10 == 16', '42601'),
	('tokens', '1_000 == 1000', '42601'),
	('tokens', '''a'' == 97', '42601'),
	('tokens', 'host.name.in(host.names...)', '42601'),

	('indexing', 'host.name[0]', '22023'),
	('indexing', 'host.n[0]', '22023'),
	('indexing', 'host.nothing[0]', '22023'),
	('indexing', 'host.absent[0]', '22023'),
	('indexing', '"abc"[0] == "a"', '22023'),
	('indexing', 'host["me" + "ta"].k == 1', 'true'),
	('indexing', 'host.gap.len() == 0', 'true'),

	('overflow', '9223372036854775807 + 1', '22023'),
	('overflow', 'host.min - 1', '22023'),
	('overflow', '4294967296 * 2147483648', '22023'),
	('overflow', '-host.min', '22023'),
	('overflow', 'host.min / -1', '22023'),
	('overflow', 'host.min % -1 == 0', 'true'),
	('shifts', '1 << 63', '22023'),
	('shifts', '1 << 64', '22023'),
	('shifts', '1 << -1', '22023'),
	('shifts', '1 >> -1', '22023'),
	('shifts', '-1 << 63 == host.min && 0 << 99 == 0 && -8 >> 99 == -1 && 8 >> 64 == 0', 'true'),
	('substr', 'host.city.substr(2)', '22023'),
	('substr', 'host.city.substr(2, 4)', '22023'),
	('substr', 'host.city.substr(1, 3) == "ü"', 'true'),
	('substr', 'host.city.substr(host.min)', '22023'),
	('arguments', 'host.contains()', '22023'),

	('numbers', 'host.two % 2', '22023'),
	('numbers', 'host.kilo % 7 == 6', 'true'),
	('numbers', 'host.over % 2', '22023'),
	('numbers', 'host.huge > 1e308', 'true')
) cases (topic, condition, expected);

-- A number read from jsonb equals the same digits in a condition, whatever its size and scale.
SELECT is_empty($$
	SELECT n FROM (
		SELECT (sign || left(digits, size) || 'e' || exponent)::numeric n
		FROM unnest('{"", -}'::text[]) sign, generate_series(1, 18) size, generate_series(-24, 0) exponent,
			unnest('{123456789012345678, 900719925474099317, 100000000000000000, 999999999999999999}'::text[]) digits) numbers
	WHERE NOT sched_eval('n == ' || n, jsonb_build_object('n', n))$$, 'numbers are read exactly');

SELECT throws_ok(format('SELECT sched_eval(%L, %L)', condition, '{"host": {"n": 8, "a": [1]}}'), '22023',
	'cannot evaluate condition: ' || cause, cause)
FROM (VALUES
	('host.zone == "a"', 'cannot apply "==" to the missing key "zone" and a string'),
	('host["zone"]', 'key "zone" does not exist'),
	('host.n.len()', 'an integer has no method "len"'),
	('host.a[1]', 'index 1 is out of range for an array of length 1'),
	('"a".endswith(host.n)', 'method "endswith" needs a string, not an integer')
) cases (condition, cause);

SELECT throws_ok(format('SELECT sched_eval(%L)', condition), '42601',
	format('syntax error in condition at character %s: %s', place, cause), cause)
FROM (VALUES
	('host.n >', 9, 'expected a value, found the end'),
	('host.n = 8', 8, 'unexpected "="; equality is written "=="'),
	('"üü" and x', 6, 'expected an operator, found "and"'),
	(E'(a\n&& b]', 8, 'expected ")", found "]"'),
	('a == "b', 6, 'unterminated string'),
	('a /* b', 3, 'unterminated comment'),
	('a > 4GB', 5, 'invalid number "4GB"'),
	('a > 9223372036854775808', 5, 'number "9223372036854775808" is too large'),
	('"ab\q"', 4, 'unknown escape sequence'),
	('a == “b”', 6, 'unexpected character U+201C'),
	('len(a)', 4, 'only methods can be called, as in x.len()')
) cases (condition, place, cause);

SELECT * FROM finish();
ROLLBACK;
