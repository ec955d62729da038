-- One statement that inserts :rows rows, with its commit. Returns the rows that got a host, and the milliseconds.
CREATE TABLE vms (id integer PRIMARY KEY, resources sched_resources, host text);
SELECT count(*) AS warmed FROM sched_attach('vms'), sched_place('cpu=1') \gset

SELECT clock_timestamp() AS began \gset
INSERT INTO vms SELECT n, sched_resources('cpu', 0.5 * (1 + n % 4)) + 'memory=1Gi' FROM generate_series(1, :rows) n;
SELECT 1000 * extract(epoch FROM clock_timestamp() - :'began') AS millis \gset

SELECT count(*), :millis FROM vms JOIN sched_placements p ON p.job = 'vms/' || vms.id AND p.host = vms.host;
