-- One cycle and its commit: instances placed, milliseconds, and the backend's peak of private memory in MB.
-- The peak is that of the address space, less what was mapped before, so shared buffers do not count.
CREATE FUNCTION pg_temp.megabytes(field text) RETURNS numeric
RETURN substring(pg_read_file('/proc/self/status') FROM field || ':\s*(\d+)')::numeric / 1024;

SELECT pg_temp.megabytes('VmSize') AS mapped, clock_timestamp() AS began \gset
SELECT count(*) AS placed FROM sched_run(:'policy') WHERE action = 'placed' \gset
SELECT :placed, 1000 * extract(epoch FROM clock_timestamp() - :'began'), pg_temp.megabytes('VmPeak') - :mapped;
