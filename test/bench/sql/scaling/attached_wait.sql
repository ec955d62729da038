-- One INSERT of size() rows into an attached table, in each mode. Every other row is too large for any host.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64, memory=4Ti' FROM generate_series(1, size() / 10) n;
SELECT sched_submit('fill', 'cpu=32', count => size() / 10);
CREATE VIEW new_rows AS
SELECT n, format('cpu=%s, memory=%sMi', CASE n % 2 WHEN 0 THEN 1 ELSE 48 END, 1000 + n)::sched_resources
FROM generate_series(1, size()) n;
CREATE TABLE tried (id integer PRIMARY KEY, resources sched_resources, host text);
CREATE TABLE waiting (LIKE tried INCLUDING ALL);
SELECT sched_attach('tried', mode => 'try'), sched_attach('waiting', mode => 'wait');

CALL step('insert under `try`', 'INSERT INTO tried TABLE new_rows');
CALL step('insert under `wait`', 'INSERT INTO waiting TABLE new_rows');
SELECT expect(count(host) = size(), 'half of the rows have a host') FROM (TABLE tried UNION ALL TABLE waiting) stored;
