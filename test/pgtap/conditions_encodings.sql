-- Conditions mean the same in every server encoding. Each needs a database, so this file cannot be one transaction.
\set home :DBNAME

CREATE DATABASE conditions_euc_jp TEMPLATE template0 ENCODING 'EUC_JP' LOCALE 'C';
\connect conditions_euc_jp
SET client_encoding = 'UTF8';
CREATE EXTENSION schedpg;
\ir conditions_outcome.psql
-- In EUC_JP the bytes of "い" (A4 A4) occur across the two characters of "イあ" (A5 A4, A4 A2).
SELECT pg_temp.outcome('名.len() == 6 && 名.substr(3, 6) == "\u3042" && 名.endswith("あ")', '{"名": "イあ"}') AS measured,
	pg_temp.outcome('"イあ".contains("い")') AS straddling,
	pg_temp.outcome('"イあ".substr(2)') AS split,
	pg_temp.outcome('"\U0001F600"') AS unknown \gset euc_

\connect :home
CREATE DATABASE conditions_win1252 TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C';
\connect conditions_win1252
SET client_encoding = 'UTF8';
CREATE EXTENSION schedpg;
SELECT sched_eval('"é€".len() == 5 && "é€".substr(2) == "\xc3\xa9"') AS measured,
	sched_eval('o.keys()[0] == "é"', '{"o": {"€": 1, "é": 2}}') AS ordered \gset win_

\connect :home
CREATE DATABASE conditions_sql_ascii TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C';
\connect conditions_sql_ascii
CREATE EXTENSION schedpg;
SELECT sched_eval(E'"\\u00e9" == "é" && "\xff\xc3".substr(1).len() == 1') AS bytes \gset ascii_

\connect :home
DROP DATABASE conditions_euc_jp;
DROP DATABASE conditions_win1252;
DROP DATABASE conditions_sql_ascii;

BEGIN;
SELECT plan(7);
SELECT is(:'euc_measured'::text, 'true', 'EUC_JP: lengths and positions count UTF-8 bytes');
SELECT is(:'euc_straddling'::text, 'false', 'EUC_JP: a match cannot start inside a character');
SELECT is(:'euc_split'::text, '22023', 'EUC_JP: substr cannot split a character');
SELECT is(:'euc_unknown'::text, '42601', 'EUC_JP: an escape must exist in the encoding');
SELECT ok(:'win_measured', 'WIN1252: lengths and byte escapes are UTF-8');
SELECT ok(:'win_ordered', 'WIN1252: keys sort as UTF-8');
SELECT ok(:'ascii_bytes', 'SQL_ASCII: bytes pass through');
SELECT * FROM finish();
ROLLBACK;
